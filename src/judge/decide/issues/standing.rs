//! Whether a finding has been fixed. Passes beside an environment that still fails do not fix it.

use super::trunk::{Judged, Trunk};
use crate::judge::infer::odds::passes_to_disprove;
use crate::judge::runs::environment::{EnvironmentId, is_retired};
use crate::model::{Cause, Finding, Kind, Pattern, Standing, Status, Withdrawal};
use jiff::Timestamp;

/// What one run says of a finding.
enum Sign {
    Red,
    /// Red, and marked as expected.
    Marked,
    /// Skipped or removed.
    Gone,
    Clean,
}

/// An environment in which the test has failed.
struct FailedIn {
    environment: EnvironmentId,
    last_run: Timestamp,
    is_clean: bool,
}

/// Whether a status is the opposite of what a finding is about.
pub fn is_clean(status: Status, finding: &Finding) -> bool {
    match (status, finding.kind) {
        (Status::Pass, _) | (Status::Xfail, Kind::NewXpass) | (Status::Xpass, Kind::NewFail) => true,
        (Status::Flaky, _) => !matches!(finding.pattern, Pattern::Flaky(_)),
        _ => false,
    }
}

fn sign(trunk: &Trunk<'_>, index: usize, finding: &Finding) -> Option<Sign> {
    let (judged, status) = (&trunk.runs[index], trunk.status(index, finding));
    let is_about_runner = matches!(finding.pattern, Pattern::OnRunner(_));
    let is_down_to_machine = || {
        trunk.blames_machine[index]
            && judged.verdict.red_change_with(Cause::Machine, trunk.id_in(index, finding.test)).is_some()
    };
    let sign = match status {
        None if !trunk.would_report(index, finding) => return None,
        None | Some(Status::Skip) => Sign::Gone,
        Some(_) if finding.kind == Kind::Slower => sign_of_speed(trunk, index, finding)?,
        Some(status) if is_clean(status, finding) => Sign::Clean,
        Some(Status::Xfail) => Sign::Marked,
        Some(_) => return (is_about_runner || !is_down_to_machine()).then_some(Sign::Red),
    };
    judged.verdict.has_coverage().then_some(sign)
}

/// An environment that was in use before may always have been slower, so it can only show the speed to be back.
fn sign_of_speed(trunk: &Trunk<'_>, index: usize, finding: &Finding) -> Option<Sign> {
    let (Judged { run, results, .. }, onset) = (trunk.runs[index], &finding.onset);
    let timing = results.timing(trunk.id_in(index, finding.test))?;
    let is_here = trunk.environment(index, onset.shard) == trunk.environment_of(onset);
    match finding.slowdown.as_ref()?.is_over(run.runner(None), timing)? {
        true => Some(Sign::Clean),
        false => (is_here || is_upgrade(trunk, index, finding)).then_some(Sign::Red),
    }
}

/// The runs after a finding's first bad one that can speak for it.
fn runs_since(trunk: &Trunk<'_>, finding: &Finding) -> impl Iterator<Item = usize> {
    let ends = [Some(&finding.onset.first_bad), finding.onset.last_good.as_ref()];
    let start = ends.into_iter().flatten().find_map(|(run, _)| trunk.index_of(*run)).map_or(0, |index| index + 1);
    (start..trunk.runs.len()).filter(|index| match &finding.pattern {
        Pattern::OnRunner(runner) => {
            trunk.runs[*index].run.parts.iter().any(|part| part.runner.as_ref() == Some(runner))
        }
        Pattern::Always | Pattern::Flaky(_) => true,
    })
}

/// Whether a run's environment has come since a finding began. A return to an older one is a rollback, and no fix.
fn is_upgrade(trunk: &Trunk<'_>, index: usize, finding: &Finding) -> bool {
    let onset = &finding.onset;
    let now = trunk.runs[index].run.environment_of(onset.shard);
    !trunk.ran_before(trunk.environment(index, onset.shard), onset)
        && onset.environment_changes.iter().all(|change| now.get(&change.key) != change.before.as_deref())
}

