//! deqp-runner's lists of expected failures. A project has one for each device, with a `NAME,Fail` on each line.

use super::edit::{Edit, lines_around};
use super::mark::{Found, Kept};
use super::proof::{Place, Proof, objection};
use crate::model::Status;
use std::collections::{BTreeMap, BTreeSet};

/// Where no list is known to be a lane's, so many are looked through.
const MOST_LISTS: usize = 200;

patterns! {
    LIST = r"(?i)(?:^|/)[^/]*(?:fail|baseline)[^/]*\.(?:txt|csv)$";
    ENTRY = r"^(.+?) *, *(?:Fail|Crash|Timeout|ExpectedFail|Missing|Warn)(?: *,[\d.]*)?$";
}

fn is_list_of(path: &str, place: &Place) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    match place.command.as_deref().filter(|command| command.contains("--baseline")) {
        Some(command) => command.split([' ', '=', '/', '\'', '"']).any(|word| word == name),
        None => place.is_named_in(name),
    }
}

pub fn wanted(paths: &BTreeSet<String>, proof: &Proof) -> Vec<String> {
    let lists = || paths.iter().filter(|path| LIST.is_match(path));
    let are_all_known = proof.places.iter().all(|place| lists().any(|path| is_list_of(path, place)));
    let is_needed = |path: &&String| !are_all_known || proof.places.iter().any(|place| is_list_of(path, place));
    lists().filter(is_needed).take(MOST_LISTS).cloned().collect()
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
            let is_known = |place: &Place| lists.iter().any(|list| is_list_of(list, place));
            let mut places = proof.places_of(test);
            places.retain(|place| is_list_of(path, place) || !is_known(place));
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
