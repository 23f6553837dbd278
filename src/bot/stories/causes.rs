use super::*;

#[test]
fn a_swapped_maths_library_is_named() {
    let project = Project::new();
    project.ran("pvc main@a blas=oneMKL", "gemm; trsm");
    let swapped = project.ran("pvc main@a blas=oneMath", "gemm; trsm fail");
    assert_eq!(project.told(swapped), "failure: new-fail trsm environment");
    assert_has(&project.issues()[0], &["since blas oneMath", "same commit"]);
}

#[test]
fn new_code_on_a_new_toolkit_is_both() {
    let project = Project::new();
    project.ran("h100 main@a toolkit=12.4", "mma");
    project.ran("h100 main@a toolkit=13.0", "mma");
    let new = project.ran("h100 pr7@b^a toolkit=13.0", "mma fail");
    project.ran("h100 pr7@b^a toolkit=12.4", "mma");
    assert_eq!(project.told(new), "failure: new-fail mma both");
    assert_has(&project.comment(7), &["✗", "this PR and the environment together", "| new code | [pass]"]);
}

#[test]
fn new_code_that_also_fails_in_the_old_environment_is_the_code() {
    let project = Project::new();
    project.ran("h100 main@a toolkit=12.4", "mma");
    let new = project.ran("h100 pr7@b^a toolkit=13.0", "mma fail");
    project.ran("h100 pr7@b^a toolkit=12.4", "mma fail");
    assert_eq!(project.told(new), "failure: new-fail mma code");
}

#[test]
fn a_test_that_trunk_fixed_and_a_pr_breaks_again_is_not_green() {
    let project = Project::new();
    project.ran("h100 main@a toolkit=12.4", "exp fail 7 ulp");
    project.ran("h100 main@b^a toolkit=12.4", "exp");
    assert_eq!(project.told(project.ran("h100 pr7@c^b toolkit=12.4", "exp fail 7 ulp")), "failure: new-fail exp code");

    // Here the fix has only run with another toolkit.
    project.ran("h200 main@a toolkit=12.4", "exp fail 7 ulp");
    project.ran("h200 main@b^a toolkit=13.0", "exp");
    assert_eq!(
        project.told(project.ran("h200 pr7@c^b toolkit=12.4", "exp fail 7 ulp")),
        "failure: new-fail exp unknown"
    );
}

#[test]
fn a_known_miss_that_turns_into_nan_is_not_green() {
    let project = Project::new();
    project.ran("h100 main@a", "add; exp fail max error 7 ulp");
    assert_eq!(project.told(project.ran("h100 pr7@b^a", "add; exp fail max error 9 ulp")), "success");
    assert_eq!(
        project.told(project.ran("h100 pr8@c^a", "add; exp fail max error NaN ulp")),
        "failure: new-fail exp code"
    );
    assert_eq!(
        project.told(project.ran("h100 pr9@d^a", "add; exp error max error 7 ulp")),
        "failure: new-fail exp code"
    );
}

#[test]
fn a_pr_that_bumps_the_driver_to_the_nightly_one_is_not_green() {
    let project = Project::new();
    project.ran("h100 main@a driver=550 --event=push", "add; exp");
    project.ran("h100 main@a driver=580 --event=schedule", "add; exp fail");
    let bump = project.ran("h100 pr7@b^a driver=580 --changed=ci/Dockerfile", "add; exp fail");
    assert_eq!(project.told(bump), "failure: new-fail exp environment");
    assert_has(&project.comment(7), &["answers for what the new one breaks"]);
    assert_eq!(project.told(project.ran("h100 pr8@c^a driver=580 --changed=README.md", "add; exp fail")), "success");
}

#[test]
fn a_control_run_in_the_old_environment_says_that_the_pr_brings_the_new_one() {
    let project = Project::new();
    project.ran("h100 main@a toolkit=12.4", "exp");
    let pr = project.ran("h100 pr7@b^a toolkit=13.0", "exp fail");
    project.ran("h100 control@a toolkit=12.4", "exp");
    assert_eq!(project.told(pr), "failure: new-fail exp unknown");
    assert_has(&project.comment(7), &["probably brings toolkit 13.0 itself"]);
}

#[test]
fn a_quantisation_test_that_always_failed_is_a_grid_and_its_fix_is_credited() {
    let project = Project::new();
    let vendors = [
        ("h100", "quant[f16]; quant[bf16] fail; quant[f32] fail"),
        ("mi300", "quant[f16] fail; quant[bf16]; quant[f32]"),
        ("pvc", "quant[f16]; quant[bf16]; quant[f32] fail"),
    ];
    project.settings("comment = 'always'");
    for (device, cases) in vendors {
        project.ran(&format!("{device} main@a"), cases);
        assert_eq!(project.told(project.ran(&format!("{device} pr7@b^a"), cases)), "success");
    }
    assert_eq!(project.issues(), [""; 0]);
    assert_has(&project.comment(7), &["| `quant` | `h100` | `mi300` | `pvc` |", "| `bf16` | **fail** | pass | pass |"]);

    let flagged = project.ran("pvc main@a flags=-fp-model=precise", "quant[f16]; quant[bf16]; quant[f32]");
    assert_eq!(project.told(flagged), "success: fixed quant[f32] environment");
    assert_has(text(&project.verdict(flagged)["changes"][0]["evidence"]), &["flags (unset) → -fp-model=precise"]);
}