/// How a finding stands after the trunk's runs.
pub struct Course {
    pub standing: Standing,
    clean_runs: usize,
}

impl Course {
    pub fn record_in(self, finding: &mut Finding) {
        (finding.standing, finding.clean_runs) = (self.standing, self.clean_runs);
    }
}

pub fn course(finding: &Finding, trunk: &Trunk<'_>) -> Course {
    let needed = match finding.pattern {
        Pattern::Flaky(flips) => passes_to_disprove(flips, trunk.policy),
        Pattern::Always | Pattern::OnRunner(_) => trunk.policy.clean_runs,
    };
    let first_bad = trunk.index_of(finding.onset.first_bad.0).map(|index| trunk.runs[index].run.time);
    // A run that is older than the window counts as at its start, or else a deleted one would retire its environment.
    let start = first_bad.or(trunk.runs.first().map(|oldest| oldest.run.time)).unwrap_or(Timestamp::MIN);
    let own = trunk.environment_of(&finding.onset);
    let mut failed_in = vec![FailedIn { environment: own, last_run: start, is_clean: false }];
    let is_awaited = |all: &[FailedIn]| all.iter().any(|one| !one.is_clean && trunk.in_use.contains(&one.environment));
    let (mut standing, mut clean_runs, mut last_clean) = (Standing::Open, 0, None);
    for index in runs_since(trunk, finding) {
        let run = trunk.runs[index].run;
        // A flake, or a runner's fault, can show in any environment.
        let environment =
            if finding.pattern == Pattern::Always { trunk.environment(index, finding.onset.shard) } else { own };
        let is_left = !is_awaited(&failed_in);
        let mut here = failed_in.iter_mut().find(|failed| failed.environment == environment);
        if let Some(here) = &mut here {
            here.last_run = run.time;
        }
        // One commit in a whole fleet is one try of a fix.
        let is_new_try = last_clean.is_none_or(|(commit, other)| commit != &run.commit || other == environment);
        let has_failed_elsewhere = here.is_some() && environment != own;
        match (sign(trunk, index, finding), here) {
            (Some(sign @ (Sign::Red | Sign::Marked)), _) => {
                // An environment that passes while another fails is no longer part of it.
                failed_in.retain(|other| !other.is_clean && other.environment != environment);
                failed_in.push(FailedIn { environment, last_run: run.time, is_clean: false });
                (standing, clean_runs) =
                    (if matches!(sign, Sign::Red) { Standing::Open } else { Standing::Disabled }, 0);
            }
            (Some(Sign::Gone), Some(_)) => (standing, clean_runs) = (Standing::Disabled, 0),
            (Some(Sign::Clean), Some(here)) => {
                (here.is_clean, standing, clean_runs) =
                    (true, Standing::Open, clean_runs + usize::from(is_new_try || clean_runs == 0));
                last_clean = Some((&run.commit, environment));
            }
            (Some(Sign::Clean), None)
                if is_left && (finding.kind == Kind::Slower || is_upgrade(trunk, index, finding)) =>
            {
                (standing, clean_runs) = (Standing::Open, clean_runs + 1);
            }
            (Some(Sign::Gone | Sign::Clean), None) | (None, _) => continue,
        }
        if clean_runs >= needed && !is_awaited(&failed_in) {
            let changes = run.environment_of(finding.onset.shard).changes_since(&finding.onset.environment);
            let changes = if has_failed_elsewhere { Vec::new() } else { changes };
            return Course { standing: Standing::Fixed(changes), clean_runs };
        }
    }
    let newest = trunk.runs.iter().map(|judged| judged.run.time).max().unwrap_or(start);
    let has_retired = failed_in.iter().all(|failed| is_retired(failed.last_run, newest, trunk.policy));
    let standing = if has_retired { Standing::Withdrawn(Withdrawal::EnvironmentRetired) } else { standing };
    // A flake is clean most of the time, and passes in one environment do not count while another fails.
    let is_on_its_way = finding.pattern == Pattern::Always && clean_runs < needed;
    Course { standing, clean_runs: if is_on_its_way { clean_runs } else { 0 } }
}
