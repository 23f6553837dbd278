//! pytest's `xfail` and unittest's `expectedFailure`, found in the files' syntax trees.

mod module;
mod parameters;
mod reach;
mod syntax;

use super::checkout::{Checkout, Version};
use super::condition::Condition;
use super::edit::Edit;
use super::features::{Fact, Features};
use super::mark::{Fate, Found, Kept};
use super::proof::TestedOn;
use super::source::{Source, file_name};
use super::weigh::{Outcome, Reach, Remains, Shows, weigh};
use crate::model::Status;
use module::{Module, PythonMark};
use reach::Located;
use std::collections::{BTreeMap, BTreeSet};
use syntax::OPERATORS;

/// Marks by their index.
type Reaches = BTreeMap<usize, Reach>;

/// The files' marks, and which of them are on each case.
struct Marked<'a> {
    marks: Vec<(&'a str, &'a PythonMark)>,
    cases: BTreeMap<&'a str, Reaches>,
    /// The same, whatever a case's parameters and reason. A failure that nothing else explains keeps these.
    in_scope: BTreeMap<&'a str, Reaches>,
    /// The cases that several files may define.
    ambiguous: BTreeSet<&'a str>,
}

impl<'a> Marked<'a> {
    fn new(modules: &'a BTreeMap<&'a str, Module>, checkout: &Checkout<'a>) -> Self {
        let (mut located, mut ambiguous) = (Vec::new(), BTreeSet::new());
        for id in checkout.proof.tests() {
            let in_file = |(path, _): (&'a str, &[u8])| match Source::of(id)? {
                Source::Python(test) => Some(Located::new(path, modules.get(path)?, test)),
                Source::Lit { .. } => None,
            };
            let mut found = Vec::from_iter(checkout.files_of(id).into_iter().filter_map(in_file));
            if found.iter().any(Located::is_defined) {
                found.retain(Located::is_defined);
            }
            ambiguous.extend((found.len() > 1).then_some(id));
            // A case whose file we lack can still inherit a mark.
            if let (true, Some(Source::Python(test))) = (found.is_empty(), Source::of(id)) {
                found.push(Located::new("", &module::NO_MODULE, test));
            }
            located.extend(found.into_iter().map(|case| (id, case)));
        }
        let marks =
            Vec::from_iter(modules.iter().flat_map(|(path, module)| module.marks.iter().map(|mark| (*path, mark))));
        let [mut cases, mut in_scope] = <[BTreeMap<&str, Reaches>; 2]>::default();
        for (index, (path, mark)) in marks.iter().enumerate() {
            let mut reached =
                Vec::from_iter(located.iter().filter_map(|(id, case)| Some((*id, case, case.reach(path, mark)?))));
            for (id, ..) in reached.iter().filter(|(.., reach)| *reach > Reach::Possible && mark.scope.is_some()) {
                in_scope.entry(id).or_default().insert(index, Reach::Possible);
                cases.entry(id).or_default();
            }
            let fits = |pattern: &regex::Regex, case: &Located<'_>| {
                case.test.parameters.is_some_and(|id| pattern.is_match(id))
            };
            let fits_some = |pattern: &&regex::Regex| {
                reached.iter().any(|(_, case, reach)| *reach > Reach::Possible && fits(pattern, case))
            };
            if let Some(pattern) = mark.cases.iter().find(fits_some).or(mark.cases.last()) {
                reached.retain(|(_, case, _)| fits(pattern, case));
            }
            reached.into_iter().for_each(|(id, _, reach)| _ = cases.entry(id).or_default().insert(index, reach));
        }
        Self { marks, cases, in_scope, ambiguous }
    }

    /// The marks that can have made a result an XFAIL or an XPASS, by the reason that pytest gave.
    fn reported(&self, id: &str, place: &TestedOn) -> Reaches {
        let said = place.reasons.get(id).map_or("", |said| stated_reason(said));
        let fits = |mark: &usize| {
            let own = self.marks[*mark].1.reason.trim();
            own.starts_with(said) || said.starts_with(own)
        };
        let mut reaches = self.cases.get(id).cloned().unwrap_or_default();
        reaches.retain(|mark, _| fits(mark));
        // Where its own file explains a result, no other need.
        let is_explained = reaches.values().any(|reach| *reach > Reach::Possible);
        reaches.retain(|mark, reach| *reach > Reach::Possible || !is_explained || self.marks[*mark].1.scope.is_some());
        reaches
    }

    /// Whether some marks of a case's file may not be as they were tested.
    fn has_changed(&self, reaches: &Reaches, place: usize, checkout: &Checkout<'_>) -> bool {
        let own = reaches.iter().filter(|(_, reach)| **reach > Reach::Possible).map(|(mark, _)| self.marks[*mark]);
        own.into_iter().any(|(path, mark)| match checkout.version_tested(place, path) {
            Version::Same => false,
            Version::Other(old) => {
                let now = &checkout.sources.files[path];
                let alike = |bytes: &[u8]| {
                    let marks = Module::read(bytes).marks.into_iter().filter(|other| other.scope == mark.scope);
                    Vec::from_iter(marks.map(|other| (other.condition, other.reason)))
                };
                alike(old) != alike(now)
            }
            Version::Unknown => true,
        })
    }

    fn features(&self, at: usize, place: &TestedOn, checkout: &Checkout<'_>) -> Features {
        // pytest's JUnit shows an XPASS as a pass, unless it is strict.
        let is_lenient = |id: &String| place.reasons.get(id).is_some_and(|said| stated_reason(said) == said);
        let shows_all = place.tests.iter().any(|(id, status)| *status == Status::Xpass && is_lenient(id));
        let [mut passes, mut expected] = <[BTreeSet<Fact>; 2]>::default();
        let mark = |index: &usize| self.marks[*index].1;
        for (id, status) in place.tests.iter().filter(|(id, _)| !self.ambiguous.contains(id.as_str())) {
            let reaches = self.reported(id, place);
            let is_as_tested = |index: &usize| checkout.version_tested(at, self.marks[*index].0) == Version::Same;
            let is_sure = |(index, reach): (&usize, &Reach)| *reach == Reach::Certain && is_as_tested(index);
            match status {
                Status::Pass => {
                    let silent =
                        reaches.iter().filter(|entry| is_sure(*entry) && (shows_all || mark(entry.0).is_strict));
                    passes.extend(silent.map(|(index, _)| (mark(index).condition.clone(), false)));
                }
                Status::Xfail | Status::Xpass if reaches.iter().all(is_sure) => {
                    let conditions = reaches.keys().map(|index| mark(index).condition.clone());
                    expected.insert((Condition::any(conditions.collect()), true));
                }
                _ => {}
            }
        }
        Features::infer(place, &BTreeMap::new(), &[passes, expected])
    }

    fn outcomes<'o>(&self, at: usize, features: &'o Features, checkout: &Checkout<'o>) -> Vec<Outcome<'o>> {
        let (proof, place) = (checkout.proof, &checkout.proof.places[at]);
        let outcome = |shows: Shows, reach: Reaches, doubt: Option<Kept>| Outcome {
            place: &place.name,
            features,
            shows,
            reach,
            doubt,
        };
        let has_passed =
            |id: &str| proof.live().any(|(_, other)| other.tests.get(id).is_some_and(|status| status.is_passing()));
        let mut outcomes = Vec::new();
        for (id, all) in &self.cases {
            let own = || {
                Reaches::from_iter(
                    all.iter().map(|(mark, reach)| (*mark, *reach)).filter(|(_, reach)| *reach > Reach::Possible),
                )
            };
            let (status, is_sought) = (place.tests.get(*id), proof.sought.contains(*id));
            match status {
                Some(Status::Xpass) if is_sought => {
                    let doubt = match self.ambiguous.contains(id) {
                        true => Some(Kept::Ambiguous),
                        false => self.has_changed(all, at, checkout).then_some(Kept::Changed),
                    };
                    if doubt.is_some() {
                        let unseen = own().into_keys().map(|mark| (mark, Reach::Possible));
                        let is_lone = all.len() == 1 && !self.ambiguous.contains(id);
                        outcomes.push(outcome(Shows::Xpass, if is_lone { own() } else { unseen.collect() }, doubt));
                    } else {
                        outcomes.push(outcome(Shows::Xpass, self.reported(id, place), None));
                        outcomes.push(outcome(Shows::Xpass, own(), Some(Kept::OtherReason)));
                    }
                }
                Some(Status::Xfail) => {
                    let reported = Some(self.reported(id, place)).filter(|reported| !reported.is_empty());
                    outcomes.push(outcome(
                        Shows::Failure,
                        reported.or(self.in_scope.get(id).cloned()).unwrap_or_else(own),
                        None,
                    ));
                }
                Some(Status::Fail | Status::Error | Status::Timeout) => {
                    outcomes.push(outcome(Shows::Failure, own(), None))
                }
                Some(Status::Flaky) => outcomes.push(outcome(Shows::Flakiness, own(), None)),
                Some(Status::Skip) if !has_passed(id) => outcomes.push(outcome(Shows::Nothing, own(), None)),
                Some(Status::Xpass | Status::Pass | Status::Skip) | None => {}
            }
            // A part of a suite may have left out the case, or another with its mark.
            let with_case = proof.live().map(|(_, other)| other).filter(|other| other.tests.contains_key(*id));
            if is_sought && !place.is_whole && place.may_share_tests(with_case) {
                let is_one_case = |mark: &usize| {
                    let name = self.marks[*mark].1.scope.as_ref().and_then(|scope| scope.last());
                    name.is_some_and(|name| id.ends_with(name.as_str()))
                };
                let mut reach = own();
                reach.retain(|mark, _| !(is_one_case(mark) && status.is_some_and(|status| status.ran())));
                outcomes.push(outcome(Shows::Nothing, reach, None));
            }
        }
        outcomes
    }
}

