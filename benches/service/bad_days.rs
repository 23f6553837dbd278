//! The days on which a lab's load comes, against a green one.

use crate::generate::{Suite, failure};
use crate::server::{Database, Place, REPO, Server};
use crate::{figure, percentile};
use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use std::fmt::Write;

const TESTS: usize = 200_000;
/// The last commit with the old toolkit.
const BEFORE_UPGRADE: usize = 119;
const GREEN_UPLOADS: usize = 4;

#[derive(Clone, Copy)]
enum Day {
    AllFail,
    AllFailByName,
    LostDevices,
    Expectations,
    OpenPrs,
    LongLogs,
    FourLanes,
}

/// What a day cost.
struct Bill {
    cpu: f64,
    /// The CPU of the upload that it is held against.
    green: f64,
    peak_mib: f64,
}

/// A server whose lanes have been green so far.
struct Lab {
    server: Server,
    suite: Suite,
    lanes: usize,
    green: f64,
}

fn at(commit: usize) -> Place {
    Place { commit, ..Place::default() }
}

fn log(test: usize) -> String {
    let (mut random, mut log) = (fastrand::Rng::with_seed(test as u64), failure(test, 1));
    while log.len() < 12 << 10 {
        _ = write!(
            log,
            "\n[{:9.4}] dispatch {} of pipeline {:08x}: {} groups",
            random.f64() * 100.0,
            random.u16(..),
            random.u32(..),
            random.u8(..)
        );
    }
    log
}

impl Lab {
    async fn new(database: &Database, tests: usize, lanes: usize) -> Result<Self> {
        let mut lab = Self { server: Server::start(database).await?, suite: Suite::new(tests), lanes, green: 0.0 };
        let report = lab.suite.failing(|_| None);
        lab.send(BEFORE_UPGRADE - GREEN_UPLOADS, &report, "success").await?;
        for commit in BEFORE_UPGRADE - GREEN_UPLOADS + 1..=BEFORE_UPGRADE {
            lab.green += lab.send(commit, &report, "success").await? / (GREEN_UPLOADS * lanes) as f64;
        }
        Ok(lab)
    }

    /// Sends a report for each lane at once. Returns the CPU until the queue is empty.
    async fn send(&self, commit: usize, report: &str, conclusion: &str) -> Result<f64> {
        let before = self.server.cpu()?;
        let each = (0..self.lanes).map(|device| self.server.upload(Place { device, ..at(commit) }, report.to_owned()));
        let runs = try_join_all(each).await?;
        self.server.settle().await?;
        let cpu = self.server.cpu()? - before;
        let verdict = self.server.json(&format!("/api/v1/runs/{}/verdict", runs[0])).await?;
        ensure!(verdict["conclusion"] == conclusion, "commit {commit} is {}", verdict["conclusion"]);
        Ok(cpu)
    }

    /// The median milliseconds of the overview and the badge.
    async fn glance(&self) -> Result<f64> {
        let mut times = Vec::new();
        for _ in 0..101 {
            let badge = self.server.timed(&format!("/{REPO}/badge.svg?lane=cts0/gpu0")).await?.1;
            times.push(badge + self.server.timed(&format!("/{REPO}")).await?.1);
        }
        Ok(percentile(times, 50))
    }

    /// Every test fails, fails again with other numbers, and then passes. Returns the CPU of all three.
    async fn break_everything(&self, message: impl Fn(usize, u64) -> String, shows_pages: bool) -> Result<f64> {
        let red = |seed: u64| self.suite.failing(|test| Some(message(test, seed)));
        let on_green_day = self.glance().await?;
        let first = self.send(BEFORE_UPGRADE + 1, &red(1), "failure").await?;
        let cpu = first + self.send(BEFORE_UPGRADE + 2, &red(2), "incomplete").await?;
        let issues = self.server.json(&format!("/api/v1/repos/{REPO}")).await?["causes"].take();
        ensure!(
            issues[0]["issue"]["title"].as_str().is_some_and(|title| title.contains("0000 tests fail"))
                && issues[1].is_null(),
            "{issues}"
        );
        if shows_pages {
            figure("the first upload in which all fail", first / self.green, "x green", None);
            let now = self.glance().await?;
            figure(
                &format!("overview and badge: {now:.1} ms, against {on_green_day:.1}"),
                now / on_green_day,
                "x green",
                Some(1.5),
            );
        }
        Ok(cpu + self.send(BEFORE_UPGRADE + 3, &self.suite.failing(|_| None), "success").await?)
    }

    async fn expect(&self, entries: usize) -> Result<f64> {
        let settings: String = self
            .suite
            .patterns(entries)
            .iter()
            .map(|tests| format!("[[expect]]\ntests = '{tests}'\nflaky = true\n"))
            .collect();
        let (folder, report) = (self.server.dir.path().join(".github"), self.server.dir.path().join("report.xml"));
        std::fs::create_dir(&folder)?;
        std::fs::write(folder.join("kernelwatch.toml"), settings)?;
        std::fs::write(&report, self.suite.failing(|test| (test == 0).then(|| failure(0, 0))))?;
        let before = self.server.cpu()?;
        let run = self.server.upload_bundle(at(BEFORE_UPGRADE + 1), &report)?;
        self.server.settle().await?;
        let cpu = self.server.cpu()? - before;
        ensure!(self.server.json(&format!("/api/v1/runs/{run}/verdict")).await?["changes"][0]["kind"] == "marked");
        Ok(cpu)
    }
}

