//! The composite action's script and the runner's health check, run as Actions runs them.

use super::Host;
use crate::support::git;
use crate::support::notation::junit;
use crate::support::world::REPO;
use crate::support::{Database, Ran, World, assert_has, project, run, text};
use std::process::Command;

fn script(host: &Host<'_>, path: &str) -> Command {
    let mut command = Command::new(host.bin().join("bash"));
    command.arg(project(path)).current_dir(host.0).env_clear().env("PATH", host.bin());
    command
}

/// The step's result and its outputs. Inputs get their variables as action.yml gives them.
fn action(world: &World, event: &str, inputs: &[(&str, &str)]) -> (Ran, String) {
    let (dir, outputs) = (world.dir.path(), world.file("outputs", ""));
    let mut command = script(&Host(dir), "workflows/action/run.sh");
    let defaults = [("server", world.url.as_str()), ("token", &world.token), ("suite", "kernels"), ("gate", "true")];
    for line in std::fs::read_to_string(project("action.yml")).unwrap().lines() {
        if let Some((variable, input)) = line.trim().split_once(": ${{ inputs.") {
            let given = inputs.iter().chain(&defaults).find(|(name, _)| input.strip_suffix(" }}") == Some(name));
            command.env(variable, given.map_or("", |(_, value)| value));
        }
    }
    command.env("RUNNER_TEMP", dir).env("GITHUB_OUTPUT", &outputs).env("GITHUB_SHA", git(dir, "rev-parse main"));
    command.envs([
        ("GITHUB_EVENT_NAME", event),
        ("GITHUB_REPOSITORY", REPO),
        ("GITHUB_REF", "refs/heads/main"),
        ("KERNELWATCH_JOB", "501"),
        ("KERNELWATCH_RETRY", "2"),
    ]);
    (run(&mut command), std::fs::read_to_string(outputs).unwrap())
}

#[test]
fn the_action_uploads_gates_and_leaves_an_artifact() {
    let world = World::new(Database::Sqlite);
    let dir = Host::h100(world.dir.path()).0;
    let commit = || git(dir, "commit -q --allow-empty -m next") + &git(dir, "rev-parse HEAD");
    git(dir, "init -q -b main");
    let first = commit();
    let passes = format!("echo '{}' >'my report.xml'", junit("add"));
    let inputs = [("run", passes.as_str()), ("reports", "my report.xml\n\n"), ("env", "flags=-O3 $(touch pwned)\r\n")];

    let (ran, outputs) = action(&world, "push", &inputs);
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_has(&outputs, &["conclusion=success", "/runs/1\n"]);
    assert_eq!(text(&world.view("/runs/1")["run"]["environment"]["flags"]), "-O3 $(touch pwned)");
    assert!(!outputs.contains("unsent") && !dir.join("pwned").exists());

    commit();
    let (ran, outputs) = action(&world, "push", &[("run", "echo FAIL")]);
    assert_eq!((ran.code, outputs.contains("conclusion=failure")), (1, true));

    let (ran, outputs) = action(&world, "push", &[("run", "echo PASS"), ("token", "")]);
    assert_eq!(ran.code, 0);
    assert_has(&outputs, &["artifact=kernelwatch-501-1-"]);
    assert!(std::path::Path::new(outputs.lines().find_map(|line| line.strip_prefix("unsent=")).unwrap()).exists());

    let control = [("run", "echo PASS"), ("commit", &first), ("gate", "false")];
    assert_eq!(action(&world, "workflow_dispatch", &control).0.code, 2);
    let with_build =
        [("build", "echo \"it's\" >built\ngit rev-parse HEAD >>built"), control[0], control[1], control[2]];
    let (ran, outputs) = action(&world, "workflow_dispatch", &with_build);
    assert_eq!((ran.code, std::fs::read_to_string(dir.join("built")).unwrap()), (0, format!("it's\n{first}\n")));
    let stored = &world.view("/runs/3")["run"];
    assert_eq!((text(&stored["role"]), text(&stored["commit"])), ("control run of main", first.as_str()));
    assert_has(&outputs, &[&format!("original={}", git(dir, "rev-parse main"))]);
}

#[test]
fn the_health_check_turns_a_sick_gpu_away() {
    let dir = tempfile::tempdir().unwrap();
    let host = Host::bare(dir.path());
    let check = |errors: &str, gpus: &str| {
        host.tool(
            "nvidia-smi",
            &format!("case $1 in *ecc*) echo '{errors}';; *) echo '0, NVIDIA L4, 550.54.14, 8.9';; esac"),
        );
        run(script(&host, "runners/host/job-started.sh").env("EXPECT_GPUS", gpus)).code
    };
    assert_eq!([check("0", "1"), check("[N/A]", "1"), check("2", "1"), check("0", "2")], [0, 0, 1, 1]);
}
