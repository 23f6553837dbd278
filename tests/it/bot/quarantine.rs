//! `/kernelwatch quarantine`, from the comment to the check.

use super::*;
use crate::support::notation::junit;

on_both_databases!(a_maintainer_quarantines_an_issue_and_lifts_it);

/// Issue 100 is about `mul` on the h100, and PR 7 fails alike on an older base.
fn blocked(database: Database) -> World {
    let world = world(database, "");
    world.github.state().trunk.push(sha("c"));
    world.ran("h100 main@c^a toolkit=12", "add; mul fail");
    world.github.state().push(7, "b", "a", false);
    world.ran("h100 pr7@b^a toolkit=12", "add; mul fail");
    assert_eq!(checks(&world), ["b failure"]);
    world
}

fn say(world: &World, login: &str, words: &str) -> String {
    world.say(login, 100, words);
    world.settle();
    world.github.state().bot_comments(100).pop().unwrap_or_default()
}

fn a_maintainer_quarantines_an_issue_and_lifts_it(database: Database) {
    let world = blocked(database);
    assert_eq!(
        (say(&world, "stranger", "/kernelwatch quarantine"), checks(&world)),
        (String::new(), vec!["b failure".into()])
    );
    assert_has(&command(&world, "/kernelwatch quarantine"), &["That command is for kernelwatch's issues."]);

    assert_has(&say(&world, "maintainer", "/kernelwatch quarantine"), &["Quarantined until", "`maintainer`"]);
    assert_eq!(checks(&world), ["b success"]);
    assert_has(&comment(&world), &["#100 quarantines 1 failure", "1 new FAIL. Not counted: 1 quarantined"]);
    assert_eq!(world.view("/triage")["findings"][0]["quarantine"]["by"], "maintainer");
    assert_has(&world.get("/acme/kernels/triage").body, &["quarantined until"]);
    assert_eq!(world.github.state().issues[0]["state"], "open");

    assert_has(&say(&world, "maintainer", "/kernelwatch unquarantine"), &["is lifted"]);
    assert_eq!(checks(&world), ["b failure"]);
    assert_has(&say(&world, "maintainer", "/kernelwatch unquarantine"), &["is not quarantined"]);
}

#[test]
fn closing_the_issue_ends_its_quarantine() {
    let world = blocked(Database::Sqlite);
    say(&world, "maintainer", "/kernelwatch quarantine");
    let mut github = world.github.state();
    (github.issues[0]["state"], github.issues[0]["closed_by"]) =
        (json!("closed"), json!({"login": "maintainer", "type": "User"}));
    drop(github);
    world.webhook("issues", json!({"action": "closed", "issue": {"number": 100}, "sender": {"type": "User"}}));
    assert_eq!(checks(&world), ["b failure"]);
}

#[test]
#[cfg(unix)]
fn a_forks_own_gate_heeds_it() {
    let world = blocked(Database::Sqlite);
    world.command("repo set acme/kernels --public on").ok();
    let gate = |cases: &str| {
        let report = world.file("given.xml", junit(cases));
        let mut job = world.runner("run");
        job.env_remove("KERNELWATCH_TOKEN").args(world.flags("h100 pr8@d^a")).args([
            "--gate",
            "--settle=0",
            "--report=r.xml",
        ]);
        run(job.args(["--", "cp"]).arg(report).arg("r.xml"))
    };
    assert_eq!(gate("add; mul fail").code, 1);
    say(&world, "maintainer", "/kernelwatch quarantine");
    assert_has(&gate("add; mul fail").ok().err, &["mul. An issue quarantines it."]);
    assert_eq!(gate("add; mul fail got nan").code, 1);
}
