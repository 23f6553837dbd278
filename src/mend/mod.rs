//! Edits the marks that results have outdated, and adds those that a team accepts. It is pure: files come in as bytes.

pub mod accept;
mod checkout;
mod condition;
mod deqp;
mod edit;
mod features;
mod lit;
mod mark;
mod proof;
mod python;
mod settings;
mod source;
#[cfg(test)]
mod tests;
mod tracker;
mod weigh;

pub use checkout::{Files, Sources, Wanted};
pub use mark::{Fate, Mark};
pub use proof::{Proof, TestedOn};
pub use source::{Listing, Source};

use crate::model::Settings;
use checkout::Checkout;
use edit::Edit;
use mark::{Found, Kept};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Plan {
    pub marks: Vec<Mark>,
    /// The new content of each file that changes.
    pub edited: Files,
    /// The edits as `git apply` takes them.
    pub patch: Vec<u8>,
}

/// The sought tests that `LIT_XFAIL` names, and those that have no mark.
fn unmarked(proof: &Proof, marks: &[Mark]) -> Vec<Mark> {
    let marked = BTreeSet::from_iter(marks.iter().flat_map(|mark| &mark.tests));
    let mut by_reason = BTreeMap::<Kept, BTreeSet<String>>::new();
    for test in &proof.sought {
        let lists = |place: &&TestedOn| match Source::of(test) {
            Some(Source::Lit { path, .. }) => place.tests.contains_key(test) && place.lit.lists(path),
            _ => false,
        };
        let listing = proof.live().map(|(_, place)| place).find(lists);
        let why = listing.map(|place| Kept::InLitXfail(place.name.clone()));
        if let Some(why) = why.or((!marked.contains(test)).then_some(Kept::NotFound)) {
            by_reason.entry(why).or_default().insert(test.clone());
        }
    }
    let mark = |(why, tests)| Mark { file: None, line: None, tests, trackers: Vec::new(), fate: Fate::Kept(why) };
    by_reason.into_iter().map(mark).collect()
}

/// What becomes of each mark of the sought tests.
pub fn plan(proof: &Proof, listing: &Listing<'_>, sources: &Sources) -> Plan {
    let (checkout, files) = (Checkout::new(proof, listing, sources), &sources.files);
    let mut found = lit::marks(&checkout);
    found.extend(python::marks(&checkout));
    found.extend(deqp::marks(files, proof));
    if let Some(bytes) = files.get(Settings::PATH) {
        found.extend(settings::marks(bytes, proof).into_iter().map(|found| (Settings::PATH, found)));
    }
    found.sort_by_key(|(path, found)| (*path, found.at));
    let (mut marks, mut edits) = (Vec::new(), BTreeMap::<&str, BTreeSet<Edit>>::new());
    for (path, Found { at, tests, trackers, fate, edits: own }) in found {
        let line = 1 + memchr::memchr_iter(b'\n', &files[path][..at]).count();
        let tests = tests.into_iter().collect();
        marks.push(Mark { file: Some(path.to_owned()), line: Some(line), tests, trackers, fate });
        edits.entry(path).or_default().extend(own);
    }
    marks.extend(unmarked(proof, &marks));
    let edits = edits.into_iter().filter(|(_, edits)| !edits.is_empty());
    let edited = Files::from_iter(edits.map(|(path, edits)| (path.to_owned(), edit::apply(&files[path], &edits))));
    let patch = edited.iter().flat_map(|(path, new)| edit::diff(path, &files[path], new)).collect();
    Plan { marks, edited, patch }
}
