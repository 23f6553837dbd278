//! lit's `XFAIL:` lines. lit takes the rest of any line that has the keyword, and joins all of them into one list.

use super::edit::{Edit, lines_around};
use super::mark::{Fate, Found, Kept, links};
use super::proof::{Proof, TestedOn, objection, words};
use crate::model::Status;
use std::ops::Range;

patterns! {
    /// What may stand before a keyword on a line that is only a comment.
    COMMENT = r"^(?:[\s/#;*!%@<({'|-]|REM\b|dnl\b|[Cc]\s)*$";
    OPENER = r"/\*|<!--|\(\*|\{-";
    CLOSER = r"\s+(?:\*/|-->|\*\)|-\})$";
    ITEM = r"[^,|\s](?:[^,|]*[^,|\s])?";
}

pub fn path(test: &str) -> Option<&str> {
    test.split_once(" :: ").map(|(_, path)| path)
}

/// A line with a keyword.
struct Directive {
    line: Range<usize>,
    keyword: usize,
    /// Without the space around it, or a comment's end.
    value: Range<usize>,
    is_comment: bool,
    /// It opens or closes a comment of several lines, and so must stay.
    is_bracket: bool,
}

impl Directive {
    fn all(bytes: &[u8], keyword: &str) -> Vec<Self> {
        let at = |keyword_at: usize| {
            let (line, start) = (lines_around(bytes, keyword_at..keyword_at), keyword_at + keyword.len());
            let (before, rest) =
                (String::from_utf8_lossy(&bytes[line.start..keyword_at]), bytes[start..line.end].trim_ascii_end());
            let closer = CLOSER.find(&String::from_utf8_lossy(rest)).map_or(0, |closer| closer.len());
            let end = start + rest.len() - closer;
            let value = end - bytes[start..end].trim_ascii_start().len()..end;
            let (is_comment, is_bracket) = (COMMENT.is_match(&before), OPENER.is_match(&before) != (closer > 0));
            Self { line, keyword: keyword_at, value, is_comment, is_bracket }
        };
        memchr::memmem::find_iter(bytes, keyword).map(at).collect()
    }

    fn removal(&self) -> Edit {
        Edit::remove(if self.is_bracket { self.keyword..self.value.end } else { self.line.clone() })
    }
}

/// Words that only lead up to a device's name, as in `gpu-intel-dg2`. Any other, as in `windows-dg2`, is a condition.
const LEAD_INS: [&str; 9] = ["gpu", "arch", "target", "device", "intel", "amd", "amdgpu", "nvidia", "nvptx"];

/// Whether a feature, or a conjunction of them, is known to hold in a place. A run can list its own under `features`.
fn holds(item: &str, place: &TestedOn) -> bool {
    let is_on = |feature: &str| match place.environment.get("features") {
        Some(listed) => listed.split([' ', ',']).any(|other| other == feature),
        None if feature.contains(['!', '{']) => false,
        None => words(feature).split_last().is_some_and(|(last, others)| {
            place.goes_by(last) && others.iter().all(|word| LEAD_INS.contains(&word.as_str()) || place.goes_by(word))
        }),
    };
    item.split("&&").all(|feature| is_on(feature.trim()))
}

