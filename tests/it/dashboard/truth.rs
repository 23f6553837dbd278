//! No view is greener than the verdicts beneath it.

use super::each;
use crate::support::*;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const A: &str = "OP(type=f16)";
const B: &str = "OP(type=f32)";

fn ran(world: &World, line: &str, report: impl AsRef<[u8]>) -> i64 {
    world.upload(&format!("h100 {line} --started={}", jiff::Timestamp::now()), report)
}

fn cases(statuses: [&str; 2]) -> String {
    let named = [A, B].into_iter().zip(statuses).filter(|(_, status)| !status.is_empty());
    notation::junit(
        &Vec::from_iter(named.map(|(name, status)| format!("{name} {status}")).chain(["other".into()])).join(";"),
    )
}

fn cut(report: String) -> String {
    report.replace("</testsuite>", "")
}

/// The lane's state, and then test A's in the matrix, the pivot and on its page.
fn shown(world: &World) -> [String; 4] {
    let state = text(&world.view("")["lanes"][0]["state"]).to_owned();
    assert_eq!(world.get("/acme/kernels/badge.svg?lane=kernels/h100").body.contains("passing"), state == "success");
    let cells = world.view("/matrix?q=f16")["rows"][0]["cells"].clone();
    let worst = items(&cells).iter().find(|cell| *cell == "fail").unwrap_or(&cells[0]).clone();
    let page = world.view("/test?name=OP(type%3Df16)");
    let word = |value: &Value| value.as_str().unwrap_or("none").to_owned();
    [
        state,
        word(&worst),
        word(&world.view("/pivot?q=f16")["rows"][0]["cells"][0]["worst"]),
        word(&page["lanes"][0]["status"]),
    ]
}

fn after(uploads: &[(&str, String)]) -> World {
    let world = World::new(Database::Sqlite);
    ran(&world, "main@a driver=1", cases(["pass", "pass"]));
    uploads.iter().for_each(|(line, report)| _ = ran(&world, line, report));
    world.settle();
    world
}

#[test]
fn a_filtered_run_clears_only_the_tests_that_it_ran() {
    let world =
        after(&[("main@b^a driver=1", cases(["fail", "pass"])), ("main@c^b driver=1 --filtered", cases(["", "pass"]))]);
    assert_eq!(shown(&world), ["failure", "fail", "fail", "fail"]);
    ran(&world, "main@d^c driver=1 --filtered", cases(["pass", ""]));
    assert_eq!(shown(&world), ["success", "pass", "pass", "pass"]);
}

#[test]
fn a_filtered_run_does_not_make_up_for_a_night_without_a_device() {
    let world = after(&[("main@b^a", cases(["pass", "pass"])), ("main@c^b driver=1 --filtered", cases(["", "pass"]))]);
    assert_eq!(shown(&world)[0], "incomplete");
    ran(&world, "main@d^c driver=1", cases(["pass", "pass"]));
    assert_eq!(shown(&world)[0], "success");
}

#[test]
fn the_worst_environment_decides_in_either_order() {
    let mut uploads = [("main@b^a driver=1", cases(["fail", "pass"])), ("main@b^a driver=2", cases(["pass", "pass"]))];
    for _ in 0..2 {
        assert_eq!(shown(&after(&uploads)), ["failure", "fail", "fail", "fail"]);
        uploads.reverse();
    }
}

#[test]
fn a_failure_that_came_along_through_an_upgrade_ends_with_its_fix() {
    let (red, green) = (cases(["fail", "pass"]), cases(["pass", "pass"]));
    let world = after(&[("main@b^a driver=1", red.clone()), ("main@c^b driver=2", red), ("main@d^c driver=2", green)]);
    assert_eq!(shown(&world), ["success", "pass", "pass", "pass"]);
    assert_has(text(&world.view("")["causes"][0]["next_step"]), &["1 of 3 clean"]);
}

