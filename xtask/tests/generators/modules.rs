//! The scan finds the files and kernels that rustc finds, or says where it cannot.

use crate::checkout::{Checkout, assert_holds, kernel};
use crate::compiler::registered_kernels;

/// A crate with `relu` and these files. In them, `K(name)` is a later version of the same operator.
fn crate_with(files: &[(&str, &str)]) -> Checkout {
    let mut version = 6;
    let mut spell_out = |text: &str| {
        let mut parts = text.split("K(");
        let mut code = parts.next().unwrap().to_owned();
        for (name, rest) in parts.map(|part| part.split_once(')').unwrap()) {
            let keys = format!("domain = \"ai.onnx\", op = \"Relu\", since = {version}");
            code += &format!("#[kernel({keys})] fn {name}() {{}}{rest}");
            version += 1;
        }
        code
    };
    let all = [("ops/relu.rs", "K(relu)")].into_iter().chain(files.iter().copied());
    let all: Vec<_> = all.map(|(file, text)| (file, spell_out(text))).collect();
    Checkout::of_crate(&all.iter().map(|(file, text)| (*file, &**text)).collect::<Vec<_>>())
}

/// Both the scan and the compiler find `relu` and `others`, and the generated code compiles.
#[track_caller]
fn assert_built(files: &[(&str, &str)], others: &[&str]) -> Checkout {
    let checkout = crate_with(files);
    checkout.run("gen");
    let mut expected = [others, &["relu"]].concat();
    expected.sort();
    assert_eq!(registered_kernels(&checkout.read("kernels/src/generated/registry.rs")), expected);
    assert_eq!(checkout.compile().kernels, expected);
    checkout.run("gen --check");
    checkout
}

/// `gen` fails with one message, at `place` in the crate, and writes nothing.
#[track_caller]
fn assert_refused(files: &[(&str, &str)], place: &str, message: &str) {
    let checkout = crate_with(files);
    let stderr = checkout.fail("gen").stderr;
    assert_holds(&stderr, &format!("error: kernels/src/{place}: "));
    assert_holds(&stderr, message);
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert!(!checkout.path("kernels/src/generated").exists());
}

