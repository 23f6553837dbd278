//! Adds what differs between two stacks of one suite.

use super::view::{Compare, Difference, Listing, Pair};
use crate::bot::UpgradeShifts;
use crate::judge::ResultsByRun;
use crate::judge::decide::state::{Layer, Stack};
use crate::judge::decide::upgrade::{Setback, Shift};
use crate::model::text::shorten;
use crate::model::{Kind, Lane, Statuses, TestId};
use crate::report::comparison::{Effect, Side, effects, speed_of_pair, with_shift};
use crate::report::published::sentences;
use crate::store::{Packed, Want};
use crate::web::problem::Problem;
use crate::web::site::{Named, RunSummary};
use crate::web::view::Visit;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use tokio::task::block_in_place;

/// How many tests a list has, of all lanes together.
pub(super) const ROWS: usize = 100;

/// Why a side says less than it should.
fn problems(stack: &Stack) -> Vec<String> {
    let said = |Layer { run, gist, .. }: &Layer| {
        let why = if gist.problems.is_empty() { vec![gist.to_string()] } else { sentences(&gist.problems) };
        Vec::from_iter(why.into_iter().take(2).map(|why| format!("run {}: {why}", run.id)))
    };
    let filtered =
        stack.unfiltered().is_none().then(|| format!("run {}: only some tests were asked for", stack.top().run.id));
    stack.incomplete().map(said).into_iter().flatten().chain(filtered).collect()
}

impl Compare {
    /// `room` is how many tests each list may have of this pair.
    pub(super) async fn add(
        &mut self,
        visit: &Visit,
        lane: &Lane,
        stacks: &[Stack; 2],
        upgrade: Option<&UpgradeShifts>,
        room: usize,
    ) -> Result<(), Problem> {
        let ((bot, repo), layers) = (visit.parts(), || stacks.iter().flat_map(Stack::layers));
        let [base, head] = stacks.each_ref().map(|stack| &stack.top().run);
        let results = bot.store.results(&Vec::from_iter(layers().map(|layer| layer.run.id)), Want::Durations).await?;
        let mut verdicts = HashMap::new();
        for Layer { run, .. } in
            layers().filter(|layer| !layer.gist.excused.is_empty() || layer.gist.tally.of(Kind::NewFlaky) > 0)
        {
            verdicts.insert(
                run.id,
                bot.verdicts().verdict(repo, &visit.access.run(&visit.app, &run.id.to_string()).await?).await?,
            );
        }
        let mut differing = Vec::from_iter(
            verdicts
                .values()
                .flat_map(|verdict| &verdict.changes)
                .filter(|change| change.cause().is_some())
                .map(|change| change.test),
        );
        for layer in layers().filter(|layer| layer.run.id != base.id) {
            differing.extend(block_in_place(|| results[&layer.run.id].differing(&results[&base.id]))?);
        }
        differing.extend(upgrade.iter().flat_map(|upgrade| upgrade.tests.keys().chain(upgrade.speeds.keys())));
        differing.sort_unstable();
        differing.dedup();

        let mut found: BTreeMap<Effect, (usize, Vec<Difference>)> = BTreeMap::new();
        let list = |results: &ResultsByRun<'_>| {
            let [before, after] = stacks.each_ref().map(|stack| Side { stack, results, verdicts: &verdicts });
            let by_status = |test: TestId| match upgrade.map(|upgrade| upgrade.tests.get(&test)) {
                Some(Some((shift, said))) => with_shift(effects(&before, &after, test), *shift, said),
                Some(None) => with_shift(effects(&before, &after, test), Shift::default(), ""),
                None => effects(&before, &after, test),
            };
            let speed = |test: TestId| match upgrade {
                Some(upgrade) => upgrade.speeds.get(&test).cloned(),
                None => speed_of_pair(&before, &after, test, &repo.policy),
            };
            let of_test = |test: TestId| {
                by_status(test)
                    .into_iter()
                    .chain(speed(test).map(|(kind, speed)| (Effect::of_speed(kind), speed.to_string())))
            };
            for (id, (effect, remark)) in
                differing.into_iter().flat_map(|test| of_test(test).map(move |found| (test, found)))
            {
                let (count, listed) = found.entry(effect).or_default();
                *count += 1;
                listed.extend((*count <= room).then(|| Difference {
                    test: Named { id, name: String::new() },
                    pair: self.pairs.len(),
                    before: before.status(id),
                    after: after.status(id),
                    remark: shorten(&remark, 200),
                    still_needed_on: BTreeSet::new(),
                }));
            }
        };
        block_in_place(|| Packed::read_all(&results, list))?;
        let listed = found.values().flat_map(|(_, listed)| listed).map(|change| change.test.id).collect();
        let names = bot.store.names_of(repo.id, &lane.suite, listed).await?;
        let lost_coverage = upgrade.and_then(|upgrade| upgrade.lost_coverage).filter(|lost| lost.of > 1);
        let lost_coverage = lost_coverage.map(|Setback { red, of, .. }| {
            format!("{red} of the last {of} runs with the new version lost the device, or lacked coverage")
        });
        let scattered = upgrade.and_then(|upgrade| upgrade.scattered_failures).map(|Setback { red, of, .. }| {
            format!("{red} of the last {of} runs with the new version had a new failure")
        });
        let past_limit = |wanted: Kind| {
            let speeds = upgrade.iter().flat_map(|upgrade| upgrade.speeds.values());
            speeds.filter(|(kind, speed)| *kind == wanted && speed.blocks(&repo.policy)).count()
        };
        self.pairs.push(Pair {
            lane: lane.clone(),
            base: RunSummary::of(base),
            head: RunSummary::of(head),
            code_differs: !base.same_code(head),
            environment_changes: head.environment.changes_since(&base.environment),
            problems: stacks.iter().flat_map(problems).chain(lost_coverage).chain(scattered).collect(),
            incomplete: stacks.each_ref().map(|stack| stack.incomplete().is_some()),
            breaks: found.get(&Effect::Breaks).map_or(0, |(count, _)| *count),
            slower: past_limit(Kind::Slower),
            maybe_slower: past_limit(Kind::MaybeSlower),
        });
        for (effect, (count, mut changes)) in found {
            changes
                .iter_mut()
                .for_each(|change| change.test.name = names.get(&change.test.id).cloned().unwrap_or_default());
            match self.effects.binary_search_by_key(&effect, |listing| listing.effect) {
                Ok(at) => {
                    self.effects[at].count += count;
                    self.effects[at].changes.append(&mut changes);
                }
                Err(at) => self.effects.insert(at, Listing { effect, count, changes }),
            }
        }
        Ok(())
    }
}
