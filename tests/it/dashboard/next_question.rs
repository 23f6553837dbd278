//! Each page leads on to the right next one, and says what kind of thing it shows.

use super::*;

fn page(world: &World, path: &str) -> String {
    let reply = world.get(&format!("/acme/kernels{path}"));
    assert_eq!(reply.status, 200, "{path}: {}", reply.body);
    reply.body
}

#[test]
fn a_failures_page_has_its_output_and_after_a_crash_the_end_of_the_log() {
    let world = World::new(Database::Sqlite);
    let report = "<testsuite><testcase name='a'><failure message='7 ulp'/><system-err>tile &lt;64></system-err></testcase></testsuite>";
    let first = world.upload("h100 main@a", report);
    assert_has(&page(&world, &format!("/runs/{first}/tests/0")), &["What it printed", "tile &#60;64&#62;"]);

    let script = "echo loading kernels; echo '[ RUN      ] Gemm.Tile'; exit 139";
    run(world.runner("run").args(world.flags("h100 main@b^a")).args(["--", "sh", "-c", script]));
    let crashed = world.view(&format!("/runs/{}/tests/1", first + 1));
    assert_eq!(crashed["test"]["name"], "Gemm.Tile");
    assert_has(text(&crashed["log_tail"]), &["loading kernels"]);
}

#[test]
fn links_stay_on_their_branch_and_a_side_branch_says_so() {
    let world = World::new(Database::Sqlite);
    world.settings("branches = ['main', 'release']");
    world.ran("h100 main@a", "add; mul");
    let release = world.ran("h100 release@b^a", "add; mul fail");
    let side = world.ran("h100 try@c^a", "add; mul fail");
    let at = format!("{}/acme/kernels/x", world.url).parse().unwrap();
    for path in [format!("/runs/{release}"), format!("/runs/{release}/tests/1"), format!("/matrix?runs={release}")]
        .into_iter()
        .chain(["/history?lane=h100&branch=release", "/device?device=h100&branch=release"].map(str::to_owned))
    {
        let shown = page(&world, &path).replace("href=\"/acme/kernels/history?lane=kernels%2Fh100\">main<", "");
        let mut onward = links(&shown, &at);
        onward.retain(|link| ["/history", "/test", "/device"].iter().any(|page| link.path().ends_with(page)));
        assert!(
            !onward.is_empty() && onward.iter().all(|link| link.as_str().contains("branch=release")),
            "{path}: {onward:?}"
        );
        assert_lacks(&shown, &["side branch"]);
    }
    assert_has(&page(&world, "/badge.svg?lane=h100&branch=release"), &["1 new FAIL"]);
    for path in [format!("/runs/{side}"), format!("/runs/{side}/tests/1"), "/history?lane=h100&branch=try".to_owned()] {
        assert_has(&page(&world, &path), &["side branch, not trunk"]);
    }
}

#[test]
fn a_name_in_two_suites_shows_both_and_a_lane_goes_by_its_device() {
    let world = World::new(Database::Sqlite);
    world.ran("h100 main@a driver=1", "add; mul");
    world.ran("h100 main@a driver=2", "add; mul");
    world.ran("a100 main@a --suite=zlas", "mul fail; add");
    let both = world.view("/test?name=mul");
    assert_eq!(
        (each(&both["lanes"], "/lane/suite"), each(&both["lanes"], "/test")),
        (json!(["zlas", "kernels"]), json!([0, 1]))
    );
    assert_eq!(each(&world.view("/test?name=mul&lane=h100")["lanes"], "/status"), json!(["pass"]));
    assert_eq!(world.view("/compare?key=driver&from=1&to=2&lanes=h100")["conclusion"], "success");
    assert_has(&world.get("/acme/kernels/compare?key=driver&from=1&to=2&lanes=h200").body, &["There is no lane"]);
    assert_lacks(&page(&world, "/history?lane=h100"), &[" selected"]);
    assert_has(&world.get("/-/docs/").body, &["href=\"/-/docs/mend.md\">After the issue opens"]);
}

#[test]
fn a_cut_run_a_trial_and_an_excused_failure_are_not_plainly_green() {
    let world = World::new(Database::Sqlite);
    let whole = world.ran("h100 main@a toolkit=12", "add; mul");
    let cut = world.upload("h100 main@b^a toolkit=12", "<testsuite><testcase name='new'/><testcase");
    for path in [format!("/runs/{cut}/tests/2"), format!("/compare?base={whole}&head={cut}")] {
        let shown = page(&world, &path);
        assert!(shown.contains("◐ pass") && !shown.contains("chip pass"), "{path}");
    }
    world.ran("h100 control@a toolkit=13", "add; mul fail");
    world.ran("h100 pr7@c^a toolkit=12", "add; mul");
    world.ran("h100 pr7@c^a toolkit=13", "add; mul fail");
    let excuse = "1 new FAIL. Not counted: 1 caused by the environment";
    assert_has(&page(&world, "/pulls/7"), &["with toolkit 12", "with toolkit 13", excuse]);
    assert_has(text(&world.posts("check")[0]["body"]), &[&format!("| {excuse}")]);

    let manifest = json!({"commit": sha("a"), "environment": {"toolkit": "12"}, "trial_of": whole});
    let trial = &world::send(world.post("").body(crate::bot::forks::bundle(manifest, "add"))).json()["run"];
    let shown = page(&world, &format!("/runs/{trial}"));
    assert!(shown.contains(&format!("<h1>Trial {trial}")) && !shown.contains("Success"), "{shown}");
    assert_has(&page(&world, &format!("/runs/{whole}")), &[&format!("trial {trial}")]);
}

#[test]
fn lost_tests_that_were_red_come_first_and_csv_has_nan() {
    let world = World::new(Database::Sqlite);
    let others = String::from_iter((0..40).map(|n| format!("t{n};")));
    world.ran("h100 main@a", &format!("zeta; alpha; red fail; {others}"));
    world.ran("h100 main@b^a", &others);
    assert_eq!(each(&world.view("/triage")["lost"]["tests"], "/test/name"), json!(["red", "alpha", "zeta"]));

    let property = "<properties><property name='ulp' value='nan'/><property name='rel' value='inf'/></properties>";
    world.upload("a100 main@a", format!("<testsuite><testcase name='exp'>{property}<failure/></testcase></testsuite>"));
    assert_has(&page(&world, "/test/table.csv?name=exp"), &[r#""ulp","NaN""#, r#""rel","inf""#]);
}
