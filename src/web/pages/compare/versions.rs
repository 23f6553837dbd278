//! Finds the pairs of runs that an upgrade is judged by, on every lane.

use super::pair::ROWS;
use super::view::{Compare, Untried};
use crate::judge::Timeline;
use crate::judge::state::Stack;
use crate::model::{Lane, Run, Status, Statuses, version};
use crate::report::comparison::Effect;
use crate::report::upgrade::{Upgrade, meant};
use crate::store::{LaneHistory, Repo, StoredLane, Want};
use crate::web::problem::Problem;
use crate::web::view::{Visit, unknown};
use std::collections::{BTreeMap, BTreeSet};

/// The runs of the default branch's code, oldest first; or of any trunk's, on a lane that has none of those.
fn of_trunk<'a>(timeline: &Timeline<'a>, repo: &Repo) -> Vec<&'a Run> {
    let on = |wanted: &dyn Fn(&str) -> bool| {
        Vec::from_iter(timeline.runs().iter().copied().filter(|run| run.role.branch().is_none_or(wanted)))
    };
    Some(on(&|branch| branch == repo.default_branch))
        .filter(|runs| !runs.is_empty())
        .unwrap_or_else(|| on(&|branch| repo.tracks(branch)))
}

pub(super) fn choices(histories: &[(StoredLane, LaneHistory)]) -> BTreeMap<String, Vec<String>> {
    let mut changed: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    for (_, history) in histories {
        let mut own: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
        history
            .runs
            .iter()
            .flat_map(|stored| &stored.run.environment.0)
            .for_each(|(key, value)| _ = own.entry(key).or_default().insert(value));
        own.into_iter()
            .filter(|(_, values)| values.len() > 1)
            .for_each(|(key, values)| changed.entry(key).or_default().extend(values));
    }
    let listed = changed.into_iter().take(12).map(|(key, values)| {
        let mut values: Vec<String> = values.into_iter().cloned().collect();
        values.sort_by_cached_key(|value| version::sort_key(value));
        (key.clone(), values.split_off(values.len().saturating_sub(60)))
    });
    listed.collect()
}

impl Compare {
    /// Notes where each mark is still needed, by the state of each lane after the upgrade.
    async fn add_needs(&mut self, visit: &Visit, after: &[(&Lane, Stack)]) -> Result<(), Problem> {
        let Some(listing) = self.effects.iter_mut().find(|listing| listing.effect == Effect::XfailCanGo) else {
            return Ok(());
        };
        let runs = Vec::from_iter(after.iter().flat_map(|(_, stack)| stack.layers()).map(|layer| layer.run.id));
        let tests = Vec::from_iter(listing.changes.iter().map(|change| change.test.id));
        let results = visit.app.bot.store.results_of(&runs, Want::Statuses, &tests).await?;
        for change in &mut listing.changes {
            let needs_it = |(lane, stack): &&(&Lane, Stack)| {
                let state = || stack.test_state(|run| results[&run].status(change.test.id));
                lane.suite == self.pairs[change.pair].lane.suite
                    && state().is_some_and(|(status, _)| status.is_failing() || status == Status::Xfail)
            };
            change.still_needed_on = after.iter().filter(needs_it).map(|(lane, _)| Lane::clone(lane)).collect();
        }
        Ok(())
    }

    pub(super) async fn add_upgrade(
        &mut self,
        visit: &Visit,
        key: &str,
        versions: [&str; 2],
        lanes: Option<&str>,
    ) -> Result<(), Problem> {
        let ((bot, repo), histories) = (visit.parts(), visit.histories(|_| true).await?);
        let known = histories
            .iter()
            .flat_map(|(_, history)| history.runs.iter())
            .filter_map(|stored| stored.run.environment.get(key))
            .collect();
        let [from, to] = versions.map(|wanted| meant(&known, wanted));
        if let Some((never, _)) = versions.iter().zip([&from, &to]).find(|(_, values)| values.is_empty()) {
            let mut choices = choices(&histories);
            return Err(choices
                .remove(key)
                .map_or_else(|| unknown("changed key", key, choices.keys()), |values| unknown(key, never, values)));
        }
        if let Some(both) = from.intersection(&to).next() {
            return Err(Problem::bad_request(format!("Choose two different versions: both can mean {both}.")));
        }
        self.question = format!("{key} {} → {}", versions[0], versions[1]);
        let (upgrade, room, mut after) =
            (Upgrade { key, from, to }, visit.room((ROWS / histories.len()).max(3)), Vec::new());
        for (StoredLane { lane, .. }, history) in &histories {
            let (timeline, is_asked) = (history.timeline(), lanes.is_none_or(|pattern| lane.matches(pattern.trim())));
            let runs = of_trunk(&timeline, repo);
            match upgrade.pairs(&runs, &timeline, &repo.policy) {
                Ok(pairs) if is_asked => {
                    for pair in pairs {
                        let Ok(stacks) = <[Stack; 2]>::try_from(bot.stacks(repo, &timeline, &pair).await?) else {
                            continue;
                        };
                        self.add(visit, lane, &stacks, room).await?;
                        let [_, head] = stacks;
                        after.push((lane, head));
                    }
                }
                untested => {
                    self.untried.extend(
                        untested
                            .err()
                            .filter(|_| is_asked && !runs.is_empty())
                            .map(|reason| Untried { lane: lane.clone(), reason }),
                    );
                    after.extend(
                        bot.branch_state(repo, &timeline, &repo.default_branch)
                            .await?
                            .places
                            .into_iter()
                            .map(|place| (lane, place.stack)),
                    );
                }
            }
        }
        self.add_needs(visit, &after).await
    }
}
