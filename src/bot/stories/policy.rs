use super::*;

#[test]
fn a_newer_runners_key_leaves_the_expectations_and_the_policy_in_force() {
    let project = Project::new();
    project.settings("clean_runs = 5\n[[expect]]\ntests = 'exp'\n[environment]\nnewer = true");
    project.ran("h100 main@a", "exp fail; log");
    assert_eq!(project.repo().policy.clean_runs, 5);
    project.settings("[[expect]]\ntests = '???'\n[environment]\nnewer = true");
    assert_eq!(project.told(project.ran("h100 pr7@b^a", "exp fail; log fail; sqrt")), "success: marked log");
}

#[test]
fn a_misspelt_policy_key_is_reported_and_leaves_the_policy_as_it_was() {
    let project = Project::new();
    project.settings("required_lanes = ['*/arc']");
    project.ran("h100 main@a", "add");
    project.settings("required_lane = ['*/arc']");
    let run = project.ran("h100 main@b^a", "add");
    assert_eq!(project.repo().policy.required_lanes, ["*/arc"]);
    assert_has(&project.verdict(run)["notes"].to_string(), &["the policy is not taken from it", "key required_lane"]);
}

#[test]
fn deleting_the_file_resets_the_policy_and_a_lane_that_never_had_it_does_not() {
    let project = Project::new();
    project.settings("clean_runs = 5");
    project.ran("h100 main@a", "add");
    project.no_settings();
    project.ran("arc main@b^a", "add");
    assert_eq!(project.repo().policy.clean_runs, 5);
    project.ran("h100 main@b^a", "add");
    assert_eq!(project.repo().policy.clean_runs, 3);
}

#[test]
fn a_lane_that_has_lost_its_checkout_resets_the_policy_only_once() {
    let project = Project::new();
    project.settings("clean_runs = 5");
    project.ran("h100 main@a", "add");
    project.no_settings();
    project.ran("h100 main@b^a", "add");
    project.settings("clean_runs = 5");
    project.ran("arc main@b^a", "add");
    project.no_settings();
    project.ran("h100 main@c^b", "add");
    assert_eq!(project.repo().policy.clean_runs, 5);
}

#[test]
fn a_file_from_any_run_of_a_commit_holds_whichever_run_starts_or_arrives_first() {
    let (with_file, without) = ("arc main@b^a --started=1767225700", "h100 main@b^a --started=1767225800");
    for lines in [[with_file, without], [without, with_file]] {
        let project = Project::new();
        project.settings("clean_runs = 5");
        project.ran("h100 main@a", "add");
        for line in lines {
            if line == with_file {
                project.settings("clean_runs = 6")
            } else {
                project.no_settings()
            }
            project.ran(line, "add");
        }
        assert_eq!(project.repo().policy.clean_runs, 6, "{lines:?}");
    }
}

#[test]
fn a_required_lane_is_awaited_for_six_hours() {
    let project = Project::new();
    project.settings("required_lanes = ['*/arc']");
    project.ran("h100 main@a", "add");
    project.ran("h100 pr7@b^a", "add");
    project.wait_hours(5);
    assert_has(&project.check(7), &["waiting: "]);
    project.wait_hours(1);
    assert_has(&project.check(7), &["incomplete: "]);
}
