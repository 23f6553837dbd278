//! A job as it really is: a fork's, in a container, with the server away, on a host with two cards.

use super::Host;
use crate::support::checkout::Checkout;
use crate::support::*;
use std::path::Path;
use std::process::{Command, Stdio};
use tempfile::tempdir;

fn job(world: &World, dir: &Path, flags: &str) -> Command {
    let mut command = world.runner("run");
    command.current_dir(dir).args([
        "--suite=kernels",
        "--device=h100",
        "--gate",
        "--build=rm -rf built; cp -R src built",
    ]);
    command.args(flags.split_whitespace()).args([
        "--",
        "sh",
        "-c",
        "sh suite.sh | tee out.xml; ! grep -q failure out.xml",
    ]);
    command
}

#[test]
fn an_empty_variable_is_unset() {
    let dir = tempdir().unwrap();
    let mut command = kernelwatch(dir.path());
    command.envs(["SERVER", "TOKEN", "PROBE_TIMEOUT", "RETRY", "JOB"].map(|name| (format!("KERNELWATCH_{name}"), "")));
    run(command.args(["run", "--bundle=b.zip", "--", "echo", "PASS"])).ok();
    assert!(dir.path().join("b.zip").exists());
    run(kernelwatch(dir.path()).env("KERNELWATCH_DATABASE", "").args(["repo", "add", "a/b"])).ok();
    assert!(dir.path().join("kernelwatch.db").exists());
}

#[test]
fn a_forks_gate_lets_through_what_a_public_trunk_fails_alike() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    checkout.change("mul", "echo max error 9 ulp");
    run(&mut job(&world, dir.path(), ""));
    checkout.quiet(2);
    git(dir.path(), "checkout -q -b topic");
    checkout.quiet(1);
    // Its base is found from the checkout.
    let fork = || run(job(&world, dir.path(), "--pr 7").env_remove("KERNELWATCH_TOKEN"));
    assert_eq!(fork().code, 1, "a private repository tells nothing");
    world.command("repo set acme/kernels --public on").ok();
    fork().ok();
    for (test, message) in [("fft", "echo wrong"), ("mul", "echo got nan")] {
        checkout.change(test, message);
        let ran = fork();
        assert_eq!(ran.code, 1);
        assert_has(&ran.err, &[&format!("  {test}")]);
    }
}

#[test]
fn a_forks_gate_stops_a_failure_that_got_far_worse_and_a_suite_that_shrank() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    let run_with = |flags: &[&str], passes: usize, error: f64| {
        let passing: String = (0..passes).map(|test| format!("t{test};")).collect();
        let cases = format!("{passing} mul fail Greatest absolute difference: {error} (up to 0.01 allowed)");
        std::fs::write(dir.path().join("cases"), notation::junit(&cases)).unwrap();
        let mut command = world.runner("run");
        command.current_dir(dir.path()).args(["--suite=kernels", "--device=pocl", "--gate", "--report=out.xml"]);
        command.args(flags).args(["--", "cp", "cases", "out.xml"]);
        if !flags.is_empty() {
            command.env_remove("KERNELWATCH_TOKEN");
        }
        run(&mut command).code
    };
    run_with(&[], 30, 0.02);
    world.command("repo set acme/kernels --public on").ok();
    git(dir.path(), "checkout -q -b topic");
    checkout.quiet(1);
    let codes = [(30, 0.03), (30, 50.5), (3, 0.02)].map(|(passes, error)| run_with(&["--pr=7"], passes, error));
    assert_eq!(codes, [0, 1, 1]);
}

#[test]
fn a_workspace_of_another_user_is_trusted_and_missing_ancestry_is_warned_of() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let mut checkout = Checkout::new(dir.path());
    checkout.quiet(3);
    let in_container = |workspace: &str| {
        let mut command = job(&world, dir.path(), "--json");
        command
            .env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command.envs([("GITHUB_ACTIONS", "true"), ("GITHUB_REF", "refs/heads/main"), ("GITHUB_SHA", &checkout.tip())]);
        run(command.env("GITHUB_WORKSPACE", workspace)).ok().err
    };
    assert_has(&in_container(""), &["warning: the commits before this one are unknown", "dubious ownership"]);
    assert_eq!(world.count("commits"), 0);
    assert_lacks(&in_container(dir.path().to_str().unwrap()), &["warning"]);
    assert_eq!(world.count("commits"), 3);
}

