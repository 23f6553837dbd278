//! Which tests get a finding of their own. Of thousands that have done the same in every run, a few are named, and one
//! of those stands for the rest. Any that later does otherwise leaves it.

use super::findings::is_reportable;
use super::trunk::{Judged, Trunk};
use crate::model::{Change, Finding, Issue, Kind, Lane, Policy, Rename, Status, TestId, Verdict};
use hashbrown::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

/// Up to so many tests on a lane, all are named.
const FEW: usize = 2000;
/// The fewest that are named of a new cohort.
const NAMED: usize = 8;

pub struct NamedTests {
    /// In order.
    pub named: Vec<TestId>,
    /// By the test that stands for them.
    unnamed: HashMap<TestId, Vec<TestId>>,
}

/// Tests in cohorts, which each new fact can only split.
struct Partition {
    cohort_of: Vec<u32>,
    cohorts: u32,
}

impl Partition {
    fn split_by<F: Hash + Eq>(&mut self, facts: impl Iterator<Item = (TestId, F)>) {
        let mut new: HashMap<(u32, F), u32> = HashMap::new();
        for (test, fact) in facts {
            let Some(cohort) = self.cohort_of.get_mut(test.index()) else { continue };
            *cohort = *new.entry((*cohort, fact)).or_insert_with(|| {
                self.cohorts += 1;
                self.cohorts
            });
        }
    }
}

/// The findings on one branch of one lane.
pub fn held<'a>(issues: &'a [Issue], (lane, branch): (&Lane, &str)) -> Vec<&'a Finding> {
    let findings = issues.iter().flat_map(|issue| &issue.findings);
    findings
        .filter(|finding| finding.onset.lane == *lane && finding.onset.branch == branch && !finding.is_archived)
        .collect()
}

/// The tests that have a finding, or may get one, and both ids of each renamed one. In order.
pub fn tests_in_question<'a>(
    held: &[&Finding],
    verdicts: impl Iterator<Item = &'a Verdict>,
    renames: &[Rename],
) -> Vec<TestId> {
    let reportable = verdicts.flat_map(|verdict| &verdict.changes).filter(|change| is_reportable(change));
    let mut tests: Vec<TestId> = reportable.map(|change| change.test).collect();
    tests.extend(held.iter().flat_map(|finding| finding.tests()));
    tests.extend(renames.iter().flat_map(|rename| [rename.old, rename.new]));
    tests.sort();
    tests.dedup();
    tests
}

/// The runs right after one that was reviewed before, if they are enough to fix its failures by themselves.
fn runs_that_can_fix<'r, 'a>(
    judged: &Judged<'a>,
    later: &'r [Judged<'a>],
    policy: &Policy,
) -> Option<&'r [Judged<'a>]> {
    let is_like_it = |other: &Judged<'_>| {
        other.verdict.has_coverage()
            && other.run.environments().chain(judged.run.environments()).all(|own| *own == judged.run.environment)
    };
    later.get(..policy.clean_runs).filter(|next| !judged.is_unseen && next.iter().all(is_like_it))
}

