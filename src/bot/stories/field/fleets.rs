//! More environments in one lane than a review looks at.

use crate::bot::stories::Project;
use crate::bot::stories::reading::text;

const FLEET: usize = 30;

/// Every environment runs a commit, on a runner of its own or in a matrix with no names.
fn round(project: &Project, commit: usize, are_named: bool, cases: impl Fn(usize) -> &'static str) {
    for host in 0..FLEET {
        let runner = if are_named { format!(" --runner=r{host}") } else { String::new() };
        project.trunk(&format!("h100 toolkit={host}{runner}"), commit, &[cases(host)]);
        // Reviews are slow, and these have an environment come and go among the nearest.
        if host % 10 == 9 {
            project.settle();
        }
    }
}

fn states(project: &Project) -> Vec<String> {
    let state = |issue: &String| Vec::from_iter(issue.split_whitespace().take(2)).join(" ");
    project.issues().iter().map(state).collect()
}

#[test]
fn a_failure_in_one_environment_stays_open_and_red_while_a_break_everywhere_comes_and_goes() {
    for are_named in [true, false] {
        let project = Project::new();
        let only_in_one = |host: usize| if host == 2 { "add fail; mul" } else { "add; mul" };
        round(&project, 1, are_named, |_| "add; mul");
        round(&project, 2, are_named, only_in_one);
        round(&project, 3, are_named, |host| if host == 2 { "add fail; mul fail" } else { "add; mul fail" });
        assert_eq!(states(&project), ["open add", "open mul"]);
        (4..=6).for_each(|commit| round(&project, commit, are_named, only_in_one));
        assert_eq!(states(&project), ["open add", "closed mul"]);
        let red = project.administer(async |bot, repo| {
            let history = bot.store.history(repo.id, crate::model::LaneId(1)).await?;
            let state = bot.states().branch_state(repo, &history.timeline(), "main", false).await?;
            Ok(Vec::from_iter(state.environments.iter().map(|one| one.red.executed())))
        });
        assert_eq!(red.unwrap(), Vec::from_iter((0..FLEET).map(|host| usize::from(host == 2))));
        (7..=9).for_each(|commit| round(&project, commit, are_named, |_| "add; mul"));
        assert_eq!(states(&project), ["closed add", "closed mul"]);
    }
}

#[test]
fn a_pr_is_judged_in_each_environment_against_that_environment() {
    let project = Project::new();
    let on_trunk = |host: usize| if host == 28 { "add fail; mul" } else { "add; mul" };
    (1..=3).for_each(|commit| round(&project, commit, true, on_trunk));
    let ran = |host: usize, attempt: usize, cases: &str| {
        project.ran(&format!("h100 pr7@b^3f toolkit={host} --runner=r{host} --attempt={attempt}"), cases)
    };
    (0..FLEET).for_each(|host| _ = ran(host, 1, on_trunk(host)));
    assert!(project.check(7).starts_with("success"));
    let red = [2, 3].map(|attempt| ran(27, attempt, "add; mul fail"));
    assert!(project.check(7).starts_with("failure"));
    for stored in red.map(|run| project.run(run)) {
        project.administer(async |bot, repo| bot.upkeep().delete_run(repo, &stored).await).unwrap();
    }
    assert!(!project.check(7).starts_with("failure"));
}

#[test]
fn an_old_failure_with_other_words_each_time_is_new_in_no_environment() {
    let project = Project::new();
    let name = |n: usize| String::from_iter([n / 26, n % 26].map(|letter| char::from(b'a' + letter as u8)));
    let ran = |at: &str, host: usize, round: usize, what: &str| {
        let cases = format!("add fail worker-{} has {what}; mul", name(round * FLEET + host));
        project.ran(&format!("h100 {at} toolkit={host} --runner=r{host}"), &cases)
    };
    let round = |commit: usize, at: &str| Vec::from_iter((0..FLEET).map(|host| ran(at, host, commit, "wrong sums")));
    round(0, "main@1f");
    round(1, "main@2f^1f");
    for run in round(2, "main@3f^2f") {
        assert_eq!(project.told(run), "success");
    }
    assert_eq!(project.told(ran("pr7@b^3f", 0, 3, "wrong sums")), "success");
    assert_eq!(project.told(ran("pr8@c^3f", 0, 4, "no memory left")), "failure: new-fail add code");
}

