//! `/kernelwatch mend`, `accept` and `link`.

use super::*;
use crate::support::world::REPO;

on_both_databases!(fourteen_marks_go_in_one_pr_and_the_fifteenth_stays);

const MEND: &str = "kernelwatch/mend-1";
const SOURCE: &str = "// RUN: %{run}\r\n";

/// lit's JSON, in which the 15 tests have these codes.
fn lit(code: impl Fn(usize) -> &'static str) -> String {
    let test =
        |n: usize| json!({"name": format!("SYCL :: Matrix/t{n}.cpp"), "code": if n == 0 { "PASS" } else { code(n) }});
    json!({"__version__": [21, 0, 0], "elapsed": 1.0, "tests": Vec::from_iter((0..=15).map(test))}).to_string()
}

/// Issue 100: after a driver update, 14 tests XPASS on both devices and a 15th on the Arc alone.
fn after_the_update(database: Database, settings: &str) -> World {
    let world = World::with_app(database);
    world.settings(settings);
    let mut github = world.github.state();
    (github.trunk, github.git.may_write) = (vec![sha("9"), sha("a")], true);
    for n in 1..=15 {
        let source = format!("{SOURCE}// XFAIL: *\r\n// XFAIL-TRACKER: https://github.com/acme/kernels/issues/{n}\r\n");
        github.git.files.insert(format!("sycl/test-e2e/Matrix/t{n}.cpp"), source.into());
    }
    drop(github);
    ["arc", "pvc"]
        .iter()
        .for_each(|device| _ = world.upload(&format!("{device} main@a^9 driver=1.6.1"), lit(|_| "XFAIL")));
    world.upload("arc main@a^9 driver=1.6.2", lit(|_| "XPASS"));
    world.upload("pvc main@a^9 driver=1.6.2", lit(|n| if n == 15 { "XFAIL" } else { "XPASS" }));
    world.settle();
    world
}

/// A maintainer's comment on issue 100. Gives what the bot has written there.
fn on_issue(world: &World, words: &str) -> String {
    world.say("maintainer", 100, words);
    world.settle();
    world.github.state().bot_comments(100).join("\n")
}

fn issue(world: &World) -> (String, String) {
    world.settle();
    let github = world.github.state();
    assert_eq!(github.issues.iter().filter(|issue| text(&issue["body"]).starts_with("<!--")).count(), 1);
    (text(&github.issues[0]["title"]).to_owned(), text(&github.issues[0]["body"]).to_owned())
}

fn fourteen_marks_go_in_one_pr_and_the_fifteenth_stays(database: Database) {
    let world = after_the_update(database, "open_prs = true");
    let mark = "`sycl/test-e2e/Matrix/t3.cpp:2`, tracked at https://github.com/acme/kernels/issues/3";
    assert_has(&issue(&world).1, &["15 new XPASS", mark, "`/kernelwatch mend`"]);

    world.github.state().traps.push(("POST", "/pulls", crate::github::Fault::ReplyLost));
    on_issue(&world, "/kernelwatch mend");
    assert_eq!(on_issue(&world, "/kernelwatch mend"), "");
    let mut github = world.github.state();
    assert_eq!((github.pulls.len(), text(&github.pulls[&200]["title"])), (1, "Mend 14 outdated XFAIL marks"));
    assert_has(text(&github.pulls[&200]["body"]), &["For #100", mark, "t15.cpp:2`", "still needed on pvc"]);
    let files = github.files_on(MEND);
    let unmended = files.iter().filter(|(_, bytes)| **bytes != SOURCE.as_bytes());
    assert_eq!(
        (files.len(), Vec::from_iter(unmended.map(|(path, _)| path.as_str()))),
        (15, vec!["sycl/test-e2e/Matrix/t15.cpp"])
    );

    github.git.files = files;
    github.trunk.push(sha("b"));
    drop(github);
    world.upload("arc main@b^a driver=1.6.2", lit(|n| if n == 15 { "XPASS" } else { "PASS" }));
    world.upload("pvc main@b^a driver=1.6.2", lit(|n| if n == 15 { "XFAIL" } else { "PASS" }));
    let (title, body) = issue(&world);
    assert_has(
        &(title + &body),
        &["t15.cpp is an XPASS on arc", "1 new XPASS", "Clean again: 14 other tests", "Keep it on `pvc`"],
    );
    let (to_do, fixed) = body.split_once("#### Fixed").unwrap();
    assert_lacks(to_do, &["t3.cpp"]);
    assert_has(fixed, &["t3.cpp` on `arc`"]);
    assert_has(&on_issue(&world, "/kernelwatch mend"), &["No mark can go yet", "still needed on pvc"]);
}

