//! What each subcommand prints for `--json`.

use super::shape::{self, Samples};
use super::{Release, commands, stored};
use crate::replay::{history, replay};
use crate::runner::Host;
use crate::support::notation::junit;
use crate::support::world::REPO;
use crate::support::{Database, World, fixture, recorded, run, sha};
use serde_json::Value;

const FILE: &str = "outputs.json";

/// Writes the files that the command lines name.
fn prepare(world: &World, release: &Release) {
    world.file("expired.toml", "[[expect]]\ntests = 'mul'\nexpires = 2020-01-01");
    world.file("broken.toml", "lables = []");
    world.file("before.xml", recorded("h100/cuda-12.4-fast-math"));
    world.file("after.xml", recorded("h100/cuda-13.0-fast-math"));
    world.file("small.xml", junit("add; mul fail"));
    world.file("good.xml", junit("add; mul"));
    world.file("print.sh", "cat $REPORT");
    world.file("marked.c", "// RUN: true\n// XFAIL: *\n");
    world.file("lit.json", r#"{"__version__": [21, 0, 0], "tests": [{"name": "S :: marked.c", "code": "XPASS"}]}"#);
    for name in ["bundles/base.zip", "bundles/head.zip", "bundles/upgraded.zip"] {
        world.file(name, release.read(name));
    }
    let probes = ["logs/nvidia-smi-query.csv", "logs/nvcc.txt", "logs/sycl-ls-new.txt", "probes/h100.clinfo-raw.txt"];
    for name in probes.into_iter().chain(["logs/ggml-2025.log", "logs/ggml-abort.log"]) {
        world.file(name, std::fs::read(fixture(name)).unwrap());
    }
}

fn sample(release: &Release) -> Samples {
    let world = stored::serve(release);
    prepare(&world, release);
    let host = Host::h100(world.dir.path());
    let server = &world.url;
    let place = format!("--server {server} --repo {REPO} --suite kernels --branch topic --commit {}", sha("e"));
    let lines = [
        ("check-config", "expired.toml"),
        ("check-config", "broken.toml"),
        ("read", "after.xml"),
        ("read", "logs/ggml-abort.log"),
        ("read", "bundles/head.zip"),
        ("diff", "before.xml after.xml"),
        ("diff", "logs/ggml-2025.log logs/ggml-abort.log"),
        ("diff", "bundles/base.zip bundles/head.zip"),
        ("diff", "bundles/base.zip bundles/upgraded.zip"),
        ("env", "--from logs/nvidia-smi-query.csv logs/nvcc.txt"),
        ("env", "--from probes/h100.clinfo-raw.txt"),
        ("env", "--from logs/sycl-ls-new.txt --expect-gpus 9"),
        ("upload", &format!("small.xml --device h100 {place}")),
        ("run", &format!("{place} -- cat small.xml")),
        ("run", "--bundle kept.zip -- cat broken.toml"),
        ("bisect", "--over REPORT=good.xml,small.xml -- /bin/sh print.sh"),
        ("mend", "lit.json"),
        ("repo list", ""),
        ("token list", REPO),
        ("lane list", REPO),
        ("prune", "--keep-raw 0 --dry-run"),
        ("doctor", &format!("--public-url {server}")),
    ];
    let mut samples = Samples::new();
    for (subcommand, arguments) in lines {
        let mut command = host.kernelwatch(&format!("{subcommand} --json {arguments}"));
        command.envs(world.variables.iter().cloned()).env("KERNELWATCH_TOKEN", &world.token);
        samples.entry(format!("kernelwatch {subcommand}")).or_default().push(run(&mut command).json());
    }
    let past = history(Database::Sqlite);
    samples.insert("kernelwatch replay".into(), vec![run(&mut replay(&past, "--json")).ok().json()]);
    samples
}

pub fn record(release: &Release) {
    release.write_samples(FILE, &shape::fewest(sample(release)));
}

pub fn check(release: &Release) {
    let (then, commands): (Samples, Value) = (release.read_json(FILE), release.read_json(commands::FILE));
    for (name, outline) in commands.as_object().unwrap() {
        assert!(outline["flags"]["--json"].is_null() || then.contains_key(name), "{name} --json has no sample");
    }
    release.assert_unbroken(FILE, &shape::breaks_by_name(&then, &sample(release)));
}

#[test]
fn every_json_output_keeps_its_fields() {
    Release::all().iter().for_each(check);
}
