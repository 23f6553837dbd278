//! Reading a lane of a million tests that has a thousand runs.

use crate::generate::Suite;
use crate::ingest::MILLION;
use crate::server::{Database, Place, REPO, Server, sha};
use crate::{figure, pages, percentile};
use anyhow::{Result, ensure};
use jiff::Timestamp;

const RUNS: usize = 1000;
/// More than a verdict looks at. Uploading them all would take over an hour, so the others' rows are copies of these.
const UPLOADED: usize = 53;

fn at(commit: usize) -> Place {
    Place { commit, ..Place::default() }
}

/// Adds the run at `commit` as a copy of the one at `original`. Runs have their commits' numbers as ids.
fn copy(original: usize, commit: usize) -> Result<String> {
    let [then, now] = [original, commit].map(|commit| Timestamp::from_second(at(commit).started()));
    let (old, new, parent) = (sha(original), sha(commit), sha(commit - 1));
    let info = format!(
        "REPLACE(REPLACE(REPLACE(info, '{old}', '{new}'), '{}', '{}'), '\"12.0\"', '\"12.{}\"')",
        then?,
        now?,
        commit / 120
    );
    Ok(format!(
        "INSERT INTO runs (repo, lane, pr, sha, received, revision, info)
             SELECT repo, lane, pr, '{new}', received, {commit}, {info} FROM runs WHERE id = {original};
         INSERT INTO results SELECT {commit}, kind, chunk, data FROM results WHERE run = {original};
         INSERT INTO commits (repo, sha, parent) VALUES (1, '{new}', '{parent}');
         UPDATE lanes SET revision = {commit}, reviewed = {commit}"
    ))
}

pub async fn measure(database: &Database) -> Result<()> {
    println!(" {RUNS} runs of {MILLION} cases on one lane");
    let (suite, server) = (Suite::new(MILLION), Server::start(database).await?);
    for commit in 1..=RUNS {
        if (UPLOADED + 1..RUNS - 1).contains(&commit) {
            server.sql(&copy(1 + commit % UPLOADED, commit)?).await?;
        } else {
            ensure!(server.upload(at(commit), suite.junit(commit as u64, false)).await? == commit as i64);
            server.settle().await?;
        }
        if commit == UPLOADED {
            figure(&format!("peak server memory after {UPLOADED} uploads"), server.peak_mib()?, "MiB", Some(150.0));
        }
    }
    server.upload(Place { pr: Some(1), ..at(RUNS) }, suite.junit(0, false)).await?;
    server.settle().await?;

    let (path, mut times) =
        (format!("/api/v1/repos/{REPO}/test?name={}&runs={RUNS}", suite.name_of(MILLION / 2)), Vec::new());
    for _ in 0..21 {
        let (body, time) = server.timed(&path).await?;
        ensure!(body.matches("\"status\":\"").count() > RUNS, "the history is not whole");
        times.push(time);
    }
    figure("one test's history by name, median", percentile(times, 50), "ms", Some(50.0));
    pages::visit(&server, [RUNS as i64 - 1, RUNS as i64], 300.0).await
}