#[test]
fn without_the_setting_the_issue_gives_the_command_which_works() {
    let world = after_the_update(Database::Sqlite, "");
    let (command, patch) = ("kernelwatch mend --server https://ci.example.org", "--- a/sycl/test-e2e/Matrix/t3.cpp");
    assert_has(&issue(&world).1, &[command, "--write --issue 100", patch, "-// XFAIL: *", "still needed on pvc"]);
    assert_has(text(&world.posts("issue")[0]["body"]), &["--write --issue 100", patch]);
    assert_has(&on_issue(&world, "/kernelwatch mend"), &["--write --issue 100", "`open_prs = true`"]);
    let files = world.github.state().git.files.clone();
    files.iter().for_each(|(path, bytes)| _ = world.file(path, bytes));
    let ran = run(world.runner("mend").args(["--issue=100", "--write"])).ok();
    assert_eq!((ran.err.matches(": removed").count(), world.github.state().pulls.len()), (14, 0));
    run(world.runner("mend").arg("--issue=7")).refused(&["#7 is not one of kernelwatch's issues"]);
}

#[test]
fn a_tree_that_github_cuts_short_leads_to_no_namesake() {
    for (most_listed, mended) in [(16, 14), (3, 0)] {
        let world = after_the_update(Database::Sqlite, "open_prs = true");
        let (namesake, marked) = ("a/Matrix/t1.cpp", b"// XFAIL: *\n".to_vec());
        world.github.state().git.files.insert(namesake.to_owned(), marked.clone());
        world.github.state().git.most_listed = Some(most_listed);
        let reply = on_issue(&world, "/kernelwatch mend");
        if mended == 0 {
            assert_has(&reply, &["No mark can go yet"]);
            continue;
        }
        let files = world.github.state().files_on(MEND);
        assert_eq!(files[namesake], marked);
        assert_eq!(files.values().filter(|bytes| *bytes == SOURCE.as_bytes()).count(), mended);
    }
}

#[test]
fn features_that_a_log_shows_are_kept_and_narrow_a_mark() {
    let world = World::with_app(Database::Sqlite);
    world.settings("open_prs = true");
    let mut github = world.github.state();
    (github.trunk, github.git.may_write) = (vec![sha("9"), sha("a")], true);
    github.git.files.insert("test/a.cpp".to_owned(), "// XFAIL: cpu, gpu\n".into());
    drop(github);
    for (device, driver, code, label) in [
        ("pvc", 1, "XFAIL", "Expectedly Failed"),
        ("arc", 1, "XFAIL", "Expectedly Failed"),
        ("arc", 2, "XPASS", "Unexpectedly Passed"),
    ] {
        let architecture = if device == "arc" { "acm_g10" } else { "pvc" };
        let log = format!(
            "llvm-lit: lit.cfg.py:9: note: Architectures for level_zero:gpu: intel_gpu_{architecture}\n\
             -- Testing: 2 tests, 2 workers --\nPASS: SYCL :: b.cpp (1 of 2)\n{code}: SYCL :: a.cpp (2 of 2)\n\n\
             Testing Time: 1s\n\nTotal Discovered Tests: 2\n  Passed: 1 (50.00%)\n  {label}: 1 (50.00%)\n"
        );
        world.upload(&format!("{device} main@a^9 driver={driver}"), log);
    }
    world.settle();
    on_issue(&world, "/kernelwatch mend");
    let mended = String::from_utf8(world.github.state().files_on(MEND)["test/a.cpp"].clone()).unwrap();
    assert_eq!(mended, "// XFAIL: cpu, gpu && !arch-intel_gpu_acm_g10\n");
}

