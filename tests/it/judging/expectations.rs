use super::{comment, issues, told, world};
use crate::support::{assert_has, kernelwatch, run};
use serde_json::json;

const ENTRY: &str = "[[expect]]\ntests = 'EXP(type=f16*'\nlanes = 'kernels/arc-*'\nwhen = 'toolkit < 2025.2'\nmessage = 'inf mismatch'\n";
const BROKEN: &str = "EXP(type=f16) fail inf mismatch; EXP(type=f32)";

#[test]
fn an_expectation_stops_applying_at_its_bound() {
    let world = world();
    world.settings(ENTRY);
    let within = world.ran("arc-a750 main@a toolkit=2025.1.3", BROKEN);
    assert_eq!(world.view(&format!("/runs/{within}"))["run"]["counts"], json!({"pass": 1, "xfail": 1}));

    let pr = world.ran("arc-a750 pr7@b^a toolkit=2025.2.0", BROKEN);
    assert_eq!(told(&world, pr), "success: new-fail EXP(type=f16) expectation");
    let upgraded = world.ran("arc-a750 main@a toolkit=2025.2.0", BROKEN);
    assert_eq!(told(&world, upgraded), "failure: new-fail EXP(type=f16) expectation");
    assert_has(&issues(&world)[0], &["no longer expected", "toolkit 2025.2.0 is outside"]);
}

#[test]
fn an_entry_covers_only_its_lanes_and_message_and_is_outgrown_by_a_fix() {
    let world = world();
    world.settings(ENTRY);
    world.ran("arc-a750 main@a toolkit=2025.1", BROKEN);
    world.ran("h100 main@a toolkit=13.0", "EXP(type=f16)");
    let pr = |lane: &str, cases: &str| told(&world, world.ran(lane, cases));
    assert_eq!(
        pr("h100 pr7@b^a toolkit=13.0", "EXP(type=f16) fail inf mismatch"),
        "failure: new-fail EXP(type=f16) code"
    );
    assert_eq!(
        pr("arc-a750 pr8@c^a toolkit=2025.1", "EXP(type=f16) fail NaN; EXP(type=f32)"),
        "failure: new-fail EXP(type=f16) code"
    );
    assert_eq!(
        pr("arc-a750 pr9@d^a toolkit=2025.1", "EXP(type=f16); EXP(type=f32)"),
        "failure: new-xpass EXP(type=f16) code"
    );
}

#[test]
fn an_entry_that_expires_or_matches_nothing_is_named() {
    let world = world();
    world.settings("[[expect]]\ntests = 'exp'\nexpires = 2026-03-01\n[[expect]]\ntests = 'renamed'");
    world.ran("h100 main@a --started=2026-03-01T23:00:00Z", "exp fail");
    let later = world.ran("h100 main@b^a --started=2026-03-02T01:00:00Z", "exp fail");
    assert_eq!(told(&world, later), "failure: new-fail exp expectation");
    assert_has(&world.verdict(later)["notes"].to_string(), &["expired on 2026-03-01", "renamed matches no test"]);
}

#[test]
fn the_entry_that_a_comment_offers_works_and_is_named_when_a_pr_adds_it() {
    let world = world();
    world.ran("h100 main@a", "mul[f16]; add");
    let cases = "mul[f16] fail max error 7 ulp \"x\"; add";
    world.ran("h100 pr7@b^a", cases);
    world.settings(comment(&world, 7).split("```toml").nth(1).unwrap().split("```").next().unwrap());
    assert_eq!(told(&world, world.ran("h100 pr7@c^a", cases)), "success: marked mul[f16]");
    assert_has(
        &comment(&world, 7),
        &["marks 1 test XFAIL, adds 1 expectation", "New expectation: `mul[f16] on kernels/h100"],
    );
}

#[test]
fn a_broken_file_is_reported_and_excuses_nothing() {
    let world = world();
    world.ran("h100 main@a", "exp");
    world.settings("[[expect]]\ntests = 'exp'\n\n[[expect]]\ntest = 'log'");
    assert_eq!(told(&world, world.ran("h100 pr7@b^a", "exp fail")), "failure: new-fail exp code");
    assert_has(&comment(&world, 7), &["is broken, so no expectation applies", "line 5"]);
}

#[test]
fn a_pr_cannot_set_the_policy_that_judges_it() {
    let world = world();
    world.ran("h100 main@a", "exp");
    world.settings("advisory_lanes = ['*']\ndevice_lost = ['wrong']");
    world.ran("h100 pr7@b^a", "exp fail");
    assert_eq!(world.posts("check")[0]["conclusion"], "failure");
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
