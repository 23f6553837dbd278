//! Finds the pairs of runs that an upgrade is judged by, on every lane.

use super::pair::ROWS;
use super::view::{Compare, Untried};
use crate::judge::Timeline;
use crate::judge::decide::state::Stack;
use crate::model::{Finding, Issue, Lane, Run, Status, Statuses, version};
use crate::report::comparison::Effect;
use crate::report::upgrade::{Versions, meant};
use crate::store::{LaneHistory, Repo, StoredLane, Want};
use crate::web::problem::Problem;
use crate::web::view::{Visit, unknown};
use jiff::Timestamp;
use std::collections::{BTreeMap, BTreeSet};

/// The runs of the default branch's code, oldest first; or of any trunk's, on a lane that has none of those.
fn of_trunk<'a>(timeline: &Timeline<'a>, repo: &Repo) -> Vec<&'a Run> {
    let on = |wanted: &dyn Fn(&str) -> bool| {
        let is_wanted =
            |run: &&Run| run.role.branch().is_none_or(|branch| wanted(branch) && !timeline.was_dropped(run));
        Vec::from_iter(timeline.runs().iter().copied().filter(is_wanted))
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
            .flat_map(|stored| stored.run.environments().flat_map(|environment| &environment.0))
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
            .flat_map(|stored| stored.run.environments().filter_map(|environment| environment.get(key)))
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
        let (versions, room, mut after) =
            (Versions { key, from, to }, visit.room((ROWS / histories.len()).max(3)), Vec::new());
        let patterns = Vec::from_iter(lanes.iter().flat_map(|lanes| lanes.split(',')).map(str::trim));
        for pattern in &patterns {
            visit.lanes(pattern).await?;
        }
        let is_asked = |lane: &Lane| patterns.is_empty() || patterns.iter().any(|pattern| lane.goes_by(pattern));
        for (StoredLane { lane, .. }, history) in &histories {
            let timeline = history.timeline();
            let runs = of_trunk(&timeline, repo);
            match versions.sides(&runs, &timeline, &repo.policy) {
                Ok(all) if is_asked(lane) => {
                    for sides in all {
                        let stacks =
                            bot.states().stacks(repo, &timeline, &[sides.old.clone(), sides.new.clone()]).await?;
                        let Ok(stacks) = <[Stack; 2]>::try_from(stacks) else { continue };
                        let shifts = bot.upgrades().upgrade_shifts(repo, &timeline, &versions, &sides).await?;
                        self.add(visit, lane, &stacks, Some(&shifts), room).await?;
                        let [_, head] = stacks;
                        after.push((lane, head));
                    }
                }
                untested => {
                    if let Err(reason) = untested
                        && is_asked(lane)
                        && !runs.is_empty()
                    {
                        self.untried.push(Untried { lane: lane.clone(), reason });
                    }
                    let stacks = bot.states().stacks_in_use(repo, &timeline, &repo.default_branch).await?;
                    after.extend(stacks.into_iter().map(|stack| (lane, stack)));
                }
            }
        }
        let blames_it = |finding: &Finding| is_asked(&finding.onset.lane) && versions.is_blamed_by(finding);
        let open = bot.store.issues(repo.id, Timestamp::MAX).await?.into_iter().filter(Issue::is_open);
        let blaming = open.filter(|issue| issue.findings.iter().any(blames_it));
        self.blamed_by = blaming.filter_map(|issue| issue.id).collect();
        self.add_needs(visit, &after).await
    }
}