/// Which items of the test's whole list can go, or why none can.
fn outdated<'a>(test: &str, items: &[&'a str], places: &[&TestedOn], has_changed: bool) -> Result<Vec<&'a str>, Kept> {
    let status = |place: &TestedOn| place.tests.get(test).copied();
    let against = |places: &[&TestedOn]| objection(places, |other| other == test, false);
    let has_star = items.contains(&"*");
    // An XPASS shows that a lone feature holds, unless that may be what an earlier mend has left of a list.
    if has_star || (items.len() == 1 && !has_changed) {
        // Under `*` lit never says PASS, so one is an XFAIL that the report has hidden.
        let hidden = Vec::from_iter(
            places
                .iter()
                .filter(|place| has_star && status(place) == Some(Status::Pass))
                .map(|place| place.name.clone()),
        );
        return against(places)
            .or((!hidden.is_empty()).then_some(Kept::UnknownOn(hidden)))
            .map_or(Ok(items.to_vec()), Err);
    }
    let objecting = Vec::from_iter(places.iter().copied().filter(|place| against(&[place]).is_some()));
    let is_proved = |item: &&str| {
        let passes = places.iter().any(|place| status(place) == Some(Status::Xpass) && holds(item, place));
        passes && !objecting.iter().any(|place| holds(item, place))
    };
    let (proved, rest): (Vec<&str>, Vec<&str>) = items.iter().copied().partition(is_proved);
    // A place that no other feature explains may need this one, under a name that we do not know.
    let is_explained = objecting.iter().all(|place| rest.iter().any(|item| holds(item, place)));
    match proved.is_empty() || !is_explained {
        true => Err(against(&objecting)
            .unwrap_or_else(|| Kept::Unproved(items.iter().map(|item| (*item).to_owned()).collect()))),
        false => Ok(proved),
    }
}

/// The trackers between a mark and the next; or the one before, in a file that puts them first.
fn trackers_of<'a>(mark: usize, marks: &[Directive], trackers: &'a [Directive]) -> Vec<&'a Directive> {
    let marks_before = |tracker: &Directive| marks.partition_point(|mark| mark.keyword < tracker.keyword);
    let come_first = trackers.first().is_some_and(|first| marks_before(first) == 0);
    let owner = |tracker: &Directive| (marks_before(tracker) - usize::from(!come_first)).min(marks.len() - 1);
    trackers.iter().filter(|tracker| tracker.is_comment && owner(tracker) == mark).collect()
}

pub fn marks(test: &str, bytes: &[u8], proof: &Proof, has_changed: bool) -> Vec<Found> {
    let (marks, trackers) = (Directive::all(bytes, "XFAIL:"), Directive::all(bytes, "XFAIL-TRACKER:"));
    let values = Vec::from_iter(marks.iter().map(|mark| String::from_utf8_lossy(&bytes[mark.value.clone()])));
    let items_of = |at: usize| Vec::from_iter(ITEM.find_iter(&values[at]));
    let items = Vec::from_iter((0..marks.len()).flat_map(items_of).map(|item| item.as_str()));
    let gone = if marks.iter().any(|mark| !mark.is_comment) {
        Err(Kept::Unsafe("it shares its line with code"))
    } else if values
        .iter()
        .any(|value| !value.is_ascii() || value.ends_with('\\') || (value.contains('|') && value.contains(['(', '{'])))
    {
        Err(Kept::Unsafe("its expression is not a plain list"))
    } else {
        outdated(test, &items, &proof.places_of(test), has_changed)
    };

    let found = |(at, mark): (usize, &Directive)| {
        let own = trackers_of(at, &marks, &trackers);
        let links = own.iter().flat_map(|tracker| links(&bytes[tracker.value.clone()])).collect();
        let left = |gone: &[&str]| {
            Vec::from_iter(items_of(at).into_iter().map(|item| item.as_str()).filter(|item| !gone.contains(item)))
        };
        let mut found = Found::new(
            mark.keyword,
            test,
            links,
            Ok(own.iter().copied().chain([mark]).map(Directive::removal).collect()),
        );
        match gone.as_deref().map(left) {
            Err(why) => found.keep(why.clone()),
            Ok(left) if left.is_empty() => {}
            Ok(left) if left.len() == items_of(at).len() => {
                found.keep(Kept::Unproved(left.into_iter().map(str::to_owned).collect()))
            }
            Ok(left) => {
                let rest = left.join(if values[at].contains(',') { ", " } else { " || " });
                (found.fate, found.edits) =
                    (Fate::Narrowed(rest.clone()), vec![Edit::replace(mark.value.clone(), rest)]);
            }
        }
        found
    };
    marks.iter().enumerate().map(found).collect()
}
