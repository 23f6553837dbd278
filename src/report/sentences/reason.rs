//! Why a test changed.

use crate::model::text::{count, number};
use crate::model::{
    EnvironmentChange, Flips, Incident, IncidentTrigger, MeasurementChange, MissingRun, Reason, Stage, Status,
    Withdrawal,
};
use std::fmt::{Display, Formatter, Result};

impl Display for Reason {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let list = EnvironmentChange::list;
        match self {
            Self::Incident { victims, trigger } => {
                write!(f, "One incident took {}; {trigger}", count(*victims, "test"))
            }
            Self::MixedAttempts { red, red_attempts, attempts, flips } => {
                let verb = if *red == Status::Xpass { "passed" } else { "failed" };
                write!(f, "It {verb} {red_attempts} of {attempts} attempts, {}.", on_trunk(*flips))
            }
            Self::FlakyOnTrunk(Flips { failures, runs, .. }) => {
                write!(f, "It is flaky: it failed by chance in {failures} of {runs} trunk runs.")
            }
            Self::FlakyXpass(flips) => write!(f, "It {flips}, so one pass does not outdate its mark."),
            Self::Repeated { red_attempts, attempts, reason } => {
                let others =
                    if *red_attempts == 1 { ", and other tests or environments had that failure too" } else { "" };
                write!(
                    f,
                    "It failed {red_attempts} of {attempts} attempts{others}, which is too often for chance. {reason}"
                )
            }
            Self::BadRunner { runner, failures, passes_elsewhere } => write!(
                f,
                "On trunk it failed {failures} times on runner {runner}, between {passes_elsewhere} passes on other runners in the same environment."
            ),
            Self::OnBadRunner(runner) => write!(f, "It ran on {runner}, a bad runner, so it shows nothing."),
            Self::MayBeRunner(runner) => write!(
                f,
                "On trunk it fails on runner {runner} and passes on others. A run on another runner would settle it."
            ),
            Self::PassesAround([first, second]) => write!(
                f,
                "The base has no run in this environment, and the code around it passes there: {} and {}.",
                first.short(),
                second.short()
            ),
            Self::MayBeInherited { last, missing } => write!(
                f,
                "Trunk failed alike at {}, but nothing shows that the base still does here. {missing}",
                last.short()
            ),
            Self::FollowsEnvironment(changes) => {
                write!(f, "It has come and gone twice with the environment: {}.", list(changes))
            }
            Self::OldCodeFailsNow { old } => write!(
                f,
                "{} passed in this environment and now fails in it, so something changed that is not recorded, or `--build` does not replace the code under test.",
                old.short()
            ),
            Self::BaseFailsToo(base) => {
                write!(f, "A trial of the base, {}, fails alike on the same runner.", base.short())
            }
            Self::BaseTrialUnproven(base) => write!(
                f,
                "A trial of the base, {}, fails alike, but checking out old commits changed nothing, so the tests may have run this change's code. Put every step that builds or installs the code into `--build`.",
                base.short()
            ),
            Self::ControlUnfinished(base) => write!(
                f,
                "A trial of the base, {}, fails alike, but no older commit has passed often enough to show that the base's own code was tested. `--settle` gives the job more time.",
                base.short()
            ),
            Self::FailedNearBase(old) => {
                write!(f, "The base has no run in this environment, and trunk failed alike at {}.", old.short())
            }
            Self::FailedOnceAtBase => f.write_str("The base has failed alike, but only once."),
            Self::OnlyOnRunner(runner) => write!(
                f,
                "It fails every repeat on runner {runner}, with the old code too, and passes on another runner."
            ),
            Self::FlakyInOldCode { old, failures, trials } => {
                write!(f, "It also failed {failures} of {trials} trials of {}.", old.short())
            }
            Self::PassedNextRun(flips) => write!(f, "It passed in a later run, {}.", on_trunk(*flips)),
            Self::PassedOnRetry => f.write_str("It passed only on a retry within the run."),
            Self::AwaitsRetest(flips) => write!(f, "It {flips}, so a retest decides."),
            Self::ExpectationLapsed(lapsed) => {
                write!(f, "The expectation for {} no longer applies: {}.", lapsed.entry, lapsed.lapse)
            }
            Self::NoEarlierRun(stage) => write!(
                f,
                "No trunk run shows this test before. A run of {} on this lane would settle it.",
                old_code(*stage)
            ),
            Self::RawReports => {
                f.write_str("Raw reports name no commit or environment. Compare two bundles to get a cause.")
            }
            Self::SameCommitAndEnvironment => {
                f.write_str("It passed before at the same commit, in the same environment.")
            }
            Self::OnlyEnvironmentChanged(changes) => {
                write!(f, "The commit is the same; only the environment changed: {}.", list(changes))
            }
            Self::BaselineBehindBase { baseline, missing } => write!(
                f,
                "The baseline, {}, is behind the base, so trunk may have done this. {missing}",
                baseline.short()
            ),
            Self::OldCodeDoesTheSame { old, changes } => write!(
                f,
                "The code before it, {}, does the same after the environment change: {}.",
                old.short(),
                list(changes)
            ),
            Self::NeedsCodeAndEnvironment { stage, old, changes } => {
                let (old, new) = (old.short(), new_code(*stage));
                let (here, there) = (EnvironmentChange::new_side(changes), EnvironmentChange::old_side(changes));
                write!(
                    f,
                    "It takes {new} and {here} together: {old} is clean with {here}, and {new} is clean with {there}."
                )
            }
            Self::OldCodeDiffers { stage, old, before, after } => write!(
                f,
                "In the same environment, {} ({}) {}.",
                old_code(*stage),
                old.short(),
                difference(*before, *after)
            ),
            Self::ShowsInOldEnvironment { old } => {
                write!(f, "It also shows in the old environment, where {} is clean.", old.short())
            }
            Self::CodeAndEnvironmentChanged(missing) => {
                write!(f, "Both the code and the environment changed: {}. {missing}", list(&missing.changes))
            }
            Self::FixedByEnvironment(changes) => write!(f, "Fixed at the same commit by {}.", list(changes)),
            Self::Loosened(changes) => f.write_str(&Vec::from_iter(changes.iter().filter_map(loosened)).join(" ")),
            Self::Drifted(changes) => f.write_str(&Vec::from_iter(changes.iter().filter_map(drifted)).join(" ")),
            Self::Speed { speed, why } => {
                write!(f, "{speed}")?;
                why.iter().try_for_each(|why| write!(f, " {why}"))
            }
            Self::SpeedOfRunner(runner) => write!(f, "It is so on runner {runner}, and not on others."),
            Self::SpeedAcrossRunners => {
                f.write_str("Each run had another runner, so the cards may differ. A job with `--build` can tell.")
            }
            Self::OldCodeIsAsSlow => f.write_str(
                "The old code takes the same in this job. So it is the machine, the environment or an earlier commit, or else `--build` does not replace the code under test.",
            ),
            Self::RenamedFrom { name, .. } => write!(f, "It was called {name}."),
            Self::NotNewAgainst(run) => write!(f, "Against run {run}, which is now its baseline, it is not new."),
            Self::Recorded(sentence) => f.write_str(sentence),
        }
    }
}

