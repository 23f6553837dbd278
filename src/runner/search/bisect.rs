//! A search with no server: checks both ends, and then follows the planner.

use super::commits;
use super::ends::{Differences, Ends, Halt};
use super::progress::advance;
use super::resume::{Saved, SavedAt};
use super::space::{Space, Target};
use super::speed::{self, Benchmark};
use super::trials::{Made, Trials};
use crate::judge::search::speed::{Slowed, SpeedSearch};
use crate::judge::search::{Answer, GOOD_END, Point, Search, Shown, Subject, Trial};
use crate::judge::thresholds::MOST_OF_STEP;
use crate::model::text::count;
use crate::model::{Manifest, Sha, SpeedChange};
use crate::report::speed::percent;
use crate::runner::checkout::Checkout;
use crate::runner::console::say;
use crate::runner::execute::Screen;
use crate::runner::git;
use crate::runner::suite::Suite;
use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

/// A failure that shows 30% of the time hides from so many trials once in 300 searches.
const PATIENCE: u32 = 16;

pub struct Bisection {
    pub suite: Suite,
    /// The good revision and the bad one.
    pub revisions: Option<(String, String)>,
    pub over: Option<(String, Vec<String>)>,
    /// Patterns. With none, every test that is red at the bad end only.
    pub tests: Vec<String>,
    pub format: Option<String>,
    pub max_trials: usize,
    pub is_filtered: bool,
    pub is_deterministic: bool,
    /// The tests are red at the older end, and their fix is sought. So the search runs from new to old.
    pub seeks_fix: bool,
    pub screen: Screen,
}

#[derive(Debug, Serialize)]
pub struct Culprit {
    pub tests: Vec<String>,
    /// Oldest first.
    pub commits: Vec<Sha>,
    pub values: Vec<String>,
    pub confidence: f64,
    /// What the first of the tests said at the bad end, or what was measured of a benchmark.
    pub message: String,
    /// For benchmarks, the first one's time with the culprit over its time without.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ratio: Option<f64>,
}

#[derive(Debug, Default, Serialize)]
pub struct Found {
    pub culprits: Vec<Culprit>,
    /// Tests that did not fail again at the bad end.
    pub not_reproduced: Vec<String>,
    pub failing_at_good_end: Vec<String>,
    /// Tests that a crash or a device's error cuts off at the bad end, and that could not be run without it.
    pub not_reached: Vec<String>,
    pub trials: usize,
    pub builds: usize,
    #[serde(skip)]
    pub halt: Option<Halt>,
    #[serde(skip)]
    pub has_benchmarks: bool,
}

impl Bisection {
    pub async fn run(&self, checkout: &mut Checkout, stop: &CancellationToken) -> Result<Found> {
        let space = self.space()?;
        ensure!(space.bad_end() != GOOD_END, "the two ends are the same commit");
        if !space.commits.is_empty() {
            checkout.claim().await?.map_err(|why| anyhow!("commits cannot be switched: {why}"))?;
        }
        let own = git::head().and_then(|head| space.commits.iter().position(|commit| *commit == head));
        let home = if self.over.is_none() { own.map(|at| Point { commit: at.cast_signed(), value: 0 }) } else { None };
        let manifest = Manifest { format: self.format.clone(), ..Manifest::default() };
        let mut trials = Trials::new(&self.suite, space, manifest, checkout, stop)?;
        (trials.home, trials.is_filtered, trials.screen) = (home, self.is_filtered, self.screen);
        let found = self.search(&mut trials).await;
        let finished = trials.finish(stop).await;
        if let (Err(error), Err(_)) = (&found, &finished) {
            say(&format!("{error:#}"));
        }
        finished.and(found)
    }

    fn space(&self) -> Result<Space> {
        let between = if self.seeks_fix { commits::between_either_way } else { commits::between };
        let commits = self.revisions.as_ref().map(|(good, bad)| between(good, bad)).transpose()?;
        let mut space = Space { commits: commits.unwrap_or_default(), over: self.over.clone(), ..Space::default() };
        if self.seeks_fix {
            space.commits.reverse();
            space.over.iter_mut().for_each(|(_, values)| values.reverse());
        }
        Ok(space)
    }

