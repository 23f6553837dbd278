//! Edits by byte ranges, so that line ends, the encoding and all else in a file stay as they are.

use std::collections::BTreeSet;
use std::ops::Range;

const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    start: usize,
    end: usize,
    text: String,
}

impl Edit {
    pub fn replace(range: Range<usize>, text: String) -> Self {
        Self { start: range.start, end: range.end, text }
    }

    pub fn remove(range: Range<usize>) -> Self {
        Self::replace(range, String::new())
    }
}

/// The whole lines that a range touches, with the last one's end and without a byte order mark.
pub fn lines_around(bytes: &[u8], range: Range<usize>) -> Range<usize> {
    let first = if bytes.starts_with(BOM) { BOM.len() } else { 0 };
    let start = memchr::memrchr(b'\n', &bytes[..range.start]).map_or(first, |at| at + 1);
    start..memchr::memchr(b'\n', &bytes[range.end..]).map_or(bytes.len(), |at| range.end + at + 1)
}

/// The line end that a file uses.
pub fn line_end(bytes: &[u8]) -> &'static str {
    if memchr::memmem::find(bytes, b"\r\n").is_some() { "\r\n" } else { "\n" }
}

pub fn apply(bytes: &[u8], edits: &BTreeSet<Edit>) -> Vec<u8> {
    let (mut edited, mut done) = (Vec::new(), 0);
    for Edit { start, end, text } in edits {
        edited.extend(&bytes[done..done.max(*start)]);
        edited.extend(text.bytes());
        done = done.max(*end);
    }
    edited.extend(&bytes[done..]);
    edited
}

/// A unified diff.
pub fn diff(path: &str, old: &[u8], new: &[u8]) -> Vec<u8> {
    // git ends a name that has a space with a tab.
    let path = format!("{path}{}", if path.contains(' ') { "\t" } else { "" });
    let mut patch = format!("--- a/{path}\n+++ b/{path}\n").into_bytes();
    for hunk in similar::TextDiff::from_lines(old, new).unified_diff().iter_hunks() {
        _ = hunk.to_writer(&mut patch);
    }
    patch
}
