//! Retention, and deleting, retiring and renaming, all while the server runs.

use crate::support::world::{REPO, sql};
use crate::support::*;
use serde_json::json;

on_both_databases!(
    retention_takes_raw_reports_and_closed_prs_and_leaves_trunk,
    a_deleted_run_is_no_baseline_and_its_issue_is_withdrawn,
    deleting_a_run_hides_no_failure_that_others_show,
    a_deleted_run_takes_its_policy_along_and_disproves_nothing,
    two_devices_are_not_merged_and_a_merge_hides_no_lane,
    a_deleted_repository_leaves_nothing_and_takes_nothing_else,
    a_retired_lane_is_left_out_until_it_runs_again,
    a_renamed_lane_keeps_its_history_and_its_issue,
);

fn lanes(world: &World) -> Vec<String> {
    items(&world.view("")["lanes"])
        .iter()
        .map(|it| format!("{}/{}", text(&it["lane"]["suite"]), text(&it["lane"]["device"])))
        .collect()
}

fn issue_states(world: &World) -> Vec<String> {
    world.posts("issue").iter().map(|issue| text(&issue["state"]).to_owned()).collect()
}

fn retention_takes_raw_reports_and_closed_prs_and_leaves_trunk(database: Database) {
    let mut world = World::new(database);
    let trunk = world.ran("h100 main@a", "add; mul");
    let [long_closed, just_closed, open] = [7, 8, 9].map(|pr| {
        world.github.state().push(pr, &pr.to_string(), "a", false);
        world.ran(&format!("h100 pr{pr}@{pr}^a"), "add; mul fail")
    });
    world.settle();
    let ago = |days: i64| jiff::Timestamp::now().as_microsecond() - days * 86_400_000_000;
    for table in ["runs", "uploads"] {
        sql(&world.database, &format!("UPDATE {table} SET received = {}", ago(100)));
    }
    sql(
        &world.database,
        &format!("UPDATE pulls SET closed = CASE pr WHEN 7 THEN {} WHEN 8 THEN {} END", ago(31), ago(29)),
    );
    let fresh = world.ran("h100 main@b^a", "add fail; mul");
    let statuses = |world: &World| {
        [trunk, long_closed, just_closed, open].map(|run| world.get(&format!("/{REPO}/runs/{run}")).status)
    };
    let kept =
        |world: &World| [trunk, fresh].map(|run| world.view(&format!("/runs/{run}"))["uploads"][0]["kept"].clone());

    world.command("prune").refused(&["--keep-raw"]);
    assert_eq!(
        world.command("prune --keep-raw=30 --keep-closed-prs=30 --dry-run --json").json(),
        json!({"raw_reports": 4, "runs": 1})
    );
    assert_eq!((statuses(&world), world.count("raw")), ([200; 4], 5));
    assert_has(&world.command("prune --keep-closed-prs=30").ok().out, &["0 raw reports and 1 run."]);
    assert_eq!((statuses(&world), world.count("raw")), ([200, 404, 200, 200], 4));

    world.variables.push(("KERNELWATCH_KEEP_RAW", "30".to_owned()));
    world.restart();
    wait_until("the server has pruned", || kept(&world) == [false, true]);
    assert_eq!(world.get(&format!("/{REPO}/runs/{trunk}/uploads/1")).status, 404);
    assert_eq!(news(&world.verdict(fresh)), ["new-fail add code"]);
}

fn a_deleted_run_is_no_baseline_and_its_issue_is_withdrawn(database: Database) {
    let world = World::new(database);
    let good = world.ran("h100 main@a", "add; mul");
    let bad =
        ["b^a", "c^b"].map(|commit| world.ran(&format!("h100 main@{commit} --started=1800000000"), "add fail; mul"));
    let pr = world.ran("h100 pr7@d^c", "add fail; mul");
    assert_eq!(
        (issue_states(&world), &world.posts("check")[0]["conclusion"]),
        (vec!["open".to_owned()], &json!("success"))
    );

    world.command(&format!("delete-run {REPO} {} 99", bad[0])).refused(&["no run 99", "nothing was deleted"]);
    world.command("repo add acme/other").ok();
    world.command(&format!("delete-run acme/other {good}")).refused(&["no run"]);
    world.command(&format!("delete-run {REPO} {} {}", bad[0], bad[1])).ok();
    assert_eq!((issue_states(&world), &world.verdict(pr)["baseline"]), (vec!["closed".to_owned()], &json!(good)));
    assert_has(text(&world.posts("issue")[0]["body"]), &["withdrawn, not fixed", "was deleted"]);
    assert_eq!(world.posts("check")[0]["conclusion"], "failure");

    // With no run behind it, a check says nothing, and above all not success.
    world.command(&format!("delete-run {REPO} {pr}")).ok();
    assert_eq!(world.posts("check")[0]["conclusion"], "incomplete");
    assert!(world.ran("h100 main@b^a --started=1800000000", "add fail; mul") > pr);
    assert_eq!(issue_states(&world), ["open"]);
}

fn deleting_a_run_hides_no_failure_that_others_show(database: Database) {
    let world = World::new(database);
    world.ran("h100 main@a", "add");
    let [first, second] = ["b^a", "c^b"].map(|commit| world.ran(&format!("h100 main@{commit}"), "add fail"));
    let typo = world.ran("h10 main@c^b", "add");
    world.settle();
    world.command(&format!("delete-run {REPO} {first} {typo}")).ok();
    assert_eq!((issue_states(&world), lanes(&world)), (vec!["open".to_owned()], vec!["kernels/h100".to_owned()]));
    assert_has(text(&world.posts("issue")[0]["body"]), &[&format!("/runs/{second}")]);
}

