//! What `gen-debug` writes. The kernels crate tests the compiled result.

use crate::checkout::{Checkout, assert_holds};

fn checkout_with(source: &str) -> Checkout {
    let checkout = Checkout::of_opweave();
    checkout.write("kernels/src/mode.rs", source);
    checkout
}

fn code_for(source: &str) -> String {
    let checkout = checkout_with(source);
    checkout.run("gen-debug");
    checkout.read("kernels/src/generated/names.rs")
}

#[test]
fn names_follow_the_case() {
    let cases = [
        ("kebab-case", "same-upper"),
        ("lowercase", "sameupper"),
        ("snake_case", "same_upper"),
        ("SCREAMING_SNAKE_CASE", "SAME_UPPER"),
    ];
    for (case, name) in cases {
        let source = format!("#[derive(Named)] #[named(case = {case:?})] enum Pad {{ SameUpper }}");
        assert_holds(&code_for(&source), &format!("Self::SameUpper => {name:?},"));
    }
}

#[test]
fn numbers_are_those_that_rustc_gives() {
    let code = code_for("#[derive(Clone, my::Named)] enum Mode { A = -1, B, C = 0x10, D }");
    for (number, variant) in [(-1, "A"), (0, "B"), (16, "C"), (17, "D")] {
        assert_holds(&code, &format!(" {number} => Ok(crate::mode::Mode::{variant}),"));
    }
}

#[test]
fn an_enum_can_be_skipped_or_unmarked() {
    let code = code_for(
        "#[derive(Named)] #[named(skip)] enum Skipped { A(u8) }
         #[derive(Clone)] enum Unmarked { A }
         // #[derive(Named)] enum Commented { A }
         mod inner { #[derive(Named)] enum Kept { A } }",
    );
    let implemented: Vec<_> = code.lines().filter(|line| line.starts_with("impl Named")).collect();
    assert_eq!(implemented, ["impl Named for crate::mode::inner::Kept {"]);
}

#[test]
fn a_variant_can_be_renamed() {
    let code = code_for("#[derive(Named)] enum Mode { #[named(rename = \"DCR\")] DepthFirst }");
    assert_holds(&code, r#"Self::DepthFirst => "DCR","#);
    assert_holds(&code, r#" "DCR" | "Mode::DepthFirst" => Ok(Self::DepthFirst),"#);
}

#[test]
fn a_stripped_prefix_is_still_parsed() {
    let code = code_for("#[derive(Named)] #[named(strip_prefix = \"Log\")] enum Level { LogInfo }");
    assert_holds(&code, r#"Self::LogInfo => "info","#);
    assert_holds(&code, r#" "info" | "log-info" | "LogInfo" | "Level::LogInfo" => Ok("#);
}

#[test]
fn a_sentinel_has_a_name_that_is_not_parsed() {
    let code = code_for("#[derive(Named)] enum Mode { Edge, #[named(sentinel)] Count }");
    assert_holds(&code, r#"Self::Count => "count","#);
    assert_holds(&code, "= &[\n        Self::Edge,\n    ];");
    assert!(!code.contains("Ok(Self::Count)"), "{code}");
}

#[test]
fn a_mistake_names_the_file_and_the_enum() {
    let mistakes = [
        ("enum Mode { A(u8) }", "variant A: a named variant can have no fields"),
        ("enum Mode { A = 1 + 1 }", "variant A: its number must be a literal that fits an i32"),
        ("enum Mode { A, #[named(rename = \"a\")] B }", "A and B are both named \"a\""),
        ("#[named(skipp)] enum Mode { A }", "unknown key `skipp`; did you mean `skip`?"),
        ("#[named(case = \"Title\")] enum Mode { A }", "unknown case \"Title\""),
        ("enum Mode {}", "it has no variant to name"),
    ];
    for (source, message) in mistakes {
        let stderr = checkout_with(&format!("#[derive(Named)] {source}")).fail("gen-debug").stderr;
        assert_holds(&stderr, &format!("kernels/src/mode.rs: enum Mode: {message}"));
    }
}

#[test]
fn the_page_shows_only_what_users_can_name() {
    let checkout = checkout_with(
        "/// How a [`Tensor`](crate::Tensor) is read.\n///\n/// Details.\n\
         #[derive(Named)] pub enum Shown {\n/// One | other.\nGpuBuffer = 4 }\n\
         #[derive(Named)] pub enum Internal { A }",
    );
    checkout
        .write("runtime/src/lib.rs", "pub use kernels::{Shown, Tensor}; use kernels::Internal;");
    checkout.run("gen-debug");

    let page = checkout.read("docs/enums.md");
    assert_holds(&page, "## Shown\n\nHow a `Tensor` is read.\n\n| Number |");
    assert_holds(&page, r"| 4 | `gpu-buffer` | `GpuBuffer` | One \| other. |");
    assert!(!page.contains("Internal"), "{page}");
}
