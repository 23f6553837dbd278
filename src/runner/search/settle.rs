//! Settles a run's new failures in its own job, or in one that was dispatched to: the trials go to the server.

use super::commits;
use super::progress::advance;
use super::trials::{Made, Space, Target, Trials};
use crate::formats::bundle;
use crate::judge::search::Search;
use crate::judge::search::orders::{MOST_TESTS, PATIENCE};
use crate::model::{Lane, Manifest, Report, RunId, Sha, limits};
use crate::report::orders::{Orders, SearchOrder};
use crate::runner::client::Client;
use crate::runner::console::say;
use crate::runner::outcome::Outcome;
use crate::runner::reports::Watch;
use crate::runner::suite::Suite;
use crate::runner::suite_run::create_beside;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::{NamedTempFile, TempPath};
use tokio_util::sync::CancellationToken;

pub struct Settling<'a> {
    pub suite: &'a Suite,
    /// For all the searches together.
    pub limit: Option<Duration>,
    pub stop: &'a CancellationToken,
}

/// One search to make.
struct Errand {
    run: Option<RunId>,
    good: Option<Sha>,
    bad: Sha,
    targets: Vec<Target>,
}

/// Where trials go.
enum Sink<'a> {
    Server(&'a Client),
    /// They wait to be put into the run's bundle.
    Bundle(&'a mut Vec<TempPath>),
}

/// The device of a report that a lane has the results of.
fn device_of(lane: &Lane, report: &Report) -> Option<String> {
    let mut labels = report.devices.keys().flatten();
    labels.find(|label| report.devices.len() == 1 || lane.device.ends_with(&label.replace('/', "-"))).cloned()
}

impl Errand {
    /// With the job's own `report`, only its own tests: other shards settle theirs.
    fn of(SearchOrder { run, lane, good, bad, tests }: SearchOrder, report: Option<&Report>) -> Self {
        let device = report.and_then(|report| device_of(&lane, report));
        let is_own =
            |test: &str| report.is_none_or(|report| report.devices.values().any(|cases| cases.find(test).is_some()));
        let targets = tests
            .into_iter()
            .filter(|sought| is_own(&sought.test))
            .map(|sought| Target { device: device.clone(), sought });
        Self { run: Some(run), good, bad, targets: targets.collect() }
    }
}

/// The job's own reports, which trials write over and later steps may want.
struct KeptReports(Vec<(PathBuf, NamedTempFile)>);

impl KeptReports {
    fn of(suite: &Suite) -> Result<Self> {
        let keep = |path: &PathBuf| {
            let copy = NamedTempFile::new()?;
            std::fs::copy(path, &copy)?;
            Ok((path.clone(), copy))
        };
        Watch::start(Path::new("."), &suite.reports)?.earlier_reports().map(keep).collect::<Result<_>>().map(Self)
    }
}

impl Drop for KeptReports {
    fn drop(&mut self) {
        self.0.iter().for_each(|(path, copy)| _ = std::fs::copy(copy, path));
    }
}

impl Settling<'_> {
    /// Asks the server what is new in an uploaded run, and settles that.
    pub async fn uploaded(&self, outcome: &Outcome, client: &Client) -> Result<()> {
        let mut errands = Vec::new();
        for run in outcome.stored.iter().flat_map(|stored| &stored.runs) {
            let Orders { orders } = client.get(&format!("/api/v1/runs/{run}/orders")).await?;
            errands.extend(orders.into_iter().map(|order| Errand::of(order, Some(&outcome.report))));
        }
        self.search_all(errands, &outcome.manifest, Some(&outcome.report), Sink::Server(client)).await.map(drop)
    }

    /// Settles what is red in a run that stays in its bundle, but for the `known` tests, and puts the trials there.
    /// Returns the tests that the trials show not to be the run's fault.
    pub async fn in_bundle(&self, outcome: &Outcome, known: &[String]) -> Result<Vec<String>> {
        let (Some(path), Some(bad)) = (&outcome.bundle, outcome.manifest.commit.clone()) else { return Ok(Vec::new()) };
        let mut targets = Target::all_in(&outcome.report, &self.suite.settings().policy.unwrap_or_default());
        targets.retain(|target| !known.contains(&target.sought.test));
        targets.truncate(MOST_TESTS);
        let (errand, mut trials) =
            (Errand { run: None, good: outcome.manifest.base.clone(), bad, targets }, Vec::new());
        let excused =
            self.search_all(vec![errand], &outcome.manifest, Some(&outcome.report), Sink::Bundle(&mut trials)).await;
        if !trials.is_empty() {
            let file = create_beside(path)?;
            bundle::with_trials(std::fs::File::open(path)?, &trials, file.as_file())?;
            file.persist(path)?;
        }
        excused
    }

    /// Carries out a dispatched job's orders.
    pub async fn ordered(&self, orders: Orders, manifest: &Manifest, client: &Client) -> Result<()> {
        let errands = orders.orders.into_iter().map(|order| Errand::of(order, None)).collect();
        self.search_all(errands, manifest, None, Sink::Server(client)).await.map(drop)
    }

    async fn search_all(
        &self,
        mut errands: Vec<Errand>,
        manifest: &Manifest,
        own: Option<&Report>,
        mut sink: Sink<'_>,
    ) -> Result<Vec<String>> {
        errands.retain(|errand| !errand.targets.is_empty());
        if errands.is_empty() {
            return Ok(Vec::new());
        }
        let (_kept, out_of_time) = (KeptReports::of(self.suite)?, self.stop.child_token());
        if let Some(limit) = self.limit {
            let out_of_time = out_of_time.clone();
            tokio::spawn(async move {
                tokio::time::sleep(limit).await;
                out_of_time.cancel();
            });
        }
        let (problems, notes, log_tail, health_failure, exit_code, timed_out_after, ancestors, base_ancestors, changed) =
            Default::default();
        let blank = Manifest {
            problems,
            notes,
            log_tail,
            health_failure,
            exit_code,
            timed_out_after,
            ancestors,
            base_ancestors,
            changed,
            ..manifest.clone()
        };
        let mut excused = Vec::new();
        for errand in errands {
            let space = Space { commits: self.commits(&errand, own.is_some() && manifest.base.is_some()), over: None };
            let home = own.map(|_| space.bad_end());
            let mut trials =
                Trials::new(self.suite, space, Manifest { trial_of: errand.run, ..blank.clone() }, &out_of_time);
            (trials.selector, trials.home, trials.built) = (own.and_then(|report| report.selector), home, home);
            let searched = search(&errand.targets, &mut trials, &mut sink).await;
            trials.finish(self.stop).await?;
            excused.extend(searched?);
        }
        Ok(excused)
    }

    /// Without a build, or without the history, only the bad end is tried.
    fn commits(&self, Errand { good, bad, .. }: &Errand, is_proposal: bool) -> Vec<Sha> {
        let found = match good.as_ref().filter(|_| self.suite.build.is_some()) {
            Some(base) if is_proposal => commits::obtain(base).map(|()| vec![base.clone(), bad.clone()]),
            Some(good) => commits::between(good.as_str(), bad.as_str()),
            None => Ok(vec![bad.clone()]),
        };
        found
            .inspect_err(|error| say(&format!("the tests are only repeated: {error:#}")))
            .unwrap_or_else(|_| vec![bad.clone()])
    }
}

