//! Settles a run's new failures in its own job, or in one that was dispatched to: the trials go to the server.

use super::commits;
use super::progress::advance;
use super::sink::Sink;
use super::space::{Space, Target};
use super::speed::{self, Benchmark, screen};
use super::trials::{LeftBuild, Made, Trials};
use crate::judge::search::speed::SpeedSearch;
use crate::judge::search::{Audience, FARTHEST_CONTROL, GOOD_END, Search, Trial};
use crate::judge::speed::duel::Duel;
use crate::judge::thresholds::{LEAST_CHANGE, PATIENCE};
use crate::model::text::count;
use crate::model::{Lane, Manifest, Report, RunId, Sha};
use crate::report::orders::{Orders, SearchOrder};
use crate::runner::checkout::Checkout;
use crate::runner::client::Client;
use crate::runner::console::say;
use crate::runner::outcome::Outcome;
use crate::runner::suite::Suite;
use anyhow::{Result, ensure};
use std::time::Duration;
use tempfile::TempPath;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// Its errors are those of a checkout that cannot be put back. Any other trouble only ends the trials.
pub struct Settling<'a> {
    pub suite: &'a Suite,
    pub checkout: &'a mut Checkout,
    /// For all the searches together.
    pub deadline: Option<Instant>,
    pub stop: &'a CancellationToken,
}

/// The trials of a search, which count their tests by `targets`.
#[derive(Default)]
pub struct Settled {
    pub targets: Vec<Target>,
    pub trials: Vec<Trial>,
    /// The benchmarks that were suspects, with what their trials show.
    pub duels: Vec<(Benchmark, Option<Duel>)>,
}

/// One search to make.
struct Task {
    run: Option<RunId>,
    good: Option<Sha>,
    bad: Sha,
    /// Where trunk last passed the tests in this environment. A control is sought no further back.
    last_clean: Option<Sha>,
    targets: Vec<Target>,
    benchmarks: Benchmarks,
}

/// Those whose speed is to be settled.
#[derive(Default)]
struct Benchmarks {
    suspects: Vec<Benchmark>,
    unscreened: Vec<Benchmark>,
}

/// The device of a report that a lane has the results of.
fn device_of(lane: &Lane, report: &Report) -> Option<String> {
    let labels = report.devices.keys().flatten();
    let fitting = labels.filter(|label| report.devices.len() == 1 || lane.device.ends_with(&label.replace('/', "-")));
    fitting.max_by_key(|label| label.len()).cloned()
}

impl Task {
    /// The benchmarks that `report` lacks are for the jobs of other shards to settle.
    fn of(order: SearchOrder, report: Option<&Report>) -> Self {
        let SearchOrder { run, lane, good, bad, last_clean, tests, suspects, unscreened } = order;
        let device = report.and_then(|report| device_of(&lane, report));
        let timed = |name: String| {
            let mut benchmark = Benchmark { device: device.clone(), name, timing: None };
            report.inspect(|report| benchmark.learn_from(report));
            (report.is_none() || benchmark.timing.is_some()).then_some(benchmark)
        };
        let [suspects, unscreened] = [suspects, unscreened].map(|names| names.into_iter().filter_map(timed).collect());
        let targets = tests.into_iter().map(|sought| Target { device: device.clone(), sought });
        Self {
            run: Some(run),
            good,
            bad,
            last_clean,
            targets: targets.collect(),
            benchmarks: Benchmarks { suspects, unscreened },
        }
    }

    fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.benchmarks.suspects.is_empty() && self.benchmarks.unscreened.is_empty()
    }
}

async fn orders_of(client: &Client, run: RunId) -> Result<Vec<SearchOrder>> {
    Ok(client.get::<Orders>(&format!("/api/v1/runs/{run}/orders")).await?.orders)
}

/// What every trial of a job says, until it has run.
fn trial_manifest(job: &Manifest, task: &Task) -> Manifest {
    let (problems, notes, log_tail, health_failure, exit_code, timed_out_after, ancestors, base_ancestors, changed) =
        Default::default();
    Manifest {
        trial_of: task.run,
        tried_commit: task.run.map(|_| task.bad.clone()),
        problems,
        notes,
        log_tail,
        health_failure,
        exit_code,
        timed_out_after,
        ancestors,
        base_ancestors,
        changed,
        ..job.clone()
    }
}

fn complain(error: anyhow::Error) {
    say(&format!("not settled: {error:#}"));
}

