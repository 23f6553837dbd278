//! Which runs show what an upgrade changes.

use crate::judge::Timeline;
use crate::judge::places::{InEnvironment, environments};
use crate::model::{Policy, Run, version};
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
pub struct Upgrade<'a> {
    pub key: &'a str,
    pub from: BTreeSet<&'a str>,
    pub to: BTreeSet<&'a str>,
}

impl Upgrade<'_> {
    /// For each environment with the new version, its runs up to the newest, and the old version's up to the one that
    /// is most alike. `runs` are a lane's, oldest first. The error says why the lane is untested.
    pub fn pairs<'a>(
        &self,
        runs: &[&'a Run],
        timeline: &Timeline<'_>,
        policy: &Policy,
    ) -> Result<Vec<[Vec<&'a Run>; 2]>, String> {
        let value = |run: &'a Run| run.environment.get(self.key);
        let with = |values: &BTreeSet<&str>| {
            Vec::from_iter(runs.iter().copied().filter(|run| value(run).is_some_and(|value| values.contains(value))))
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
        let pair = |new: Vec<&'a Run>| {
            let head = new[new.len() - 1];
            let distance = |old: &Run| {
                old.committed.unwrap_or(old.started).duration_since(head.committed.unwrap_or(head.started)).abs()
            };
            let best = olds.iter().enumerate().rev().min_by_key(|(_, old)| {
                (!timeline.sets_usual_count(old), old.commit != head.commit, differing_keys(head, old), distance(old))
            });
            let base = olds
                .iter()
                .copied()
                .filter(|old| best.is_some_and(|(_, best)| old.same_code(best) && old.environment == best.environment));
            [base.collect(), new]
        };
        Ok(worth_comparing(&news, &olds, policy).into_iter().map(pair).collect())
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
    let likest = BTreeSet::from_iter(environments(olds, policy).into_iter().filter_map(likest));
    let wanted = news.into_iter().enumerate().filter(|(at, new)| !new.is_replaced || likest.contains(at));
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
