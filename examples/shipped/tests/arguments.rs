#[test]
fn a_wrong_argument_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/wrong/*.rs");
}