/// Returns the tests that passed on every repeat, in the whole suite too, or that fail at the good end too.
async fn search(targets: &[Target], trials: &mut Trials<'_>, sink: &mut Sink<'_>) -> Result<Vec<String>> {
    say(&format!("settling {}", crate::model::text::count(targets.len(), "new failure")));
    let is_flaky = targets.iter().map(|target| target.sought.is_flaky).collect();
    let mut search = Search::new(trials.space.bad_end(), is_flaky, PATIENCE, true);
    let most = if matches!(sink, Sink::Bundle(_)) { limits::INNER_TRIALS } else { limits::TRIALS / 2 };
    while let Some(next) = search.next(trials.built).filter(|_| search.trials.len() < most) {
        match (advance(&mut search, &next, targets, trials).await?, &mut *sink) {
            (Made::Stopped, _) => {
                say("settling was cut short; the trials so far count");
                break;
            }
            (Made::Unbuilt(_), _) => {}
            (Made::Ran { bundle, .. }, Sink::Server(client)) => {
                client
                    .upload(trials.manifest.repo.as_ref().context("name the repository with --repo")?, bundle.path())
                    .await?;
            }
            (Made::Ran { bundle, .. }, Sink::Bundle(kept)) => kept.push(bundle.into_temp_path()),
        }
    }
    let answers = search.answers();
    let excused = answers.iter().flat_map(|(answer, tests)| tests.iter().filter(|test| search.excuses(**test, answer)));
    Ok(excused.map(|test| targets[*test].sought.test.clone()).collect())
}
