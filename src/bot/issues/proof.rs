//! Gathers trunk's results for the marks that an issue says are outdated.

use crate::bot::judging::states::MOST_RUNS;
use crate::bot::judging::verdicts::Verdicts;
use crate::judge::decide::recent::RecentRuns;
use crate::judge::runs::in_use::{InEnvironment, environments};
use crate::mend::{Proof, Source, TestedOn};
use crate::model::{Cause, Issue, Kind, Lane, Run, Status, Statuses, TestId};
use crate::store::{Packed, Repo, Store, StoredLane, Want};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// One lane in one environment, before its tests have their names.
struct Unnamed {
    place: TestedOn,
    /// As the harness reported them, by each test's id.
    statuses: Vec<Option<Status>>,
    results: Packed,
}

/// The file that a test's id names, if any.
fn file_of(test: &str) -> Option<String> {
    Some(Source::of(test)?.path()?.to_owned())
}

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
        // Suites that differ only in their compiler or backend share the tests' files, and so their marks.
        let files = BTreeSet::from_iter(proof.sought.iter().filter_map(|test| file_of(test)));
        let mut by_suite = BTreeMap::<String, Vec<Unnamed>>::new();
        for lane in self.store.lanes(repo.id).await? {
            if !lane.retired && (suites.contains(&lane.lane.suite) || !files.is_empty()) {
                by_suite.entry(lane.lane.suite.clone()).or_default().extend(self.places(repo, &lane).await?);
            }
        }
        for (suite, places) in by_suite {
            let statuses = places.iter().flat_map(|place| (0..).map(TestId::at).zip(&place.statuses));
            let mut notable = Vec::from_iter(
                statuses.filter(|(_, status)| !matches!(status, None | Some(Status::Pass))).map(|(test, _)| test),
            );
            notable.extend(xpasses().filter(|finding| finding.onset.lane.suite == suite).map(|finding| finding.test));
            let names = self.store.names_of(repo.id, &suite, notable).await?;
            let is_beside_sought = |name: &str| file_of(name).is_some_and(|file| files.contains(&file));
            if !suites.contains(&suite) && !names.values().any(|name| is_beside_sought(name)) {
                continue;
            }
            for Unnamed { mut place, statuses, results } in places {
                for (test, name) in &names {
                    // A third of a conformance suite is skipped. Only lit's skips tell of features.
                    let is_lit = matches!(Source::of(name), Some(Source::Lit { .. }));
                    let is_told = |status: &Status| {
                        status.ran() || is_lit || proof.sought.contains(name) || is_beside_sought(name)
                    };
                    if let Some(status) = statuses.get(test.index()).copied().flatten().filter(is_told) {
                        place.add(name.clone(), status, &results.detail(*test)?.message);
                    }
                }
                proof.places.push(place);
            }
        }
        Ok(proof)
    }

    /// One for each of a lane's environments on the default branch.
    async fn places(&self, repo: &Repo, lane: &StoredLane) -> Result<Vec<Unnamed>> {
        let history = self.store.history(repo.id, lane.id).await?;
        let timeline = history.timeline();
        let all = environments(&timeline.latest(&repo.default_branch, MOST_RUNS), &repo.policy);
        let mut places = Vec::new();
        for InEnvironment { runs, is_replaced, .. } in &all {
            let recent = &runs[runs.len().saturating_sub(repo.policy.baseline_window)..];
            let briefs = self.verdicts.briefs(repo, &timeline, recent).await?;
            let whole = recent.iter().zip(&briefs);
            let whole = Vec::from_iter(whole.filter(|(run, brief)| !run.is_filtered() && brief.verdict.has_coverage()));
            let speaking: Vec<&Run> = if whole.is_empty() {
                recent[recent.len() - 1..].to_vec()
            } else {
                whole.iter().map(|(run, _)| **run).collect()
            };
            let last = speaking[speaking.len() - 1];
            let by_run = self.store.results(&Vec::from_iter(speaking.iter().map(|run| run.id)), Want::Statuses).await?;
            let results = self.store.results(&[last.id], Want::Details).await?.remove(&last.id).unwrap_or_default();
            let recent = RecentRuns::new(&speaking, &repo.policy);
            let sets = Packed::status_sets(&Vec::from_iter(by_run.values()));
            let of_test = |test: TestId| {
                let status = results.status(test)?;
                let is_luck = status.is_passing()
                    && sets[test.index()].is_mixed()
                    && recent.passes_by_chance(|run| by_run[&run.id].status(test));
                // What an expectation made of a result says nothing of the marks in the test's file.
                let expected = results.detail(test).ok().and_then(|detail| detail.expected.as_ref());
                Some(if is_luck { Status::Flaky } else { expected.map_or(status, |expected| expected.reported) })
            };
            let mut statuses = Vec::from_iter((0..results.span()).map(TestId::at).map(of_test));
            let changes = whole.last().into_iter().flat_map(|(_, brief)| &brief.verdict.changes);
            changes
                .filter(|change| change.kind == Kind::NewXpass && change.cause() == Some(Cause::Flaky))
                .for_each(|change| statuses[change.test.index()] = Some(Status::Flaky));
            let other = all.iter().map(|other| other.runs[0]).find(|other| other.id != runs[0].id);
            let place = place(&lane.lane, last, other, *is_replaced, !whole.is_empty());
            places.push(Unnamed { place, statuses, results });
        }
        Ok(places)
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
        lit: run.lit.clone(),
        time: Some(run.began()),
        ..TestedOn::default()
    }
}
