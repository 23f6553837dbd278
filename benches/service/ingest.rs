//! What an upload costs the server, from its first byte to its verdict and issue.

use crate::generate::{FLIPS, Suite};
use crate::server::{Database, Place, REPO, Server};
use crate::{figure, percentile};
use anyhow::{Result, ensure};
use quick_xml::events::Event;
use std::hint::black_box;
use std::io::BufReader;
use std::path::Path;
use std::time::Instant;

pub const MILLION: usize = 1_000_000;

fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1000.0)
}

/// The floor: quick-xml visits every attribute, and nothing is checked, unescaped or kept.
fn scan(path: &Path) -> Result<()> {
    let (mut reader, mut buffer) =
        (quick_xml::Reader::from_reader(BufReader::with_capacity(64 << 10, std::fs::File::open(path)?)), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(tag) | Event::Empty(tag) => tag.attributes().try_for_each(|it| black_box(it).map(drop))?,
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}

/// The mean CPU of some uploads, and of the bare scan of each, taken before and after it so that both meet the same noise.
#[derive(Default)]
struct Cost {
    server: f64,
    scan: f64,
    uploads: f64,
}

impl Cost {
    async fn add(&mut self, server: &Server, place: Place, report: String, bundled: bool) -> Result<i64> {
        let path = server.dir.path().join("report.xml");
        std::fs::write(&path, &report)?;
        self.scan += milliseconds(|| scan(&path))? / 2.0;
        let before = server.cpu()?;
        let run = if bundled { server.upload_bundle(place, &path)? } else { server.upload(place, report).await? };
        server.settle().await?;
        let verdict = server.json(&format!("/api/v1/runs/{run}/verdict")).await?;
        ensure!(verdict["conclusion"] == if place.commit == 1 { "success" } else { "failure" }, "a wrong verdict");
        self.server += server.cpu()? - before;
        self.scan += milliseconds(|| scan(&path))? / 2.0;
        self.uploads += 1.0;
        Ok(run)
    }

    fn mean(&self) -> f64 {
        self.server / self.uploads
    }

    fn show(&self, what: &str, target: Option<f64>) {
        figure(&format!("{what}: {:.0} ms of server CPU", self.mean()), self.server / self.scan, "x scan", target);
    }
}

/// Returns the CPU of a later upload. `tenth` is that of a tenth of the cases.
pub async fn measure(database: &Database, cases: usize, tenth: Option<f64>) -> Result<f64> {
    let (suite, server) = (Suite::new(cases), Server::start(database).await?);
    let (repeats, target) = ((2 * MILLION / cases).clamp(5, 20), |most: f64| (cases == MILLION).then_some(most));
    let [mut first, mut later, mut shuffled, mut bundled, mut both] = <[Cost; 5]>::default();
    let at = |commit: usize| Place { commit, ..Place::default() };
    println!(" {cases} cases, {:.1} MB; means of {repeats} uploads", suite.junit(0, false).len() as f64 / 1e6);

    let base = first.add(&server, at(1), suite.junit(0, false), false).await?;
    let (before, mut runs) = (server.stored_bytes().await?, Vec::new());
    for commit in 2..2 + repeats {
        let report = suite.junit(commit as u64, false);
        runs.push(later.add(&server, at(commit), report, false).await?);
    }
    let (after, peak_in_order) = (server.stored_bytes().await?, server.peak_mib()?);
    for round in 1..=repeats {
        let commit = repeats + 2 * round;
        shuffled.add(&server, at(commit), suite.junit(commit as u64, true), false).await?;
        bundled.add(&server, at(commit + 1), suite.junit(commit as u64 + 1, false), true).await?;
        both.add(&server, Place { suite: 100 + round, ..at(1) }, suite.junit(0, true), false).await?;
        if round < repeats {
            first.add(&server, Place { suite: round, ..at(1) }, suite.junit(0, false), false).await?;
        }
    }
    let mut diffs = Vec::new();
    for head in runs.iter().cycle().take(21) {
        let (body, time) = server.timed(&format!("/api/v1/repos/{REPO}/compare?base={base}&head={head}")).await?;
        ensure!(body.matches("dEQP-VK.").count() >= 2 * FLIPS, "the diff does not name every change");
        diffs.push(time);
    }

    figure("bare scan", later.scan / later.uploads, "ms", None);
    later.show("later upload", target(4.0));
    figure("  peak server memory until then", peak_in_order, "MiB", target(100.0));
    bundled.show("later upload, in a bundle", target(7.0));
    first.show("first upload", target(9.0));
    shuffled.show("shuffled upload", target(9.0));
    both.show("first and shuffled upload", target(9.0));
    figure("peak server memory", server.peak_mib()?, "MiB", target(150.0));
    let growth = |part: usize| (after[part] - before[part]) / (repeats * cases) as f64;
    figure("database growth for each result", growth(1), "bytes", target(2.0));
    figure("  raw reports, apart", growth(0), "bytes", None);
    figure("diff of two runs, 100 named changes, median", percentile(diffs, 50), "ms", target(25.0));
    if let Some(tenth) = tenth {
        figure("ten times the cases", later.mean() / tenth, "x CPU", Some(12.0));
    }
    Ok(later.mean())
}

/// The CPU of a lane's uploads around its 10th and around its 1,000th.
pub async fn thousandth(database: &Database) -> Result<()> {
    println!(" 1,000 uploads of 20,000 cases to one lane");
    let (suite, server) = (Suite::new(20_000), Server::start(database).await?);
    let [mut early, mut middle, mut late] = <[Cost; 3]>::default();
    for commit in 1..=1007 {
        let (place, report) = (Place { commit, ..Place::default() }, suite.junit(commit as u64, false));
        match commit {
            3..=17 => _ = early.add(&server, place, report, false).await?,
            393..=407 => _ = middle.add(&server, place, report, false).await?,
            993.. => _ = late.add(&server, place, report, false).await?,
            _ => {
                server.upload(place, report).await?;
                server.settle().await?;
            }
        }
    }
    early.show("3rd to 17th", None);
    middle.show("393rd to 407th", None);
    late.show("993rd to 1,007th", None);
    // Minutes lie between them, in which a shared machine changes speed, so each is taken against its own scans.
    figure("the 1,000th against the 10th", (late.server / late.scan) / (early.server / early.scan), "x", Some(1.5));
    Ok(())
}