impl Settling<'_> {
    /// Asks the server what is new in an uploaded run, and settles that.
    pub async fn uploaded(&mut self, outcome: &Outcome, client: &Client) -> Result<()> {
        for run in outcome.stored.iter().flat_map(|stored| &stored.runs) {
            for order in orders_of(client, *run).await.map_err(complain).unwrap_or_default() {
                let mut task = Task::of(order, Some(&outcome.report));
                // The failures of other shards and attempts are for their own jobs to settle.
                task.targets.retain(|target| target.is_red_in(&outcome.report));
                self.carry_out(task, &outcome.manifest, Some(outcome), &mut Sink::Server(client)).await?;
            }
        }
        Ok(())
    }

    /// Settles failures of a run that no server has. Returns what the trials show, and their bundles.
    pub async fn by_itself(
        &mut self,
        outcome: &Outcome,
        targets: Vec<Target>,
        last_clean: Option<Sha>,
    ) -> Result<(Settled, Vec<TempPath>)> {
        let Some(bad) = outcome.manifest.commit.clone() else { return Ok(Default::default()) };
        let (good, mut trials) = (outcome.manifest.base.clone(), Vec::new());
        let benchmarks = Benchmarks { suspects: Vec::new(), unscreened: Benchmark::all_in(&outcome.report).collect() };
        let task = Task { run: None, good, bad, last_clean, targets, benchmarks };
        let settled = self.carry_out(task, &outcome.manifest, Some(outcome), &mut Sink::Bundle(&mut trials)).await?;
        Ok((settled, trials))
    }

    /// Carries out a dispatched job's orders.
    pub async fn ordered(&mut self, orders: Orders, manifest: &Manifest, client: &Client) -> Result<()> {
        self.checkout.claim().await?.map_err(|why| anyhow::anyhow!("commits cannot be switched: {why}"))?;
        for order in orders.orders {
            self.carry_out(Task::of(order, None), manifest, None, &mut Sink::Server(client)).await?;
        }
        Ok(())
    }

    /// `own` is the job's run, if it has made one.
    async fn carry_out(
        &mut self,
        mut task: Task,
        manifest: &Manifest,
        own: Option<&Outcome>,
        sink: &mut Sink<'_>,
    ) -> Result<Settled> {
        if task.is_empty() || self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return Ok(Settled::default());
        }
        let is_proposal = own.is_some() && manifest.base.is_some();
        let space = Space { commits: self.commits(&task, is_proposal).await?, ..Space::default() };
        // Repeats add nothing to a failure that trunk has shown.
        task.targets.retain(|target| space.commits.len() > 1 || !target.sought.has_witness);
        // Nor do they to a benchmark with no history.
        task.benchmarks.unscreened.retain(|_| space.commits.len() > 1);
        if task.is_empty() {
            return Ok(Settled::default());
        }
        let subjects = task.targets.iter().map(|target| target.sought.subject());
        let (mut search, out_of_time) = (Search::new(space.bad_end(), subjects.collect(), PATIENCE), self.timer());
        search.audience = if task.run.is_some() { Audience::Server } else { Audience::Gate };
        let trials = Trials::new(self.suite, space, trial_manifest(manifest, &task), self.checkout, &out_of_time);
        let Ok(mut trials) = trials.map_err(complain) else { return Ok(Settled::default()) };
        if let Some(own) = own {
            (trials.home, trials.built, trials.selector) =
                (Some(search.bad_end), Some(search.bad_end), own.report.selector);
            trials.build_times.push(own.build_time);
        }
        announce(&task, self.deadline);
        let mut duels = Vec::new();
        let searched = async {
            follow(&mut search, &task.targets, &mut trials, sink).await?;
            if is_proposal && search.needs_control() && !out_of_time.is_cancelled() && is_held_back(&task, sink).await?
            {
                trials.space.older = controls(&trials.space.commits[0], task.last_clean.as_ref());
                search.older_commits = trials.space.older.len();
                follow(&mut search, &task.targets, &mut trials, sink).await?;
            }
            duels = measure(std::mem::take(&mut task.benchmarks), &mut trials, sink).await?;
            Ok(())
        };
        searched.await.unwrap_or_else(complain);
        // A dispatched job has no build of its own to go back to.
        let no_build = CancellationToken::new();
        no_build.cancel();
        let left = trials.finish(if own.is_some() { self.stop } else { &no_build }).await?;
        ensure!(left != LeftBuild::Failed, "later steps would use another commit's build");
        Ok(Settled { targets: task.targets, trials: search.trials, duels })
    }

    /// Is cancelled with the job, or at the deadline.
    fn timer(&self) -> CancellationToken {
        let out_of_time = self.stop.child_token();
        if let Some(deadline) = self.deadline {
            let out_of_time = out_of_time.clone();
            tokio::spawn(async move {
                tokio::time::sleep_until(deadline).await;
                out_of_time.cancel();
            });
        }
        out_of_time
    }

    /// Without a build, the checkout to itself or the history, only the bad end is tried.
    async fn commits(&mut self, Task { good, bad, .. }: &Task, is_proposal: bool) -> Result<Vec<Sha>> {
        let Some(good) = good.as_ref().filter(|good| self.suite.build.is_some() && *good != bad) else {
            return Ok(vec![bad.clone()]);
        };
        let found = self.checkout.claim().await?.map_err(anyhow::Error::msg).and_then(|()| match is_proposal {
            true => commits::obtain(good).map(|()| vec![good.clone(), bad.clone()]),
            false => commits::between(good.as_str(), bad.as_str()),
        });
        Ok(found.unwrap_or_else(|error| {
            say(&format!("the tests are only repeated: {error:#}"));
            vec![bad.clone()]
        }))
    }
}

