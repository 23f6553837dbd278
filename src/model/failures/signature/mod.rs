//! What a failure says, and the same without what differs from one run to the next.
//!
//! In doubt two failures get two signatures, since a shared one lets an old fault excuse a new one.

mod claim;
mod marks;
mod mask;
mod reported;
#[cfg(test)]
mod tests;

use crate::model::text::shorten;
use claim::claim;
use marks::marks;
use mask::mask;
use reported::Reported;
use std::collections::BTreeSet;

const GIST_BYTES: usize = 1500;

patterns! {
    COLOUR = r"(?:\x1b|#x1B|\\x1[bB]|\[NON-XML-CHAR-0x1B\])?\[[0-9;]+m";
}

/// The line that states a failure, as it was written.
pub fn statement(message: &str) -> &str {
    claim(&Reported::of(message).lines).first().copied().unwrap_or_default()
}

/// The statement and, where that is only a heading, the lines that complete it.
pub fn full_statement(message: &str) -> String {
    claim(&Reported::of(message).lines).join(" ")
}

/// Equal for two messages that tell of one fault. It is for comparing, not for showing.
pub fn signature(message: &str) -> String {
    let message = COLOUR.replace_all(message, "");
    let reported = Reported::of(&message);
    let mut pieces = claim::masked(&claim(&reported.lines));
    let causes = claim::masked(&claim(&reported.root_cause)).into_iter();
    for cause in causes.chain(reported.uncaught_exception().map(mask)) {
        if !pieces.contains(&cause) {
            pieces.push(cause);
        }
    }
    let stated = pieces.join(" ");
    let shown: BTreeSet<&str> = marks(&stated).collect();
    let unshown: BTreeSet<&str> = reported.all_lines().flat_map(marks).filter(|mark| !shown.contains(mark)).collect();
    let suffix: String = unshown.into_iter().map(|mark| format!(" [{mark}]")).collect();
    format!("{stated}{suffix}").trim().to_owned()
}

/// A short piece of a message that has its statement in it and, if any such piece can, its signature.
pub fn gist(message: &str) -> String {
    if message.len() <= GIST_BYTES {
        return message.to_owned();
    }
    let reported = Reported::of(message);
    let whole = signature(message);
    let at = message.find(statement(message)).filter(|at| *at > 1000).unwrap_or(0);
    let passage = shorten(&message[at..], GIST_BYTES);
    if signature(&passage) == whole {
        return passage;
    }
    let digests = [digest(&reported, 12), digest(&reported, 0)];
    digests.into_iter().find(|digest| digest.len() <= GIST_BYTES && signature(digest) == whole).unwrap_or(passage)
}

/// Only the lines that the signature is made from, with `context` lines from each statement on.
fn digest(reported: &Reported<'_>, context: usize) -> String {
    let mut seen_marks = BTreeSet::new();
    let uncaught = reported.uncaught_exception();
    let mut kept_lines = |lines: &[&str]| {
        let claim = claim(lines);
        let start = claim.first().and_then(|first| lines.iter().position(|line| line.ends_with(first))).unwrap_or(0);
        let mut unquoted: Vec<&str> = claim.iter().copied().chain(uncaught).collect();
        let mut kept = Vec::new();
        for (at, line) in lines.iter().enumerate() {
            let stating = if at >= start { unquoted.iter().position(|part| line.contains(part)) } else { None };
            let is_stating = stating.map(|part| unquoted.remove(part)).is_some();
            let new_marks = marks(line).filter(|mark| seen_marks.insert((*mark).to_owned())).count();
            if is_stating || (start..start + context).contains(&at) {
                kept.push(shorten(line, 700));
            } else if new_marks > 0 {
                kept.push(marks::around_first(line, 200));
            }
        }
        kept.join("\n")
    };
    let mut parts = Vec::from_iter(reported.fatal_exit.map(str::to_owned));
    if !reported.root_cause.is_empty() {
        parts.extend([kept_lines(&reported.root_cause), reported::CHAINED[0].to_owned()]);
    }
    parts.push(kept_lines(&reported.lines));
    parts.join("\n")
}
