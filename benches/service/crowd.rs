//! Fifty runners report on one PR at the same moment.

use crate::figure;
use crate::generate::Suite;
use crate::server::{Database, Place, REPO, Server};
use anyhow::{Result, ensure};
use futures_util::future::{try_join, try_join_all};
use std::time::{Duration, Instant};

const RUNNERS: usize = 50;

pub async fn measure(database: &Database) -> Result<()> {
    println!(" {RUNNERS} runners upload 20,000 cases at once; any error ends the benchmark");
    let (suite, server) = (Suite::new(20_000), Server::start(database).await?);
    let place = |device: usize, pr: Option<usize>| Place { device, commit: 1, pr, ..Place::default() };
    for device in 0..RUNNERS {
        server.upload(place(device, None), suite.junit(0, false)).await?;
    }
    server.settle().await?;
    let reports: Vec<String> = (0..RUNNERS).map(|device| suite.junit(1 + device as u64, false)).collect();

    let start = Instant::now();
    let uploads = reports.into_iter().enumerate().map(|(device, report)| server.upload(place(device, Some(1)), report));
    let watch = async {
        let (mut slowest, whole) = (0.0_f64, format!("on {RUNNERS} of {RUNNERS} lanes"));
        loop {
            slowest = slowest.max(server.timed(&format!("/{REPO}")).await?.1);
            let posts = server.json(&format!("/api/v1/repos/{REPO}/posts")).await?;
            let mut comments = posts["posts"].as_array().into_iter().flatten().filter(|post| post["kind"] == "comment");
            if comments.any(|post| post["body"].to_string().contains(&whole)) {
                return Ok(slowest);
            }
            ensure!(start.elapsed() < Duration::from_secs(120), "the comment never had every lane");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let (_, slowest) = try_join(try_join_all(uploads), watch).await?;
    figure("until the comment has every lane", start.elapsed().as_secs_f64(), "s", Some(10.0));
    figure("slowest overview page meanwhile", slowest, "ms", None);
    figure("peak server memory", server.peak_mib()?, "MiB", None);
    Ok(())
}
