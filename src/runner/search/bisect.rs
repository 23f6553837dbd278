//! A search with no server: checks both ends, and then follows the planner.

use super::commits;
use super::progress::advance;
use super::resume::{Saved, SavedAt};
use super::trials::{Made, Space, Target, Trials};
use crate::judge::search::{Answer, GOOD_END, Point, Search, Shown, Trial};
use crate::model::text::count;
use crate::model::{DeviceError, Manifest, Report, Sha, Status};
use crate::runner::console::say;
use crate::runner::suite::Suite;
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use wildmatch::WildMatch;

/// A failure that shows 30% of the time hides from so many trials once in 300 searches.
const PATIENCE: u32 = 16;
/// How often an end may show nothing at all.
const EMPTY_TRIALS: usize = 3;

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
}

#[derive(Debug, Serialize)]
pub struct Culprit {
    pub tests: Vec<String>,
    pub commits: Vec<Sha>,
    pub values: Vec<String>,
    pub confidence: f64,
    /// What the first of the tests said at the bad end.
    pub message: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Found {
    pub culprits: Vec<Culprit>,
    /// Tests that did not fail again at the bad end.
    pub not_reproduced: Vec<String>,
    pub failing_at_good_end: Vec<String>,
    pub trials: usize,
    pub builds: usize,
    #[serde(skip)]
    pub end: End,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum End {
    #[default]
    Finished,
    OutOfTrials,
    Interrupted,
}

/// A test's whole name, a pattern of it, or else a part of it.
fn matching<'a>(pattern: &str, names: &'a [String]) -> Vec<&'a String> {
    let wildcards = WildMatch::new(pattern);
    let whole = Vec::from_iter(names.iter().filter(|name| *name == pattern || wildcards.matches(name)));
    if whole.is_empty() { names.iter().filter(|name| name.contains(pattern)).collect() } else { whole }
}

fn names(report: &Report) -> Vec<String> {
    report.devices.values().flat_map(|cases| (0..cases.len()).map(|row| cases.id(row))).collect()
}

/// The trials of the two ends, before anything is sought.
struct Ends<'t, 'a> {
    trials: &'t mut Trials<'a>,
    made: usize,
    most: usize,
}

impl Ends<'_, '_> {
    /// A report in which something ran, or else how the search has ended.
    async fn report(&mut self, point: Point, tests: &[&str]) -> Result<Result<Report, End>> {
        let (name, mut problems) = (self.trials.space.name(point), Vec::new());
        for _ in 0..EMPTY_TRIALS {
            if self.made >= self.most {
                return Ok(Err(End::OutOfTrials));
            }
            let report = match self.trials.make(point, tests).await? {
                Made::Ran { report, .. } => report,
                Made::Unbuilt(output) => {
                    output.lines().for_each(say);
                    bail!(
                        "{name} does not build, and both ends must. A worktree has only the files that are committed"
                    );
                }
                Made::Stopped => return Ok(Err(End::Interrupted)),
            };
            self.made += 1;
            say(&format!("trial {}, {}. {name}: {}.", self.made, count(self.trials.builds, "build"), report.counts()));
            if report.counts().matching(Status::is_passing) > 0
                || !Target::all_in(&report, &self.trials.policy).is_empty()
            {
                return Ok(Ok(report));
            }
            problems = report.problems;
        }
        bail!("no test ran at {name}: {}", problems.first().map_or("there was no usable device", String::as_str))
    }
}

impl Bisection {
    pub async fn run(&self, stop: &CancellationToken) -> Result<Found> {
        let commits =
            self.revisions.as_ref().map(|(good, bad)| commits::between(good, bad)).transpose()?.unwrap_or_default();
        let space = Space { commits, over: self.over.clone() };
        ensure!(space.bad_end() != GOOD_END, "the two ends are the same commit");
        let Suite { command, build, reports, timeout, .. } = &self.suite;
        let question = (&space.commits, &space.over, command, build, reports, timeout, &self.tests, self.is_filtered);
        let saved_at = SavedAt::of(&format!("{question:?}"))?;
        let mut trials =
            Trials::new(&self.suite, space, Manifest { format: self.format.clone(), ..Manifest::default() }, stop);
        trials.is_filtered = self.is_filtered;

        let mut saved = match saved_at.load() {
            Some(saved) => {
                say(&format!(
                    "resuming after {}; to start again, delete {}",
                    count(saved.search.trials.len(), "trial"),
                    saved_at.0.display()
                ));
                (trials.builds, trials.selector) = (saved.builds, saved.selector);
                saved
            }
            None => match self.check_ends(&mut trials).await? {
                Ok(saved) => saved,
                Err(found) => return Ok(found),
            },
        };
        let end = loop {
            saved.builds = trials.builds;
            saved_at.save(&saved)?;
            let Some(next) = saved.search.next(trials.built) else { break End::Finished };
            if saved.search.trials.len() >= self.max_trials {
                break End::OutOfTrials;
            }
            if let Made::Stopped = advance(&mut saved.search, &next, &saved.targets, &mut trials).await? {
                break End::Interrupted;
            }
        };
        if end != End::Interrupted {
            saved_at.forget();
        }
        Ok(found(&saved, &trials, end))
    }

