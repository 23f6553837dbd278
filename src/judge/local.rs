//! Compares two runs with no server.

use super::{Context, ResultsByRun, apply_expectations, judge};
use crate::model::{Cases, Judgement, Lane, Outcomes, Results, Run, RunId, Settings, SettingsError, TestId};
use std::collections::HashMap;
use std::convert::Infallible;

/// One device's half of a comparison. The run has its part already.
pub struct Side<'a> {
    pub run: Run,
    pub cases: Cases,
    pub settings: &'a Result<Settings, SettingsError>,
}

/// `commits` is false for raw reports, whose runs have made-up ones. `witnessed` fail on some device.
pub fn compare(lane: Lane, mut base: Side<'_>, mut head: Side<'_>, commits: bool, witnessed: &[String]) -> Judgement {
    let head_ids: Vec<TestId> = (0..head.cases.len()).map(TestId::at).collect();
    let base_ids: Vec<TestId> = (0..base.cases.len())
        .map(|row| TestId::at(head.cases.find(&base.cases.id(row)).unwrap_or(head.cases.len() + row)))
        .collect();
    let prepare = |side: &mut Side<'_>, id: i64, ids: &[TestId]| {
        let mut results = Results::default();
        results.absorb(&side.cases, ids);
        let Ok(()) = apply_expectations::<Infallible>(&mut side.run, &mut results, &lane, side.settings, |visit| {
            ids.iter().enumerate().for_each(|(row, test)| visit(*test, &side.cases.id(row)));
            Ok(())
        });
        (side.run.id, side.run.counts) = (RunId(id), results.counts());
        results
    };
    let (before, after) = (prepare(&mut base, 1, &base_ids), prepare(&mut head, 2, &head_ids));
    let results: ResultsByRun<'_> = HashMap::from([(base.run.id, &before as &dyn Outcomes), (head.run.id, &after)]);
    // As on a server, the code under test does not set the policy that it is judged by.
    let policy = base.settings.clone().unwrap_or_default();
    let mut verdict = judge(&Context::pair(&base.run, &head.run, commits), &results, &policy);
    verdict.notes.extend(base.run.problems().iter().map(|problem| format!("The base is incomplete: {problem}")));
    let name = |test: TestId| match test.index().checked_sub(head.cases.len()) {
        Some(row) => base.cases.id(row),
        None => head.cases.id(test.index()),
    };
    let names = verdict.tests().into_iter().map(|test| (test, name(test))).collect();
    let status = |name: &String| Some((name.clone(), after.status(TestId::at(head.cases.find(name)?))?));
    let statuses = witnessed.iter().filter_map(status).collect();
    Judgement { lane, run: head.run, tally: verdict.tally(), verdict, names, statuses }
}
