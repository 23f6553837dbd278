//! Finds the file that a test's id names.

use crate::model::Case;
use std::collections::{BTreeMap, BTreeSet, HashMap};

patterns! {
    /// `package.module.Class.test_x`. A script that is run by itself has no module.
    UNITTEST = r"^(?:((?:\w+\.)*\w+)\.)?(\w+)\.(test\w*|runTest)$";
    TEST_SCRIPT = r"(?:^|/)(?:test\w*|\w+_tests?)\.py$";
}

/// What an id says of its test's source. A path is below the suite's own folder.
pub enum Source<'a> {
    Lit { suite: &'a str, path: &'a str },
    Python(PythonTest<'a>),
}

pub struct PythonTest<'a> {
    pub path: Option<String>,
    /// Its classes, and then its function.
    pub names: Vec<&'a str>,
    /// What pytest puts in brackets.
    pub parameters: Option<&'a str>,
}

impl<'a> Source<'a> {
    pub fn of(test: &'a str) -> Option<Self> {
        let test = Case::reported_id(test);
        let (function, parameters) = match test.split_once('[') {
            Some((function, rest)) => (function, Some(rest.rsplit_once(']').map_or(rest, |(inside, _)| inside))),
            None => (test, None),
        };
        if let Some((path, names)) = function.split_once("::").filter(|(path, _)| path.ends_with(".py")) {
            let names = names.split("::").collect();
            return Some(Self::Python(PythonTest { path: Some(path.to_owned()), names, parameters }));
        }
        if let Some((suite, path)) = test.split_once(" :: ") {
            return Some(Self::Lit { suite, path });
        }
        let found = test.contains("est").then(|| UNITTEST.captures(test))??;
        Some(Self::Python(PythonTest {
            path: found.get(1).map(|module| module.as_str().replace('.', "/") + ".py"),
            names: vec![found.get(2)?.as_str(), found.get(3)?.as_str()],
            parameters: None,
        }))
    }

    /// None leads outside the checkout, whatever the id says.
    pub fn path(&self) -> Option<&str> {
        let path = match self {
            Self::Lit { path, .. } => path,
            Self::Python(test) => test.path.as_deref()?,
        };
        path.split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains(['\\', ':'])).then_some(path)
    }

    /// It is a unittest of a file that was run by itself, so its id has no module.
    pub fn is_in_script(&self) -> bool {
        matches!(self, Self::Python(PythonTest { path: None, .. }))
    }

    fn suite(&self) -> &'a str {
        match self {
            Self::Lit { suite, .. } => suite,
            Self::Python(_) => "",
        }
    }
}

pub const LIT_LOCAL: [&str; 2] = ["lit.local.cfg", "lit.local.cfg.py"];

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folder below which `relative` is `path`. lit's JUnit writes a dot in a folder's name as `_`.
fn root_of<'a>(path: &'a str, relative: &str) -> Option<&'a str> {
    let is_same = |(own, named): (u8, u8)| own == named || (own, named) == (b'.', b'_');
    let root = path.get(..path.len().checked_sub(relative.len())?)?;
    let is_folder = root.is_empty() || root.ends_with('/');
    (is_folder && path.bytes().rev().zip(relative.bytes().rev()).all(is_same)).then_some(root)
}

pub struct Listing<'a> {
    pub paths: &'a BTreeSet<String>,
    by_name: HashMap<&'a str, Vec<&'a str>>,
    /// Tests are looked for in these even if they are not listed.
    folders: &'a [String],
    /// How many of each suite's files a folder has.
    roots: BTreeMap<(String, &'a str), usize>,
}

impl<'a> Listing<'a> {
    /// `tests` are all that are known to have run.
    pub fn new(paths: &'a BTreeSet<String>, folders: &'a [String], tests: &BTreeSet<&str>) -> Self {
        let mut listing = Self { paths, by_name: HashMap::new(), folders, roots: BTreeMap::new() };
        paths.iter().for_each(|path| listing.by_name.entry(file_name(path)).or_default().push(path));
        let sources = tests.iter().filter_map(|test| Source::of(test));
        let files = BTreeSet::from_iter(sources.filter_map(|source| Some((source.suite(), source.path()?.to_owned()))));
        for (suite, relative) in files {
            for (_, root) in listing.ending_in(&relative) {
                *listing.roots.entry((suite.to_owned(), root)).or_default() += 1;
            }
        }
        listing
    }

    /// Each such path, and its root.
    fn ending_in(&self, relative: &str) -> Vec<(&'a str, &'a str)> {
        let namesakes = self.by_name.get(file_name(relative)).into_iter().flatten();
        namesakes.filter_map(|path| Some((*path, root_of(path, relative)?))).collect()
    }

    /// The files that a test's id can mean: those in a named folder, or else in the one that has most of its suite.
    pub fn files_of(&self, test: &str) -> Vec<String> {
        let Some(source) = Source::of(test) else { return Vec::new() };
        let Some(relative) = source.path() else { return Vec::new() };
        let listed = self.ending_in(relative);
        if listed.is_empty() {
            return self.folders.iter().map(|folder| format!("{}/{relative}", folder.trim_matches('/'))).collect();
        }
        let merit = |root: &'a str| {
            let is_named = self.folders.iter().any(|folder| folder.trim_matches('/') == root.trim_end_matches('/'));
            (is_named, self.roots.get(&(source.suite().to_owned(), root)).copied(), root.is_empty())
        };
        let best = listed.iter().map(|(_, root)| merit(root)).max();
        listed.into_iter().filter(|(_, root)| Some(merit(root)) == best).map(|(path, _)| path.to_owned()).collect()
    }

    /// The files with one of some names in a path's folder and those above it, from the outermost.
    pub fn above(&self, path: &str, names: &[&str]) -> Vec<String> {
        let folders = [""].into_iter().chain(path.match_indices('/').map(|(at, _)| &path[..=at]));
        let files = folders.flat_map(|folder| names.iter().map(move |name| format!("{folder}{name}")));
        files.filter(|file| self.paths.contains(file)).collect()
    }

    /// Where a test with no module can be: in a file that a command names, or else in any that is named as tests are.
    pub fn scripts(&self, commands: &[&str]) -> Vec<&'a str> {
        let words = commands.iter().flat_map(|command| command.split([' ', '\'', '"']));
        let named = words.filter(|word| word.ends_with(".py")).flat_map(|word| self.ending_in(file_name(word)));
        let named = Vec::from_iter(named.map(|(path, _)| path));
        if !named.is_empty() {
            return named;
        }
        self.paths.iter().map(String::as_str).filter(|path| TEST_SCRIPT.is_match(path)).collect()
    }
}