/// Without what pytest puts before it, or after it where the line was cut.
fn stated_reason(said: &str) -> &str {
    let marked = ["[XPASS(strict)]", "[NOTRUN]", "Unexpected success"].iter().find_map(|lead| said.strip_prefix(lead));
    marked.unwrap_or(said).trim().trim_end_matches("...")
}

fn found(mark: &PythonMark, remains: Remains, tests: Vec<String>) -> Found {
    let (fate, edits) = match (remains, &mark.removal, &mark.condition_at) {
        (Remains::Whole(why), ..) => (Fate::Kept(why), Vec::new()),
        (_, Err(why), _) => (Fate::Kept(Kept::Unsafe(why)), Vec::new()),
        (Remains::Nothing, Ok(edits), _) => (Fate::Removed, edits.clone()),
        (Remains::Part(rest), _, Some(at)) => {
            let rest = rest.written(&OPERATORS);
            (Fate::Narrowed(rest.clone()), vec![Edit::replace(at.clone(), rest)])
        }
        (Remains::Part(_), _, None) => (Fate::Kept(Kept::Unsafe("its condition is written elsewhere")), Vec::new()),
    };
    Found { at: mark.range.start, tests, trackers: mark.trackers.clone(), fate, edits }
}

/// A module's mark that another imports is on tests that we do not follow it to.
fn keep_shared_marks(modules: &mut BTreeMap<&str, Module>) {
    let shared = modules.values().flat_map(|module| &module.shares_marks_of);
    let shared = BTreeSet::from_iter(shared.map(|name| format!("{name}.py")));
    let marks = modules
        .iter_mut()
        .filter(|(path, _)| shared.contains(file_name(path)))
        .flat_map(|(_, module)| &mut module.marks);
    for mark in marks.filter(|mark| mark.scope.as_ref().is_some_and(Vec::is_empty)) {
        mark.removal = Err("another file imports it");
    }
}

