//! What `gen-debug` writes. The kernels crate tests the compiled result.

use crate::checkout::{Checkout, assert_holds};
use crate::compiler::named_enums;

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
        assert_holds(&stderr, &format!("kernels/src/mode.rs:1: enum Mode: {message}"));
    }
}

#[test]
fn an_enum_that_cannot_be_read_is_reported_at_its_line() {
    let mistakes = [
        ("#[derive(Named)] enum Mode {\nA,\n#[cfg(windows)] B }", 4, "variant B: every build has"),
        ("#[derive(Named)] enum Mode { A,\n#[cfg_attr(unix, named(sentinel))] B }", 3, "cfg_attr"),
        ("#[cfg_attr(unix, derive(Named))] enum Mode { A }", 2, "within a `cfg_attr`"),
        ("use opweave_macros::{kernel, Named as N};", 2, "knows `Named` only by its own name"),
        ("fn f() {\n#[derive(Named)] enum Mode { A } }", 3, "generated code cannot name it"),
        ("wrap! { #[derive(Named)] enum Mode { A } }", 2, "the scan expands no macros"),
        ("#[derive(Named)] struct Mode;", 2, "only an enum can derive `Named`"),
    ];
    for (source, line, message) in mistakes {
        let stderr = checkout_with(&format!("//! Modes.\n{source}")).fail("gen-debug").stderr;
        assert_holds(&stderr, &format!("error: kernels/src/mode.rs:{line}: "));
        assert_holds(&stderr, message);
    }
}

#[test]
fn the_enums_with_names_are_those_that_the_compiler_builds() {
    let checkout = Checkout::of_crate(&[
        ("lib.rs", "#[path = \"elsewhere/far.rs\"] mod near; #[cfg(test)] mod tests;"),
        ("elsewhere/far.rs", "#[derive(Clone, Copy, Named)] pub enum Moved { A }"),
        ("tests.rs", "#[derive(Clone, Copy, Named)] pub enum InTests { A }"),
        (
            "ops/modes.rs",
            "#[derive(Clone, /* [0] */ Copy, // a]\n Named)] pub enum Commented { A }
             #[cfg(all(test, unix))] #[derive(Clone, Copy, Named)] pub enum ForTests { A }
             #[cfg(target_os = \"none\")] #[derive(Clone, Copy, Named)] pub enum Absent { A }
             #[cfg(target_os = \"none\")] mod bare { #[derive(Clone, Copy, Named)] pub enum Too { A } }
             #[cfg(not(test))] #[derive(Clone, Copy, Named)] pub enum Present { A }
             #[derive(Clone)] pub enum NamedOtherwise { A }",
        ),
    ]);
    checkout.run("gen");
    assert_eq!(checkout.compile().enums, ["Commented", "Moved", "Present"]);

    let code = checkout.read("kernels/src/generated/names.rs");
    let absent = "#[cfg(target_os = \"none\")]\nimpl Named for crate::ops::modes::";
    assert_holds(&code, &format!("{absent}Absent {{"));
    assert_holds(&code, &format!("{absent}bare::Too {{"));
    assert_eq!(named_enums(&code), ["Absent", "Commented", "Moved", "Present", "Too"]);
}
