// This comes before `#[test]`, which would not see an `ignore` that is added after it has been expanded.
#[rustversion::attr(not(stable(1.95)), ignore = "the expected messages are those of rustc 1.95")]
#[test]
fn a_wrong_argument_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/wrong/*.rs");
}
