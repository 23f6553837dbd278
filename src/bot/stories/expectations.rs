use super::*;

const ENTRY: &str = "[[expect]]\ntests = 'EXP(type=f16*'\nlanes = 'kernels/arc-*'\nwhen = 'toolkit < 2025.2'\nmessage = 'inf mismatch'\n";
const BROKEN: &str = "EXP(type=f16) fail inf mismatch; EXP(type=f32)";

#[test]
fn an_expectation_stops_applying_at_its_bound() {
    let project = Project::new();
    project.settings(ENTRY);
    let within = project.ran("arc-a750 main@a toolkit=2025.1.3", BROKEN);
    assert_eq!(project.run(within).run.counts.to_string(), "1 pass, 1 xfail");

    let pr = project.ran("arc-a750 pr7@b^a toolkit=2025.2.0", BROKEN);
    assert_eq!(project.told(pr), "success: new-fail EXP(type=f16) expectation");
    let upgraded = project.ran("arc-a750 main@a toolkit=2025.2.0", BROKEN);
    assert_eq!(project.told(upgraded), "failure: new-fail EXP(type=f16) expectation");
    assert_has(&project.issues()[0], &["since an expectation lapsed", "toolkit 2025.2.0 is outside"]);
}

#[test]
fn an_entry_covers_only_its_lanes_and_message_and_is_outgrown_by_a_fix() {
    let project = Project::new();
    project.settings(ENTRY);
    project.ran("arc-a750 main@a toolkit=2025.1", BROKEN);
    project.ran("h100 main@a toolkit=13.0", "EXP(type=f16)");
    let pr = |lane: &str, cases: &str| project.told(project.ran(lane, cases));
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
    let project = Project::new();
    project.settings("[[expect]]\ntests = 'exp'\nexpires = 2026-03-01\n[[expect]]\ntests = 'renamed'");
    project.ran("h100 main@a --started=2026-03-01T23:00:00Z", "exp fail");
    let later = project.ran("h100 main@b^a --started=2026-03-02T01:00:00Z", "exp fail");
    assert_eq!(project.told(later), "failure: new-fail exp expectation");
    assert_has(&project.verdict(later)["notes"].to_string(), &["expired on 2026-03-01", "renamed matches no test"]);
}

#[test]
fn the_entry_that_a_comment_offers_works_and_is_named_when_a_pr_adds_it() {
    let project = Project::new();
    project.ran("h100 main@a", "mul[f16]; add");
    let cases = "mul[f16] fail max error 7 ulp \"x\"; add";
    project.ran("h100 pr7@b^a", cases);
    project.settings(project.comment(7).split("```toml").nth(1).unwrap().split("```").next().unwrap());
    assert_eq!(project.told(project.ran("h100 pr7@c^a", cases)), "success: marked mul[f16]");
    assert_has(
        &project.comment(7),
        &["marks 1 test XFAIL, adds 1 expectation", "New expectation: `mul[f16] on kernels/h100"],
    );
}

#[test]
fn a_broken_file_is_reported_and_excuses_nothing() {
    let project = Project::new();
    project.ran("h100 main@a", "exp");
    project.settings("[[expect]]\ntests = 'exp'\n\n[[expect]]\ntest = 'log'");
    assert_eq!(project.told(project.ran("h100 pr7@b^a", "exp fail")), "failure: new-fail exp code");
    assert_has(&project.comment(7), &["is broken, so no expectation applies", "line 5"]);
}

#[test]
fn a_pr_cannot_set_the_policy_that_judges_it() {
    let project = Project::new();
    project.ran("h100 main@a", "exp");
    project.settings("advisory_lanes = ['*']\ndevice_lost = ['wrong']");
    project.ran("h100 pr7@b^a", "exp fail");
    assert_eq!(project.posts("check")[0]["conclusion"], "failure");
}
