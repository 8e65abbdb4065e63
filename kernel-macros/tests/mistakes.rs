//! One mistake gives one message, at the right token. `TRYBUILD=overwrite` renews the snapshots.

#[test]
fn each_mistake_gives_one_message() {
    trybuild::TestCases::new().compile_fail("tests/mistakes/*.rs");
}