/// Whether a plain failure has passed in all of `runs`. If no issue holds it by then, none will.
fn is_fixed_by(change: &Change, runs: &[Judged<'_>]) -> bool {
    let is_plain = change
        .evidence
        .as_ref()
        .is_some_and(|evidence| evidence.flaky.is_none() && evidence.reason.bad_runner().is_none());
    change.kind == Kind::NewFail
        && is_plain
        && runs.iter().all(|judged| judged.results.status(change.test) == Some(Status::Pass))
}

impl NamedTests {
    /// `tests` are the `tests_in_question`.
    pub fn of(
        mut tests: Vec<TestId>,
        held: &[&Finding],
        runs: &[Judged<'_>],
        renames: &[Rename],
        policy: &Policy,
    ) -> Self {
        let mut needed: HashSet<TestId> = held
            .iter()
            .flat_map(|finding| finding.tests())
            .chain(renames.iter().flat_map(|rename| [rename.old, rename.new]))
            .collect();
        for (index, judged) in runs.iter().enumerate() {
            let next = runs_that_can_fix(judged, &runs[index + 1..], policy);
            let reportable = judged.verdict.changes.iter().filter(|change| is_reportable(change));
            needed.extend(
                reportable
                    .filter(|change| !next.is_some_and(|next| is_fixed_by(change, next)))
                    .map(|change| change.test),
            );
        }
        tests.retain(|test| needed.contains(test));
        let sizes: HashMap<TestId, usize> =
            held.iter().map(|finding| (finding.test, 1 + finding.unnamed.len())).collect();
        if tests.iter().filter(|test| !sizes.contains_key(*test)).count() <= FEW
            && sizes.values().all(|size| *size == 1)
        {
            return Self { named: tests, unnamed: HashMap::new() };
        }
        let cohorts = cohorts(&tests, held, runs, renames);
        let mut named_tests = Self { named: Vec::new(), unnamed: HashMap::new() };
        let room = NAMED.max(FEW / 2 / cohorts.len());
        for mut members in cohorts {
            // A finding stays with its test, and one that has lost no test gets no company.
            members.sort_by_key(|test| !sizes.contains_key(test));
            let is_intact = sizes.get(&members[0]) == Some(&members.len());
            let unnamed = members.split_off(if is_intact { 1 } else { room.min(members.len()) });
            named_tests.unnamed.insert(members[0], unnamed);
            named_tests.named.extend(members);
        }
        named_tests.named.sort_unstable();
        named_tests
    }

    /// Lets `revise` see one finding for each named test, and none for the others.
    pub fn revise(&self, issues: &mut Vec<Issue>, trunk: &Trunk<'_>, revise: impl FnOnce(&mut Vec<Issue>)) {
        for issue in issues.iter_mut() {
            let mut parted = Vec::new();
            for finding in issue.findings.iter_mut().filter(|finding| trunk.follows(finding)) {
                let now_named = std::mem::take(&mut finding.unnamed)
                    .into_iter()
                    .filter_map(|test| Some((test, trunk.names.get(&test)?)));
                parted.extend(now_named.map(|(test, name)| Finding {
                    id: None,
                    test,
                    name: name.clone(),
                    excerpt: String::new(),
                    ..finding.clone()
                }));
            }
            issue.findings.extend(parted);
        }
        revise(issues);
        for finding in issues.iter_mut().flat_map(|issue| &mut issue.findings).filter(|finding| trunk.follows(finding))
        {
            finding.unnamed = self.unnamed.get(&finding.test).cloned().unwrap_or_default();
        }
    }
}

/// Two tests are in one cohort if they have the same findings, and in each run the same status and evidence.
fn cohorts(tests: &[TestId], held: &[&Finding], runs: &[Judged<'_>], renames: &[Rename]) -> Vec<Vec<TestId>> {
    let mut partition = Partition { cohort_of: vec![0; tests.last().map_or(0, |last| last.index() + 1)], cohorts: 0 };
    let renamed = renames.iter().flat_map(|rename| [rename.old, rename.new]);
    partition
        .split_by(renamed.chain(runs.iter().filter_map(|judged| judged.run.harness_case)).map(|test| (test, test)));
    held.iter().for_each(|finding| partition.split_by(finding.tests().map(|test| (test, ()))));
    for Judged { run, verdict, results, .. } in runs {
        for outer in &run.nesting.outer_tests {
            partition.split_by(outer.passed.iter().chain(outer.failed.iter()).map(|test| (test, ())));
        }
        partition.split_by(tests.iter().map(|test| (*test, results.status(*test))));
        let red = verdict.changes.iter().take_while(|change| change.kind.is_newly_red());
        partition.split_by(
            red.map(|change| (change.test, (change.kind, change.after, change.evidence.as_ref().map(Arc::as_ptr)))),
        );
    }
    let mut members: HashMap<u32, Vec<TestId>> = HashMap::new();
    tests.iter().for_each(|test| members.entry(partition.cohort_of[test.index()]).or_default().push(*test));
    members.into_values().collect()
}
