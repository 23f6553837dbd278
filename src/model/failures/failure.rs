//! A failure as it is compared: all that the test reported, without what differs from one run to the next.
//!
//! In doubt two messages are two failures, since one would let an old fault excuse a new one.

use super::dumps::without_dumps;
use super::marks::marks;
use super::mask::{mask_lines, without_addresses, without_colour};
use super::parts::{count_parts, failed_inner_cases, is_heading};
use super::reported::{failed_statements, reported_pieces};
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;

/// A cut falls on another line in each run, so only so many lines count from each end of a message that has one.
const FIRST_LINES: usize = 20;
const LAST_LINES: usize = 40;

/// Output of more lines than this has a preamble, which ends so many lines before the first that tells of trouble.
const LONG_LOG: usize = 20;
const LEAD: usize = 2;

/// Opens the last line of a condensed message, which has the digest of the whole.
const CONDENSED: &str = "\n[… condensed, digest ";

patterns! {
    ALARM = concat!(
        r"(?i-u)error|fail|mismatch|assert|exception|panic|fatal|abort|corrupt|incorrect|invalid|illegal|sanitizer",
        r"|timeout|timed out|exceed|out of memory|not (?:equal|close)|\bexpected:|!=|what\(\)|double free"
    );
    /// What a reader puts before a program's output.
    ENDING = r"^(?:SIG[A-Z]+\b|Subprocess |Timeout$|timed out |(?i:exit(?:ed with error)? code)|the program ended|[A-Z][a-z]+ ?[A-Za-z]*$)";
}

/// Its lines have no order, since threads and ranks print in any. Each is its words, with one space between them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub digest: u64,
    /// `None` if the message was condensed.
    pub lines: Option<BTreeSet<String>>,
}

pub fn digest(bytes: impl AsRef<[u8]>) -> u64 {
    Sha256::digest(bytes).iter().take(8).fold(0, |digest, byte| digest << 8 | u64::from(*byte))
}

/// Whether a text tells of trouble, and so is never taken for noise.
pub fn is_alarm(text: &str) -> bool {
    ALARM.is_match(text) || marks(text).next().is_some()
}

impl Failure {
    pub fn of(message: &str) -> Self {
        let stated = message.strip_suffix(']').and_then(|text| text.rsplit_once(CONDENSED));
        if let Some(digest) = stated.and_then(|(_, digest)| u64::from_str_radix(digest, 16).ok()) {
            return Self { digest, lines: None };
        }
        let message = without_colour(message);
        let mut counted = away_from_cuts(reported_pieces(&message));
        if counted.len() > LONG_LOG && count_parts(&message) == 0 {
            counted = without_preamble(counted);
        }
        // A statement comes first, since it tells whether the numbers are codes.
        let counted = failed_statements(&message).into_iter().chain(without_dumps(counted));
        let (names, rest): (Vec<&str>, Vec<&str>) = counted.partition(|line| is_heading(line));
        // An array is wrapped after whichever comma its numbers' widths bring to the margin.
        let masked = mask_lines(&rest);
        let unwrapped = masked.chunk_by(|line, _| line.ends_with(',')).map(|line| words(&line.join(" ")));
        let mut lines = BTreeSet::from_iter(unwrapped.filter(|line| line != "#"));
        lines.extend(names.into_iter().map(failed_part));
        lines.extend(failed_inner_cases(&message).into_iter().map(failed_part));
        lines.remove("");
        Self { digest: digest(Vec::from_iter(lines.iter().map(String::as_str)).join("\n")), lines: Some(lines) }
    }

    /// A short text in place of the message, which is taken for the same failure.
    pub fn stand_in(&self, shown: &str) -> String {
        format!("{shown}{CONDENSED}{:x}]", self.digest)
    }

    /// How many of its lines tell of trouble, and how many kinds of NaN, signal and error they name, if it has kept them.
    pub fn count_alarms(&self) -> Option<usize> {
        let lines = self.lines.as_ref()?;
        let named = BTreeSet::from_iter(lines.iter().flat_map(|line| marks(line)));
        Some(lines.iter().filter(|line| is_alarm(line)).count() + named.len())
    }
}

fn away_from_cuts(pieces: Vec<Vec<&str>>) -> Vec<&str> {
    let (last, mut lines) = (pieces.len() - 1, Vec::new());
    for (index, piece) in pieces.into_iter().enumerate() {
        let counted = match index {
            _ if last == 0 => 0..piece.len(),
            _ if index == last => piece.len().saturating_sub(LAST_LINES)..piece.len(),
            _ => 0..FIRST_LINES,
        };
        let kept = piece.into_iter().enumerate().filter(|(at, line)| counted.contains(at) || is_alarm(line));
        lines.extend(kept.map(|(_, line)| line));
    }
    lines
}

/// Without what a program logged before anything went wrong: versions, downloads, the progress of what worked.
fn without_preamble(mut lines: Vec<&str>) -> Vec<&str> {
    let start = usize::from(ENDING.is_match(lines[0]));
    let trouble = lines[start..].iter().position(|line| is_alarm(line));
    lines.drain(start..trouble.map_or(lines.len() - LONG_LOG / 2, |at| start + at.saturating_sub(LEAD)));
    lines
}

/// The name of a subtest or an inner case, as one word. Its numbers tell it from the next, so they stay.
fn failed_part(name: &str) -> String {
    format!("failed:{}", without_addresses(name).replace(' ', "_"))
}

/// A masked line's words. A row of numbers is one, however a library brackets, wraps and shortens it.
fn words(masked: &str) -> String {
    let mut words: Vec<&str> = Vec::new();
    for word in masked.split(|c: char| c.is_whitespace() || ",;:()[]{}'\"|".contains(c)) {
        let is_numeric = word.chars().all(|c| "#.-+ej".contains(c)) && (word.contains('#') || word.contains("..."));
        let word = if is_numeric || word.trim_end_matches('.').contains("...") { "#" } else { word.trim_matches('.') };
        if !word.is_empty() && (word != "#" || words.last() != Some(&"#")) {
            words.push(word);
        }
    }
    // Python prints a set in another order in each process.
    if masked.contains("{'") && !masked.contains("': ") {
        words.sort_unstable();
    }
    words.join(" ")
}
