//! Which kernels the scan finds, and what it says of those that it cannot read.

use crate::checkout::{Checkout, FUNCTION, assert_holds, kernel, rows, rows_of, run_in};

const RELU: &str = "| Relu | ai.onnx(6+) | any | |";

#[test]
fn any_spelling_that_rustc_takes_is_read() {
    let spellings = [
        r#"#[kernel(since = 6, domain = "ai.onnx")] fn relu() {}"#,
        r#"#[kernel(domain="ai.onnx",since=6,)]fn relu(){}"#,
        "#[kernel(\n\tdomain = \"ai.onnx\", // since = 1)]\n\tsince = /* ] */ 6,\n)]\nfn relu() {}",
        r#"#[opweave::kernel(domain = "ai.onnx", since = 6)] fn relu() {}"#,
        r#"# [ ::opweave :: /**/ r#kernel (domain = "ai.onnx", since = 6) ] fn r#relu() {}"#,
        r#"#[kernel{domain = "ai.onnx", since = 6}] fn relu() {}"#,
        r#"#[kernel[domain = "ai.onnx", since = 6]] fn relu() {}"#,
        r##"#[kernel(domain = r#"ai.onnx"#, op = "Rel\u{75}", since = 0x0_6u32)] fn other() {}"##,
        "#[inline]\n#[kernel(domain = \"ai.onnx\", since = 6)]\n/// fn other() {}\n\
         #[doc = \"] fn other\"]\n#[allow(unused)]\npub(in crate::ops) fn\nrelu() {}",
        "\u{feff}#[kernel(\r\n    domain = \"ai.onnx\",\r\n    since = 6,\r\n)]\r\nfn relu() {}\r\n",
        r#"mod inner { #[kernel(domain = "ai.onnx", since = 6)] pub fn relu() {} }"#,
    ];
    for source in spellings {
        assert_eq!(rows_of(source), [RELU], "{source}");
    }
}

#[test]
fn comments_strings_and_test_code_declare_nothing() {
    let ghost = r#"#[kernel(domain = "my", since = 1)] fn ghost() {}"#;
    let hiding_places = [
        format!("// {ghost}"),
        format!("/// {ghost}"),
        format!("/* /* nested */ {ghost} */"),
        format!("const TEXT: &str = {ghost:?};"),
        format!("const TEXT: &[u8] = br##\" \"# {ghost} \"##;"),
        format!("const QUOTE: char = '\"'; // \" {ghost}"),
        format!("fn f<'a>(_: &'a str) -> [char; 3] {{ ['\\'', 'é', '{{'] }} // {ghost}"),
        format!("const TEXTS: [&str; 3] = [\"/*\", \"\\\\\", r\"\\\"]; // {ghost}"),
        format!("#[cfg(test)] mod tests {{ mod inner {{}} {ghost} }}"),
        format!("#[cfg(test)] {ghost}"),
        "#[kernel_size(3)] #[kernel::other] fn ghost() {}".to_owned(),
    ];
    for hidden in hiding_places {
        assert_eq!(rows_of(&format!("{hidden}\n{}", kernel("since = 6"))), [RELU], "{hidden}");
    }
}

#[test]
fn only_the_files_of_the_crate_are_read() {
    let checkout = Checkout::empty();
    checkout.write("src/main.rs", "#[cfg(test)]\nmod tests;\n// #[cfg(test)] mod deep;\nmod deep;");
    checkout.write("src/deep/er/MATH.RS", kernel("since = 6"));
    checkout.write("target/CACHEDIR.TAG", "");
    for ignored in ["src/.#lib.rs", "src/lib.rs.orig", "target/copy.rs"] {
        checkout.write(ignored, kernel("since = 6"));
    }
    assert_eq!(rows(&checkout.run("gen-docs --src .")), [RELU]);

    checkout.write("src/tests.rs", kernel("since = 7"));
    checkout.write("src/tests/more.rs", kernel("since = 8"));
    assert_eq!(rows(&checkout.run("gen-docs --src src")), [RELU]);
}

#[test]
fn a_folder_without_kernels_is_pointed_out() {
    let checkout = Checkout::empty();
    checkout.write("src/lib.rs", "");
    let outcome = run_in(&checkout.path(""), "gen-docs --src src");
    assert_eq!(outcome.stderr, "warning: no `.rs` file under src declares a `#[kernel]`\n");
    assert_holds(&checkout.fail("gen-docs --src absent").stderr, "cannot scan absent");
}