#[test]
fn another_environment_s_failure_is_no_excuse_and_teaches_no_noise() {
    let small_and_large = ["max error 0.003 > 0.001", "max error 90000 > 0.001", "max error 90000 > 0.001"];
    for [here, there, new] in [small_and_large, ["wrong in op add", "wrong in op mul", "wrong in op conv"]] {
        let project = Project::new();
        for commit in 1..=6 {
            project.trunk("h100 driver=1", commit, &[&format!("add; mul fail {here}")]);
            project.trunk("h100 driver=2", commit, &[&format!("add; mul fail {there}")]);
        }
        let told = |pr: &str, said: &str| {
            project.told(project.ran(&format!("h100 {pr}^6f driver=1"), &format!("add; mul fail {said}")))
        };
        assert_eq!([told("pr7@b", here), told("pr8@c", new)], ["success", "failure: new-fail mul code"]);
    }
}

#[test]
fn a_steady_number_counts_beside_a_word_that_changes() {
    let project = Project::new();
    let says = |host: &str, count: u32| format!("add; mul fail worker {host}: {count} sums are wrong");
    for (commit, host) in (1..).zip(["amber-otter", "brave-wolf", "dusty-heron", "eager-lynx"]) {
        project.trunk("h100", commit, &[&says(host, 3)]);
    }
    let told = |pr: &str, count: u32| project.told(project.ran(&format!("h100 {pr}^4f"), &says("calm-finch", count)));
    assert_eq!([told("pr7@b", 4), told("pr8@c", 90_000)], ["success", "failure: new-fail mul code"]);
}

#[test]
fn one_green_commit_closes_nothing_and_no_machine_gets_the_credit() {
    let project = Project::new();
    let round = |commit: usize, cases: &str| {
        (0..8).for_each(|host| _ = project.trunk(&format!("h100 driver={host} --runner=r{host}"), commit, &[cases]));
        states(&project)
    };
    round(1, "add; mul");
    round(2, "add; mul fail");
    let body = project.posts("issue")[0]["body"].to_string();
    assert!(body.contains("unchanged, `driver 7`"), "{body}");
    assert_eq!([3, 4, 5].map(|commit| round(commit, "add; mul")), [["open mul"], ["open mul"], ["closed mul"]]);
    assert!(text(&project.posts("issue")[0]["body"]).contains("Clean for 3 runs."));
}

#[test]
fn an_open_issue_takes_back_more_tests_than_it_names() {
    let project = Project::new();
    for (commit, red) in (1..).zip([0, 305, 5, 5, 5, 305]) {
        let case = |test: usize| format!("t{test}{}", if test < red { " fail wrong" } else { "" });
        project.trunk("h100", commit, &[&Vec::from_iter((0..700).map(case)).join("; ")]);
        project.settle();
    }
    let titles = Vec::from_iter(project.posts("issue").iter().map(|issue| text(&issue["title"]).to_owned()));
    assert!(titles.len() == 1 && titles[0].contains("and 302 other tests fail"), "{titles:?}");
}

#[test]
fn a_flake_has_one_finding_however_many_toolkits_it_has_seen() {
    let project = Project::new();
    for commit in 1..=40 {
        let cases = if commit % 3 == 0 { "add fail; mul" } else { "add; mul" };
        project.trunk(&format!("h100 toolkit={}", commit / 10), commit, &[cases]);
        project.settle();
    }
    let issues = project.stored_issues();
    assert_eq!(issues.iter().flat_map(|issue| issue.unsettled_findings()).count(), 1);
}
