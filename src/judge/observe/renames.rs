//! A renamed test is the same test. The rules see all its results under the id that it has in the head.

use super::pairing::pair;
use super::results::ResultsByRun;
use crate::judge::runs::context::Context;
use crate::model::{Change, Detail, Evidence, Kind, Outcomes, Reason, Rename, Run, RunId, Status, Statuses, TestId};
use crate::model::{Failure, Likeness};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// The tests of one context that have several ids.
#[derive(Debug, Default)]
pub struct Renames {
    /// Each test's other ids, with their names, by its id in the head.
    other_ids: BTreeMap<TestId, Vec<(TestId, String)>>,
    /// The reverse.
    present_id: hashbrown::HashMap<TestId, TestId>,
}

/// The runs between which tests can be paired, in the order of their code: only a whole run shows a test to be gone.
pub fn comparable_runs<'a>(context: &Context<'a>) -> Vec<&'a Run> {
    let is_comparable = |run: &&Run| run.is_whole() || run.id == context.head.id;
    context.earlier.iter().chain([&context.head]).chain(&context.later).copied().filter(is_comparable).collect()
}

impl Renames {
    /// `names` has the tests that only some of the `comparable_runs` have, and those that a person has `declared`.
    pub fn find(
        context: &Context<'_>,
        results: &ResultsByRun<'_>,
        names: &HashMap<TestId, String>,
        declared: &[Rename],
    ) -> Self {
        let mut links: BTreeMap<TestId, Vec<TestId>> = BTreeMap::new();
        let runs = comparable_runs(context);
        let found = runs.windows(2).flat_map(|pair| between(results[&pair[0].id], results[&pair[1].id], names));
        for Rename { old, new } in found.chain(declared.iter().copied()) {
            links.entry(old).or_default().push(new);
            links.entry(new).or_default().push(old);
        }
        let mut renames = Self::default();
        let is_in = |run: &Run, test: &TestId| results[&run.id].status(*test).is_some();
        while let Some(ids) = take_linked(&mut links) {
            // Two ids in one run are two tests, whatever their names say.
            if context.runs().any(|run| ids.iter().filter(|id| is_in(run, id)).count() > 1) {
                continue;
            }
            let Some(present) = ids.iter().find(|id| is_in(context.head, id)) else { continue };
            for other in ids.iter().filter(|id| *id != present) {
                renames.present_id.insert(*other, *present);
                let name = names.get(other).cloned().unwrap_or_default();
                renames.other_ids.entry(*present).or_default().push((*other, name));
            }
        }
        renames
    }

    /// Each run's results by the head's ids. Empty if nothing was renamed.
    pub fn follow<'a>(&'a self, results: &ResultsByRun<'a>) -> Vec<(RunId, Followed<'a>)> {
        let span = self.other_ids.last_key_value().map(|(last, _)| last.index() + 1);
        let followed = |(run, results): (&RunId, &&'a dyn Outcomes)| {
            Some((*run, Followed { results: *results, renames: self, span: span?.max(results.span()) }))
        };
        results.iter().filter_map(followed).collect()
    }

    /// A change for each test that has another name in `head` than in `base`.
    pub fn changes(&self, base: &dyn Outcomes, head: &dyn Outcomes) -> Vec<Change> {
        let change = |(test, others): (&TestId, &Vec<(TestId, String)>)| {
            let (old, name) = others.iter().find(|(old, _)| base.status(*old).is_some())?;
            let evidence = Evidence::new(Reason::RenamedFrom { test: *old, name: name.clone() });
            let (before, after) = (base.status(*old), head.status(*test));
            Some(Change { test: *test, kind: Kind::Renamed, before, after, evidence: Some(Arc::new(evidence)) })
        };
        self.other_ids.iter().filter_map(change).collect()
    }
}

/// Removes one id and all that are linked to it, and returns them.
fn take_linked(links: &mut BTreeMap<TestId, Vec<TestId>>) -> Option<Vec<TestId>> {
    let (first, mut waiting) = links.pop_first()?;
    let mut ids = vec![first];
    while let Some(id) = waiting.pop() {
        if let Some(further) = links.remove(&id) {
            ids.push(id);
            waiting.extend(further);
        }
    }
    Some(ids)
}

/// The renames from one run to the next. A failure is paired only with one that is alike.
fn between(before: &dyn Outcomes, after: &dyn Outcomes, names: &HashMap<TestId, String>) -> Vec<Rename> {
    let only_in = |run: &dyn Outcomes, other: &dyn Outcomes| -> (Vec<TestId>, Vec<&str>) {
        let named = names.iter().filter(|(test, _)| run.status(**test).is_some() && other.status(**test).is_none());
        named.map(|(test, name)| (*test, name.as_str())).unzip()
    };
    let ((lost, lost_names), (added, added_names)) = (only_in(before, after), only_in(after, before));
    let failure = |run: &dyn Outcomes, test: TestId| {
        run.status(test).filter(|status| status.is_failing()).map(|status| (status, run.failure(test).digest))
    };
    let paired =
        pair(&lost_names, &added_names).into_iter().map(|(old, new)| Rename { old: lost[old], new: added[new] });
    paired.filter(|rename| failure(before, rename.old) == failure(after, rename.new)).collect()
}

/// A run's results, in which a renamed test has the head's id.
pub struct Followed<'a> {
    results: &'a dyn Outcomes,
    renames: &'a Renames,
    span: usize,
}

impl Followed<'_> {
    fn own_id(&self, test: TestId) -> TestId {
        let mut others = self.renames.other_ids.get(&test).into_iter().flatten().map(|(other, _)| *other);
        others.find(|other| self.results.status(*other).is_some()).unwrap_or(test)
    }
}

impl Statuses for Followed<'_> {
    fn span(&self) -> usize {
        self.span
    }

    fn status(&self, test: TestId) -> Option<Status> {
        if !self.renames.present_id.contains_key(&test) { self.results.status(self.own_id(test)) } else { None }
    }
}

impl Outcomes for Followed<'_> {
    fn detail(&self, test: TestId) -> &Detail {
        self.results.detail(self.own_id(test))
    }

    fn seconds(&self, test: TestId) -> Option<f32> {
        self.results.seconds(self.own_id(test))
    }

    fn is_measured(&self) -> bool {
        self.results.is_measured()
    }

    fn likeness(&self, test: TestId) -> Option<Likeness> {
        self.results.likeness(self.own_id(test))
    }

    fn failure(&self, test: TestId) -> Arc<Failure> {
        self.results.failure(self.own_id(test))
    }

    fn each_failure(&self, visit: &mut dyn FnMut(TestId, u64, &Detail)) {
        let present_id = |test: TestId| self.renames.present_id.get(&test).copied().unwrap_or(test);
        self.results.each_failure(&mut |test, position, detail| visit(present_id(test), position, detail));
    }
}
