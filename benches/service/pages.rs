//! Every page's time and size.

use crate::generate::Suite;
use crate::server::{Database, Place, REPO, Server};
use crate::{figure, percentile};
use anyhow::{Context, Result};
use futures_util::future::try_join_all;

const DEVICES: usize = 10;
const COMMITS: usize = 500;

/// `runs` are a trunk run and a later one that fails a test anew. PR 1 has runs too.
pub async fn visit(server: &Server, [base, head]: [i64; 2], most: f64) -> Result<()> {
    let verdict = server.json(&format!("/api/v1/runs/{head}/verdict")).await?;
    let test = verdict["changes"][0]["test"].as_str().context("the run has no change")?;
    let id = &server.json(&format!("/api/v1/repos/{REPO}/test?name={test}")).await?["test"]["id"];
    let pages = [
        ("overview", String::new()),
        ("history", "/history?lane=cts0/gpu0".to_owned()),
        ("history, all tests", "/history?lane=cts0/gpu0&status=all".to_owned()),
        ("history, a search", "/history?lane=cts0/gpu0&status=all&q=r16_sfloat*frag".to_owned()),
        ("matrix", "/matrix".to_owned()),
        ("pivot", "/pivot".to_owned()),
        ("compare runs", format!("/compare?base={base}&head={head}")),
        ("compare versions", "/compare?key=toolkit&from=12.2&to=12.3".to_owned()),
        ("test", format!("/test?name={test}")),
        ("run", format!("/runs/{head}")),
        ("result", format!("/runs/{head}/tests/{id}")),
        ("PR", "/pulls/1".to_owned()),
        ("triage", "/triage".to_owned()),
        ("posts", "/posts".to_owned()),
    ];
    let mut largest = 0;
    for (name, path) in pages {
        let mut times = Vec::new();
        for _ in 0..40 {
            let (page, time) = server.timed(&format!("/{REPO}{path}")).await?;
            largest = largest.max(page.len());
            times.push(time);
        }
        figure(&format!("{name}, 95th percentile of 40"), percentile(times, 95), "ms", Some(most));
    }
    figure("largest page", largest as f64 / 1000.0, "KB", Some(500.0));
    Ok(())
}

pub async fn measure(database: &Database) -> Result<()> {
    println!(" Pages, with 20,000 tests on {DEVICES} devices at {COMMITS} commits");
    let (suite, server) = (Suite::new(20_000), Server::start(database).await?);
    let mut runs = Vec::new();
    for (commit, pr) in (1..=COMMITS).map(|commit| (commit, None)).chain([(COMMITS, Some(1))]) {
        // Half the devices agree with each other, and half with the other half.
        let reports = [0, 1].map(|half| suite.junit((2 * (commit + pr.unwrap_or(0)) + half) as u64, false));
        let each = (0..DEVICES).map(|device| {
            server.upload(Place { suite: 0, device, commit, pr, host: None }, reports[device % 2].clone())
        });
        runs.push(try_join_all(each).await?[0]);
    }
    server.settle().await?;
    visit(&server, [runs[COMMITS - 2], runs[COMMITS - 1]], 100.0).await
}
