//! The line of a failure that people are shown. Whether two failures are the same is for `Failure` to say.

use super::claim::claim;
use super::marks::marks;
use super::mask::{mask_lines, without_colour};
use super::reported::{last_exception, reported_lines};
use crate::model::text::shorten;
use std::collections::BTreeSet;

const GIST_BYTES: usize = 1500;
const SIGNATURE_BYTES: usize = 600;

/// The line that states a failure, as it was written.
pub fn statement(message: &str) -> &str {
    claim(&last_exception(message)).first().copied().unwrap_or_default()
}

/// The statement and, where that is only a heading, the lines that complete it.
pub fn full_statement(message: &str) -> String {
    claim(&last_exception(message)).join(" ")
}

/// The full statement, masked, with any NaN, signal or error name from elsewhere. Failures are listed together by it.
pub fn signature(message: &str) -> String {
    let message = without_colour(message);
    let stated = shorten(&mask_lines(&claim(&last_exception(&message))).join(" "), SIGNATURE_BYTES);
    let shown: BTreeSet<&str> = marks(&stated).collect();
    let all = reported_lines(&message).into_iter().flat_map(marks);
    let unshown: BTreeSet<&str> = all.filter(|mark| !shown.contains(mark)).collect();
    let suffix: String = unshown.into_iter().map(|mark| format!(" [{mark}]")).collect();
    format!("{stated}{suffix}").trim().to_owned()
}

/// A short piece of a message that has its statement in it.
pub fn gist(message: &str) -> String {
    if message.len() <= GIST_BYTES {
        return message.to_owned();
    }
    let stated = statement(message);
    let at = message.find(stated).filter(|at| *at > 1000).unwrap_or(0);
    let passage = shorten(&message[at..], GIST_BYTES);
    if statement(&passage) == stated {
        return passage;
    }
    shorten(&claim(&last_exception(message)).join("\n"), GIST_BYTES)
}