fn a_deleted_repository_leaves_nothing_and_takes_nothing_else(database: Database) {
    let mut world = World::new(database);
    world.ran("h100 main@a", "add");
    world.ran("h100 main@b^a", "add fail");
    world.settle();
    world.command("repo add acme/other").ok();
    world.command(&format!("repo delete {REPO}")).refused(&["--yes"]);
    world.command(&format!("repo delete {REPO} --yes")).ok();
    let tables = [
        "repos", "tokens", "commits", "names", "lanes", "runs", "results", "verdicts", "uploads", "raw", "issues",
        "posts",
    ];
    assert_eq!(tables.map(|table| world.count(table)), [1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(world.get(&format!("/{REPO}")).status, 404);
    world.token = world.command(&format!("repo add {REPO}")).ok().out.trim().to_owned();
    assert_eq!(world.verdict(world.ran("h100 main@c^b", "add"))["baseline"], json!(null));
}

fn a_retired_lane_is_left_out_until_it_runs_again(database: Database) {
    let world = World::new(database);
    world.ran("h100 main@a", "add");
    world.ran("v100 main@a", "add");
    world.ran("v100 pr7@d^a", "add fail");
    world.github.state().push(7, "e", "a", false);
    world.ran("h100 pr7@e^a", "add");
    let red = world.ran("v100 main@b^a", "add fail");
    assert_eq!(world.posts("check")[0]["conclusion"], json!(null));

    world.command(&format!("lane retire {REPO} v100")).refused(&["no lane v100", "lane list"]);
    world.command(&format!("lane retire {REPO} kernels/v100")).ok();
    assert_eq!((issue_states(&world), lanes(&world)), (vec!["closed".to_owned()], vec!["kernels/h100".to_owned()]));
    assert_has(text(&world.posts("issue")[0]["body"]), &["withdrawn, not fixed", "retired"]);
    assert_eq!(world.posts("check")[0]["conclusion"], "success");
    assert_eq!(news(&world.verdict(red)), ["new-fail add code"]);
    let listed = world.command(&format!("lane list {REPO} --json")).json();
    assert_eq!((&listed[1]["retired"], &listed[1]["runs"]), (&json!(true), &json!(3)));

    world.command(&format!("lane retire {REPO} kernels/v100 --undo")).ok();
    assert_eq!(issue_states(&world), ["open"]);
    world.command(&format!("lane retire {REPO} kernels/v100")).ok();
    world.settle();
    world.ran("v100 main@c^b", "add fail");
    assert_eq!((issue_states(&world), lanes(&world).len()), (vec!["open".to_owned()], 2));
}

fn a_renamed_lane_keeps_its_history_and_its_issue(database: Database) {
    let world = World::new(database);
    world.ran("gpu0 main@a", "add; mul");
    let red = world.ran("gpu0 main@b^a", "add fail; mul");
    world.settle();
    let rename = |names: &str| world.command(&format!("lane rename {REPO} {names}"));
    rename("kernels/gpu0 kernels/hopper").ok();
    assert_has(text(&world.posts("issue")[0]["body"]), &["hopper"]);

    // The runner took its new name before anyone told the server.
    let stray = world.ran("h100 main@c^b", "add fail; mul fail");
    world.settle();
    rename("kernels/hopper kernels/h100").refused(&["--merge"]);
    rename("kernels/hopper other/h100").refused(&["stays in its suite"]);
    rename("kernels/hopper kernels/../x").refused(&["device"]);
    rename("kernels/hopper kernels/h100 --merge").ok();
    assert_eq!((&world.verdict(stray)["baseline"], issue_states(&world).len()), (&json!(red), 2));

    rename("kernels ops").ok();
    assert_eq!(
        (lanes(&world), news(&world.verdict(stray))),
        (vec!["ops/h100".to_owned()], vec!["new-fail mul code".to_owned()])
    );
    rename("ops kernels").ok();
    ["d^c", "e^d", "f^e"].iter().for_each(|commit| _ = world.ran(&format!("h100 main@{commit}"), "add; mul"));
    assert_eq!(issue_states(&world), ["closed", "closed"]);
}

fn a_deleted_run_takes_its_policy_along_and_disproves_nothing(database: Database) {
    let world = World::new(database);
    world.settings("required_lanes = ['kernels/arc']");
    let baseline = world.ran("h100 main@a", "add; mul");
    world.ran("h100 main@b^a", "add fail; mul");
    world.settings("advisory_lanes = ['*']");
    let mistake = world.ran("arc main@c^b", "add; mul");
    world.ran("h100 pr7@d^b", "add fail; mul fail");
    assert_eq!(world.posts("check")[0]["conclusion"], "success");
    world.command(&format!("delete-run {REPO} {mistake} {baseline}")).ok();
    assert_eq!(
        (&world.posts("check")[0]["conclusion"], issue_states(&world)),
        (&json!("failure"), vec!["open".to_owned()])
    );
    assert_eq!(world.view("/pulls/7")["awaited"], json!(["kernels/arc"]));
}

fn two_devices_are_not_merged_and_a_merge_hides_no_lane(database: Database) {
    let world = World::new(database);
    let [_, twin, _] = ["old main@a", "new main@a", "new main@b^a"].map(|place| world.ran(place, "add"));
    world.command(&format!("lane retire {REPO} kernels/old")).ok();
    assert_has(&world.get(&format!("/{REPO}/badge.svg?lane=kernels/old")).body, &["retired"]);
    let merge = || world.command(&format!("lane rename {REPO} kernels/new kernels/old --merge"));
    merge().refused(&["one commit"]);
    world.command(&format!("delete-run {REPO} {twin}")).ok();
    merge().ok();
    assert_eq!(lanes(&world), ["kernels/old"]);
}
