//! What one more small upload costs in a large fleet, against a fleet of a tenth the size.

use crate::figure;
use crate::generate::{Suite, failure, long_log};
use crate::server::{Database, Place, REPO, Server};
use anyhow::{Result, ensure};

const TESTS: usize = 200;
/// Every member has run so many commits before the break, which fills a lane's window.
const COMMITS_BEFORE: usize = 12;
/// The break is measured in the commit that brings it, and in those that follow.
const COMMITS_AFTER: usize = 3;
const BROKEN_TEST: usize = 7;

/// What there are many of. Each reports on each commit.
#[derive(Clone, Copy)]
enum Members {
    /// Of one lane, each on a runner of its own.
    Environments,
    Lanes,
}

/// What fails, beside the test that is newly red everywhere.
#[derive(Clone, Copy, PartialEq)]
enum Mix {
    Nothing,
    /// Five tests fail everywhere, each member has a failure of its own, and one test fails in a tenth of the runs.
    OldAndFlaky,
    /// The same, with 16 KiB of log in each message that no other run repeats.
    LongLogs,
}

impl Mix {
    fn name(self) -> &'static str {
        match self {
            Self::Nothing => "one new failure",
            Self::OldAndFlaky => "with old and flaky ones",
            Self::LongLogs => "the same, with long logs",
        }
    }

    fn report(self, suite: &Suite, member: usize, commit: usize) -> String {
        let seed = (commit * 1000 + member) as u64;
        let is_unlucky = fastrand::Rng::with_seed(seed).u8(..10) == 0;
        suite.failing(|test| {
            let is_old = (10..15).contains(&test) || test == 20 + member % 150 || (test == 15 && is_unlucky);
            let fails = (test == BROKEN_TEST && commit > COMMITS_BEFORE) || (is_old && self != Self::Nothing);
            fails.then(|| if self == Self::LongLogs { long_log(test, seed) } else { failure(test, seed) })
        })
    }
}

/// The mean milliseconds of CPU for an upload, from the break on.
async fn cost(database: &Database, members: Members, size: usize, mix: Mix) -> Result<f64> {
    let (suite, server) = (Suite::new(TESTS), Server::start(database).await?);
    let mut before = 0.0;
    for commit in 1..=COMMITS_BEFORE + COMMITS_AFTER {
        if commit == COMMITS_BEFORE + 1 {
            before = server.cpu()?;
        }
        for member in 0..size {
            let place = match members {
                Members::Environments => Place { commit, host: Some(member), ..Place::default() },
                Members::Lanes => Place { commit, device: member, ..Place::default() },
            };
            server.upload(place, mix.report(&suite, member, commit)).await?;
            // Jobs merge while they wait, which would hide the cost of one upload.
            if commit >= COMMITS_BEFORE {
                server.settle().await?;
            }
        }
    }
    let cpu = server.cpu()? - before;
    let posts = server.json(&format!("/api/v1/repos/{REPO}/posts")).await?;
    let broken = suite.name_of(BROKEN_TEST);
    let tells_of_it = |post: &&serde_json::Value| post["state"] == "open" && post["body"].to_string().contains(&broken);
    let issues = posts["posts"].as_array().into_iter().flatten().filter(tells_of_it).count();
    ensure!(issues == 1, "the break has {issues} issues");
    Ok(cpu / (COMMITS_AFTER * size) as f64)
}

pub async fn measure(database: &Database) -> Result<()> {
    let fleets = [(Members::Environments, "live environments", 100, 3.0), (Members::Lanes, "lanes", 250, 2.0)];
    for (members, noun, size, target) in fleets {
        println!(" One upload of {TESTS} tests: {size} {noun}, against {}", size / 10);
        for mix in [Mix::Nothing, Mix::OldAndFlaky, Mix::LongLogs] {
            let small = cost(database, members, size / 10, mix).await?;
            let large = cost(database, members, size, mix).await?;
            figure(&format!("{}: {large:.1} ms against {small:.1}", mix.name()), large / small, "x CPU", Some(target));
        }
    }
    Ok(())
}
