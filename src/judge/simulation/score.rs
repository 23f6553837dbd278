//! Holds a life's verdicts and issues against the truth.

use super::life::Life;
use super::world::commit_number;
use super::world::{FaultId, Origin};
use crate::model::{Cause, Change, Conclusion, Kind, Run, Verdict};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use strum::VariantArray;

/// So many trunk runs show a lasting cause.
const LASTING: usize = 3;

#[derive(Clone, Copy, Default)]
pub struct Share {
    pub bad: usize,
    pub all: usize,
}

impl Share {
    fn count(&mut self, is_bad: bool) {
        *self = self.add(Self { bad: is_bad.into(), all: 1 });
    }

    fn add(self, other: Self) -> Self {
        Self { bad: self.bad + other.bad, all: self.all + other.all }
    }

    pub fn percent(self) -> f64 {
        100.0 * self.bad as f64 / self.all as f64
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.all == 0 {
            write!(f, "none")
        } else {
            write!(f, "{} of {} ({:.1}%)", self.bad, self.all, self.percent())
        }
    }
}

/// What is really behind a failure that is called new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Truth {
    Code,
    /// The code, with one driver.
    Both,
    Environment,
    Machine,
    Flaky,
    /// Code that was there before.
    Inherited,
}

impl Truth {
    fn is(self, cause: Cause) -> bool {
        matches!(
            (self, cause),
            (Self::Code | Self::Both, Cause::Code)
                | (Self::Both, Cause::Both)
                | (Self::Environment, Cause::Environment)
                | (Self::Machine, Cause::Machine)
                | (Self::Flaky, Cause::Flaky)
        )
    }
}

#[derive(Default)]
pub struct Score {
    pub guilty: Share,
    pub on_lost_device: Share,
    pub innocent: Share,
    pub lasting: Share,
    /// Of the commits that verdicts name.
    pub wrong_culprits: Share,
    /// Of all the tests that ran, those in trials.
    tried_tests: Share,
    /// Of all builds, those for trials.
    tried_builds: Share,
    causes_with_issues: usize,
    issues: usize,
    /// With no cause, a new bug was called an old failure.
    causes: BTreeMap<(Truth, Option<Cause>), usize>,
}

fn truth(life: &Life, run: &Run, change: &Change, fault: FaultId) -> Truth {
    let old =
        run.role.base().or(change.evidence.as_ref().and_then(|evidence| Some(&evidence.compared_with.as_ref()?.1)));
    let is_old = old.is_some_and(|old| life.world.trunk[commit_number(old)].contains(&fault));
    let fault = &life.world.faults[fault];
    match fault.origin {
        Origin::Code if is_old && fault.rate < 1.0 => Truth::Flaky,
        Origin::CodeOn(_) if is_old => Truth::Environment,
        Origin::Code if is_old => Truth::Inherited,
        Origin::Code => Truth::Code,
        Origin::CodeOn(_) => Truth::Both,
        Origin::Driver(_) => Truth::Environment,
        Origin::Runner(_) | Origin::Device => Truth::Machine,
        Origin::Chance => Truth::Flaky,
    }
}

/// Whether a fault is a bug that nothing before `run` could have reported.
fn is_new_bug(life: &Life, run: &Run, fault: FaultId) -> bool {
    let mut earlier = life.service.runs.iter().filter(|other| other.role.branch().is_some() && other.id < run.id);
    matches!(life.world.faults[fault].origin, Origin::Code | Origin::CodeOn(_))
        && match run.role.base() {
            Some(base) => !life.world.trunk[commit_number(base)].contains(&fault),
            None => earlier.all(|other| !life.world.trunk[commit_number(&other.commit)].contains(&fault)),
        }
}

fn red_change(verdict: &Verdict, test: usize) -> Option<&Change> {
    let is_red = |change: &&Change| change.kind.is_new() || change.kind == Kind::StillFailing;
    verdict.changes.iter().filter(is_red).find(|change| change.test.index() == test)
}

impl Score {
    pub fn of(life: &Life) -> Self {
        let mut score = Self::default();
        score.count_runs(life);
        score.count_prs(life);
        score.count_issues(life);
        let own_tests: usize = life.uploads.iter().map(|upload| upload.job.cases.len()).sum();
        score.tried_tests = Share { bad: life.spent.tests, all: life.spent.tests + own_tests };
        score.tried_builds = Share { bad: life.spent.builds, all: life.spent.builds + life.uploads.len() };
        score
    }

