//! What each view says.

use super::*;

on_both_databases!(
    an_upgrade_is_compared_on_every_lane_that_has_run_both,
    a_tests_history_has_its_turn_its_numbers_and_its_issue
);

const TANH: &str = "test_numerics.py::test_math[tanh-f32]";

fn an_upgrade_is_compared_on_every_lane_that_has_run_both(database: Database) {
    let world = World::new(database);
    world.upload("h100/fast main@a toolkit=12.4.127", recorded("h100/cuda-12.4-fast-math"));
    world.upload("h100/fast control@a toolkit=13.0.88", recorded("h100/cuda-13.0-fast-math"));
    world.upload("h100/fast main@b^a toolkit=13.0.88", recorded("h100/cuda-13.0-fast-math-pr"));
    let slow = |seconds: u32, known: &str| {
        format!(
            "<testsuite><testcase name='slow' time='{seconds}'/><testcase name='known'>{known}</testcase></testsuite>"
        )
    };
    world.upload("a100 main@a toolkit=12.4.127", slow(1, "<skipped type='xfail'/>"));
    world.upload("a100 main@b^a toolkit=13.0.88", slow(3, "<failure type='xpass'/>"));
    world.ran("t4 main@a toolkit=12.4.127", "add");

    let view = world.view("/compare?key=toolkit&from=12.4&to=13.0");
    assert_eq!(each(&view["effects"], "/effect"), json!(["breaks", "error-grew", "slower", "xfail-can-go"]));
    assert_eq!(
        each(&view["effects"][0]["changes"], "/test/name"),
        json!(["test_numerics.py::test_math[rsqrt-f32]", TANH])
    );
    assert_eq!(each(&view["pairs"], "/code_differs"), json!([true, true]));
    assert_eq!(each(&view["untried"], "/device"), json!(["t4"]));
    assert_eq!(world.view("/compare")["choices"], json!({"toolkit": ["12.4.127", "13.0.88"]}));
    assert_eq!(world.view("/compare?base=1&head=3")["effects"][0]["count"], 2);
}

#[test]
fn a_comparison_with_a_cut_run_or_a_lost_test_is_not_green() {
    let world = World::new(Database::Sqlite);
    world.ran("h100 main@a", "add; mul");
    world.upload("h100 main@b^a", "<testsuite><testcase name='add'/>");
    world.ran("h100 main@c^b", "add; mul skip");
    let answer = |head: u32| world.get(&format!("/acme/kernels/compare?base=1&head={head}")).body;
    assert_has(&answer(1), &["answer success"]);
    [2, 3].into_iter().for_each(|head| assert_has(&answer(head), &["answer incomplete"]));
}

fn a_tests_history_has_its_turn_its_numbers_and_its_issue(database: Database) {
    let world = World::new(database);
    for (line, file) in
        [("main@a toolkit=12.4", "12.4"), ("main@b^a toolkit=13.0", "13.0"), ("main@c^b toolkit=13.0", "13.0")]
    {
        world.upload(&format!("h100 {line}"), recorded(&format!("h100/cuda-{file}-fast-math")));
    }
    world.upload("h200 main@a toolkit=12.4", recorded("h200/cuda-12.4-fast-math"));
    world.settle();
    let view = world.view(&format!("/test?name={TANH}"));
    let lane = &view["lanes"][0];
    assert_eq!(each(&view["lanes"], "/status"), json!(["fail", "pass"]));
    assert_eq!(
        [&lane["last_pass"]["id"], &lane["first_failure"]["id"], &lane["flips"], &view["issues"][0]["number"]],
        [1, 2, 0, 100]
    );
    assert_eq!(each(&lane["results"], "/measurements/max_ulp/value"), json!([1.759, 129.526, 129.526]));
    assert_has(text(&world.view(&format!("/runs/2/tests/{}", view["test"]["id"]))["message"]), &["129.526 ulp"]);
}

#[test]
fn a_history_hides_green_rolls_up_filters_and_pages_both_ways() {
    let world = World::new(Database::Sqlite);
    let cases: String = (0..150).map(|n| format!("vk.{}.t{n} fail;", ["api", "draw"][n % 2])).collect();
    for commit in 1..=35 {
        let last = if commit == 35 { "vk.late xpass" } else { "vk.late xfail" };
        let query = format!(
            "suite=kernels&device=h100&branch=main&commit={commit}f&parent={}f&env=toolkit%3D{}",
            commit - 1,
            commit / 20
        );
        world::send(world.post(&query).body(notation::junit(&format!("vk.green; vk.skipped skip; {cases} {last}"))))
            .json();
    }
    let view = |query: &str| world.view(&format!("/history?lane=kernels/h100&{query}"));
    let latest = view("");
    assert_eq!(
        (each(&latest["rows"], "/name"), each(&latest["rows"], "/tests")),
        (json!(["vk.late", "vk.api.", "vk.draw."]), json!([1, 75, 75]))
    );
    assert_eq!(latest["columns"][14]["environment_changes"], json!([{"key": "toolkit", "before": "0", "after": "1"}]));
    assert_eq!(
        [
            &view("under=vk.api.")["tests"],
            &view("q=DRAW*T14")["tests"],
            &view("status=all")["tests"],
            &view("status=skip")["tests"]
        ],
        [75, 5, 153, 1]
    );
    assert_eq!(items(&view("flat=true&page=2")["rows"]).len(), 51);
    let older = view(&format!("until={}", latest["older"]));
    assert_eq!(
        (each(&older["columns"], "/run/id"), &older["older"], &older["newer"]),
        (json!([1, 2, 3, 4, 5]), &Value::Null, &json!(35))
    );
    assert_eq!(world.get("/acme/kernels/history/table.csv?lane=kernels/h100").body.lines().count(), 152);
}