fn old_code(stage: Stage) -> &'static str {
    match stage {
        Stage::Trunk => "the earlier commit",
        Stage::Proposed => "the base",
    }
}

fn new_code(stage: Stage) -> &'static str {
    match stage {
        Stage::Trunk => "this commit",
        Stage::Proposed => "this change",
    }
}

/// What the old code does instead.
fn difference(before: Option<Status>, after: Status) -> &'static str {
    match before {
        None => "does not have this test",
        Some(Status::Skip) => "skips it",
        Some(Status::Xfail) => "has it as XFAIL",
        Some(status) if status.is_failing() && after.is_failing() => "fails in another way",
        Some(status) if status.is_failing() => "fails",
        Some(_) => "passes",
    }
}

fn on_trunk(flips: Flips) -> String {
    if flips.commits == 0 { "never seen on trunk".to_owned() } else { format!("and {flips}") }
}

fn loosened(MeasurementChange { name, before, after }: &MeasurementChange) -> Option<String> {
    let (from, to) = (before.limit?, after.limit?);
    let is_needed = after.value > from && after.value <= to;
    let effect = if is_needed { format!(", which lets {} pass", number(after.value)) } else { String::new() };
    Some(format!("The limit of {name} was raised from {} to {}{effect}.", number(from), number(to)))
}

fn drifted(MeasurementChange { name, before, after }: &MeasurementChange) -> Option<String> {
    let [from, to, limit] = [before.value.abs(), after.value.abs(), after.limit?].map(number);
    Some(format!("{name} grew from {from} to {to}, of a limit of {limit}."))
}

impl Display for Flips {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "flipped in {} of the last {} trunk runs", self.commits, self.runs)
    }
}

impl Display for MissingRun {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let commit = self.commit.short();
        match &self.changes[..] {
            [] => write!(f, "A run of {commit} in this environment would settle it."),
            changes => write!(f, "A run of {commit} with {} would settle it.", EnvironmentChange::new_side(changes)),
        }
    }
}

impl Display for IncidentTrigger {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::DeviceLost(said) => write!(f, "the device was lost: {said}"),
            Self::NoDevice(said) => write!(f, "there was no usable device: {said}"),
            Self::PoisonedContext(said) => write!(f, "a fault left the context unusable: {said}"),
            Self::HealthCheck(said) => write!(f, "the health check failed: {said}"),
        }
    }
}

impl Display for Incident {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}; it took {}", self.trigger, count(self.victims, "test"))?;
        self.runner.iter().try_for_each(|runner| write!(f, " on runner {runner}"))
    }
}

impl Display for Withdrawal {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::RunDeleted(run) => write!(f, "Run {run}, which showed it, was deleted."),
            Self::EnvironmentRetired => {
                f.write_str("Its environment was retired: no run has used it lately, and nothing shows a fix.")
            }
            Self::LaneRetired => f.write_str("Its lane was retired."),
        }
    }
}
