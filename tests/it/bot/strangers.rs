//! What a stranger, or a PR's own credentials, cannot do to others.

use super::forks::{artifact, bundle, fork, zip};
use super::*;

/// A stranger's PR from a branch of its own, with a finished workflow run of the same number.
fn strangers_pr(world: &World, number: u64, head: &str, artifacts: Vec<Vec<u8>>) {
    let mut github = world.github.state();
    github.push(number, head, "a", true);
    github.pulls.get_mut(&number).unwrap()["head"]["label"] = format!("stranger:b{number}").into();
    let run = &mut github.workflow(number, "pull_request", head, &["success"]).run;
    (run["head_repository"], run["head_branch"]) =
        (json!({"id": 88, "full_name": "stranger/kernels"}), format!("b{number}").into());
    for (n, bytes) in artifacts.into_iter().enumerate() {
        github.add_artifact(number, &format!("kernelwatch-{n}-1-abcdef"), bytes);
    }
    drop(github);
    finish(world, number);
}

#[test]
fn a_forks_pr_of_the_same_commit_changes_no_check() {
    for (cases, expected) in [("add; mul", "b success"), ("add; mul fail", "b failure")] {
        let world = world(Database::Sqlite, "");
        push(&world, 7, "b");
        world.ran("h100 pr7@b^a toolkit=12", cases);
        strangers_pr(&world, 8, "b", vec![b"junk".to_vec()]);
        strangers_pr(&world, 6, "b", vec![artifact(json!({}), "add; mul")]);
        world.ran("arc-a750 pr7@b^a toolkit=12", "add; mul");
        assert_eq!(checks(&world), [expected]);
    }
}

#[test]
fn a_prs_upload_cannot_put_a_check_on_another_prs_head() {
    let world = world(Database::Sqlite, "");
    red_pr(&world);
    push(&world, 8, "c");
    let green = |query: String| {
        world::send(
            world
                .post(&format!("suite=kernels&device=h100&env=toolkit%3D12&{query}"))
                .body(notation::junit("add; mul")),
        )
        .json()
    };
    for number in [8, 999] {
        green(format!("pr={number}&commit={}&base={}", sha("b"), sha("a")));
    }
    green(format!("branch=gh-readonly-queue/main/pr-8-{}&commit={}", sha("a"), sha("b")));
    assert_eq!(checks(&world), ["b failure"]);
}

#[test]
fn a_pr_at_trunks_commit_cannot_run_a_pushs_job_again() {
    let world = world(Database::Sqlite, "");
    world.github.state().workflow(60, "push", "a", &["success"]);
    world.ran("h100 pr7@a^9 toolkit=12 --job=601", "add; mul fail");
    assert_has(&command(&world, "/retest all"), &["is of another commit, PR or event"]);
    assert_eq!(reruns(&world), [0; 0]);
}

#[test]
fn a_forks_artifacts_cost_a_bounded_number_of_requests_and_control_runs() {
    let world = world(Database::Sqlite, CONTROL);
    let one = |n: u64| {
        bundle(json!({"environment": {"toolkit": n.to_string()}, "base": sha(&format!("{n:x}e"))}), "add; mul fail")
    };
    let several = Vec::from_iter((20..26).map(|n| (format!("{n}.zip"), one(n))));
    let several = zip(&Vec::from_iter(several.iter().map(|(name, bytes)| (name.as_str(), &bytes[..]))));
    strangers_pr(&world, 11, "b1", [vec![several], vec![b"junk".to_vec(); 120]].concat());
    assert_eq!(world.github.state().dispatches.len(), 1);
    assert_eq!(world.github.state().requests("GET", "/zip"), 100);
    assert!(world.github.state().requests("GET", "/compare") <= 10);
    assert_has(&world.get("/api/v1/repos/acme/kernels/triage").body, &["at its limit of artifacts"]);
    for number in 12..17 {
        let control_run = 899 + world.github.state().dispatches.len() as u64;
        finish(&world, control_run);
        strangers_pr(&world, number, &format!("b{number}"), vec![one(100 + number)]);
    }
    assert_eq!(world.github.state().dispatches.len(), 3);
}

#[test]
fn an_unrelated_artifact_with_our_name_in_its_own_is_ignored() {
    let world = world(Database::Sqlite, "");
    fork(&world);
    for (name, bytes) in [
        ("linux", zip(&[("kernelwatch", b"ELF")])),
        ("windows", zip(&[("a.zip", &zip(&[("a.exe", b"MZ")]))])),
        ("raw", b"ELF".to_vec()),
    ] {
        world.github.state().add_artifact(50, &format!("kernelwatch-{name}"), bytes);
    }
    world.github.state().add_artifact(50, "kernelwatch-debug", Vec::new())["size_in_bytes"] = (1_u64 << 30).into();
    world.github.state().add_artifact(50, "kernelwatch-results", artifact(json!({}), "add; mul"));
    finish(&world, 50);
    assert_eq!(checks(&world), ["b success"]);
}
