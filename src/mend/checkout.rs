//! The files that a plan needs, as they are now and as they were tested.

use super::deqp;
use super::proof::Proof;
use super::source::{LIT_LOCAL, Listing, Source};
use crate::model::{Settings, Status};
use std::collections::{BTreeMap, BTreeSet};

/// Files by their path in the checkout.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct Sources {
    pub files: Files,
    /// By a place's index, the files that were otherwise when it ran. `None` is a version that is not known.
    pub tested: BTreeMap<usize, BTreeMap<String, Option<Vec<u8>>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Version<'a> {
    Same,
    Other(&'a [u8]),
    Unknown,
}

pub struct Wanted {
    /// The files that may be edited.
    pub marked: BTreeSet<String>,
    /// Other tests' files, whose results tell which conditions held. The most telling come first.
    pub evidence: Vec<String>,
}

/// The files of Python tests that were run as a script, and so have no module in their ids.
fn scripts<'a>(proof: &Proof, listing: &Listing<'a>) -> Vec<&'a str> {
    if !proof.sought.iter().any(|test| Source::of(test).is_some_and(|source| source.is_in_script())) {
        return Vec::new();
    }
    listing.scripts(&Vec::from_iter(proof.live().filter_map(|(_, place)| place.command.as_deref())))
}

impl Wanted {
    pub fn of(proof: &Proof, listing: &Listing<'_>) -> Self {
        let mut marked = BTreeSet::from_iter(proof.sought.iter().flat_map(|test| listing.files_of(test)));
        let fixtures = if marked.iter().any(|path| path.ends_with(".py")) { &["conftest.py"][..] } else { &[] };
        let above = |path: &String| listing.above(path, &[&LIT_LOCAL, fixtures].concat());
        marked.extend(Vec::from_iter(marked.iter().flat_map(above)));
        marked.extend(scripts(proof, listing).into_iter().map(str::to_owned));
        let has_source = |test: &String| !listing.files_of(test).is_empty();
        if !proof.sought.iter().all(has_source) {
            marked.extend(deqp::wanted(listing.paths, proof));
        }
        marked.insert(Settings::PATH.to_owned());

        let tests = if proof.sought.iter().any(has_source) { proof.tests() } else { BTreeSet::new() };
        let mut ranked = BTreeMap::<String, (bool, bool)>::new();
        for test in tests {
            let statuses = BTreeSet::from_iter(proof.live().map(|(_, place)| place.tests.get(test)));
            let is_marked = statuses.iter().flatten().any(|status| matches!(status, Status::Xfail | Status::Xpass));
            let files = listing
                .files_of(test)
                .into_iter()
                .flat_map(|path| [listing.above(&path, &LIT_LOCAL), vec![path]].concat());
            for path in files.filter(|path| !marked.contains(path)) {
                let rank = ranked.entry(path).or_default();
                *rank = (statuses.len() > 1, is_marked).max(*rank);
            }
        }
        let mut evidence = Vec::from_iter(ranked.keys().cloned());
        evidence.sort_by_key(|path| std::cmp::Reverse(ranked[path]));
        Self { marked, evidence }
    }
}

/// All that marks are weighed with.
pub struct Checkout<'a> {
    pub proof: &'a Proof,
    pub listing: &'a Listing<'a>,
    pub sources: &'a Sources,
    scripts: Vec<&'a str>,
}

impl<'a> Checkout<'a> {
    pub fn new(proof: &'a Proof, listing: &'a Listing<'a>, sources: &'a Sources) -> Self {
        Self { proof, listing, sources, scripts: scripts(proof, listing) }
    }

    /// The files that a test can be in, of those that were read.
    pub fn files_of(&self, test: &str) -> Vec<(&'a str, &'a [u8])> {
        let read = |path: &str| self.sources.files.get_key_value(path).map(|(path, bytes)| (path.as_str(), &bytes[..]));
        match Source::of(test) {
            Some(source) if source.is_in_script() => self.scripts.iter().filter_map(|path| read(path)).collect(),
            _ => self.listing.files_of(test).iter().filter_map(|path| read(path)).collect(),
        }
    }

    pub fn version_tested(&self, place: usize, path: &str) -> Version<'a> {
        match self.sources.tested.get(&place).and_then(|files| files.get(path)) {
            None => Version::Same,
            Some(Some(bytes)) => Version::Other(bytes),
            Some(None) => Version::Unknown,
        }
    }
}