#[test]
fn a_retry_of_another_shard_hides_no_failure() {
    let world = after(&[
        ("main@b^a driver=1 --shard=1/2 --workflow-run=5", cases(["fail", ""])),
        ("main@b^a driver=1 --shard=2/2 --workflow-run=5", cases(["", "pass"])),
        ("main@b^a driver=1 --shard=2/2 --workflow-run=5 --attempt=2", cases(["", "pass"]) + " "),
    ]);
    assert_eq!(shown(&world), ["failure", "fail", "fail", "fail"]);
    assert_eq!(world.view("/triage")["findings"][0]["disabled"], 0);
    assert_eq!(world.view("/history?lane=kernels/h100")["rows"][0]["cells"], json!(["pass", "fail", "fail"]));
}

#[test]
fn a_cut_report_or_a_missing_shard_is_not_green_anywhere() {
    for upload in
        [("main@b^a driver=1", cut(cases(["", "pass"]))), ("main@b^a driver=1 --shard=2/2", cases(["", "pass"]))]
    {
        let world = after(&[upload]);
        assert_eq!(shown(&world), ["incomplete", "skip", "skip", "skip"]);
        assert_eq!(each(&world.view("/triage")["lanes"], "/state"), json!(["incomplete"]));
        assert_lacks(&world.get("/acme/kernels/pivot").body, &["<td class=\"pass\""]);
    }
}

#[test]
fn in_any_history_what_a_verdict_has_red_stays_red_until_a_run_with_coverage_clears_it() {
    for seed in 0..4 {
        let (mut dice, world) = (fastrand::Rng::with_seed(seed), after(&[]));
        // Both drivers are in use side by side.
        for driver in [2, 1, 2] {
            ran(&world, &format!("main@1f^a driver={driver} --runner=gpu{driver}"), cases(["pass", "pass"]));
        }
        let mut red = BTreeSet::new();
        for commit in 2..14 {
            let (driver, filtered) = (dice.u8(1..=2), dice.u8(..4) == 0);
            let status = dice.choice(["pass", "pass", "fail", if filtered { "" } else { "fail" }]).unwrap();
            let report = cases([status, dice.choice(["pass", "pass", "pass", "error DEVICE_LOST"]).unwrap()]);
            let flag = if filtered { "--filtered" } else { dice.choice(["", "", "", "--shard=1/2"]).unwrap() };
            let line = format!("main@{commit}f^{}f driver={driver} --runner=gpu{driver} {flag}", commit - 1);
            let verdict = world.verdict(ran(&world, &line, if dice.u8(..5) == 0 { cut(report) } else { report }));
            if items(&verdict["changes"]).iter().any(|change| change["test"] == A && change["after"] == "fail") {
                red.insert(driver);
            } else if status == "pass" && items(&verdict["problems"]).is_empty() {
                red.remove(&driver);
            }
            let ([lane, tests @ ..], at) = (shown(&world), format!("seed {seed}, {line}"));
            assert!(red.is_empty() || (lane != "success" && tests == ["fail"; 3]), "{at}: {lane} {tests:?}");
            assert!(
                verdict["conclusion"] == "success" || lane == "failure" || lane == verdict["conclusion"],
                "{at}: {lane}"
            );
            assert!(
                verdict["conclusion"] != "incomplete" || !tests[1..].contains(&"pass".to_owned()),
                "{at}: {tests:?}"
            );
        }
    }
}

#[test]
fn a_run_says_why_its_new_failures_do_not_count_and_a_lane_that_it_is_advisory() {
    let world = World::new(Database::Sqlite);
    world.settings("advisory_lanes = ['*/h100']\nbranches = ['release']");
    world.ran("h100 main@a driver=1", "add; mul");
    world.ran("h100 main@a driver=2", "add fail; mul");
    world.ran("h100 release@c^a driver=1", "add; mul flaky");
    let flake = world.ran("h100 pr7@b^a driver=1", "add; mul fail");
    world.ran("h100 pr7@b^a driver=1 --attempt=2", "add; mul");
    assert_has(
        &world.get(&format!("/acme/kernels/runs/{flake}")).body,
        &["1 new FAIL. Not counted: 1 flaky", "/runs/4/tests/1"],
    );
    for page in ["", "/history?lane=kernels/h100", "/pulls/7", "/runs/1", "/test?name=add", "/device?device=h100"] {
        assert_has(&world.get(&format!("/acme/kernels{page}")).body, &[">advisory<"]);
    }
    assert_eq!(each(&world.view("/triage")["flaky"]["tests"], "/branch"), json!(["release"]));
    assert_eq!(world.view("/test?name=mul&branch=release")["lanes"][0]["status"], "flaky");
    assert_eq!(world.view("/device?device=h100")["runs"][1]["upgrade"][0]["after"], "2");
}

