//! What `gen-debug` writes for users: the page of enums, and the tables of the front ends.

use crate::checkout::{Checkout, assert_holds};

/// The checkout after `gen-debug`. In these files, `E(Name)` is a `pub` enum that derives `Named`.
fn generated_from(files: &[(&str, &str)]) -> Checkout {
    let checkout = Checkout::of_opweave();
    for (file, text) in files {
        let mut parts = text.split("E(");
        let mut code = parts.next().unwrap().to_owned();
        for (name, rest) in parts.map(|part| part.split_once(')').unwrap()) {
            code += &format!("#[derive(Named)] pub enum {name} {{ A }}{rest}");
        }
        checkout.write(file, code);
    }
    checkout.run("gen-debug");
    checkout
}

fn published(runtime: &str, kernels: &str) -> Vec<String> {
    let kernels = format!("mod ops; {kernels}");
    let checkout = generated_from(&[
        ("runtime/src/lib.rs", runtime),
        ("kernels/src/lib.rs", &kernels),
        ("kernels/src/ops/nn/pad.rs", "E(Padding)"),
    ]);
    let page = checkout.read("docs/enums.md");
    page.lines().filter_map(|line| line.strip_prefix("## ")).map(String::from).collect()
}

#[test]
fn an_enum_is_published_by_whatever_way_users_reach_it() {
    let runtime = "
        mod globbed { E(A) pub use super::chained::*; }
        mod chained { E(B) pub use super::globbed::*; }
        pub use globbed::*;
        pub mod open { pub mod deep { E(C) } }
        mod renamed { E(Old) }
        use self::renamed::{self as alias};
        pub use alias::Old as D;
        E(F)
        pub use ::opweave_kernels::{G, Padding, group};";
    let kernels = "
        mod types { mod inner { E(G) E(H) E(Unused) } pub use self::inner::*; }
        pub use crate::types::*;
        pub use ops::nn::pad::Padding;
        pub mod group { pub use crate::H; }";
    assert_eq!(published(runtime, kernels), ["A", "B", "C", "D", "F", "G", "H", "Padding"]);
}

#[test]
fn an_enum_that_only_shares_an_exports_name_is_not_published() {
    let runtime = "
        mod private { E(Device) E(Tensor) E(Foreign) E(Mode) }
        mod gpu { pub struct Device; }
        pub use {gpu::Device, opweave_kernels::Tensor, other::Foreign};
        mod shadowed { E(Value) #[derive(Named)] pub(crate) enum Narrow { A } }
        pub use shadowed::*;
        pub struct Value;
        pub(crate) use private::Mode;
        #[doc(hidden)] pub mod hidden { E(Hidden) }
        #[cfg(test)] pub use private::*;";
    let kernels = "mod a { E(Tensor) } mod b { pub struct Tensor; } pub use b::*; E(Internal)";
    assert!(published(runtime, kernels).is_empty());
}

#[test]
fn a_doc_comment_stays_one_cell_of_markdown() {
    let docs = [
        ("/// One | other.", r"One \| other."),
        (r"/// `a | b` or a \| b", r"`a \| b` or a \| b"),
        ("/// A Vec<u8>, or `Vec<u8>`.", "A Vec&lt;u8&gt;, or `Vec<u8>`."),
        ("/// [`Tensor`], [Shape] and [its rank](Self::rank).", "`Tensor`, Shape and its rank."),
        ("/// [The rank][crate::rank] of x[i] in [0, 1].", r"The rank of x\[i\] in \[0, 1\]."),
        ("/// See [it].\n///\n/// [it]: https://a.b/c", "See [it](<https://a.b/c>)."),
        ("/// *Two*\n/// ``a ` b``.\n///\n/// Details.", "*Two* `` a ` b ``."),
        ("/**\n * In a\n * block.\n *\n * Details.\n */", "In a block."),
    ];
    let variants = docs.iter().enumerate().map(|(index, (doc, _))| format!("{doc}\nV{index},\n"));
    let source = format!(
        "//! The crate.\n/// How a [`Tensor`](crate::Tensor) is read.\n///\n/// Details.\n\
         #[cfg(unix)] #[derive(Named)] pub enum Shown {{\n{} }}",
        variants.collect::<String>()
    );
    let page = generated_from(&[("runtime/src/lib.rs", &source)]).read("docs/enums.md");
    assert_holds(&page, "## Shown\n\nHow a `Tensor` is read. Only with `cfg(unix)`.\n\n| Number |");
    for (index, (_, cell)) in docs.iter().enumerate() {
        assert_holds(&page, &format!("| {index} | `v{index}` | `V{index}` | {cell} |\n"));
    }
}

#[test]
fn the_front_ends_get_the_element_types() {
    let source = "/// Of `*/`.\n#[derive(Named)] pub enum DataType {
        #[named(sentinel)] Undefined, Float32, String = 8, Int4 = 22 }";
    let checkout = generated_from(&[("runtime/src/lib.rs", source)]);
    let rows = r#"[
    (1, "float", "float32", False, None),
    (8, "string", "object", False, None),
    (22, "int4", "int4", True, 4),
]"#;
    assert_holds(&checkout.read("runtime/python/opweave/_generated.py"), rows);
    let names = checkout.read("runtime/python/src/generated.rs");
    assert_holds(&names, "{\n        DataType::Float32 => \"float\",\n        _ =>");
    let web = checkout.read("runtime/web/lib/generated/names.ts");
    assert_holds(&web, r"/** Of `*\/`. */");
    assert_holds(&web, "BITS = {\n  float32: 32,\n  int4: 4,\n}");
}
