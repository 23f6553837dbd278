//! deqp-runner's lists of expected failures. A project has one for each device, with a `NAME,Fail` on each line.

use super::edit::{Edit, lines_around};
use super::mark::{Found, Kept};
use super::proof::{Proof, TestedOn, objection, words};
use super::source::file_name;
use crate::model::Status;
use std::collections::{BTreeMap, BTreeSet};

/// Where no list is known to be a lane's, so many are looked through.
const MOST_LISTS: usize = 200;

patterns! {
    LIST = r"(?i)(?:^|/)[^/]*(?:fail|baseline)[^/]*\.(?:txt|csv)$";
    LIST_WORD = r"^(?:x?fail|baseline|expected|txt$|csv$)";
    ENTRY = r"^(.+?) *, *(?:Fail|Crash|Timeout|ExpectedFail|Missing|Warn)(?: *,[\d.]*)?$";
}

/// Those of `lists` that a place is known to use.
fn lists_of<'a>(place: &TestedOn, lists: &[&'a String]) -> Vec<&'a String> {
    let those =
        |fits: &dyn Fn(&str) -> bool| Vec::from_iter(lists.iter().copied().filter(|path| fits(file_name(path))));
    if let Some(command) = place.command.as_deref().filter(|command| command.contains("--baseline")) {
        return those(&|name| command.split([' ', '=', '/', '\'', '"']).any(|word| word == name));
    }
    // Drivers share a card, as in `radv-navi21-fails.txt` and `zink-radv-navi21-fails.txt`.
    let names_nothing_else =
        |name: &str| words(name).iter().all(|word| place.goes_by(word) || LIST_WORD.is_match(word));
    match those(&|name| place.is_named_in(name)) {
        one if one.len() == 1 => one,
        _ => those(&|name| place.is_named_in(name) && names_nothing_else(name)),
    }
}

pub fn wanted(paths: &BTreeSet<String>, proof: &Proof) -> Vec<String> {
    let lists = Vec::from_iter(paths.iter().filter(|path| LIST.is_match(path)));
    let known = Vec::from_iter(proof.places.iter().map(|place| lists_of(place, &lists)));
    let needed = if known.iter().any(Vec::is_empty) { lists } else { known.concat() };
    needed.into_iter().take(MOST_LISTS).cloned().collect()
}

pub fn marks<'a>(files: &'a BTreeMap<String, Vec<u8>>, proof: &Proof) -> Vec<(&'a str, Found)> {
    let lists = Vec::from_iter(files.keys().filter(|path| LIST.is_match(path)));
    let mut entries: BTreeMap<&String, Vec<(&str, std::ops::Range<usize>)>> = BTreeMap::new();
    for path in &lists {
        let bytes = &files[*path];
        for end in memchr::memchr_iter(b'\n', bytes).chain((!bytes.ends_with(b"\n")).then_some(bytes.len())) {
            let line = lines_around(bytes, end..end);
            let test = ENTRY
                .captures(String::from_utf8_lossy(&bytes[line.clone()]).trim())
                .and_then(|entry| proof.sought.get(&entry[1]));
            test.into_iter().for_each(|test| entries.entry(test).or_default().push((path, line.clone())));
        }
    }

    let mut found = Vec::new();
    for (test, entries) in &entries {
        for (path, line) in entries {
            // A place whose list is not known may use any.
            let is_known = |place: &TestedOn| !lists_of(place, &lists).is_empty();
            let mut places = proof.places_of(test);
            places.retain(|place| lists_of(place, &lists).iter().any(|own| own == path) || !is_known(place));
            let passing = Vec::from_iter(places.iter().filter(|place| place.tests.get(*test) == Some(&Status::Xpass)));
            let is_certain =
                passing.iter().any(|place| is_known(place)) || entries.iter().all(|(other, _)| other == path);
            let against = if is_certain {
                objection(&places, |other| other == *test, false)
            } else {
                Some(Kept::Unsafe("no lane is known to use this list"))
            };
            let edits = against.map_or(Ok(vec![Edit::remove(line.clone())]), Err);
            found.extend((!passing.is_empty()).then(|| (*path, Found::new(line.start, test, Vec::new(), edits))));
        }
    }
    found
}