#[test]
fn a_group_counts_every_failure_and_each_cell_leads_to_its_tests() {
    let world = World::new(Database::Sqlite);
    let many: String = (0..150)
        .map(|n| format!("vk.{}.t{n} {};", ["api", "draw"][n % 2], if n == 0 { "error" } else { "fail" }))
        .collect();
    let typed = "MM(type_a=nextyear3,n=1); MM(type_a=q4_0,type_b=f16); MM(type_a=f16,n=1); MM(type_a=f16,n=2); t[f16-1]; t[zz9-1]; u_mxfp4; u_bool";
    world.ran("h100 main@a", &(many + typed));
    let history = world.view("/history?lane=kernels/h100");
    assert_eq!(
        (&history["rows"][0]["counts"], &history["rows"][0]["statuses"]),
        (&json!([75]), &json!([{"fail": 74, "error": 1}]))
    );
    assert_has(&world.get("/acme/kernels/history?lane=kernels/h100").body, &["matrix?runs=1&#38;under=vk.api."]);
    assert_eq!(world.view("/pivot")["values"], json!(["bool", "f16", "mxfp4", "nextyear3", "q4_0", "zz9"]));
    let id = world.view("/test?name=MM(type_a%3Df16,n%3D1)")["test"]["id"].clone();
    assert_eq!(world.view(&format!("/matrix?status=all&like={id}"))["tests"], 2);
}

#[test]
fn the_first_failure_and_a_search_reach_past_the_window() {
    let world = World::new(Database::Sqlite);
    for commit in 1..=56 {
        let query = format!("suite=kernels&device=h100&branch=main&commit={commit}f&parent={}f", commit - 1);
        world::send(world.post(&query).body(notation::junit(if commit < 3 {
            "add; mul; gone"
        } else {
            "add fail; mul"
        })))
        .json();
    }
    let lane = &world.view("/test?name=add")["lanes"][0];
    assert_eq!([&lane["last_pass"]["id"], &lane["first_failure"]["id"]], [2, 3]);
    assert_eq!(each(&world.view("/history?lane=kernels/h100&q=gon")["elsewhere"], "/name"), json!(["gone"]));
    assert_eq!(world.view("/test?name=gone")["lanes"][0]["last_pass"]["id"], 2);
}

#[test]
fn a_plot_shows_nan_inf_and_zero_on_every_lane() {
    let world = World::new(Database::Sqlite);
    let report = |value: &str| {
        format!(
            "<testsuite><testcase name='t'><properties><property name='ulp' value='{value}'/></properties></testcase></testsuite>"
        )
    };
    let upload = |device: usize, commit: usize, value: &str| {
        world::send(world.post(&format!("suite=k&device=d{device}&branch=main&commit={commit}f")).body(report(value)))
            .json()
    };
    (1..).zip(["0", "1e-6", "nan", "inf", "3"]).for_each(|(commit, value)| _ = upload(0, commit, value));
    (1..14).for_each(|device| _ = upload(device, 1, "1"));
    let page = world.get("/acme/kernels/test?name=t").body;
    assert_has(&page, &["0 in run 1", "NaN in run 3", "inf in run 4", "log scale"]);
    assert_eq!(page.matches("<figure").count(), 14);
}

#[test]
fn an_empty_overview_says_why() {
    let world = World::new(Database::Sqlite);
    world.ran("h100 master@a", "add");
    assert_has(&world.get("/acme/kernels").body, &["<code>master</code>", "--default-branch"]);
    world.command("repo set acme/kernels --default-branch master").ok();
    assert_eq!(items(&world.view("")["lanes"][0]["recent"]).len(), 1);
    world.command("lane retire acme/kernels kernels/h100").ok();
    assert_has(&world.get("/acme/kernels").body, &["Every lane is retired"]);
}