    /// Runs the good end, and then the bad one until it shows what is sought. Without that, the search is over.
    async fn check_ends(&self, trials: &mut Trials<'_>) -> Result<Result<Saved, Found>> {
        let (bad_end, policy) = (trials.space.bad_end(), trials.policy.clone());
        let mut ends = Ends { trials, made: 0, most: self.max_trials };
        let over = |ends: &Ends<'_, '_>, end: End| Found {
            trials: ends.made,
            builds: ends.trials.builds,
            end,
            ..Found::default()
        };
        let good = match ends.report(GOOD_END, &[]).await? {
            Ok(report) => report,
            Err(end) => return Ok(Err(over(&ends, end))),
        };
        let (mut targets, mut old, mut lost_before) = (Vec::<Target>::new(), Vec::new(), Vec::new());
        let mut wanted: Option<Vec<Vec<String>>> = None;
        for _ in 0..PATIENCE {
            let only = Vec::from_iter(wanted.iter().flatten().flatten().map(String::as_str));
            let report = match ends.report(bad_end, &only).await? {
                Ok(report) => report,
                Err(end) => return Ok(Err(over(&ends, end))),
            };
            let wanted = match &wanted {
                Some(wanted) => wanted,
                None => wanted.insert(self.wanted_names(&good, &report)?),
            };
            let mut red = Target::all_in(&report, &policy);
            // A lost device hides the tests behind it, and is sought only if the same test loses it again.
            let is_loss = |target: &&Target| policy.device_error(&target.sought.message) == Some(DeviceError::Lost);
            let lost = Vec::from_iter(red.iter().filter(is_loss).map(|target| target.sought.test.clone()));
            if !lost.is_empty() && std::mem::replace(&mut lost_before, lost) != lost_before {
                continue;
            }
            red.retain(|target| wanted.is_empty() || wanted.iter().flatten().any(|name| *name == target.sought.test));
            let (at_both, new): (Vec<Target>, Vec<Target>) =
                red.into_iter().partition(|target| target.shown_in(&good, false, &policy) == Shown::Red);
            old = Vec::from_iter(at_both.into_iter().map(|target| target.sought.test));
            let is_known = |new: &Target| {
                targets.iter().any(|known| (&known.device, &known.sought.test) == (&new.device, &new.sought.test))
            };
            targets.extend(Vec::from_iter(new.into_iter().filter(|target| !is_known(target))));
            let has_shown = |names: &Vec<String>| {
                names.iter().any(|name| old.contains(name) || targets.iter().any(|target| target.sought.test == *name))
            };
            if wanted.iter().all(has_shown) && !(targets.is_empty() && wanted.is_empty()) {
                break;
            }
        }
        if targets.is_empty() {
            return Ok(Err(Found { failing_at_good_end: old, ..over(&ends, End::Finished) }));
        }
        let mut search = Search::new(bad_end, vec![false; targets.len()], PATIENCE, self.suite.build.is_some());
        let shown = targets.iter().map(|target| target.shown_in(&good, false, &policy)).enumerate().collect();
        search.trials.push(Trial { point: GOOD_END, shown, is_whole: true });
        search.trials.resize(ends.made, Trial::blank(bad_end));
        Ok(Ok(Saved { targets, search, selector: ends.trials.selector, builds: ends.trials.builds }))
    }

    /// The tests that each `--test` means.
    fn wanted_names(&self, good: &Report, bad: &Report) -> Result<Vec<Vec<String>>> {
        let mut all = [names(good), names(bad)].concat();
        all.sort_unstable();
        all.dedup();
        let of_pattern = |pattern: &String| {
            let found = Vec::from_iter(matching(pattern, &all).into_iter().cloned());
            ensure!(!found.is_empty(), "no test matches --test {pattern}; they have names such as {}", all[0]);
            Ok(found)
        };
        self.tests.iter().map(of_pattern).collect()
    }
}

fn found(Saved { targets, search, .. }: &Saved, trials: &Trials<'_>, end: End) -> Found {
    let mut found = Found { trials: search.trials.len(), builds: trials.builds, end, ..Found::default() };
    let (space, values_of) = (&trials.space, trials.space.over.as_ref().map_or(&[][..], |(_, values)| values));
    for (answer, indexes) in search.answers() {
        let mut tests = Vec::from_iter(indexes.iter().map(|test| targets[*test].sought.test.clone()));
        tests.sort_unstable();
        tests.dedup();
        match answer {
            Answer::NotReproduced => found.not_reproduced.extend(tests),
            Answer::FailsAtGoodEnd => found.failing_at_good_end.extend(tests),
            Answer::Suspects { commits, values, confidence } => found.culprits.push(Culprit {
                tests,
                commits: commits.iter().map(|commit| space.commits[*commit].clone()).collect(),
                values: values.iter().map(|value| values_of[*value].clone()).collect(),
                confidence,
                message: crate::model::gist(&targets[indexes[0]].sought.message),
            }),
        }
    }
    found
}
