//! lit's `XFAIL:` lines. They are weighed by file, since a project can run one file under several suites' names.

mod exceptions;
mod expression;
mod runs;
mod script;

use super::checkout::{Checkout, Version};
use super::condition::Condition;
use super::edit::Edit;
use super::mark::{Fate, Found, Kept};
use super::source::Source;
use super::tracker::links;
use super::weigh::{Outcome, Reach, Remains, Shows, weigh};
use crate::model::Status;
use exceptions::Usage;
use expression::OPERATORS;
use runs::{Scripts, SuiteRun};
use script::{Item, Script};
use std::collections::{BTreeMap, BTreeSet};

/// Which of a file's items a run saw, and why it may have seen others.
fn reach(items: &[Item], tested: Version<'_>) -> (BTreeMap<usize, Reach>, Option<Kept>) {
    let terms = |items: &[Item]| BTreeSet::from_iter(items.iter().flat_map(|item| item.condition.terms()));
    let old = match tested {
        Version::Other(bytes) => terms(&Script::read(bytes).items.unwrap_or_default()),
        Version::Same | Version::Unknown => terms(items),
    };
    let was_there = |item: &Item| item.condition.terms().iter().all(|term| old.contains(term));
    let reach = items.iter().map(|item| if was_there(item) { Reach::Certain } else { Reach::Possible });
    (reach.enumerate().collect(), (tested == Version::Unknown || old != terms(items)).then_some(Kept::Changed))
}

/// What each run that has a file, or may have been cut off before it, shows of it.
fn outcomes<'a>(path: &str, items: &[Item], runs: &'a [SuiteRun<'_>], checkout: &Checkout<'a>) -> Vec<Outcome<'a>> {
    let places = &checkout.proof.places;
    let with_file = Vec::from_iter(runs.iter().filter(|run| run.results.contains_key(path)).map(|run| run.place));
    let has_star = items.iter().any(|item| item.condition == Condition::ALWAYS);
    let mut outcomes = Vec::new();
    for run in runs.iter().filter(|run| places[run.place].may_share_tests(with_file.iter().map(|at| &places[*at]))) {
        let (place, (reach, changed)) = (&places[run.place], reach(items, checkout.version_tested(run.place, path)));
        let outcome = |shows: Shows, doubt: Option<Kept>| Outcome {
            place: &place.name,
            features: &run.features,
            shows,
            reach: reach.clone(),
            doubt,
        };
        if !place.is_whole && !with_file.contains(&run.place) {
            outcomes.push(outcome(Shows::Nothing, None));
        }
        for result in run.results.get(path).into_iter().flatten() {
            let shows = match result.status {
                Status::Xpass => Shows::Xpass,
                // No mark held there.
                Status::Fail if !has_star && changed.is_none() => continue,
                Status::Xfail | Status::Fail | Status::Error | Status::Timeout => Shows::Failure,
                Status::Flaky => Shows::Flakiness,
                // Under `*` lit never says PASS, so one is an XFAIL that the report has hidden.
                Status::Pass if place.hides_xfail || has_star => Shows::Nothing,
                Status::Skip if !place.is_whole => Shows::Nothing,
                Status::Pass | Status::Skip => continue,
            };
            outcomes.push(outcome(shows, changed.clone().or_else(|| run.doubt(result, place))));
        }
    }
    outcomes
}

/// What becomes of a line, by what remains of each of its items.
fn fate<'a>(items: impl Iterator<Item = (&'a Item, &'a Remains)>) -> Fate {
    let (mut left, mut reasons, mut count) = (Vec::new(), Vec::new(), 0);
    for (item, remains) in items {
        count += 1;
        match remains {
            Remains::Whole(why) => {
                left.push(item.text.clone());
                reasons.push(why);
            }
            Remains::Part(condition) => left.push(condition.written(&OPERATORS)),
            Remains::Nothing => {}
        }
    }
    match reasons.iter().min() {
        Some(why) if reasons.len() == count => Fate::Kept((*why).clone()),
        _ if left.is_empty() => Fate::Removed,
        _ => Fate::Narrowed(left.join(", ")),
    }
}

