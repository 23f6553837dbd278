//! `kernelwatch run`.

use super::Host;
use crate::support::notation::junit;
use crate::support::world::{Process, REPO};
use crate::support::{Database, Ran, World, assert_has, assert_lacks, fixture, news, run, sha, text, wait_until};
use serde_json::{Value, json};
use std::io::Read;
use std::path::Path;
use std::process::Command;

/// A run at a trunk commit, on the world's server.
fn on_trunk(world: &World, commit: &str, flags: &str, script: &str) -> Command {
    let place = format!("--server {} --repo {REPO} --branch main --commit {}", world.url, sha(commit));
    let mut command = Host(world.dir.path()).kernelwatch(&format!("run --suite kernels {place} {flags}"));
    command.env("KERNELWATCH_TOKEN", &world.token).args(["--", "sh", "-c", script]);
    command
}

fn offline(host: &Host<'_>, flags: &str, script: &str) -> Command {
    let mut command = host.kernelwatch(&format!("run --bundle b.zip {flags}"));
    command.args(["--", "sh", "-c", script]);
    command
}

fn writes(cases: &str) -> String {
    format!("echo '{}' >r.xml", junit(cases))
}

/// Every file in the bundle, one after the other, and the manifest.
fn unpacked(dir: &Path) -> (String, Value) {
    let mut zip = zip::ZipArchive::new(std::fs::File::open(dir.join("b.zip")).unwrap()).unwrap();
    let mut all = Vec::new();
    (0..zip.len()).for_each(|index| _ = zip.by_index(index).unwrap().read_to_end(&mut all).unwrap());
    (
        String::from_utf8_lossy(&all).replace('\0', ""),
        serde_json::from_reader(zip.by_name("manifest.json").unwrap()).unwrap(),
    )
}

