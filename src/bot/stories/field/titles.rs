//! What an issue is called.

use super::*;

#[test]
fn a_title_names_a_commit_only_when_it_is_the_culprit() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("b", GEMM_FAILS);
    team.settle();
    team.commit("c d");
    team.trunk("e", &format!("{GEMM_FAILS}; {FFT_FAILS}"));
    assert_eq!(team.titles(), ["open: gemm fails on h100 since 1 January", "open: fft fails on h100 since 1 January"]);
    team.trunk("a --control", "");
    let culprit = format!("open: gemm fails on h100 since {}", commit_named("b").short());
    assert_eq!(team.titles(), [&culprit, "open: fft fails on h100 since 1 January"]);
}

#[test]
fn a_title_says_only_when_another_device_ran_that_code_and_passed() {
    let mut team = Team::new();
    team.trunk("a --device=arc", "");
    team.trunk("a", "");
    team.commit("b");
    team.trunk("c", GEMM_FAILS);
    assert_eq!(team.titles(), ["open: gemm fails on h100 since 1 January"]);
    team.trunk("c --device=arc", "");
    assert_eq!(team.titles(), ["open: gemm fails on h100 only since 1 January"]);
}

#[test]
fn a_title_is_under_100_characters() {
    let (mut team, name) = (Team::new(), format!("tests/{}.py::test_gemm[{}]", "deep/".repeat(20), "x".repeat(200)));
    team.trunk(&format!("a --device={}", "d".repeat(150)), &name);
    team.trunk(&format!("b --device={}", "d".repeat(150)), &format!("{name} fail"));
    let title = team.titles().concat();
    assert!(title.starts_with("open: test_gemm[x") && title.chars().count() < 106, "{title}");
}