pub fn marks<'a>(checkout: &Checkout<'a>) -> Vec<(&'a str, Found)> {
    let files = checkout.sources.files.iter().filter(|(path, _)| path.ends_with(".py"));
    let mut modules = BTreeMap::from_iter(files.map(|(path, bytes)| (path.as_str(), Module::read(bytes))));
    keep_shared_marks(&mut modules);
    let marked = Marked::new(&modules, checkout);
    let features = Vec::from_iter(checkout.proof.live().map(|(at, place)| (at, marked.features(at, place, checkout))));
    let outcomes = Vec::from_iter(features.iter().flat_map(|(at, features)| marked.outcomes(*at, features, checkout)));
    let conditions = Vec::from_iter(marked.marks.iter().map(|(_, mark)| &mark.condition));
    // A name that tells two lanes apart may not be defined where the mark is, so no condition gains one.
    let remains = weigh(&conditions, &outcomes, &OPERATORS, &|_, _| Vec::new());

    let mut sought = BTreeMap::<usize, Vec<String>>::new();
    for id in &checkout.proof.sought {
        let own = marked.cases.get(id.as_str()).into_iter().flatten().filter(|(_, reach)| **reach > Reach::Possible);
        own.for_each(|(mark, _)| sought.entry(*mark).or_default().push(id.clone()));
    }
    let listed = |(index, remains): (usize, Remains)| {
        let (path, mark) = marked.marks[index];
        let (path, _) = checkout.sources.files.get_key_value(path)?;
        Some((path.as_str(), found(mark, remains, sought.remove(&index)?)))
    };
    remains.into_iter().enumerate().filter_map(listed).collect()
}
