use super::{comment, issues, told, world};
use crate::support::{Database, World, assert_has, assert_lacks, news, recorded, text};

on_both_databases!(a_control_run_tells_the_toolkit_from_the_pr);

fn a_control_run_tells_the_toolkit_from_the_pr(database: Database) {
    let world = World::new(database);
    let causes = |run| news(&world.verdict(run)).join(", ").replace("new-fail test_numerics.py::test_math", "");
    world.upload("h100 main@a toolkit=12.4", recorded("h100/cuda-12.4-fast-math"));
    let pr = world.upload("h100 pr7@b^a toolkit=13.0", recorded("h100/cuda-13.0-fast-math-pr"));
    assert_eq!(causes(pr), "[tanh-f32] unknown, [rsqrt-f32] unknown");
    assert_has(
        &comment(&world, 7),
        &["2 new FAIL of unknown cause", "A run of a000000 with toolkit 13.0 would settle it", "**not run**"],
    );

    world.upload("h100 control@a toolkit=13.0", recorded("h100/cuda-13.0-fast-math"));
    assert_eq!(causes(pr), "[rsqrt-f32] code, [tanh-f32] environment");
    let said = comment(&world, 7);
    let (shown, folded) = said.split_once("<details>").unwrap();
    assert_lacks(shown, &["tanh"]);
    assert_has(folded, &["Caused by the environment, not by this PR", "tanh-f32"]);
    assert_eq!(issues(&world), [""; 0]);
    insta::assert_snapshot!("after_a_control_run", said);
}

#[test]
fn a_swapped_maths_library_is_named() {
    let world = world();
    world.ran("pvc main@a blas=oneMKL", "gemm; trsm");
    let swapped = world.ran("pvc main@a blas=oneMath", "gemm; trsm fail");
    assert_eq!(told(&world, swapped), "failure: new-fail trsm environment");
    assert_has(&issues(&world)[0], &["after blas oneMKL → oneMath", "same commit"]);
}

#[test]
fn new_code_on_a_new_toolkit_is_both() {
    let world = world();
    world.ran("h100 main@a toolkit=12.4", "mma");
    world.ran("h100 main@a toolkit=13.0", "mma");
    let new = world.ran("h100 pr7@b^a toolkit=13.0", "mma fail");
    world.ran("h100 pr7@b^a toolkit=12.4", "mma");
    assert_eq!(told(&world, new), "failure: new-fail mma both");
    assert_has(&comment(&world, 7), &["✗", "this PR and the environment together", "| new code | [pass]"]);
}

#[test]
fn new_code_that_also_fails_in_the_old_environment_is_the_code() {
    let world = world();
    world.ran("h100 main@a toolkit=12.4", "mma");
    let new = world.ran("h100 pr7@b^a toolkit=13.0", "mma fail");
    world.ran("h100 pr7@b^a toolkit=12.4", "mma fail");
    assert_eq!(told(&world, new), "failure: new-fail mma code");
}

#[test]
fn a_test_that_trunk_fixed_and_a_pr_breaks_again_is_not_green() {
    let world = world();
    world.ran("h100 main@a toolkit=12.4", "exp fail 7 ulp");
    world.ran("h100 main@b^a toolkit=12.4", "exp");
    assert_eq!(told(&world, world.ran("h100 pr7@c^b toolkit=12.4", "exp fail 7 ulp")), "failure: new-fail exp code");

    // Here the fix has only run with another toolkit.
    world.ran("h200 main@a toolkit=12.4", "exp fail 7 ulp");
    world.ran("h200 main@b^a toolkit=13.0", "exp");
    assert_eq!(told(&world, world.ran("h200 pr7@c^b toolkit=12.4", "exp fail 7 ulp")), "failure: new-fail exp unknown");
}

#[test]
fn a_known_miss_that_turns_into_nan_is_not_green() {
    let world = world();
    world.ran("h100 main@a", "exp fail max error 7 ulp");
    assert_eq!(told(&world, world.ran("h100 pr7@b^a", "exp fail max error 9 ulp")), "success");
    assert_eq!(told(&world, world.ran("h100 pr8@c^a", "exp fail max error NaN ulp")), "failure: new-fail exp code");
    assert_eq!(told(&world, world.ran("h100 pr9@d^a", "exp error max error 7 ulp")), "failure: new-fail exp code");
}

#[test]
fn a_pr_that_bumps_the_driver_to_the_nightly_one_is_not_green() {
    let world = world();
    world.ran("h100 main@a driver=550 --event=push", "exp");
    world.ran("h100 main@a driver=580 --event=schedule", "exp fail");
    let bump = world.ran("h100 pr7@b^a driver=580 --changed=ci/Dockerfile", "exp fail");
    assert_eq!(told(&world, bump), "failure: new-fail exp environment");
    assert_has(&comment(&world, 7), &["answers for what the new one breaks"]);
    assert_eq!(told(&world, world.ran("h100 pr8@c^a driver=580 --changed=README.md", "exp fail")), "success");
}

#[test]
fn a_control_run_in_the_old_environment_says_that_the_pr_brings_the_new_one() {
    let world = world();
    world.ran("h100 main@a toolkit=12.4", "exp");
    let pr = world.ran("h100 pr7@b^a toolkit=13.0", "exp fail");
    world.ran("h100 control@a toolkit=12.4", "exp");
    assert_eq!(told(&world, pr), "failure: new-fail exp unknown");
    assert_has(&comment(&world, 7), &["probably brings toolkit 13.0 itself"]);
}

#[test]
fn a_quantisation_test_that_always_failed_is_a_grid_and_its_fix_is_credited() {
    let world = world();
    let vendors = [
        ("h100", "quant[f16]; quant[bf16] fail; quant[f32] fail"),
        ("mi300", "quant[f16] fail; quant[bf16]; quant[f32]"),
        ("pvc", "quant[f16]; quant[bf16]; quant[f32] fail"),
    ];
    world.settings("comment = 'always'");
    for (device, cases) in vendors {
        world.ran(&format!("{device} main@a"), cases);
        assert_eq!(told(&world, world.ran(&format!("{device} pr7@b^a"), cases)), "success");
    }
    assert_eq!(issues(&world), [""; 0]);
    assert_has(&comment(&world, 7), &["| `quant` | `h100` | `mi300` | `pvc` |", "| `bf16` | **fail** | pass | pass |"]);

    let flagged = world.ran("pvc main@a flags=-fp-model=precise", "quant[f16]; quant[bf16]; quant[f32]");
    assert_eq!(told(&world, flagged), "success: fixed quant[f32] environment");
    assert_has(text(&world.verdict(flagged)["changes"][0]["evidence"]), &["flags (unset) → -fp-model=precise"]);
}
