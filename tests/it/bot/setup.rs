//! From nothing to an installed App, and what then happens to its repositories.

use super::*;
use crate::support::world::{REPO, request, send, start};
use reqwest::Method;
use serde_json::Value;

on_both_databases!(a_repository_is_followed_by_its_id);

fn repos(world: &World) -> Value {
    world.settle();
    run(&mut world.admin(&["repo", "list", "--json"])).json()
}

#[test]
fn setup_makes_an_app_that_doctor_finds_sound_and_that_comments() {
    let mut world = World::stopped(Database::Sqlite);
    let get = |url: &str| send(request(Method::GET, url));
    let (mut setup, link) = start(&mut world.admin(&["setup", "--org", "acme", "--listen", "127.0.0.1:0"]));
    let page = quick_xml::escape::unescape(&get(&link).body).unwrap().into_owned();
    let manifest: Value =
        serde_json::from_str(page.split_once("value=\"").unwrap().1.split_once("\">").unwrap().0).unwrap();
    let state = link.rsplit('/').next().unwrap();
    assert_has(&page, &[&format!("/organizations/acme/settings/apps/new?state={state}")]);
    assert_eq!(
        (&manifest["hook_attributes"]["url"], &manifest["default_permissions"]["contents"]),
        (&json!("https://ci.example.org/github/webhook"), &json!("read"))
    );
    assert_eq!(manifest["default_permissions"]["members"], "read");

    let back =
        |code: &str, state: &str| get(&format!("{}?code={code}&state={state}", text(&manifest["redirect_url"]))).status;
    assert_eq!([back("good-code", "forged"), back("bad-code", state), back("good-code", state)], [403, 502, 303]);
    assert!(setup.0.wait().unwrap().success());
    assert_has(
        &std::fs::read_to_string(world.dir.path().join("kernelwatch-app.json")).unwrap(),
        &["Iv1.client", crate::github::app::CLIENT_SECRET],
    );
    assert_eq!(manifest["callback_urls"][0], "https://ci.example.org/github/callback");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&world.dir.path().join("kernelwatch-app.json").metadata().unwrap())
            & 0o777,
        0o600
    );
    run(&mut world.admin(&["setup"])).refused(&["holds an App already"]);

    world.variables.retain(|(name, _)| *name != "KERNELWATCH_WEBHOOK_SECRET");
    world.restart();
    let doctor = || run(&mut world.admin(&["doctor", "--public-url", &world.url]));
    world.github.state().delivered(1, "g1", "ping", 401);
    let unwell = doctor();
    assert_eq!(unwell.code, 1);
    assert_has(
        &unwell.out,
        &["✓ database", "lacks actions: write", "installed nowhere", "/installations/new", "webhook secret"],
    );

    let installed = {
        let mut github = world.github.state();
        (github.app.permissions, github.app.events) =
            (manifest["default_permissions"].clone(), manifest["default_events"].clone());
        github.app.installed = true;
        github.delivered(2, "g2", "installation", 202);
        json!({"action": "created", "installation": {"id": 9}, "repositories": [github.repository()]})
    };
    world.webhook("installation", installed);
    assert_lacks(&doctor().ok().out, &["✗"]);
    world.ran("h100 main@a", "add");
    world.ran("h100 pr7@b^a", "add fail");
    assert_has(&comment(&world), &["This PR brings 1 new FAIL"]);
}

#[test]
fn doctor_checks_a_token_and_makes_no_database() {
    let world = World::new(Database::Sqlite);
    let doctor = || world.admin(&["doctor", "--public-url", &world.url]);
    assert_has(&run(&mut doctor()).ok().out, &["a token of acme-ci"]);
    let ran =
        run(doctor().env("KERNELWATCH_GITHUB_TOKEN", "ghp_wrong").env("KERNELWATCH_DATABASE", "sqlite://none.db"));
    assert_has(&ran.out, &["✗ database: there is no database none.db", "✗ credentials", "Bad credentials"]);
    assert_lacks(&ran.out, &["ghp_wrong"]);
    assert_eq!((ran.code, world.dir.path().join("none.db").exists()), (1, false));
}

fn a_repository_is_followed_by_its_id(database: Database) {
    let mut world = world(database, "");
    let changed = |world: &World, action: &str| {
        world.webhook("repository", json!({"action": action}));
        repos(world)[0].clone()
    };
    world.github.state().private = false;
    assert_eq!(changed(&world, "publicized")["public"], true);
    let late = json!({"action": "publicized", "repository": world.github.state().repository()});
    world.github.state().private = true;
    assert_eq!(changed(&world, "privatized")["public"], false);
    world.webhook("repository", late);
    assert_eq!(repos(&world)[0]["public"], false);

    // No webhook tells of the move: requests are redirected until the next round finds it.
    world.github.state().rename("acme/gpu");
    world.ran("h100 pr7@b^a toolkit=12", "add; mul fail");
    assert_has(&comment(&world), &["1 new FAIL"]);
    world.restart();
    world.caught_up();
    assert_eq!(repos(&world)[0]["name"], "acme/gpu");

    // A stranger to our tokens takes the old name.
    let added = json!([{"id": 78, "full_name": REPO, "private": true}]);
    world.webhook(
        "installation_repositories",
        json!({"action": "added", "installation": {"id": 9}, "repositories_added": added}),
    );
    assert_eq!((world.get(&format!("/{REPO}")).status, world.get("/acme/gpu").status), (401, 200));

    world.settle();
    world.github.state().app.installed = false;
    world.webhook("installation", json!({"action": "deleted", "installation": {"id": 9}}));
    assert_eq!((&repos(&world)[0]["installed"], world.count("runs")), (&json!(false), 4));
}

#[test]
fn shadow_mode_writes_nothing_until_it_is_switched_off() {
    let mut world = world(Database::Sqlite, "");
    run(&mut world.admin(&["repo", "set", REPO, "--shadow", "on"])).ok();
    red_pr(&world);
    command(&world, "/retest");
    run(&mut world.admin(&["repo", "set", REPO, "--shadow", "off"])).ok();
    world.variables.push(("KERNELWATCH_SHADOW", "1".to_owned()));
    world.restart();
    world.caught_up();
    assert_eq!((world.posts("comment").len(), world.github.state().writes()), (1, 0));

    world.variables.pop();
    world.restart();
    world.caught_up();
    assert_has(&comment(&world), &["1 new FAIL"]);
    assert_eq!(reruns(&world), [0; 0]);
}