#[test]
fn a_pr_is_only_shown_in_shadow_mode_and_a_refusal_is_answered() {
    let world = after_the_update(Database::Sqlite, "open_prs = true");
    world.command(&format!("repo set {REPO} --shadow on")).ok();
    let writes = world.github.state().writes();
    on_issue(&world, "/kernelwatch mend");
    assert_eq!((items(&world.posts("pull")[0]["files"]).len(), world.github.state().writes()), (14, writes));

    world.command(&format!("repo set {REPO} --shadow off")).ok();
    world.github.state().git.may_write = false;
    assert_has(&on_issue(&world, "/kernelwatch mend"), &["No PR was opened", "`contents: write`"]);

    world.github.state().git.may_write = true;
    world.github.state().git.branches.insert(MEND.to_owned(), sha("f"));
    assert_has(&on_issue(&world, "/kernelwatch mend"), &["someone else's commit"]);
}

#[test]
fn accept_adds_the_narrowest_expectation_which_then_holds() {
    let settings = "open_prs = true # on\r\n";
    let world = world(Database::Sqlite, settings);
    world.github.state().git.files.insert(".github/kernelwatch.toml".to_owned(), settings.into());
    world.github.state().git.may_write = true;
    world.ran("h100 main@a toolkit=13.0", "add; mul fail max error 9 ulp");
    world.settle();
    assert_has(&on_issue(&world, "/kernelwatch accept until 2020-01-01"), &["is past"]);
    assert_has(&on_issue(&world, "/kernelwatch accept until soon"), &["| Command |"]);
    on_issue(&world, "/kernelwatch accept until 2099-06-01");
    let new = String::from_utf8(
        world.github.state().files_on("kernelwatch/accept-1").remove(".github/kernelwatch.toml").unwrap(),
    )
    .unwrap();
    let tracker = world.github.url.replace("/api/v3", "/acme/kernels/issues/100");
    let entry = format!(
        "\n[[expect]]\ntests = \"mul\"\nlanes = \"kernels/h100\"\nwhen = \"toolkit >= 13.0\"\nmessage = \"max error\"\nissue = \"{tracker}\"\nexpires = 2099-06-01\n"
    );
    assert_eq!(new, settings.to_owned() + &entry.replace('\n', "\r\n"));
    world.settings(&new);
    assert_eq!(
        world.verdict(world.ran("h100 main@b^a toolkit=13.0", "add; mul fail max error 8 ulp"))["changes"][0]["kind"],
        "marked"
    );
}

#[test]
fn a_persons_issue_is_linked_and_can_become_the_home_of_the_findings() {
    let world = world(Database::Sqlite, "clean_runs = 1");
    let theirs = json!({"id": 1, "number": 100, "state": "open", "title": "mul is wrong on Hopper", "body": "Help", "user": {"login": "someone"}});
    world.github.state().issues.push(theirs.clone());
    world.ran("h100 main@b^a toolkit=12", "add; mul fail");
    world.ran("h100 pr7@c^b toolkit=12", "add fail; mul fail");
    world.settle();
    assert_has(text(&world.github.state().issues[1]["body"]), &["Named in #100", "`/kernelwatch link #100`"]);
    for wrong in ["#101", "#7"] {
        world.say("maintainer", 101, &format!("/kernelwatch link {wrong}"));
    }
    world.say("maintainer", 101, "/kernelwatch link #100");
    assert_has(&comment(&world), &["Tracked in #100."]);
    assert_eq!(world.github.state().bot_comments(101).concat().matches("nothing was moved").count(), 2);
    assert_has(&world.github.state().bot_comments(100)[0], &["1 new FAIL"]);

    world.ran("h100 main@d^b toolkit=12", "add; mul");
    world.settle();
    let github = world.github.state();
    assert_eq!(
        (&github.issues[0], text(&github.issues[1]["state"]), github.bot_comments(100).len()),
        (&theirs, "closed", 1)
    );
    assert_has(
        &(github.bot_comments(100).concat() + text(&github.issues[1]["body"])),
        &["Closed: fixed", "Moved to #100"],
    );
}