#[test]
fn a_kernel_for_tests_is_not_listed_and_cuts_no_range() {
    let conditions = "
        #[cfg(all(test, unix))] K(a)
        #[cfg(all(any(unix, windows), not(not(test))))] K(b)
        #[cfg(any())] K(c)
        #[cfg(false)] mod m { K(d) }
        mod n { #![cfg(test)] K(e) }
        #[test] fn check() { K(f) }
        #[cfg(test)] mod tests { #[cfg(windows)] K(g) }";
    let declarations = "
        #[cfg(test)] // Only here.
        #[allow(unused)] /* ; */ pub(crate) mod tests;
        #[cfg( test )] mod nested { mod deep; }";
    let files = [
        ("ops/conditions.rs", conditions),
        ("lib.rs", declarations),
        ("tests.rs", "K(h) mod more;"),
        ("tests/more.rs", "K(i)"),
        ("nested/deep.rs", "K(j)"),
        ("ops/whole.rs", "//! Tests.\n#![cfg(test)]\nK(k)"),
        ("ops/beside.rs", "#[cfg(test)] #[path = \"beside_tests.rs\"] mod tests;"),
        ("ops/beside_tests.rs", "K(l)"),
    ];
    assert_holds(&assert_built(&files, &[]).read("docs/operators.md"), "| Relu | ai.onnx(6+) |");
}

#[test]
fn a_test_module_hides_no_other_of_its_name() {
    let root = "mod m { #[cfg(test)] mod ops; }";
    assert_built(&[("lib.rs", root), ("m/ops.rs", "K(hidden)")], &[]);

    let checkout = Checkout::empty();
    checkout.write("src/lib.rs", format!("mod ops; {root}"));
    checkout.write("src/ops.rs", kernel("since = 6"));
    assert_holds(&checkout.run("gen-docs --src src"), "| Relu | ai.onnx(6+) |");
}

#[test]
fn a_new_file_needs_no_other_edit() {
    let files = [
        ("ops/gen.rs", "K(a)"),
        ("ops/try.rs", "K(b)"),
        ("ops/main.rs", "K(c)"),
        ("ops/loop/type/r2.rs", "K(r#gen)"),
        ("ops/own.rs", "pub mod part;"),
        ("ops/own/part.rs", "K(d)"),
        ("ops/by_hand/mod.rs", "pub(crate) mod r#move;"),
        ("ops/by_hand/move.rs", "K(e)"),
    ];
    let checkout = assert_built(&files, &["a", "b", "c", "r#gen", "d", "e"]);
    let added = "#[kernel(domain = \"my\", since = 1)] fn added() {}";
    checkout.write("kernels/src/ops/loop/added.rs", added);
    checkout.run("gen");
    assert!(checkout.compile().kernels.contains(&"added".to_owned()));
}

#[test]
fn a_file_that_cannot_be_a_module_is_refused() {
    for name in ["my-op", "3d", "self", "a.b", "größe"] {
        let file = format!("ops/{name}.rs");
        assert_refused(&[(&file, "K(a)")], &format!("{file}:1"), "no module can be called");
    }
    assert_refused(&[("ops/LOUD.RS", "K(a)")], "ops/LOUD.RS:1", "no module can be called");
    assert_refused(&[("ops/my ops/a.rs", "K(a)")], "ops/my ops", "no module can be called");
    assert_refused(&[("ops/a.rs", ""), ("ops/a/mod.rs", "")], "ops/a.rs:1", "of the same name");
}

#[test]
fn paths_and_includes_are_followed() {
    let declarations = r#"
        #[path = "my-op.rs"] pub mod renamed;
        #[path = "../../../outside/far.rs"] pub mod far;
        #[path = "other"] pub mod inline { pub mod child; }
        pub mod plain { #[path = "moved.rs"] pub mod child; }
        include!("parts/more.in");
        pub mod wrapped { std::include!{ "included.rs", } }
        const TABLE: [u8; 1] = include!("table.rs");"#;
    let files = [
        ("ops/hub.rs", declarations),
        ("ops/my-op.rs", "K(a)"),
        ("../../outside/far.rs", "K(b) pub mod beside;"),
        ("../../outside/beside.rs", "K(c)"),
        ("ops/hub/plain/moved.rs", "K(d)"),
        ("ops/parts/more.in", "K(e) include!(\"further.in\");"),
        ("ops/parts/further.in", "K(f)"),
        ("ops/included.rs", "K(g)"),
        ("ops/other/child.rs", "K(h)"),
        ("ops/table.rs", "[1]"),
    ];
    assert_built(&files, &["a", "b", "c", "d", "e", "f", "g", "h"]);
}

#[test]
fn a_kernel_that_the_scan_cannot_be_sure_of_is_refused() {
    let alias = "use opweave_macros::kernel as op;\n#[op(since = 1, domain = \"my\")] fn a() {}";
    let mistakes = [
        (alias, "knows the macro only by its own name"),
        ("\n#[elsewhere::op(domain = \"my\", since = 1)] fn a() {}", "only by its own name"),
        ("#[cfg(windows)]\nK(a)", "this one needs `cfg(windows)`"),
        ("#![cfg(any(test, feature = \"x\"))]\nK(a)", "needs `cfg(any(test, feature = \"x\"))`"),
        ("#[cfg(not(test))] mod m {\nK(a) }", "needs `cfg(not(test))`"),
        ("#[cfg_attr(unix, cfg(test))]\nK(a)", "within a `cfg_attr`"),
        ("macro_rules! unused { () => {\nK(a) } }", "the scan expands no macros"),
        ("twice!(1,\nK(a));", "the scan expands no macros"),
        ("fn outer() { call(|| {\nK(a) }) }", "the registry cannot name this kernel"),
        ("\ninclude!(concat!(\"a\", \".in\"));", "only to a literal path"),
    ];
    for (source, message) in mistakes {
        assert_refused(&[("ops/more.rs", source)], "ops/more.rs:2", message);
    }
}

#[test]
fn a_kernel_in_a_file_that_is_not_declared_is_refused() {
    let message = "no `mod` line leads to this file";
    assert_refused(&[("stray.rs", "\nK(a)")], "stray.rs:2", message);
    assert_refused(&[("ops/own/mod.rs", ""), ("ops/own/a.rs", "K(a)")], "ops/own/a.rs:1", message);
    let either = ("lib.rs", "#[cfg_attr(unix, path = \"unix.rs\")] mod system;");
    assert_refused(&[either, ("system.rs", "K(a)")], "system.rs:1", "within a `cfg_attr`");
    assert_built(&[("stray.rs", "fn unused() {}")], &[]);
}

#[test]
fn a_module_that_holds_itself_ends_the_scan() {
    crate_with(&[("lib.rs", "#[path = \"lib.rs\"] mod again; include!(\"lib.rs\");")]).run("gen");
}

#[cfg(unix)]
#[test]
fn a_broken_link_matters_only_if_it_is_a_module() {
    let checkout = crate_with(&[]);
    let link = |target, name| {
        std::os::unix::fs::symlink(target, checkout.path("kernels/src").join(name)).unwrap();
    };
    link("me@host.1234", "ops/.#relu.rs");
    link("gone", "ops/notes.txt");
    link("gone.rs", "unused.rs");
    link("..", "ops/up");
    checkout.run("gen");
    assert_eq!(checkout.compile().kernels, ["relu"]);

    link("gone.rs", "ops/lost.rs");
    let stderr = checkout.fail("gen").stderr;
    assert_holds(&stderr, "cannot read kernels/src/ops/lost.rs, a link to gone.rs: No such file");
}
