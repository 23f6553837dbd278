//! When two failures are one, by what trunk has shown.

use super::*;

fn gemm(message: &str) -> String {
    format!("gemm fail {message}")
}

/// A pass, and then a run of trunk for each message. The last commit is `base`.
fn failing_with(settings: &str, messages: &[impl AsRef<str>]) -> Team {
    let mut team = Team::new();
    team.trunk("a", "");
    team.settings(settings);
    for (index, message) in messages.iter().enumerate() {
        let commit = if index + 1 == messages.len() { "base".to_owned() } else { format!("c{index}") };
        team.trunk(&commit, &gemm(message.as_ref()));
        team.settle();
    }
    team
}

fn ends<const N: usize>(team: &mut Team, messages: [&str; N]) -> Vec<String> {
    let runs = Vec::from_iter((1..).zip(messages).map(|(pr, message)| team.pr(pr, "base", &gemm(message))));
    runs.into_iter().map(|run| team.end(run)).collect()
}

#[test]
fn what_varies_on_trunk_is_noise_and_has_one_issue() {
    let on = |host: &str| format!("worker {host}: the sum is off");
    let mut team = failing_with("", &["ash", "elm", "oak", "fir"].map(on));
    assert_eq!(ends(&mut team, [&on("yew"), "worker yew: the mean is off"]), ["success", "failure"]);
    assert_eq!(team.states(), ["open"]);
}

#[test]
fn a_number_that_trunk_holds_steady_is_part_of_the_failure() {
    let mut team = failing_with("", &["3 cells are off", "90000 cells are off", "4 cells are off", "3 cells are off"]);
    assert_eq!(ends(&mut team, ["20 cells are off", "250000 cells are off"]), ["success", "failure"]);
}

#[test]
fn an_expectation_s_message_hides_no_failure_that_has_outgrown_it() {
    let over = |value: u32| format!("AssertionError: {value} not less than or equal to 1000");
    let entry = "[[expect]]\ntests = 'gemm'\nmessage = 'not less than'";
    let mut team = failing_with(entry, &[over(1001)]);
    let more = format!("{}\nRuntimeError: the pool leaked", over(1001));
    let ends = ends(&mut team, [&over(1200), &over(7_002_116), &more, &over(1001).replace("1001", "nan")]);
    assert_eq!(ends, ["success", "failure", "failure", "failure"]);
    team.settings(&format!("{entry}\nissue = '#7'"));
    let accepted = team.pr(5, "base", &gemm(&over(7_002_116)));
    assert_eq!(team.end(accepted), "success");
    team.settings(entry);
    team.trunks("d e", "", &gemm(&over(7_002_116)));
    assert_eq!(team.states(), ["open"]);
}

#[test]
fn an_open_issue_does_not_swallow_another_failure_of_its_test() {
    let mut team = failing_with("", &[ULP, ULP, ULP]);
    team.trunks("d e", "", &gemm(NAN));
    let issues = team.issues();
    assert!(issues.len() == 2 && !issues[0].contains(NAN) && issues[1].contains(NAN), "{issues:?}");
    for (commits, message) in [("f g", ULP), ("h i", NAN)] {
        team.trunks(commits, "", &gemm(message));
        assert_eq!(team.states(), ["open"; 2]);
    }
    team.trunks("j k l", "", "");
    assert_eq!(team.states(), ["closed"; 2]);
}

#[test]
fn an_open_issue_does_not_swallow_next_month_s_return_of_a_test_that_it_lists_as_fixed() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("b", &format!("{GEMM_FAILS}; {FFT_FAILS}"));
    team.settle();
    team.trunks("c d e", "", GEMM_FAILS);
    team.wait_hours(40 * 24);
    team.trunk("f", GEMM_FAILS);
    team.trunk("g", &format!("{GEMM_FAILS}; {FFT_FAILS}"));
    let titles = ["open: gemm fails on h100 since 1 January", "open: fft fails on h100 since 10 February"];
    assert_eq!(team.titles(), titles);
}

#[test]
fn the_long_range_of_a_lane_that_seldom_runs_joins_no_unrelated_break() {
    let mut team = Team::new();
    team.trunk("a --device=arc", "");
    team.trunks("a b c d", "", "");
    team.trunk("e", GEMM_FAILS);
    team.settle();
    team.trunk("e --device=arc", &format!("fft fail {NAN}"));
    assert_eq!(team.states(), ["open"; 2]);
}
