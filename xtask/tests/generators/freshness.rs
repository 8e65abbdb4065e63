//! `--check`, and the lists that `gen-registry` writes.

use std::fs;
use std::path::Path;

use crate::checkout::{Checkout, assert_holds, kernel, run_in};

#[test]
fn this_checkouts_generated_files_are_fresh() {
    const EXAMPLE: &str = "runtime/examples/custom_kernel";
    let root = Path::new("..");
    for task in ["gen", &format!("gen-docs --src {EXAMPLE} --out {EXAMPLE}/operators.md")] {
        let outcome = run_in(root, &format!("{task} --check"));
        assert!(outcome.succeeded, "{}{}", outcome.stdout, outcome.stderr);
    }
}

#[test]
fn a_new_kernel_fails_the_check_until_it_is_listed() {
    let checkout = Checkout::of_opweave();
    checkout.run("gen");
    assert_eq!(checkout.run("gen --check"), "");

    let page = checkout.read("docs/operators.md");
    checkout.write("kernels/src/ops/loop.rs", kernel("op = \"Loop\", since = 1"));
    let outcome = checkout.fail("gen --check");
    assert_holds(&outcome.stdout, "\n+pub(crate) mod r#loop;\n");
    assert_holds(&outcome.stdout, "\n+    crate::ops::r#loop::relu::KERNEL, // ai.onnx Loop 1+\n");
    assert_holds(&outcome.stdout, "\n+| Loop | ai.onnx(1+) | any | |\n");
    assert_holds(&outcome.stderr, "run `opweave-xtask gen`");
    assert_eq!(checkout.read("docs/operators.md"), page);

    assert_holds(&checkout.fail("gen-docs --check").stderr, "run `opweave-xtask gen-docs`");
    checkout.fail("gen-registry --check");
    checkout.run("gen");
    checkout.run("gen --check");
}

#[test]
fn a_new_variant_fails_the_check() {
    let checkout = Checkout::of_opweave();
    checkout.write("kernels/src/mode.rs", "#[derive(Named)] enum Mode { Edge }");
    checkout.run("gen");
    checkout.write("kernels/src/mode.rs", "#[derive(Named)] enum Mode { Edge, Wrap }");
    checkout.fail("gen --check");
    let outcome = checkout.fail("gen-debug --check");
    assert_holds(&outcome.stdout, "\n+            Self::Wrap => \"wrap\",\n");
    assert_holds(&outcome.stderr, "run `opweave-xtask gen-debug`");
}

#[test]
fn a_kernel_is_listed_wherever_it_stands_in_the_crate() {
    let checkout = Checkout::of_opweave();
    checkout.write("kernels/src/stray.rs", kernel("since = 13"));
    checkout.write("kernels/src/ops/nn/mod.rs", "pub(crate) mod deep;");
    checkout
        .write("kernels/src/ops/nn/deep.rs", format!("mod inner {{ {} }}", kernel("since = 14")));
    checkout.run("gen-registry");

    let registry = checkout.read("kernels/src/generated/registry.rs");
    assert_holds(&registry, "crate::stray::relu::KERNEL, // ai.onnx Relu 13\n");
    assert_holds(&registry, "crate::ops::nn::deep::inner::relu::KERNEL, // ai.onnx Relu 14+\n");
    let modules = checkout.read("kernels/src/ops/mod.rs");
    assert!(modules.ends_with("\n\npub(crate) mod math;\npub(crate) mod nn;\n"), "{modules}");
}

#[test]
fn an_authors_table_is_checked_against_its_file() {
    let checkout = Checkout::empty();
    checkout.write("src/lib.rs", kernel("since = 6"));
    let stderr = checkout.fail("gen-docs --check --src src --out mine.md").stderr;
    assert_holds(&stderr, "run `opweave-xtask gen-docs --src src --out mine.md`");
    assert_holds(&checkout.fail("gen-docs --check --src src").stderr, "needs --out");

    checkout.run("gen-docs --src src --out mine.md");
    checkout.write("mine.md", checkout.read("mine.md").replace('\n', "\r\n"));
    checkout.run("gen-docs --check --src src --out mine.md");
}

#[test]
fn a_fresh_file_is_not_touched_from_any_folder() {
    let checkout = Checkout::of_opweave();
    let registry = checkout.path("kernels/src/generated/registry.rs");
    let modified = || fs::metadata(&registry).unwrap().modified().unwrap();
    checkout.run("gen");
    let first = modified();
    let again = run_in(&checkout.path("runtime/src"), "gen");
    assert!(again.succeeded);
    assert_eq!((again.stderr.as_str(), modified()), ("", first));
}