    async fn search(&self, trials: &mut Trials<'_>) -> Result<Found> {
        let (Suite { command, build, reports, timeout, .. }, Space { commits, over, .. }) =
            (&self.suite, &trials.space);
        let question =
            (commits, over, command, build, reports, timeout, &self.tests, self.is_filtered, self.is_deterministic);
        let saved_at = SavedAt::of(&format!("{question:?}"))?;
        let mut saved = match saved_at.load() {
            Some(saved) => {
                let so_far = count(saved.count_trials(), "trial");
                say(&format!("resuming after {so_far}; to start again, delete {}", saved_at.0.display()));
                (trials.builds, trials.selector) = (saved.builds, saved.selector);
                saved
            }
            None => match self.check_ends(trials).await? {
                Ok(saved) => saved,
                Err(found) => return Ok(found),
            },
        };
        let halt = loop {
            saved.builds = trials.builds;
            saved_at.save(&saved)?;
            let made = match (saved.search.next(trials.bench()), saved.speed.next(trials.bench())) {
                (None, None) => break None,
                _ if saved.count_trials() >= self.max_trials => break Some(Halt::OutOfTrials),
                (Some(next), _) => advance(&mut saved.search, &next, &saved.targets, trials).await?,
                (None, Some(point)) => speed::advance(&mut saved.speed, point, &mut saved.benchmarks, trials).await?,
            };
            if let Made::Stopped = made {
                break Some(Halt::Interrupted);
            }
        };
        if halt != Some(Halt::Interrupted) {
            saved_at.forget();
        }
        Ok(Found { halt, ..self.found(&saved, trials) })
    }

    /// A search of what differs between the ends. Without that, it is over.
    async fn check_ends(&self, trials: &mut Trials<'_>) -> Result<Result<Saved, Found>> {
        let patience = if self.is_deterministic { 1 } else { PATIENCE };
        let mut ends = Ends { trials, patterns: &self.tests, patience, most_trials: self.max_trials, made: 0 };
        let compared = ends.compare().await;
        let (made, bad_end) = (ends.made, trials.space.bad_end());
        let over = Found { trials: made, builds: trials.builds, ..Found::default() };
        let (Differences { mut targets, mut red_at_both, not_reached, benchmarks }, good) = match compared {
            Ok(compared) => compared,
            Err(error) => return Ok(Err(Found { halt: Some(error.downcast()?), ..over })),
        };
        let not_reached = Vec::from_iter(not_reached);
        // A test that is gone, or that fails in another way, has no fix.
        let is_unfixed = |(target, _): &mut (Target, usize)| {
            self.seeks_fix && target.shown_in(&good, true, &trials.policy) != Shown::Clean
        };
        red_at_both.extend(targets.extract_if(.., is_unfixed).map(|(target, _)| target.sought.test));
        if targets.is_empty() && benchmarks.is_empty() {
            let has_benchmarks = Benchmark::all_in(&good).next().is_some();
            return Ok(Err(Found {
                failing_at_good_end: Vec::from_iter(red_at_both),
                not_reached,
                has_benchmarks,
                ..over
            }));
        }
        let subjects = targets.iter().map(|(_, batch)| Subject { batch: *batch, ..Subject::default() });
        let mut search = Search::new(bad_end, subjects.collect(), PATIENCE);
        search.is_deterministic = self.is_deterministic;
        let targets = Vec::from_iter(targets.into_iter().map(|(target, _)| target));
        let shown = targets.iter().map(|target| target.shown_in(&good, false, &trials.policy)).enumerate().collect();
        search.trials.push(Trial { point: GOOD_END, shown, is_whole: true });
        search.trials.resize(made, Trial::blank(bad_end));
        let speed = SpeedSearch::new(bad_end, benchmarks.len(), &trials.policy);
        let red_at_both = if targets.is_empty() { Vec::from_iter(red_at_both) } else { Vec::new() };
        Ok(Ok(Saved {
            targets,
            not_reached,
            red_at_both,
            search,
            benchmarks,
            speed,
            selector: trials.selector,
            builds: trials.builds,
        }))
    }

