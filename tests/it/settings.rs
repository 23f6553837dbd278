//! The settings file, through `check-config` and a server.

use crate::support::world::{REPO, sql};
use crate::support::*;

const ENTRY: &str = "[[expect]]\ntests = 'EXP(type=f16*'\nlanes = 'kernels/arc-*'\nwhen = 'toolkit < 2025.2'\n";

on_both_databases!(a_stored_policy_that_no_longer_parses_affects_its_own_repository_alone);

fn a_stored_policy_that_no_longer_parses_affects_its_own_repository_alone(database: Database) {
    let world = World::new(database);
    world.command("repo add acme/other --public").ok();
    world.ran("h100 main@a", "add");
    sql(
        &world.database,
        &format!("UPDATE repos SET policy = 'gone = 1\nrequired_lanes = [\"*/arc\"]' WHERE name = '{REPO}'"),
    );
    assert_eq!(world.get("/").status, 200);
    assert_has(&world.command("repo list").ok().out, &[REPO, "acme/other"]);
    assert_eq!(world.get("/api/v1/repos/acme/other/triage").json()["refusals"], serde_json::json!([]));
    assert_has(&world.view("/triage")["refusals"].to_string(), &["stored policy cannot be read", "key gone"]);

    // The keys that can be read still hold.
    world.ran("h100 pr7@b^a", "add");
    assert_has(text(&world.posts("check")[0]["body"]), &["waiting for 1 of 2 lanes", "stored policy cannot be read"]);
    world.settings("labels = []");
    world.ran("h100 main@c^a", "add");
    assert_eq!(world.view("/triage")["refusals"], serde_json::json!([]));
}

#[test]
fn check_config_names_the_line_and_the_key() {
    let dir = tempfile::tempdir().unwrap();
    let check = |text: &str| {
        std::fs::write(dir.path().join("k.toml"), text).unwrap();
        run(kernelwatch(dir.path()).args(["check-config", "k.toml"]))
    };
    assert_has(
        &check(&format!("\u{feff}{ENTRY}expires = 2020-01-01").replace('\n', "\r\n")).ok().out,
        &["has expired", "1 expectation"],
    );
    for (text, said) in [
        ("[environment]\nnewer = 1", "line 2, key environment.newer"),
        ("[[expects]]", "`expect`"),
        ("labels = []\nlables = []", "line 2, key lables"),
        ("[[expect]]\ntests = 'a'\nwhen = 'toolkit 13'", "line 3, key expect[0].when"),
        ("[[expect]]\ntests = 'a'\nexpires = '01/06/2027'", "line 3, key expect[0].expires"),
        ("[[expect]]\nmessage = 'a'", "missing field `tests`"),
        ("\nclean_runs = 0", "line 2, key clean_runs"),
        ("comment = “always”", "line 1, key comment"),
    ] {
        let ran = check(text);
        assert_eq!(ran.code, 1, "{text}");
        assert_has(&ran.err, &[said]);
    }
    run(kernelwatch(dir.path()).arg("check-config")).refused(&[".github/kernelwatch.toml"]);
}

#[test]
fn the_settings_in_the_docs_are_valid() {
    let dir = tempfile::tempdir().unwrap();
    let docs = std::fs::read_to_string(crate::support::project("docs/settings.md")).unwrap();
    let examples: String = docs.split("```toml").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    std::fs::write(dir.path().join("k.toml"), examples).unwrap();
    assert_has(&run(kernelwatch(dir.path()).args(["check-config", "k.toml"])).ok().out, &["1 expectation"]);
}
