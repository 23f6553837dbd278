//! What a test prints reaches no page as a secret, and no workflow as a command.

use crate::support::notation::junit;
use crate::support::world::{request, send};
use crate::support::*;
use reqwest::Method;
use std::io::{Read, Write};

const PRINTED: &str = "postgres://ci:madeUp41@db.invalid/ci Authorization: Bearer madeUp42 on h100";

/// A run's verdict, and every file that was stored for it.
fn published(world: &World, run: i64) -> String {
    let url = format!("{}/acme/kernels/runs/{run}/uploads/{run}", world.url);
    let download =
        async { request(Method::GET, &url).bearer_auth(&world.token).send().await?.error_for_status()?.bytes().await };
    let mut bytes = RUNTIME.block_on(download).unwrap().to_vec();
    if let Ok(mut zip) = zip::ZipArchive::new(std::io::Cursor::new(bytes.clone())) {
        bytes.clear();
        (0..zip.len()).for_each(|index| _ = zip.by_index(index).unwrap().read_to_end(&mut bytes).unwrap());
    }
    String::from_utf8(bytes).unwrap() + &world.verdict(run).to_string()
}

#[test]
fn the_server_masks_a_raw_report_however_it_is_packed() {
    let world = World::new(Database::Sqlite);
    let report = junit(&format!("add; mul fail {PRINTED}"));
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzipped.write_all(report.as_bytes()).unwrap();
    let wide = format!("\u{feff}{report}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (commit, body) in [("a", report.clone().into_bytes()), ("b", gzipped.finish().unwrap()), ("c", wide)] {
        let query = format!("suite=kernels&device={commit}&branch=main&commit={}", sha(commit));
        let stored = send(world.post(&query).body(body)).json()["run"].as_i64().unwrap();
        assert_has(&published(&world, stored), &["postgres://ci:***@db.invalid/ci Authorization: Bearer *** on h100"]);
        assert_lacks(&published(&world, stored), &["madeUp"]);
    }
}

#[test]
fn upload_masks_its_own_variables_and_those_that_the_settings_name() {
    let world = World::new(Database::Sqlite);
    let settings = world.file("own.toml", "[environment]\nsecrets = ['ACME_*']");
    let report = world.file("r.xml", junit("add; mul fail madeUp43 and madeUp44 on h100"));
    let mut command = world.runner("upload");
    command.env("ACME_LICENCE", "madeUp43").env("DOCKER_PASS", "madeUp44").arg(report).arg("--settings").arg(settings);
    command.args([
        "--json",
        "--suite=kernels",
        "--device=h100",
        "--branch=main",
        "--env=db=madeUp44",
        "--commit",
        &sha("a"),
    ]);
    let stored = published(&world, run(&mut command).ok().json()["run"].as_i64().unwrap());
    assert_has(&stored, &["*** and *** on h100"]);
    assert_lacks(&stored, &["madeUp"]);
}

#[test]
fn in_actions_nothing_from_a_report_is_a_workflow_command() {
    let dir = tempfile::tempdir().unwrap();
    let hostile =
        r#"<testcase name="::error::name ##[error]x"><failure message="::add-mask::y ##[group]z"/></testcase>"#;
    std::fs::write(dir.path().join("new.xml"), format!("<testsuite>{hostile}</testsuite>")).unwrap();
    std::fs::write(dir.path().join("old.xml"), junit("add")).unwrap();
    let printed = |line: &str| {
        let ran = run(kernelwatch(dir.path()).env("GITHUB_ACTIONS", "true").args(line.split(' ')));
        ran.out + &ran.err
    };
    let gated = "run --gate --bundle b.zip --report r.xml -- cp new.xml r.xml";
    for line in ["read new.xml", "read new.xml --markdown", "read new.xml --json", "diff old.xml new.xml", gated] {
        let text = printed(line);
        assert_has(&text, &["error::name"]);
        assert!(!text.contains("##[") && !text.lines().any(|line| line.trim_start().starts_with("::")), "{text}");
    }
    let of_pr = printed(&gated.replace("--gate", "--gate --commit bb --pr 7 --base aa"));
    let annotation = "::error title=%3A%3Aerror%3A%3Aname ## [error]x::: :add-mask::y ## [group]z%0ANothing shows that older code fails alike.";
    assert_eq!(Vec::from_iter(of_pr.lines().filter(|line| line.starts_with("::"))), [annotation]);
    let json: serde_json::Value = serde_json::from_str(&printed("read new.xml --json")).unwrap();
    assert_has(&json.to_string(), &["::error::name ##[error]x"]);
}