/// The commits that may serve as controls, nearest first. If a test that trunk passes is red at that commit, the build
/// is at fault, and a pass further back would only be that of an older, weaker test.
fn controls(base: &Sha, last_clean: Option<&Sha>) -> Vec<Sha> {
    if last_clean == Some(base) {
        return Vec::new();
    }
    say("the base fails too; seeking an older commit that passes, to be sure that its own code was tested");
    let mut older = commits::before(base, FARTHEST_CONTROL);
    older.truncate(older.iter().position(|commit| Some(commit) == last_clean).map_or(usize::MAX, |at| at + 1));
    older
}

fn announce(Task { targets, benchmarks, .. }: &Task, deadline: Option<Instant>) {
    let known = targets.iter().filter(|target| target.sought.has_witness).count();
    let counts = [
        (targets.len() - known, "new failure"),
        (known, "known failure"),
        (benchmarks.suspects.len() + benchmarks.unscreened.len(), "benchmark"),
    ];
    let what =
        Vec::from_iter(counts.into_iter().filter(|(tests, _)| *tests > 0).map(|(tests, noun)| count(tests, noun)));
    let minutes = |left: Duration| count(left.as_secs().div_ceil(60).max(1) as usize, "minute");
    let limit = deadline.map(|deadline| format!(", for up to {}", minutes(deadline - Instant::now())));
    say(&format!("settling {}{}", what.join(" and "), limit.unwrap_or_default()));
}

/// Whether new failures are still open. The server may know a witness, which spares the search for a control.
async fn is_held_back(task: &Task, sink: &Sink<'_>) -> Result<bool> {
    let (Sink::Server(client), Some(run)) = (sink, task.run) else { return Ok(true) };
    Ok(orders_of(client, run).await?.iter().flat_map(|order| &order.tests).any(|sought| !sought.has_witness))
}

/// Makes the trials that the planner asks for.
async fn follow(search: &mut Search, targets: &[Target], trials: &mut Trials<'_>, sink: &mut Sink<'_>) -> Result<()> {
    let room = sink.room();
    while search.trials.len() < room
        && let Some(next) = search.next(trials.bench())
        && sink.take(advance(search, &next, targets, trials).await?, &trials.manifest).await?
    {}
    Ok(())
}

/// The same for benchmarks. Returns each suspect, with its duel of the two ends.
async fn measure(
    Benchmarks { mut suspects, unscreened }: Benchmarks,
    trials: &mut Trials<'_>,
    sink: &mut Sink<'_>,
) -> Result<Vec<(Benchmark, Option<Duel>)>> {
    if !unscreened.is_empty() {
        let made = trials.make(GOOD_END, &[]).await?;
        if let Made::Ran { report, .. } = &made {
            suspects.extend(screen(unscreened, report, |shift| shift.abs() >= LEAST_CHANGE));
        }
        sink.take(made, &trials.manifest).await?;
    }
    let (ends, room) = ([GOOD_END, trials.space.bad_end()], sink.room());
    let mut search = SpeedSearch::new(ends[1], suspects.len(), &trials.policy);
    while search.trials.len() < room
        && let Some(point) = search.next(trials.bench())
        && sink.take(speed::advance(&mut search, point, &mut suspects, trials).await?, &trials.manifest).await?
    {}
    Ok(suspects.into_iter().enumerate().map(|(at, benchmark)| (benchmark, search.duel(ends, at))).collect())
}
