//! Which runs show what an upgrade changes.

use crate::judge::Timeline;
use crate::judge::runs::in_use::{InEnvironment, environments};
use crate::model::{Cause, Environment, Finding, Kind, Policy, Run, version};
use std::collections::BTreeSet;

/// Those of the `known` values that someone means by `wanted`: that very one, or else those that it is short for.
pub fn meant<'a>(known: &BTreeSet<&'a str>, wanted: &str) -> BTreeSet<&'a str> {
    let is_short_for = |value: &&str| {
        let starts =
            |text: &str| text.strip_prefix(wanted).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
        // Intel names a driver by its build alone.
        let is_its_build = !wanted.contains('.') && version::compare(value, wanted).is_some_and(|order| order.is_eq());
        starts(value) || starts(value.trim_start_matches(|c: char| !c.is_ascii_digit())) || is_its_build
    };
    known.get(wanted).map_or_else(|| known.iter().copied().filter(is_short_for).collect(), |exact| [*exact].into())
}

/// From some values of a key to others.
pub struct Versions<'a> {
    pub key: &'a str,
    pub from: BTreeSet<&'a str>,
    pub to: BTreeSet<&'a str>,
}

/// The runs of one new environment, and those of the old one that is most alike, up to about the same code. Oldest first.
pub struct Sides<'a> {
    pub old: Vec<&'a Run>,
    pub new: Vec<&'a Run>,
}

impl Versions<'_> {
    pub fn is_new(&self, environment: &Environment) -> bool {
        environment.get(self.key).is_some_and(|value| self.to.contains(value))
    }

    /// Whether a finding that is not settled came with the new version, and not with the code alone.
    pub fn is_blamed_by(&self, finding: &Finding) -> bool {
        let came_with_it = finding.onset.environment_changes.iter().any(|change| change.key == self.key);
        let is_its_cause = matches!(finding.cause, Cause::Environment | Cause::Both | Cause::Unknown);
        matches!(finding.kind, Kind::NewFail | Kind::Slower)
            && !finding.standing.is_settled()
            && is_its_cause
            && came_with_it
            && self.is_new(&finding.onset.environment)
    }

    /// `runs` are a lane's, oldest first. The error says why the lane is untested.
    pub fn sides<'a>(
        &self,
        runs: &[&'a Run],
        timeline: &Timeline<'_>,
        policy: &Policy,
    ) -> Result<Vec<Sides<'a>>, String> {
        let value = |run: &'a Run| run.environment.get(self.key);
        let with = |values: &BTreeSet<&str>| {
            let has_it =
                |environment: &Environment| environment.get(self.key).is_some_and(|value| values.contains(value));
            Vec::from_iter(runs.iter().copied().filter(|run| run.environments().any(has_it)))
        };
        let (olds, news) = (with(&self.from), with(&self.to));
        match (olds.is_empty(), news.is_empty(), runs.iter().rev().find_map(|run| value(run))) {
            (.., None) => return Err(format!("it records no {}", self.key)),
            (false, true, _) => return Err("it has not run the new version".to_owned()),
            (true, true, Some(other)) => return Err(format!("it has run neither, and is on {other}")),
            (true, false, _) => {
                return Err("it has run the new version, and not the old one to compare with".to_owned());
            }
            (false, false, _) => {}
        }
        let sides = |new: Vec<&'a Run>| {
            let head = new[new.len() - 1];
            let date = |run: &Run| timeline.time(&run.commit).unwrap_or(run.time);
            let best = olds.iter().rev().min_by_key(|old| {
                let has_new_shard = old.environments().any(|environment| self.is_new(environment));
                let distance = date(old).duration_since(date(head)).abs();
                (
                    has_new_shard,
                    !timeline.sets_usual_count(old),
                    old.commit != head.commit,
                    differing_keys(head, old),
                    distance,
                )
            })?;
            let is_alike = |old: &Run| {
                old.environments()
                    .all(|own| best.environments().any(|other| policy.soft_environment.same_environment(own, other)))
            };
            let end = olds.iter().rposition(|old| old.same_code(best))?;
            Some(Sides { old: olds[..=end].iter().copied().filter(|old| is_alike(old)).collect(), new })
        };
        Ok(worth_comparing(&news, &olds, policy).into_iter().filter_map(sides).collect())
    }
}

fn differing_keys(run: &Run, other: &Run) -> usize {
    run.environment.0.iter().filter(|(key, value)| other.environment.0.get(*key) != Some(*value)).count()
}

/// The runs of each new environment that is in use, or is the likest to an old one. Two that are used side by side
/// can look as if the later had replaced the earlier.
fn worth_comparing<'a>(news: &[&'a Run], olds: &[&Run], policy: &Policy) -> Vec<Vec<&'a Run>> {
    let news = environments(news, policy);
    let likest =
        |old: InEnvironment<'_>| (0..news.len()).rev().min_by_key(|at| differing_keys(news[*at].runs[0], old.runs[0]));
    let likest =
        BTreeSet::from_iter(environments(olds, policy).into_iter().filter(|old| old.is_in_use).filter_map(likest));
    let wanted = news.into_iter().enumerate().filter(|(at, new)| new.is_in_use || likest.contains(at));
    wanted.map(|(_, new)| new.runs).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_version_that_was_recorded_stands_for_itself_alone() {
        let known = [
            "1.3.30049.120000",
            "1.3.30049.600000",
            "550.54",
            "550.54.15",
            "550.541",
            "24.0-0ubuntu0.1",
            "24.0-0ubuntu0.2",
        ];
        let meant = |wanted| Vec::from_iter(super::meant(&known.into(), wanted));
        known.iter().for_each(|value| assert_eq!(meant(value), [*value]));
        assert_eq!(
            (meant("24.0").len(), meant("30049").len(), meant("1.3.30049.7").len(), meant("550.5").len()),
            (2, 2, 0, 0)
        );
    }
}
