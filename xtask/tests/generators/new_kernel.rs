//! What `new-kernel` writes, and what it refuses. `.ci/outside-crate` compiles and runs the result.

use crate::checkout::{Checkout, assert_holds};

fn own_crate() -> Checkout {
    let checkout = Checkout::empty();
    checkout.write("Cargo.toml", "");
    checkout.write("src/lib.rs", "//! Mine.\n");
    checkout
}

#[test]
fn a_built_in_kernel_is_registered_listed_and_tested() {
    let checkout = Checkout::of_opweave();
    checkout.write("kernels/src/ops/nn/pool.rs", "");
    checkout.write("runtime/tests/families/nn.rs", "use opweave::Result;\n");
    checkout.run("new-kernel hard_shrink --family nn --template");

    let kernel = checkout.read("kernels/src/ops/nn/hard_shrink.rs");
    assert_holds(&kernel, r#"builtin!("nn", "hard_shrink")"#);
    assert_holds(&checkout.read("templates/wgsl/nn/hard_shrink.wgsl.tera"), "<each_element>");
    assert_holds(&checkout.read("kernels/src/generated/registry.rs"), "com.example HardShrink 1+");
    assert_holds(&checkout.read("docs/operators.md"), "| HardShrink |");
    let tests = checkout.read("runtime/tests/families/nn.rs");
    assert_holds(&tests, "use opweave::Result;\n\n#[test]\nfn hard_shrink()");

    assert_holds(&checkout.fail("new-kernel HardShrink --family nn").stderr, "has a kernel");
    assert_holds(&checkout.fail("new-kernel other --family none").stderr, r#""none" is not"#);
}

#[test]
fn capitals_are_kept() {
    let checkout = own_crate();
    checkout.run("new-kernel GLU --domain org.mine --since 3");
    assert_eq!(checkout.read("src/lib.rs"), "//! Mine.\n\npub mod glu;\n");
    assert_holds(&checkout.run("gen-docs --src src"), "| GLU | org.mine(3+) |");
}

#[test]
fn nothing_is_overwritten() {
    let checkout = own_crate();
    checkout.write("src/snake.wgsl.tera", "mine");
    assert_holds(&checkout.fail("new-kernel snake --template").stderr, "nothing was written");
    assert_eq!(checkout.read("src/snake.wgsl.tera"), "mine");
    assert_eq!(checkout.read("src/lib.rs"), "//! Mine.\n");
    assert!(!checkout.path("src/snake.rs").exists());
}

#[test]
fn a_name_must_suit_a_function() {
    for name in ["../up", "3d", "Loop", "größe"] {
        assert_holds(&own_crate().fail(&format!("new-kernel {name}")).stderr, "cannot name");
    }
}
