//! Bundles that the release's `kernelwatch run` made. Runners are upgraded later than servers.

use super::Release;
use crate::runner::Host;
use crate::support::notation::junit;
use crate::support::world::{REPO, request, send};
use crate::support::{Database, RUNTIME, World, assert_has, items, kernelwatch, run, sha, text};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{Cursor, Read};

const SETTINGS: &str = "\
[environment]
commands = { build = 'echo release' }
health = 'test ! -e sick || { echo fan stopped; exit 1; }'

[[expect]]
tests = 'known'
issue = 'https://github.com/acme/kernels/issues/1'
";

/// In place of what the probes would say of the machine that records a release.
const MACHINE: &str = "--runner box-1 --env os=Linux --env kernel=6.8.0";

pub fn record(release: &Release) {
    let dir = tempfile::tempdir().unwrap();
    let host = Host::h100(dir.path());
    std::fs::write(dir.path().join("settings.toml"), SETTINGS).unwrap();
    let child = format!("--commit {} --parent {}", sha("b"), sha("a"));
    for (name, flags, cases, ending) in [
        ("base", format!("--commit {}", sha("a")), "add; mul; known fail", "exit 1"),
        ("upgraded", format!("{child} --env toolkit=14"), "add; mul fail 7 ulp; known fail", "exit 1"),
        ("head", child, "add; mul fail 7 ulp; known fail", "echo last words; touch sick; exit 139"),
    ] {
        std::fs::write(dir.path().join("cases.xml"), junit(cases)).unwrap();
        std::fs::write(dir.path().join("suite.sh"), format!("cp cases.xml report.xml; {ending}")).unwrap();
        run(&mut host.kernelwatch(&format!(
            "run --bundle {name}.zip --settings settings.toml --report report.xml --repo {REPO} --suite kernels \
             --branch main --workflow-run 50 --job 501 {MACHINE} {flags} -- sh suite.sh"
        )));
        release.write(&format!("bundles/{name}.zip"), std::fs::read(dir.path().join(format!("{name}.zip"))).unwrap());
    }
}

fn files_in(bundle: &[u8]) -> BTreeMap<String, String> {
    let mut zip = zip::ZipArchive::new(Cursor::new(bundle)).unwrap();
    let mut files = BTreeMap::new();
    for at in 0..zip.len() {
        let mut file = zip.by_index(at).unwrap();
        let name = file.enclosed_name().unwrap().display().to_string();
        file.read_to_string(files.entry(name).or_default()).unwrap();
    }
    files
}

/// Only then does the crash of `head.zip` become a case.
fn records_exit_code(release: &Release) -> bool {
    files_in(&release.read("bundles/head.zip"))["manifest.json"].contains("exit_code")
}

fn assert_is_read_and_diffed(release: &Release) {
    let json_of = |line: &str| run(kernelwatch(&release.path("bundles")).args(line.split(' ')).arg("--json")).json();
    let report = json_of("read head.zip");
    let cases = items(&report["cases"]).iter().map(|case| [text(&case["id"]), text(&case["message"])]);
    let mut expected = vec![["add", ""], ["mul", "7 ulp"], ["known", "wrong result"]];
    expected.extend(records_exit_code(release).then_some(["(harness)", "SIGSEGV (signal 11)"]));
    assert_eq!(Vec::from_iter(cases), expected);
    assert_has(&report["problems"].to_string(), &["signal 11"]);

    let verdict = json_of("diff base.zip head.zip");
    let mul = items(&verdict["changes"]).iter().find(|change| change["test"] == "mul").unwrap();
    assert_eq!([&mul["before"], &mul["after"]], ["pass", "fail"]);
    assert_has(&verdict.to_string(), &["fan stopped", "box-1"]);
    assert_eq!(
        json_of("diff base.zip upgraded.zip")["environment_changes"],
        json!([{"key": "toolkit", "before": "13.0.88", "after": "14"}])
    );
}

fn download(world: &World, run: &Value, upload: &Value) -> Vec<u8> {
    let url = format!("{}/{REPO}/runs/{run}/uploads/{upload}", world.url);
    let asked = request(reqwest::Method::GET, &url).bearer_auth(&world.token);
    RUNTIME.block_on(async { asked.send().await.unwrap().bytes().await.unwrap().to_vec() })
}

/// `upload` sends one of the release's bundles, and gives the reply.
fn assert_is_stored_whole(release: &Release, upload: impl Fn(&World, &str) -> Value) {
    let world = World::new(Database::Sqlite);
    upload(&world, "bundles/base.zip");
    let run = &upload(&world, "bundles/head.zip")["run"];
    let mut sent = files_in(&release.read("bundles/head.zip"));
    let manifest: Value = serde_json::from_str(&sent.remove("manifest.json").unwrap()).unwrap();

    let page = world.view(&format!("/runs/{run}"));
    assert_eq!(page["lane"], json!({"suite": "kernels", "device": "h100", "variant": ""}));
    let mut counts = json!({"pass": 1, "fail": 1, "xfail": 1});
    if records_exit_code(release) {
        counts["error"] = json!(1);
    }
    assert_eq!(page["run"]["counts"], counts, "the settings file applies");
    assert_eq!((&page["run"]["commit"], &page["run"]["environment"]), (&manifest["commit"], &manifest["environment"]));
    assert_eq!((&page["command"], &page["workflow_run"]), (&json!("sh suite.sh"), &json!(50)));
    assert_eq!((&page["log_tails"], &page["runners"]), (&json!(["last words"]), &json!(["box-1"])));
    assert_has(&world.verdict(run.as_i64().unwrap()).to_string(), &["fan stopped", "signal 11"]);

    let mut kept = files_in(&download(&world, run, &page["uploads"][0]["id"]));
    let kept_manifest: Value = serde_json::from_str(&kept.remove("manifest.json").unwrap()).unwrap();
    assert_eq!(kept, sent);
    release.assert_unbroken("bundles/head.zip", &super::outline::breaks(&manifest, &kept_manifest));
}

pub fn check(release: &Release) {
    assert_is_read_and_diffed(release);
    // As an old runner sends it, and as today's command packs it anew.
    assert_is_stored_whole(release, |world, name| send(world.post("").body(release.read(name))).json());
    assert_is_stored_whole(release, |world, name| {
        run(world.runner("upload").arg(release.path(name)).arg("--json")).json()
    });
}

#[test]
fn every_release_s_bundles_are_read_diffed_and_stored_whole() {
    Release::all().iter().for_each(check);
}