/// A test fails all along on trunk, so every PR has a failure too, and each tenth has one of its own.
async fn open_prs(database: &Database, prs: usize) -> Result<Bill> {
    const UPLOADS: usize = 20;
    let lab = Lab::new(database, 100, 1).await?;
    let report = |other: usize| lab.suite.failing(|test| (test == 0 || test == other).then(|| failure(test, 0)));
    let mean_from = async |first: usize| {
        let mut cpu = 0.0;
        for commit in first..first + UPLOADS {
            cpu += lab.send(commit, &report(0), "success").await?;
        }
        anyhow::Ok(cpu / UPLOADS as f64)
    };
    lab.send(BEFORE_UPGRADE + 1, &report(0), "failure").await?;
    let (green, tip) = (mean_from(BEFORE_UPGRADE + 2).await?, BEFORE_UPGRADE + 1 + UPLOADS);
    for pr in 1..=prs {
        lab.server.upload(Place { pr: Some(pr), ..at(tip - pr % UPLOADS) }, report(usize::from(pr % 10 == 0))).await?;
    }
    lab.server.settle().await?;
    Ok(Bill { cpu: mean_from(tip + 1).await?, green, peak_mib: lab.server.peak_mib()? })
}

impl Day {
    const ALL: [Self; 7] = [
        Self::AllFail,
        Self::AllFailByName,
        Self::LostDevices,
        Self::Expectations,
        Self::OpenPrs,
        Self::LongLogs,
        Self::FourLanes,
    ];

    /// Its name, and its targets: times the CPU of a green upload, and MiB.
    fn row(self) -> (&'static str, Option<f64>, Option<f64>) {
        match self {
            Self::AllFail => ("all fail, again, then all pass", Some(8.0), Some(300.0)),
            Self::AllFailByName => ("the same, with its test's name in each message", None, None),
            Self::LostDevices => ("every 100th test loses the device, twice", Some(4.0), Some(200.0)),
            Self::Expectations => ("500 expectations with patterns", Some(3.0), Some(200.0)),
            Self::OpenPrs => ("a small upload with 1,000 open PRs", Some(10.0), None),
            Self::LongLogs => ("100,000 failures with 12 KiB of log each", None, Some(500.0)),
            Self::FourLanes => ("four lanes of the first day at once", None, Some(600.0)),
        }
    }

    /// `tenths` of the size in its name.
    async fn bill(self, database: &Database, tenths: usize) -> Result<Bill> {
        let (tests, lanes) = match self {
            Self::OpenPrs => return open_prs(database, 100 * tenths).await,
            Self::LongLogs => (TESTS / 20 * tenths, 1),
            Self::FourLanes => (TESTS / 10 * tenths, 4),
            _ => (TESTS / 10 * tenths, 1),
        };
        let lab = Lab::new(database, tests, lanes).await?;
        let cpu = match self {
            Self::AllFailByName => {
                lab.break_everything(|test, seed| format!("kernel_{test}: {}", failure(test, seed)), false).await?
            }
            Self::LostDevices => {
                let report = lab
                    .suite
                    .failing(|test| (test % 100 == 50).then(|| "vkQueueSubmit: VK_ERROR_DEVICE_LOST".to_owned()));
                // The second run shows the first one's losses to be failures, which it only repeats.
                lab.send(BEFORE_UPGRADE + 1, &report, "incomplete").await?
                    + lab.send(BEFORE_UPGRADE + 2, &report, "success").await?
            }
            Self::Expectations => lab.expect(50 * tenths).await?,
            Self::LongLogs => {
                lab.send(BEFORE_UPGRADE + 1, &lab.suite.failing(|test| Some(log(test))), "failure").await?
            }
            _ => lab.break_everything(failure, matches!(self, Self::AllFail)).await?,
        };
        Ok(Bill { cpu, green: lab.green, peak_mib: lab.server.peak_mib()? })
    }
}

/// With `tenfold`, each day is measured again at ten times its size.
pub async fn measure(database: &Database, tenfold: bool) -> Result<()> {
    println!(" Bad days, with 200,000 tests; the CPU is that of all the day's uploads together");
    for day in Day::ALL {
        let ((name, most_cpu, most_memory), bill) = (day.row(), day.bill(database, 10).await?);
        figure(name, bill.cpu / bill.green, "x green", most_cpu);
        figure(
            &format!("  peak memory; the CPU was {:.0} ms against {:.0}", bill.cpu, bill.green),
            bill.peak_mib,
            "MiB",
            most_memory,
        );
        let (small, large) = match day {
            _ if !tenfold => continue,
            // Ten times as much is over the limit of an upload.
            Day::LongLogs => (day.bill(database, 1).await?, bill),
            Day::AllFailByName | Day::FourLanes => continue,
            _ => (bill, day.bill(database, 100).await?),
        };
        figure("  ten times the size", large.cpu / small.cpu, "x CPU", Some(10.0));
        figure("  ten times the size", large.peak_mib / small.peak_mib, "x memory", Some(10.0));
    }
    Ok(())
}