    fn count_runs(&mut self, life: &Life) {
        let timeline = life.service.timeline();
        for run in life.service.runs.iter().filter(|run| run.role.branch().is_some() || run.role.pr().is_some()) {
            let (first, last) = (&life.first_verdicts[&run.id], &life.service.verdict(run.id, &timeline));
            if life.uploads.iter().any(|upload| upload.run == run.id && upload.job.lost_device) {
                self.on_lost_device.count([first, last].iter().any(|one| one.conclusion == Conclusion::Success));
            }
            for (test, fault) in life.shown_in(run.id) {
                let culprit = |verdict: &Verdict| red_change(verdict, test)?.evidence.as_ref()?.culprit.clone();
                let named = BTreeSet::from_iter([culprit(first), culprit(last)].iter().flatten().map(commit_number));
                // Where two faults give one message, the report does not tell which has shown.
                let is_alike = |other: &FaultId| {
                    let [own, other] = [fault, *other].map(|id| &life.world.faults[id]);
                    (own.test, own.symptom) == (other.test, other.symptom)
                };
                let has_brought_it = |commit: usize| {
                    let [before, code] = [commit - 1, commit].map(|commit| &life.world.trunk[commit]);
                    code.iter().any(|bug| is_alike(bug) && !before.contains(bug))
                };
                for culprit in named {
                    self.wrong_culprits.count(!has_brought_it(culprit));
                }
                let Some(change) = red_change(first, test) else { continue };
                if change.kind.is_new() || is_new_bug(life, run, fault) {
                    *self.causes.entry((truth(life, run, change, fault), change.cause())).or_default() += 1;
                }
            }
        }
    }

    fn count_prs(&mut self, life: &Life) {
        for pr in &life.prs {
            if life.has_shown_bug(pr) {
                self.guilty.count(pr.has_slipped_through);
            } else if pr.bug.is_none() && pr.trunk_had_coverage {
                self.innocent.count(pr.got_through == Some(false));
            }
        }
    }

    fn count_issues(&mut self, life: &Life) {
        let mut times_shown: BTreeMap<FaultId, usize> = BTreeMap::new();
        let on_trunk = life.service.runs.iter().filter(|run| run.role.branch().is_some());
        on_trunk
            .flat_map(|run| life.shown_in(run.id))
            .for_each(|(_, fault)| *times_shown.entry(fault).or_default() += 1);
        let lasts = |fault: &FaultId| !matches!(life.world.faults[*fault].origin, Origin::Chance | Origin::Device);
        for (fault, _) in times_shown.iter().filter(|(fault, times)| **times >= LASTING && lasts(fault)) {
            self.lasting.count(!life.issues_of.contains_key(fault));
        }
        self.causes_with_issues = life.issues_of.len();
        let untraced =
            (0..life.service.issues.len()).filter(|issue| life.issues_of.values().all(|of| !of.contains(issue)));
        self.issues = life.issues_of.values().map(|issues| issues.len()).sum::<usize>() + untraced.count();
    }

    pub fn add(mut self, other: Self) -> Self {
        other.causes.into_iter().for_each(|(cell, count)| *self.causes.entry(cell).or_default() += count);
        Self {
            guilty: self.guilty.add(other.guilty),
            on_lost_device: self.on_lost_device.add(other.on_lost_device),
            innocent: self.innocent.add(other.innocent),
            lasting: self.lasting.add(other.lasting),
            wrong_culprits: self.wrong_culprits.add(other.wrong_culprits),
            tried_tests: self.tried_tests.add(other.tried_tests),
            tried_builds: self.tried_builds.add(other.tried_builds),
            causes_with_issues: self.causes_with_issues + other.causes_with_issues,
            issues: self.issues + other.issues,
            causes: self.causes,
        }
    }

    fn share(&self, is_bad: impl Fn(Truth, Option<Cause>) -> bool) -> Share {
        let bad = self.causes.iter().filter(|((truth, cause), _)| is_bad(*truth, *cause)).map(|(_, count)| count);
        Share { bad: bad.sum(), all: self.causes.values().sum() }
    }

    pub fn unknown(&self) -> Share {
        self.share(|_, cause| cause == Some(Cause::Unknown))
    }

    /// An unknown is not right either.
    pub fn not_right(&self) -> Share {
        self.share(|truth, cause| !cause.is_some_and(|cause| truth.is(cause)))
    }

    pub fn issues_per_cause(&self) -> f64 {
        self.issues as f64 / self.causes_with_issues as f64
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Guilty PRs that were ever green: {}", self.guilty)?;
        writeln!(f, "Green runs on a lost or absent device: {}", self.on_lost_device)?;
        writeln!(f, "Causes that are not right: {}", self.not_right())?;
        writeln!(f, "Innocent PRs still blocked: {}", self.innocent)?;
        writeln!(f, "Lasting causes with no issue: {}", self.lasting)?;
        writeln!(f, "Issues for each cause: {:.2}", self.issues_per_cause())?;
        writeln!(f, "Wrong culprits: {}", self.wrong_culprits)?;
        writeln!(f, "Tests that ran in trials: {}", self.tried_tests)?;
        writeln!(f, "Builds for trials: {}", self.tried_builds)?;
        writeln!(f, "Unknown: {}\n", self.unknown())?;
        let causes = || Cause::VARIANTS.iter().copied().filter(|cause| *cause != Cause::Expectation);
        let names = String::from_iter(causes().map(|cause| format!(" {cause} |")));
        writeln!(f, "| Planted, and given as |{names} already failing |")?;
        for truth in [Truth::Code, Truth::Both, Truth::Environment, Truth::Machine, Truth::Flaky, Truth::Inherited] {
            let cells = causes().map(Some).chain([None]);
            let cells = cells.map(|cause| format!(" {} |", self.causes.get(&(truth, cause)).unwrap_or(&0)));
            writeln!(f, "| {truth} |{}", String::from_iter(cells))?;
        }
        Ok(())
    }
}