fn is_alive(pid: &str) -> bool {
    let state = run(Command::new("ps").args(["-o", "stat=", "-p", pid])).out;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

#[test]
fn one_step_probes_runs_and_uploads() {
    let world = World::new(Database::Sqlite);
    Host::h100(world.dir.path());
    let script = format!("echo to out; echo to err >&2; {}; exit 3", writes("add; mul fail"));
    let ran =
        run(on_trunk(&world, "a", "--report *.xml --env flags=-O3", &script).env("GITHUB_STEP_SUMMARY", "summary.md"));
    assert_eq!((ran.code, ran.out.as_str()), (3, "to out\n"));
    assert_has(&ran.err, &["to err", "1 pass, 1 fail", "/runs/1"]);

    let stored = world.view("/runs/1");
    let environment = &stored["run"]["environment"];
    assert_eq!((text(&stored["lane"]["device"]), text(&world.verdict(1)["conclusion"])), ("h100", "success"));
    assert_eq!(["driver", "toolkit", "flags"].map(|key| text(&environment[key])), ["580.178.04", "13.0.88", "-O3"]);
    assert_has(
        &std::fs::read_to_string(world.dir.path().join("summary.md")).unwrap(),
        &["Verdict", "/runs/1", "`mul`"],
    );
    assert!(
        world.dir.path().read_dir().unwrap().all(|entry| entry.unwrap().path().extension() != Some("zip".as_ref()))
    );
}

#[test]
fn the_gate_passes_known_failures_and_stops_new_ones() {
    let mut world = World::new(Database::Sqlite);
    Host::h100(world.dir.path());
    let gated = |world: &World, commit, flags: &str, cases, code| {
        run(&mut on_trunk(
            world,
            commit,
            &format!("--gate --report r.xml {flags}"),
            &format!("{}; exit {code}", writes(cases)),
        ))
        .code
    };
    assert_eq!(gated(&world, "a", "", "add; mul fail", 8), 0);
    assert_eq!(gated(&world, "b", "", "add; mul fail", 8), 0);
    assert_eq!(gated(&world, "c", "", "add fail; mul fail", 0), 1);
    assert_eq!(gated(&world, "d", "", "add; mul", 8), 1);
    assert_eq!(gated(&world, "e", "--shard 1/2", "add", 0), 0);

    // With no verdict to be had.
    world.server = None;
    assert_eq!(gated(&world, "f", "", "add; mul fail", 8), 8);
    assert_eq!(gated(&world, "f", "", "", 0), 1);
}

#[test]
fn a_run_that_ends_badly_is_stored_as_incomplete() {
    let world = World::new(Database::Sqlite);
    Host::h100(world.dir.path());
    let (green, red) = (writes("add"), writes("add fail"));
    for (flags, script, code, problem) in [
        ("--report r.xml", "echo last words; kill -SEGV $$".to_owned(), 139, "crashed: signal 11"),
        ("--report r.xml", format!("{green}; exit 1"), 1, "exited with 1, but no test failed"),
        ("--report r.xml", "true".to_owned(), 0, "older than the run"),
        ("--report r.xml", ": >r.xml".to_owned(), 0, "r.xml: "),
        ("--report r.xml --report gone.json", green.clone(), 0, "no report at gone.json"),
        ("--report r.xml --timeout 1", format!("{green}; sleep 600"), 124, "timed out after 1 s"),
        ("--report r.xml", format!("{red}; exit 134"), 134, "crashed: signal 6"),
        ("", "echo building".to_owned(), 0, "the output has no test results"),
    ] {
        let ran = run(&mut on_trunk(&world, "a", &format!("--json --bundle b.zip {flags}"), &script));
        let verdict = world.verdict(ran.json()["run"].as_i64().unwrap());
        assert_eq!(ran.code, code, "{ran:?}");
        assert_ne!(verdict["conclusion"], "success");
        assert_has(&verdict["problems"].to_string(), &[problem]);
        assert_eq!(unpacked(world.dir.path()).1["log_tail"] == "last words", code == 139);
    }
}

#[test]
fn a_crash_names_its_victim_alike_on_the_runner_and_on_the_server() {
    let world = World::new(Database::Sqlite);
    let host = Host::h100(world.dir.path());
    let started = "printf '=== test session starts ===\\nt.py::a PASSED [ 50%%]\\nt.py::b '";
    let cut = "echo '<testsuite><testcase name=\"a\"/><testc' >r.xml";
    for (flags, script, victim, status, said) in [
        ("", format!("{started}; echo bad pointer >&2; kill -SEGV $$"), "t.py::b", "error", "SIGSEGV (signal 11)"),
        ("", format!("{started}; : >r.xml; kill -ABRT $$"), "t.py::b", "error", "SIGABRT (signal 6)"),
        ("", format!("{started}; {cut}; exit 137"), "t.py::b", "error", "SIGKILL (signal 9)"),
        ("--timeout 1", format!("{started}; sleep 600"), "t.py::b", "timeout", "timed out after 1 s"),
        ("", "echo last words; kill -SEGV $$".to_owned(), "(harness)", "error", "SIGSEGV (signal 11)\nlast words"),
    ] {
        let ran = run(&mut on_trunk(&world, "a", &format!("--json --bundle b.zip --report r.xml {flags}"), &script));
        assert_has(&ran.err, &[&format!("1 {status}")]);
        let report = run(&mut host.kernelwatch("read b.zip --json")).json();
        let case = report["cases"].as_array().unwrap().last().unwrap();
        assert_eq!([text(&case["id"]), text(&case["status"])], [victim, status], "{script}");
        assert_has(text(&case["message"]), &[said]);
        let stored = &world.view(&format!("/runs/{}", ran.json()["run"]))["run"];
        assert_eq!((&stored["counts"][status], &report["complete"]), (&json!(1), &json!(false)));
    }
}

#[test]
fn a_rename_holds_wherever_reports_are_read() {
    let world = World::new(Database::Sqlite);
    let host = Host::h100(world.dir.path());
    let write = |name: &str, text: &str| std::fs::write(world.dir.path().join(name), text).unwrap();
    write("s.toml", "[[read.rename]]\npattern = '-driver\\d+'\nreplacement = ''");
    write("old.xml", &junit("add-driver1 fail"));
    write("new.xml", &junit("add-driver2 fail"));
    let changes = |verdict: &Value| {
        let changes = verdict["changes"].as_array().unwrap().iter();
        changes.map(|change| format!("{} {}", text(&change["kind"]), text(&change["test"]))).collect::<Vec<_>>()
    };
    assert_eq!(run(&mut host.kernelwatch("read new.xml --settings s.toml --json")).json()["cases"][0]["id"], "add");
    let local = run(&mut host.kernelwatch("diff old.xml new.xml --settings s.toml --json")).json();
    assert_eq!(changes(&local), ["still-failing add"]);

    run(&mut on_trunk(&world, "a", "--settings s.toml --report r.xml", "cp old.xml r.xml")).ok();
    let stored = run(&mut on_trunk(&world, "b", "--json --settings s.toml --report r.xml", "cp new.xml r.xml")).json();
    assert_eq!(changes(&world.verdict(stored["run"].as_i64().unwrap())), ["still-failing add"]);

    let flags =
        format!("new.xml --json --settings s.toml --suite other --device h100 --branch main --commit {}", sha("c"));
    let uploaded = run(world.runner("upload").args(flags.split(' '))).json();
    let verdict = world.verdict(uploaded["run"].as_i64().unwrap());
    assert_eq!(verdict["changes"][0]["test"], "add");
}

#[test]
fn a_timeout_or_a_cancellation_ends_the_whole_tree() {
    let dir = tempfile::tempdir().unwrap();
    let host = Host::bare(dir.path());
    // One ignores the request to end, one has lost its parent and its variables, and one its group too.
    let child = "sh -c 'trap \"\" TERM; echo $$ >>pids; sleep 600'";
    let script =
        format!(": >pids; {child} & (env -i PATH=\"$PATH\" {child} &); ($(command -v setsid) {child} &); sleep 600");
    let pids = || std::fs::read_to_string(dir.path().join("pids")).unwrap_or_default();
    let assert_ended = |problem: &str| {
        assert_eq!(pids().lines().map(is_alive).collect::<Vec<_>>(), [false; 3]);
        assert_has(&unpacked(dir.path()).1["problems"].to_string(), &[problem]);
    };

    let mut running = Process(offline(&host, "", &script).stderr(std::process::Stdio::null()).spawn().unwrap());
    wait_until("all have started", || pids().lines().count() == 3);
    run(Command::new("sh").args(["-c", &format!("kill -INT {}", running.0.id())])).ok();
    assert_eq!(running.0.wait().unwrap().code(), Some(130));
    assert_ended("cancelled");

    assert_eq!(run(&mut offline(&host, "--timeout 3", &script)).code, 124);
    assert_ended("timed out");
}

#[test]
fn the_output_is_read_when_there_is_no_report() {
    let dir = tempfile::tempdir().unwrap();
    let host = Host::bare(dir.path());
    let read = |script: &str| {
        run(&mut offline(&host, "", script));
        let report = run(&mut host.kernelwatch("read b.zip --json")).ok().json();
        report["cases"].as_array().unwrap().iter().map(|case| text(&case["status"]).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(read("echo PASS; sleep 0.1; echo FAIL >&2"), ["pass", "fail"]);
    assert_eq!(
        read(
            "echo '<testsuite><testcase name=\"a\"'; sleep 0.1; echo '<warning>' >&2; sleep 0.1; echo '/></testsuite>'"
        ),
        ["pass"]
    );
    assert!(read(&format!("cat '{}'", fixture("logs/ggml-2025.log").display())).contains(&"fail".to_owned()));
    // A daemon that keeps the pipes open does not hold the step.
    assert_eq!(read("(while echo . >&2; do sleep 0.1; done) & echo PASS"), ["pass"]);
}

#[test]
fn no_secret_reaches_the_bundle_or_the_summary() {
    let dir = tempfile::tempdir().unwrap();
    let host = Host::bare(dir.path());
    let wide: Vec<u8> =
        format!("\u{feff}{}", junit("wide fail s3cr3t<value")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(dir.path().join("wide"), wide).unwrap();
    let script =
        format!("echo \"$HF_TOKEN\"; {}; gzip r.xml; cp wide r.xml; exit 139", writes("add fail got s3cr3t<value"));
    let mut command = offline(&host, "--report r.xml* --env note=s3cr3t<value", &script);
    run(command.env("HF_TOKEN", "s3cr3t<value").env("GITHUB_STEP_SUMMARY", "summary.md"));
    let summary = std::fs::read_to_string(dir.path().join("summary.md")).unwrap();
    assert_has(&summary, &["got ***", "wide"]);
    assert_lacks(&(unpacked(dir.path()).0 + &summary), &["s3cr3t"]);
}

#[test]
fn when_the_server_is_down_the_bundle_waits_and_the_job_does_not_fail() {
    let mut world = World::new(Database::Sqlite);
    Host::h100(world.dir.path());
    let attempt = |world: &World, token: &str| -> Ran {
        run(on_trunk(world, "a", "--json --report r.xml", &writes("add")).env("KERNELWATCH_TOKEN", token))
    };
    assert_eq!(attempt(&world, "kw_wrong").code, 2);
    world.server = None;
    let ran = attempt(&world, &world.token).ok();
    assert_has(&ran.err, &["trying again", "kernelwatch upload kernelwatch-kernels-h100-"]);

    world.restart();
    let stored = run(world.runner("upload").args([text(&ran.json()["bundle"]), "--json"])).json();
    assert_eq!(world.view(&format!("/runs/{}", stored["run"]))["run"]["environment"]["toolkit"], "13.0.88");
}

#[test]
fn a_device_that_is_gone_afterwards_is_the_machine() {
    let world = World::new(Database::Sqlite);
    Host::h100(world.dir.path());
    run(&mut on_trunk(&world, "a", "--report r.xml", &writes("add; mul; div"))).ok();
    let script = format!("{}; touch lost; exit 1", writes("add; mul error; div error"));
    let verdict = world
        .verdict(run(&mut on_trunk(&world, "b", "--json --report r.xml", &script)).json()["run"].as_i64().unwrap());
    assert_eq!(
        (text(&verdict["conclusion"]), news(&verdict)),
        ("incomplete", vec!["new-fail mul machine".into(), "new-fail div machine".into()])
    );
    assert_has(text(&verdict["incidents"][0]["reason"]), &["GPU is lost"]);
    // The next run cannot name its lane, and says so before it starts.
    run(&mut on_trunk(&world, "c", "", "touch started")).refused(&["--device"]);
    assert!(!world.dir.path().join("started").exists());
}

#[test]
fn each_run_has_its_own_empty_compile_cache() {
    let dir = tempfile::tempdir().unwrap();
    let host = Host::bare(dir.path());
    let script = "[ -d \"$POCL_CACHE_DIR\" ] && echo $CUDA_CACHE_PATH/* && touch $CUDA_CACHE_PATH/kernel";
    let caches = [(); 2].map(|()| run(offline(&host, "", script).env("CUDA_CACHE_PATH", dir.path())).ok().out);
    assert_ne!(caches[0], caches[1]);
    assert!(caches.iter().all(|cache| !Path::new(cache.strip_suffix("/*\n").unwrap()).exists()));
}