/// Each mark with its edits. A comment goes only with all the directives that it is about.
fn edited(script: &Script<'_>, fates: Vec<Fate>, tests: &[String]) -> Vec<Found> {
    let removed = script.marks.iter().zip(&fates).filter(|(_, fate)| **fate == Fate::Removed);
    let removed = Vec::from_iter(removed.map(|(mark, _)| mark.line.clone()));
    let found = |(index, fate): (usize, Fate)| {
        let mark = &script.marks[index];
        let trackers = script.tracker_lines(index);
        let (comments, subjects) =
            if trackers.is_empty() { script.tracking_comments(mark) } else { Default::default() };
        let is_tracker_needed =
            script.sharing_tracker(index).into_iter().any(|other| !removed.contains(&script.marks[other].line));
        let tracking = trackers.iter().map(|tracker| &tracker.value).chain(&comments);
        let links = tracking.flat_map(|range| links(&script.bytes[range.clone()])).collect();
        let mut edits = Vec::new();
        match &fate {
            Fate::Removed if is_tracker_needed => edits.push(mark.removal()),
            Fate::Removed => edits.extend(trackers.iter().chain([mark]).map(|line| line.removal())),
            Fate::Narrowed(rest) => edits.push(Edit::replace(mark.value.clone(), rest.clone())),
            Fate::Kept(_) => {}
        }
        if subjects.iter().all(|line| removed.contains(line)) && fate == Fate::Removed {
            edits.extend(comments.into_iter().map(Edit::remove));
        }
        Found { at: mark.keyword, tests: tests.to_vec(), trackers: links, fate, edits }
    };
    fates.into_iter().enumerate().map(found).collect()
}

fn usage<'a>(scripts: &'a Scripts<'_>) -> Usage<'a> {
    let mut usage = Usage::new();
    for script in scripts.values() {
        let conditions = script.items.iter().flatten().map(|item| &item.condition).chain(&script.unsupported);
        conditions.flat_map(Condition::features).for_each(|feature| *usage.entry(feature).or_default() += 1);
    }
    usage
}

pub fn marks<'a>(checkout: &Checkout<'a>) -> Vec<(&'a str, Found)> {
    let is_lit = |test: &&str| matches!(Source::of(test), Some(Source::Lit { .. }));
    let files = checkout.proof.tests().into_iter().filter(is_lit).flat_map(|test| checkout.files_of(test));
    let files = BTreeMap::from_iter(files);
    let scripts = Scripts::from_iter(files.into_iter().map(|(path, bytes)| (path, Script::read(bytes))));
    let runs = Vec::from_iter(checkout.proof.live().flat_map(|(place, _)| SuiteRun::all_of(place, checkout, &scripts)));
    let usage = usage(&scripts);

    let (mut sought, mut ambiguous) = (BTreeMap::<&str, Vec<String>>::new(), BTreeSet::new());
    for test in checkout.proof.sought.iter().filter(|test| is_lit(&test.as_str())) {
        let paths = checkout.files_of(test).into_iter().map(|(path, _)| path);
        let marked = Vec::from_iter(paths.filter(|path| !scripts[path].marks.is_empty()));
        marked.iter().for_each(|path| sought.entry(path).or_default().push(test.clone()));
        if marked.len() > 1 {
            ambiguous.extend(marked);
        }
    }
    let fates = |path: &str, script: &Script<'_>| {
        let all_kept = |why: Kept| vec![Fate::Kept(why); script.marks.len()];
        let items = match &script.items {
            _ if ambiguous.contains(path) => return all_kept(Kept::Ambiguous),
            _ if script.marks.iter().any(|mark| !mark.is_comment) => {
                return all_kept(Kept::Unsafe("it shares its line with code"));
            }
            None => return all_kept(Kept::Unsafe("its expression cannot be read from one line")),
            Some(items) => items,
        };
        let remains = weigh(
            &Vec::from_iter(items.iter().map(|item| &item.condition)),
            &outcomes(path, items, &runs, checkout),
            &OPERATORS,
            &|passes, needs| exceptions::factors(passes, needs, &usage),
        );
        let of_line = |mark: usize| fate(items.iter().zip(&remains).filter(|(item, _)| item.mark == mark));
        (0..script.marks.len()).map(of_line).collect()
    };
    let found = |(path, tests): (&&'a str, &Vec<String>)| {
        let (path, script) = (*path, &scripts[path]);
        edited(script, fates(path, script), tests).into_iter().map(move |found| (path, found))
    };
    sought.iter().flat_map(found).collect()
}