#[test]
#[ignore = "waits for 12 s"]
fn an_upload_outlasts_a_restart_of_the_server() {
    let (mut world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    Checkout::new(dir.path());
    world.server = None;
    let mut child = job(&world, dir.path(), "")
        .env_remove("KERNELWATCH_RETRY")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    std::thread::sleep(std::time::Duration::from_secs(12));
    let _server = world::start(
        world.admin(&["serve", "--listen", world.url.trim_start_matches("http://")]).stderr(Stdio::null()),
    );
    assert_eq!((child.wait().unwrap().success(), world.count("runs")), (true, 1));
}

#[test]
fn the_probe_names_the_card_that_the_job_may_use() {
    let dir = tempdir().unwrap();
    let host = Host::bare(dir.path());
    host.tool(
        "nvidia-smi",
        "echo 'index, name, driver_version, uuid\n0, NVIDIA L4, 550.54.14, GPU-aa\n1, NVIDIA H200, 550.54.14, GPU-bb'",
    );
    let probe = |list: &str, order: &str| {
        run(host.kernelwatch("env --json").env("CUDA_VISIBLE_DEVICES", list).env("CUDA_DEVICE_ORDER", order)).json()
    };
    for found in [probe("1", "PCI_BUS_ID"), probe("GPU-bb", "")] {
        assert_eq!((text(&found["device"]), items(&found["problems"]).len()), ("h200", 0));
    }
    let in_cudas_order = probe("1", "");
    assert_has(text(&in_cudas_order["problems"][0]), &["it is ambiguous which"]);
    assert_eq!(in_cudas_order["environment"].get("gpu"), None);
}

#[test]
fn a_runners_configuration_is_redacted_and_the_canary_is_known_under_bash() {
    let dir = tempdir().unwrap();
    let host = Host::bare(dir.path());
    let manifest = || -> serde_json::Value {
        let mut bundle = zip::ZipArchive::new(std::fs::File::open(dir.path().join("b.zip")).unwrap()).unwrap();
        serde_json::from_reader(bundle.by_name("manifest.json").unwrap()).unwrap()
    };
    let script = "echo FAIL $ACTIONS_RUNNER_JIT_CONFIG; exit 1";
    run(host.kernelwatch("run --bundle b.zip -- sh -c").arg(script).env("ACTIONS_RUNNER_JIT_CONFIG", "c2VjcmV0cw"));
    assert_has(text(&manifest()["log_tail"]), &["FAIL ***"]);

    let script = "kernelwatch canary --api opencl --device none --flags=-cl-mad-enable --junit c.xml\n";
    run(host.kernelwatch("run --bundle b.zip -- bash -eo pipefail -c").arg(script));
    assert_eq!(manifest()["environment"]["flags"], "-cl-mad-enable");
}

#[test]
fn the_doctor_checks_a_runner_and_says_what_to_do() {
    let (world, dir) = (World::new(Database::Sqlite), tempdir().unwrap());
    let host = Host::bare(dir.path());
    let doctor = |token: &str, server: &str| {
        run(host
            .kernelwatch("doctor --runner --repo acme/kernels")
            .env("KERNELWATCH_TOKEN", token)
            .env("KERNELWATCH_SERVER", server))
    };
    let lost = doctor("", "");
    assert_eq!(lost.code, 1);
    assert_has(&lost.out, &["✗ address", "KERNELWATCH_SERVER", "✗ ancestry", "✗ probe", "nvidia-smi"]);
    assert_has(&doctor("", &world.url).out, &["✓ address", "✗ credentials", "id-token: write"]);
    assert_has(&doctor("kw_wrong", &world.url).out, &["✗ credentials", "kernelwatch token add"]);
    assert_has(
        &doctor(world.command("token add acme/kernels --scope read").out.trim(), &world.url).out,
        &["can only read"],
    );
    Checkout::new(dir.path());
    host.tool("nvidia-smi", &format!("cat '{}'", fixture("probes/h100.nvidia-smi-query.csv").display()));
    assert_has(&doctor(&world.token, &world.url).ok().out, &["✓ credentials", "✓ ancestry", "✓ probe: NVIDIA H100"]);
}

#[test]
fn the_published_action_installs_a_release_only_if_its_checksum_holds() {
    let dir = tempdir().unwrap();
    let name = "kernelwatch-x86_64-unknown-linux-gnu";
    let release = dir.path().join(format!("v{}", env!("CARGO_PKG_VERSION")));
    std::fs::create_dir_all(release.join(name)).unwrap();
    std::fs::write(release.join(name).join("kernelwatch"), "the binary").unwrap();
    let pack = format!("tar -czf {name}.tar.gz {name} && sha256sum {name}.tar.gz >{name}.tar.gz.sha256");
    run(Command::new("sh").args(["-c", &pack]).current_dir(&release)).ok();
    let install = |checksum: &str| {
        let mut command = Command::new("bash");
        command
            .arg(project("workflows/action/install.sh"))
            .env("GITHUB_ACTION_PATH", project(""))
            .env("RUNNER_TEMP", dir.path());
        command
            .envs([("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64"), ("INPUT_CHECKSUM", checksum)])
            .env("GITHUB_PATH", dir.path().join("path"));
        run(command.env("INPUT_RELEASES", format!("file://{}", dir.path().display())))
    };
    assert_has(&install(&"0".repeat(64)).out, &["::error::the SHA-256"]);
    assert!(!dir.path().join("path").exists());
    install("").ok();
    let folder = std::fs::read_to_string(dir.path().join("path")).unwrap();
    assert_eq!(std::fs::read_to_string(Path::new(folder.trim()).join("kernelwatch")).unwrap(), "the binary");
    std::fs::write(release.join(format!("{name}.tar.gz")), "tampered").unwrap();
    assert_eq!(install("").code, 2);
}