#[test]
fn each_unreadable_attribute_is_reported_and_nothing_is_written() {
    let mistakes = [
        (kernel("sinse = 6"), "unknown key `sinse`; did you mean `since`?"),
        (kernel("since = FIRST"), "`since` takes an integer literal"),
        (kernel("since = 6, types = [float32]"), "unknown type `float32`; did you mean `f32`?"),
        (kernel("since = (6"), "the brackets or quotes of this `#[kernel]` do not match"),
        (kernel("since = 6, note = \"open"), "this comment or string never ends"),
        (format!("#[kernel]\n{FUNCTION}"), "expected `#[kernel(domain"),
        (format!("#[cfg_attr(unix, kernel(since = 6))]\n{FUNCTION}"), "expected `#[kernel(domain"),
        (kernel("since = 6").replace("relu", "$name"), "`#[kernel]` belongs on a function"),
        (kernel("since = 6").replace(FUNCTION, ""), "`#[kernel]` belongs on a function"),
    ];
    let checkout = Checkout::empty();
    checkout.write("table.md", "old");
    for (number, (source, _)) in mistakes.iter().enumerate() {
        checkout.write(&format!("src/file{number}.rs"), format!("/*\r\n*/\r\n{source}"));
    }
    let stderr = checkout.fail("gen-docs --src src --out table.md").stderr;
    for (number, (_, message)) in mistakes.iter().enumerate() {
        assert_holds(&stderr, &format!("error: src/file{number}.rs:3: {message}"));
    }
    assert_eq!(stderr.lines().count(), mistakes.len());
    assert_eq!(checkout.read("table.md"), "old");
}

#[test]
fn an_authors_kernel_may_be_conditional_or_local() {
    let relu = kernel("since = 6, note = \"fast\"");
    let row =
        r#"| Relu | ai.onnx(6+) | any | fast, only with `cfg(all(unix, feature = "a\|b"))` |"#;
    let source = format!("#[cfg(unix)] mod m {{ #[cfg(feature = /* or */ \"a|b\")] {relu} }}");
    assert_eq!(rows_of(&source), [row]);
    assert_eq!(rows_of(&format!("#[cfg(not(test))] {}", kernel("since = 6"))), [RELU]);
    assert_eq!(rows_of(&format!("fn main() -> ! {{ {} }}", kernel("since = 6"))), [RELU]);
}

#[test]
fn a_range_does_not_end_on_some_systems_only() {
    let (old, new) = (kernel("since = 6"), kernel("since = 13"));
    let checkout = Checkout::empty();
    checkout.write("src/lib.rs", format!("{old}#[cfg(windows)] {new}"));
    assert_eq!(
        checkout.fail("gen-docs --src src").stderr,
        "error: src/lib.rs:1: its range ends at src/lib.rs:3 only with `cfg(windows)`; \
         give it an `until`\n"
    );
    let both = rows_of(&format!("#[cfg(windows)] mod m {{ {old} {new} }}"));
    assert_eq!(both, ["| Relu | ai.onnx(6-12,13+) | any | only with `cfg(windows)` |"]);
}

#[test]
fn all_targets_of_an_authors_package_are_read_once() {
    let checkout = Checkout::empty();
    checkout.write("src/lib.rs", "mod shared;\ninclude!(concat!(env!(\"OUT_DIR\"), \"/x.rs\"));");
    checkout.write("src/main.rs", "mod shared;");
    checkout.write("src/shared.rs", kernel("since = 6"));
    checkout.write("src/bin/my-tool.rs", kernel("since = 7"));
    checkout.write("examples/my-demo/main.rs", kernel("since = 8"));
    let outcome = run_in(&checkout.path(""), "gen-docs --src .");
    assert_eq!(rows(&outcome.stdout), ["| Relu | ai.onnx(6,7,8+) | any | |"]);
    assert_holds(&outcome.stderr, "warning: ./src/lib.rs:2: the scan follows `include!` only");
    assert_eq!(rows(&checkout.run("gen-docs --src src/shared.rs")), [RELU]);
}

#[test]
fn a_file_that_is_not_utf8_is_named() {
    let checkout = Checkout::empty();
    checkout.write("src/lib.rs", b"// caf\xe9");
    assert_holds(&checkout.fail("gen-docs --src src").stderr, "cannot read src/lib.rs");
}

#[test]
fn an_overlap_names_both_kernels_and_nothing_is_written() {
    let overlaps = [
        ("since = 6", "since = 6", "opset 6+ for any type"),
        ("since = 6, until = 13", "since = 13, types = [f16]", "opset 13 for f16"),
        ("since = 6, types = [floats]", "since = 6, types = [i8, f32]", "opset 6+ for f32"),
    ];
    for (first, second, shared) in overlaps {
        let checkout = Checkout::of_opweave();
        checkout.write("kernels/src/ops/math.rs", kernel(first));
        checkout.write("kernels/src/ops/more.rs", format!("\n{}", kernel(second)));
        let expected = format!(
            "error: kernels/src/ops/more.rs:2: ai.onnx Relu overlaps kernels/src/ops/math.rs:1 \
             in {shared}\n"
        );
        assert_eq!(checkout.fail("gen").stderr, expected);
        assert!(!checkout.path("docs").exists());
        assert!(!checkout.path("kernels/src/generated").exists());
    }
}
