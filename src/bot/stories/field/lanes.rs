//! Lanes that lose their coverage, or go silent.

use super::*;

fn accept(team: &Team) -> anyhow::Result<()> {
    let accept = async |bot: &crate::bot::Bot, repo: &crate::store::Repo| {
        bot.upkeep().accept_lane(repo, &bot.store.lanes(repo.id).await?[0], "main").await.map(drop)
    };
    team.administer(accept)
}

#[test]
fn three_runs_without_coverage_open_a_lane_issue_and_one_with_coverage_closes_it() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunks("b c", "", &only(|at| at < 5));
    assert_eq!(team.states(), [""; 0]);
    team.trunk("d", &only(|at| at < 5));
    assert_has(&team.issues().concat(), &["open", "only 5 tests passed", "lane accept acme/kernels kernels/h100"]);
    team.trunk("e", "");
    assert_eq!(team.states(), ["closed"]);
}

#[test]
fn only_a_person_makes_a_far_smaller_suite_the_usual_one() {
    let (mut team, small) = (Team::new(), only(|at| at < 5));
    team.trunk("a", "");
    let latest = team.trunks("b c d e f", "", &small);
    team.pr(1, "f", &small);
    assert_eq!([team.end(latest), team.gate(1)], ["incomplete"; 2]);
    accept(&team).unwrap();
    assert_eq!([team.end(latest), team.gate(1)], ["success"; 2]);
    assert_eq!(team.states(), ["closed"]);
    let next = team.trunk("g", &small);
    assert_eq!(team.end(next), "success");
}

#[test]
fn a_run_on_a_lost_device_cannot_be_accepted() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("b", &failing_from("conv", LOST));
    assert_has(&accept(&team).unwrap_err().to_string(), &["cannot be the usual one"]);
}

#[test]
fn a_lane_that_is_silent_while_others_report_has_an_issue_until_it_is_back() {
    let mut team = Team::new();
    for day in 0..6 {
        team.trunk(&format!("c{day}"), "");
        if day < 2 {
            team.trunk(&format!("c{day} --device=arc"), "");
        }
        assert_eq!(team.states().len(), usize::from(day >= 4), "on day {day}");
        team.wait_hours(24);
    }
    assert_eq!(team.titles(), ["open: kernels/arc has sent no results since 2026-01-02"]);
    team.trunk("c5 --device=arc", "");
    assert_eq!(team.states(), ["closed"]);
}

#[test]
fn a_holiday_silences_no_lane() {
    let mut team = Team::new();
    for commit in ["a", "b"] {
        team.wait_hours(24 * 10);
        team.trunk(commit, "");
        assert_eq!(team.states(), [""; 0]);
        team.trunk(&format!("{commit} --device=arc"), "");
    }
    assert_eq!(team.states(), [""; 0]);
}
