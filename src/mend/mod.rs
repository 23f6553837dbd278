//! Edits the marks that results have outdated, and adds those that a team accepts. It is pure: files come in as bytes.

pub mod accept;
mod deqp;
mod edit;
mod lit;
mod mark;
mod proof;
mod pytest;
mod settings;
#[cfg(test)]
mod tests;

pub use mark::{Fate, Mark};
pub use proof::{Proof, TestedOn};
pub use pytest::function;

use crate::model::Settings;
use edit::Edit;
use mark::{Found, Kept};
use std::collections::{BTreeMap, BTreeSet};

/// Files by their path in the checkout.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct Plan {
    pub marks: Vec<Mark>,
    /// The new content of each file that changes.
    pub edited: Files,
}

/// The paths of a checkout, and the folders in which tests are looked for even if they are not listed.
pub struct Listing<'a> {
    pub paths: &'a BTreeSet<String>,
    pub folders: &'a [String],
}

/// The file that a lit or pytest id names, below the suite's own folder.
fn relative_path(test: &str) -> Option<&str> {
    let path = lit::path(test).or_else(|| pytest::path(test))?;
    path.split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains(['\\', ':'])).then_some(path)
}

/// lit's JUnit writes a dot in a folder's name as `_`.
fn is_file_of(path: &str, relative: &str) -> bool {
    let is_same = |(own, named): (u8, u8)| own == named || (own, named) == (b'.', b'_');
    let starts_at_folder =
        path.len().checked_sub(relative.len()).is_some_and(|start| start == 0 || path.as_bytes()[start - 1] == b'/');
    starts_at_folder && path.bytes().rev().zip(relative.bytes().rev()).all(is_same)
}

impl Listing<'_> {
    /// The files that a test's id can mean. None is outside the checkout, whatever the id says.
    pub fn files_of(&self, test: &str) -> Vec<String> {
        let Some(relative) = relative_path(test) else { return Vec::new() };
        let in_folders =
            Vec::from_iter(self.folders.iter().map(|folder| format!("{}/{relative}", folder.trim_matches('/'))));
        let listed = Vec::from_iter(self.paths.iter().filter(|path| is_file_of(path, relative)).cloned());
        match Vec::from_iter(listed.iter().filter(|path| in_folders.contains(path) || *path == relative).cloned()) {
            exact if !exact.is_empty() => exact,
            _ if listed.is_empty() => in_folders,
            _ => listed,
        }
    }

    /// The files that `plan` needs.
    pub fn wanted(&self, proof: &Proof) -> BTreeSet<String> {
        let tests = proof.sought.iter().map(String::as_str).chain(pytest::namesakes(proof));
        let mut wanted = BTreeSet::from_iter(tests.flat_map(|test| self.files_of(test)));
        if proof.sought.iter().any(|test| relative_path(test).is_none()) {
            wanted.extend(deqp::wanted(self.paths, proof));
        }
        wanted.extend([Settings::PATH.to_owned()]);
        wanted
    }
}

/// The marks in a test's own source. Of several files with its name, only one may have any.
fn in_source<'a>(
    test: &str,
    proof: &Proof,
    listing: &Listing<'_>,
    files: &'a Files,
    changed: &BTreeSet<String>,
    heirs: &BTreeSet<&str>,
) -> Vec<(&'a str, Found)> {
    let candidates = listing.files_of(test);
    let marks = |(path, bytes): (&'a String, &'a Vec<u8>)| {
        let found = if lit::path(test).is_some() {
            lit::marks(test, bytes, proof, changed.contains(path))
        } else {
            pytest::marks(test, bytes, proof, heirs)
        };
        found.into_iter().map(move |found| (path.as_str(), found))
    };
    let mut all = Vec::from_iter(candidates.iter().filter_map(|path| files.get_key_value(path)).flat_map(marks));
    if all.iter().any(|(path, _)| *path != all[0].0) {
        all.iter_mut().for_each(|(_, found)| found.keep(Kept::Ambiguous));
    }
    all
}

/// What becomes of each mark of the sought tests. The `changed` files may not be as they were tested.
pub fn plan(proof: &Proof, listing: &Listing<'_>, files: &Files, changed: &BTreeSet<String>) -> Plan {
    let is_defined = |test: &str| {
        listing.files_of(test).iter().filter_map(|path| files.get(path)).any(|bytes| pytest::defines(test, bytes))
    };
    let heirs = BTreeSet::from_iter(pytest::namesakes(proof).into_iter().filter(|test| !is_defined(test)));
    let mut found =
        Vec::from_iter(proof.sought.iter().flat_map(|test| in_source(test, proof, listing, files, changed, &heirs)));
    found.extend(deqp::marks(files, proof));
    if let Some(bytes) = files.get(Settings::PATH) {
        found.extend(settings::marks(bytes, proof).into_iter().map(|found| (Settings::PATH, found)));
    }
    // The cases of one test share its mark.
    let (mut marks, mut edits) = (BTreeMap::<(&str, usize), Mark>::new(), BTreeMap::<&str, BTreeSet<Edit>>::new());
    for (path, Found { at, tests, trackers, fate, edits: own }) in found {
        let line = 1 + memchr::memchr_iter(b'\n', &files[path][..at]).count();
        let mark = Mark { file: Some(path.to_owned()), line: Some(line), tests: BTreeSet::new(), trackers, fate };
        marks.entry((path, at)).or_insert(mark).tests.extend(tests);
        edits.entry(path).or_default().extend(own);
    }
    let mut marks = Vec::from_iter(marks.into_values());
    let marked = BTreeSet::from_iter(marks.iter().flat_map(|mark| &mark.tests));
    let tests = BTreeSet::from_iter(proof.sought.iter().filter(|test| !marked.contains(test)).cloned());
    if !tests.is_empty() {
        marks.push(Mark { file: None, line: None, tests, trackers: Vec::new(), fate: Fate::Kept(Kept::NotFound) });
    }
    let edited = edits.into_iter().filter(|(_, edits)| !edits.is_empty());
    Plan { marks, edited: edited.map(|(path, edits)| (path.to_owned(), edit::apply(&files[path], &edits))).collect() }
}

impl Plan {
    /// The edits as `git apply` takes them.
    pub fn patch(&self, files: &Files) -> Vec<u8> {
        self.edited.iter().flat_map(|(path, new)| edit::diff(path, files.get(path).map(Vec::as_slice), new)).collect()
    }
}
