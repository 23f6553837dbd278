//! Compares two runs with no server.

use super::verdict::judge;
use crate::judge::observe::ResultsByRun;
use crate::judge::observe::expectations::apply_expectations;
use crate::judge::observe::prepare::summarise;
use crate::judge::observe::renames::Renames;
use crate::judge::runs::context::Context;
use crate::model::{
    Case, Cases, Judgement, Lane, Nesting, Note, Outcomes, Results, Run, RunId, Settings, Statuses, TestId,
};
use std::collections::HashMap;
use std::convert::Infallible;

/// One device's half of a comparison. The run has its part already.
pub struct Side<'a> {
    pub run: Run,
    pub cases: Cases,
    pub settings: &'a Settings,
}

/// `commits` is false for raw reports, whose runs have made-up ones. `witnessed` fail on some device.
pub fn compare(lane: Lane, mut base: Side<'_>, mut head: Side<'_>, commits: bool, witnessed: &[String]) -> Judgement {
    let head_ids: Vec<TestId> = (0..head.cases.len()).map(TestId::at).collect();
    let base_ids: Vec<TestId> = (0..base.cases.len())
        .map(|row| TestId::at(head.cases.find(&base.cases.id(row)).unwrap_or(head.cases.len() + row)))
        .collect();
    let id_of = |name: &str| head.cases.find(name).map(TestId::at).or_else(|| Some(base_ids[base.cases.find(name)?]));
    for (run, cases) in [(&mut base.run, &base.cases), (&mut head.run, &head.cases)] {
        let ids = |inner: &Cases| Ok::<_, Infallible>((0..inner.len()).map(|row| id_of(&inner.id(row))).collect());
        let Ok(outer_tests) = Nesting::outer_tests_of(cases, ids);
        run.nesting.outer_tests = outer_tests;
    }
    // As on a server, the code under test does not set the policy that it is judged by.
    let policy = base.settings.policy.clone().unwrap_or_default();
    let prepare = |side: &mut Side<'_>, id: i64, ids: &[TestId]| {
        let mut results = Results::default();
        results.absorb(Cases::clone(&side.cases), ids.iter().copied().map(Some));
        let Ok(()) = apply_expectations::<Infallible>(&mut side.run, &mut results, &lane, side.settings, |visit| {
            ids.iter().enumerate().for_each(|(row, test)| visit(*test, &side.cases.id(row)));
            Ok(())
        });
        side.run.id = RunId(id);
        side.run.harness_case = side.cases.find(Case::HARNESS).map(|row| ids[row]);
        summarise(&mut side.run, &results, &policy);
        results
    };
    let (before, after) = (prepare(&mut base, 1, &base_ids), prepare(&mut head, 2, &head_ids));
    let results: ResultsByRun<'_> = HashMap::from([(base.run.id, &before as &dyn Outcomes), (head.run.id, &after)]);
    let name = |test: TestId| match test.index().checked_sub(head.cases.len()) {
        Some(row) => base.cases.id(row),
        None => head.cases.id(test.index()),
    };
    let context = Context::pair(&base.run, &head.run, commits);
    let in_one_run = base_ids
        .iter()
        .chain(&head_ids)
        .filter(|test| before.status(**test).is_some() != after.status(**test).is_some());
    let renames = Renames::find(&context, &results, &in_one_run.map(|test| (*test, name(*test))).collect(), &[]);
    let mut verdict = judge(&context, &results, &renames, &policy);
    verdict.notes.extend(base.run.problems().into_iter().map(Note::BaseIncomplete));
    let names = verdict.tests().into_iter().map(|test| (test, name(test))).collect();
    let status = |name: &String| Some((name.clone(), after.status(TestId::at(head.cases.find(name)?))?));
    let statuses = witnessed.iter().filter_map(status).collect();
    Judgement { lane, run: head.run, tally: verdict.tally(), verdict, names, statuses }
}
