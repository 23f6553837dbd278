//! Failures that a person has quarantined.

use super::*;
use crate::bot::commands::quarantine::QuarantineCommands;

/// Quarantines the first issue, and gives the reply.
fn quarantine(team: &Team, until: Option<&str>) -> String {
    let issue = &team.stored_issues()[0];
    let reply = team.administer(async |bot, repo| {
        let commands = QuarantineCommands { issues: &bot.issues(), repo, id: issue.id.unwrap(), issue };
        commands.begin(12, "ann", until.map(|date| date.parse().unwrap())).await
    });
    reply.unwrap()
}

/// `atomics` fails now and then on both devices' trunk, with `message`.
fn with_a_flake(message: impl Fn(usize) -> String) -> Team {
    let mut team = Team::new();
    for (n, result) in "..x..x.x..x..".chars().enumerate() {
        team.trunk(
            &format!("c{n}"),
            &if result == 'x' { format!("atomics fail {}", message(n)) } else { String::new() },
        );
        team.trunk(&format!("c{n} --device=a100"), "");
    }
    team
}

#[test]
fn a_quarantine_frees_a_waiting_pr_at_once_and_for_fourteen_days() {
    let mut team = with_a_flake(|_| ULP.to_owned());
    team.pr(1, "c12", ATOMICS_FAILS);
    assert_eq!(team.gate(1), "incomplete");
    assert_has(&quarantine(&team, None), &["**Quarantined until 2026-01-15** by `ann`", "1 test on 1 lane"]);
    assert_eq!(team.check(1), "success: Nothing blocks this PR, on 1 lane. Not counted: 1 red test in quarantine.");
    assert_has(&team.comment(1), &["#12 quarantines 1 failure on `kernels/h100` until 2026-01-15", "Quarantined (1)"]);
    assert_has(&team.issues()[0], &["open\n", "Quarantined until 2026-01-15"]);

    team.wait_hours(14 * 24);
    assert_eq!(team.gate(1), "success");
    team.wait_hours(24);
    assert_eq!(team.gate(1), "incomplete");
    team.trunk("d", ATOMICS_FAILS);
    assert_lacks(&team.issues()[0], &["Quarantined until"]);
}

#[test]
fn it_covers_only_those_failures_on_those_lanes_and_gives_no_coverage() {
    let mut team = with_a_flake(|_| ULP.to_owned());
    quarantine(&team, None);
    team.pr(1, "c12", &format!("atomics fail {NAN}"));
    team.pr(2, "c12", &format!("{ATOMICS_FAILS}; {GEMM_FAILS}"));
    team.pr(3, "c12 --device=a100", ATOMICS_FAILS);
    team.pr(4, "c12", "atomics fail max error 95000 ulp > 3 ulp");
    team.pr(5, "c12", &format!("atomics fail {NAN}"));
    team.pr(5, "c12", ATOMICS_FAILS);
    team.pr(6, "c12", &format!("{ATOMICS_FAILS}; {}", only(|at| at < 5)));
    assert_eq!(Vec::from_iter((1..=5).filter(|pr| team.gate(*pr) == "success")), [0; 0]);
    assert_eq!(team.gate(6), "incomplete");
}

#[test]
fn it_covers_a_failure_whose_noise_trunk_has_taught() {
    let hosts = ["ash", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "pine", "rowan"];
    let mut team = with_a_flake(|n| format!("lost an update on host {} in the second pass", hosts[n]));
    quarantine(&team, None);
    team.pr(1, "c12", "atomics fail lost an update on host willow in the second pass");
    assert_eq!(team.gate(1), "success");
}

#[test]
fn it_ends_with_the_fix_and_leaves_trunk_as_it_is() {
    let mut team = Team::new();
    team.trunks("a b", "", "");
    let broken = team.trunk("c", GEMM_FAILS);
    quarantine(&team, Some("2026-04-01"));
    assert_eq!(team.verdict(broken)["conclusion"], "failure");
    team.trunks("d e f", "", "");
    team.pr(1, "f", GEMM_FAILS);
    assert_eq!(team.gate(1), "failure");
    team.trunk("g", GEMM_FAILS);
    assert_eq!((team.states(), team.stored_issues()[0].quarantine.clone()), (vec!["open".into()], None));
}

#[test]
fn it_is_refused_for_too_long_and_on_an_issue_about_a_lane() {
    let team = with_a_flake(|_| ULP.to_owned());
    assert_has(&quarantine(&team, Some("2026-04-02")), &["Nothing was done", "until 2026-04-01 at most"]);
    assert_has(&quarantine(&team, Some("2025-12-31")), &["2025-12-31 is past"]);

    let mut team = Team::new();
    team.trunks("a b c", "", "");
    team.trunks("d e f g", "", &failing_from("add", LOST));
    assert_has(&quarantine(&team, None), &["about a lane or a machine"]);
    assert_eq!(team.stored_issues()[0].quarantine, None);
}
