//! A backup knows nothing of what came after it.

use crate::support::notation::junit;
use crate::support::world::{REPO, request, send};
use crate::support::*;
use serde_json::json;

on_both_databases!(restored_tokens_wait_for_the_command_that_the_restore_prints);

impl World {
    /// Starts the server on a backup, with its tokens confirmed.
    pub fn restore(&mut self, file: &str, database: Database) {
        let new = database.create(self.dir.path());
        self.server = None;
        self.command(&format!("restore {file} --database {new}")).ok();
        self.command(&format!("token confirm --database {new}")).ok();
        self.move_to(new);
    }
}

fn restored_tokens_wait_for_the_command_that_the_restore_prints(database: Database) {
    let mut world = World::new(database);
    let leaked = world.command(&format!("token add {REPO}")).ok().out.trim().to_owned();
    let new = database.create(world.dir.path());
    world.file("monday", world.admin(&["backup", "-"]).output().unwrap().stdout);
    world.command(&format!("token revoke {REPO} 2")).ok();

    let backup = std::fs::File::open(world.dir.path().join("monday")).unwrap();
    let said = run(world.admin(&["restore", "-", "--database", &new]).stdin(backup)).ok().out;
    world.move_to(new);
    let reply = |world: &World, token: &str| {
        send(request(reqwest::Method::GET, &format!("{}/api/v1/repos/{REPO}", world.url)).bearer_auth(token))
    };
    assert_eq!([&leaked, &world.token].map(|token| reply(&world, token).status), [401, 401]);

    world.try_upload("h100 main@a", junit("add")).refused(&["suspended", "token confirm"]);

    world.command(&format!("token revoke {REPO} 2")).ok();
    let command = shlex::split(said.lines().last().unwrap()).unwrap();
    let arguments = Vec::from_iter(command[1..].iter().map(String::as_str));
    assert_eq!(run(kernelwatch(world.dir.path()).args(arguments)).ok().out, "Confirmed 1 token.\n");
    assert_eq!([&leaked, &world.token].map(|token| reply(&world, token).status), [401, 200]);
}

#[test]
fn a_restored_server_takes_up_its_own_issues_and_comments_and_obeys_no_command_twice() {
    let mut world = World::with_app(Database::Sqlite);
    world.github.state().trunk = ["9", "a", "b", "c", "d", "e"].map(sha).into();
    world.ran("h100 main@9", "add; mul; exp; log");
    world.settle();
    world.command("backup monday").ok();
    for (commit, cases) in [
        ("a^9", "add fail 7 ulp; mul; exp; log"),
        ("b^a", "add fail 7 ulp; mul fail nan; exp; log"),
        ("c^b", "add fail 7 ulp; mul fail nan; exp fail inf; log"),
    ] {
        world.ran(&format!("h100 main@{commit}"), cases);
        world.settle();
    }
    world.github.state().workflow(50, "pull_request", "f", &["failure"]);
    let pr = "h100 pr7@f^9 --workflow-run=50 --job=501";
    let lost_run = world.ran(pr, "add; mul; exp; log fail");
    world.say("maintainer", 7, "/retest");
    world.settle();
    let of_mul = &mut world.github.state().issues[1].clone();
    (of_mul["state"], of_mul["closed_by"]) = (json!("closed"), json!({"login": "maintainer"}));
    world.github.state().issues[1] = of_mul.clone();
    let shown = |world: &World| {
        world.settle();
        let github = world.github.state();
        let states = Vec::from_iter(github.issues.iter().map(|issue| text(&issue["state"]).to_owned()));
        (states.join(" "), github.bot_comments(7).len(), github.reruns.len())
    };
    assert_eq!(shown(&world), ("open closed open".to_owned(), 1, 1));

    // GitHub tells times in whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    world.restore("monday", Database::Sqlite);
    world.caught_up();
    let notices = |world: &World| {
        Vec::from_iter(
            items(&world.view("/triage")["refusals"]).iter().map(|notice| text(&notice["subject"]).to_owned()),
        )
    };
    assert_eq!(notices(&world).len(), 2);
    assert!(world.ran(pr, "add; mul; exp; log fail") > lost_run);
    world.ran("h100 main@a^9 toolkit=2", "add; mul; exp; log");
    world.ran("h100 main@b^a toolkit=2", "add; mul fail nan; exp; log");
    world.settle();
    world.ran("h100 main@d^c toolkit=2", "add fail 9 ulp; mul fail nan; exp; log");
    assert_eq!(shown(&world), ("open closed open".to_owned(), 1, 1));
    assert_eq!(notices(&world), ["issue #102"]);
    assert_has(text(&world.github.state().issues[0]["body"]), &["9 ulp"]);

    // The same test in other words has another cause.
    world.ran("h100 main@e^d toolkit=2", "add fail 9 ulp; mul fail nan; exp fail no such kernel; log");
    assert_eq!(shown(&world).0, "open closed open open");
}