    /// The suspects among commits or values, oldest first. A fix is the step after the last red one.
    fn suspects<T: Clone>(&self, first_red: &[usize], line: &[T]) -> Vec<T> {
        match self.seeks_fix {
            true => first_red.iter().rev().map(|at| line[at - 1].clone()).collect(),
            false => first_red.iter().map(|at| line[*at].clone()).collect(),
        }
    }

    /// `None` for an answer that has no suspects.
    fn culprit(&self, answer: &Answer, tests: Vec<String>, message: String, space: &Space) -> Option<Culprit> {
        let Answer::Suspects { commits, values, confidence } = answer else { return None };
        Some(Culprit {
            tests,
            commits: self.suspects(commits, &space.commits),
            values: self.suspects(values, space.over.as_ref().map_or(&[], |(_, values)| values)),
            confidence: *confidence,
            message,
            ratio: None,
        })
    }

    fn slowed(
        &self,
        Slowed { benchmark, ends, answer, own_step }: &Slowed,
        saved: &Saved,
        space: &Space,
    ) -> Option<Culprit> {
        let Benchmark { name, timing, .. } = &saved.benchmarks[*benchmark];
        let (whole, own) = (ends.change(timing.as_ref()?), own_step.as_ref().unwrap_or(ends).change(timing.as_ref()?));
        let [whole, own] = [whole, own].map(|speed| if self.seeks_fix { speed.reversed() } else { speed });
        let others = match own_step {
            None => " No one step is confirmed, so several may add up.".to_owned(),
            Some(_) if own.shift() / whole.shift() >= MOST_OF_STEP => String::new(),
            Some(_) => format!(" The ends differ by {}, so there are more steps between them.", percent(whole.ratio)),
        };
        let culprit = self.culprit(answer, vec![name.clone()], format!("{own}{others}"), space)?;
        Some(Culprit { ratio: Some(own.ratio), ..culprit })
    }

    fn found(&self, saved: &Saved, trials: &Trials<'_>) -> Found {
        let (Saved { targets, search, .. }, space) = (saved, &trials.space);
        let mut found = Found {
            trials: saved.count_trials(),
            builds: trials.builds,
            not_reached: saved.not_reached.clone(),
            failing_at_good_end: saved.red_at_both.clone(),
            has_benchmarks: !saved.benchmarks.is_empty(),
            ..Found::default()
        };
        for (answer, indexes) in search.answers() {
            let mut tests = Vec::from_iter(indexes.iter().map(|test| targets[*test].sought.test.clone()));
            tests.sort_unstable();
            tests.dedup();
            match answer {
                Answer::NotReproduced => found.not_reproduced.extend(tests),
                Answer::FailsAtGoodEnd => found.failing_at_good_end.extend(tests),
                Answer::Suspects { .. } => {
                    let message = crate::model::gist(&targets[indexes[0]].sought.message);
                    found.culprits.extend(self.culprit(&answer, tests, message, space));
                }
            }
        }
        found
            .culprits
            .extend(by_culprit(saved.speed.answers().iter().filter_map(|slowed| self.slowed(slowed, saved, space))));
        found
    }
}

/// Joins the benchmarks that have the same suspects, worst first.
fn by_culprit(benchmarks: impl Iterator<Item = Culprit>) -> Vec<Culprit> {
    let (mut benchmarks, mut joined) = (Vec::from_iter(benchmarks), Vec::<Culprit>::new());
    benchmarks.sort_by_key(|one| one.ratio.map(SpeedChange::rank_of));
    for one in benchmarks {
        match joined.iter_mut().find(|other| (&other.commits, &other.values) == (&one.commits, &one.values)) {
            Some(other) => other.tests.extend(one.tests),
            None => joined.push(one),
        }
    }
    joined
}
