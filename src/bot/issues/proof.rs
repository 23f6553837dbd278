//! Gathers trunk's results for the marks that an issue says are outdated.

use crate::bot::judging::states::MOST_RUNS;
use crate::bot::judging::verdicts::Verdicts;
use crate::judge::decide::recent::RecentRuns;
use crate::judge::runs::in_use::{InEnvironment, environments};
use crate::mend::{Proof, TestedOn, function};
use crate::model::{Cause, Issue, Kind, Lane, Run, Status, Statuses, TestId};
use crate::store::Store;
use crate::store::{Packed, Repo, Want};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

pub struct Proofs<'a> {
    pub store: &'a Store,
    pub verdicts: Verdicts<'a>,
}

impl Proofs<'_> {
    pub async fn proof(&self, repo: &Repo, issue: &Issue) -> Result<Proof> {
        let xpasses = || {
            issue
                .still_red()
                .filter(|finding| finding.kind == Kind::NewXpass && finding.onset.branch == repo.default_branch)
        };
        let suites = BTreeSet::from_iter(xpasses().map(|finding| &finding.onset.lane.suite));
        let mut proof = Proof { sought: xpasses().map(|finding| finding.name.clone()).collect(), places: Vec::new() };
        let (mut by_id, mut notable) = (Vec::new(), BTreeMap::<String, BTreeSet<TestId>>::new());
        for lane in self
            .store
            .lanes(repo.id)
            .await?
            .into_iter()
            .filter(|lane| !lane.retired && suites.contains(&lane.lane.suite))
        {
            let history = self.store.history(repo.id, lane.id).await?;
            let timeline = history.timeline();
            let all = environments(&timeline.latest(&repo.default_branch, MOST_RUNS), &repo.policy);
            for InEnvironment { runs, is_replaced, .. } in &all {
                let recent = &runs[runs.len().saturating_sub(repo.policy.baseline_window)..];
                let briefs = self.verdicts.briefs(repo, &timeline, recent).await?;
                let whole = recent
                    .iter()
                    .zip(&briefs)
                    .filter(|(run, brief)| !run.is_filtered() && brief.verdict.has_coverage());
                let whole = Vec::from_iter(whole);
                let speaking: Vec<&Run> = if whole.is_empty() {
                    recent[recent.len() - 1..].to_vec()
                } else {
                    whole.iter().map(|(run, _)| **run).collect()
                };
                let results =
                    self.store.results(&Vec::from_iter(speaking.iter().map(|run| run.id)), Want::Statuses).await?;
                let last = speaking[speaking.len() - 1];
                let recent = RecentRuns::new(&speaking, &repo.policy);
                let sets = Packed::status_sets(&Vec::from_iter(results.values()));
                let of_test = |test: TestId| {
                    let (status, is_mixed) = (results[&last.id].status(test)?, sets[test.index()].is_mixed());
                    let is_luck =
                        status.is_passing() && is_mixed && recent.passes_by_chance(|run| results[&run.id].status(test));
                    Some(if is_luck { Status::Flaky } else { status })
                };
                let mut statuses = Vec::from_iter((0..results[&last.id].span()).map(TestId::at).map(of_test));
                let changes = whole.last().into_iter().flat_map(|(_, brief)| &brief.verdict.changes);
                changes
                    .filter(|change| change.kind == Kind::NewXpass && change.cause() == Some(Cause::Flaky))
                    .for_each(|change| statuses[change.test.index()] = Some(Status::Flaky));

                let odd = (0..)
                    .map(TestId::at)
                    .zip(&statuses)
                    .filter(|(_, status)| !matches!(status, None | Some(Status::Pass)));
                notable.entry(lane.lane.suite.clone()).or_default().extend(odd.map(|(test, _)| test));
                let other = all.iter().map(|other| other.runs[0]).find(|other| other.id != runs[0].id);
                by_id.push((place(&lane.lane, last, other, *is_replaced, !whole.is_empty()), statuses));
            }
        }

        let functions = BTreeSet::from_iter(proof.sought.iter().map(|name| function(name)));
        for (suite, tests) in notable {
            let names = self.store.names_of(repo.id, &suite, tests.into_iter().collect()).await?;
            for (place, statuses) in
                by_id.iter().filter(|(place, _)| place.lane.as_ref().is_some_and(|lane| lane.suite == suite))
            {
                let tests = names.iter().filter_map(|(test, name)| Some((name, (*statuses.get(test.index())?)?)));
                // A third of a conformance suite is skipped.
                let tests = tests.filter(|(name, status)| status.ran() || functions.contains(function(name)));
                proof.places.push(TestedOn {
                    tests: tests.map(|(name, status)| (name.clone(), status)).collect(),
                    ..place.clone()
                });
            }
        }
        Ok(proof)
    }
}

/// `other` is a run of the lane in another environment.
fn place(lane: &Lane, run: &Run, other: Option<&Run>, is_replaced: bool, is_whole: bool) -> TestedOn {
    let with = other.map(|other| format!(" with {}", run.environment.contrast(&other.environment))).unwrap_or_default();
    TestedOn {
        name: lane.short_name() + &with,
        lane: Some(lane.clone()),
        environment: run.environment.clone(),
        command: run.command.clone(),
        commit: Some(run.commit.clone()),
        is_replaced,
        is_whole,
        hides_xfail: run.hides_xfail,
        tests: BTreeMap::new(),
    }
}