#[test]
fn the_matrix_shows_disagreement_and_pivots_by_dtype() {
    let world = World::new(Database::Sqlite);
    let cases = |[f16, bf16]: [&str; 2]| {
        format!("ADD(type=f16,n=1); Q(type=f16,n=1) {f16}; Q(type=f16,n=2); Q(type=bf16,n=1) {bf16}")
    };
    world.ran("a main@a", &cases(["fail", "pass"]));
    world.ran("b main@a", &cases(["pass", "fail"]));
    world.ran("b main@b^a", &cases(["fail", "pass"]));
    assert_eq!(world.view("/matrix")["tests"], 0);
    assert_eq!(each(&world.view("/matrix?commit=a0")["rows"], "/cells"), json!([["fail", "pass"], ["pass", "fail"]]));
    assert_eq!(each(&world.view("/matrix?commit=b0")["missing"], "/device"), json!(["a"]));
    let pivot = world.view("/pivot?commit=a0");
    assert_eq!(pivot["values"], json!(["bf16", "f16"]));
    assert_eq!(
        pivot["rows"][0],
        json!({"name": "Q", "cells": [{"worst": "fail", "on": [1]}, {"worst": "fail", "on": [0]}]})
    );
    assert_eq!(world.view("/pivot?by=n")["values"], json!(["1", "2"]));
}

#[test]
fn triage_lists_what_is_flaky_lost_stale_and_sick() {
    let world = World::new(Database::Sqlite);
    world.settings("[[expect]]\ntests = 'nothing'");
    let runs = [
        "a; b; c; d",
        "a fail; b; c; d",
        "a; b flaky; c; d",
        "a flaky; b; c; d error DEVICE_LOST",
        "a flaky; b; c; d",
        "a; b; c skip; d; e fail",
    ];
    for (n, cases) in (1..).zip(runs) {
        world.ran(&format!("h100 main@{n}f^{}f", n - 1), cases);
    }
    world.settle();
    let view = world.view("/triage");
    assert_eq!(
        (each(&view["flaky"]["tests"], "/test/name"), each(&view["flaky"]["tests"], "/count")),
        (json!(["a", "b"]), json!([2, 1]))
    );
    assert_eq!(
        (each(&view["lost"]["tests"], "/test/name"), each(&view["incidents"], "/run")),
        (json!(["c"]), json!([4]))
    );
    assert_has(&view["stale_expectations"].to_string(), &["matches no test"]);
    assert_has(text(&view["findings"][0]["issue"]["title"]), &["e fails on h100"]);
}

#[test]
fn a_badge_is_green_only_for_a_fresh_complete_run_with_nothing_red() {
    let world = World::new(Database::Sqlite);
    let now = format!("--started={}", jiff::Timestamp::now());
    let badge = |device: &str, flags: &str, runs: &[&str]| {
        (1..).zip(runs).for_each(|(n, cases)| _ = world.ran(&format!("{device} main@{n}f^{}f {flags}", n - 1), cases));
        world.get(&format!("/acme/kernels/badge.svg?lane=kernels/{device}")).body
    };
    assert_has(&badge("a", &now, &["add"]), &["kernels/a: passing"]);
    assert_has(&badge("b", "", &["add"]), &[": stale"]);
    assert_has(&badge("c", &now, &["add fail; mul", "add fail; mul"]), &[": 1 failing"]);
    assert_has(&badge("d", &now, &["add", "add fail"]), &[": 1 new FAIL"]);
    assert_has(&badge("e", &now, &["add", "add skip"]), &[": incomplete"]);
}

#[test]
fn a_run_gives_back_its_report_and_a_pr_its_attempts() {
    let world = World::new(Database::Sqlite);
    let report = notation::junit("add");
    world::send(world.post(&format!("suite=kernels&device=h100&branch=main&commit={}", sha("a"))).body(report.clone()))
        .json();
    assert_eq!(world.get("/acme/kernels/runs/1/uploads/1").body, report);
    world.ran("h100 pr7@b^a", "add fail");
    world.ran("h100 pr7@b^a --attempt=2", "add fail");
    let pull = world.view("/pulls/7");
    assert_eq!((each(&pull["lanes"], "/run/id"), each(&pull["earlier"], "/run/id")), (json!([3]), json!([2])));
    assert_eq!(
        (&pull["sections"][0]["title"], each(&world.view("/runs/3")["siblings"], "/run/id")),
        (&json!("Caused by this PR"), json!([2]))
    );
}
