//! Bounding and wording of text that came from a test.

use regex::bytes::Regex;
use std::ops::Range;
use std::sync::LazyLock;

/// A message is kept to this many bytes at each end.
pub const KEPT: usize = 8192;
const LONG_LINE: usize = 512;
/// Stands where the middle of a message was.
pub const GAP: &str = "\n[… cut …]\n";

/// How GoogleTest, the C++ runtime, compilers, sanitizers and test-backend-ops open a failure and then go on printing.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u): Failure\b|what\(\): |: (?:fatal |runtime )?error: |: \w+Sanitizer: |[ m]FAIL\b")
        .expect("a fixed pattern")
});

/// The first and last 8 KiB of a text of any length, gathered piece by piece. A first failure that lies
/// between them takes some of their room, since it is what the text is compared by.
#[derive(Debug, Clone)]
pub struct Excerpt {
    bytes: Vec<u8>,
    kept: usize,
}

impl Default for Excerpt {
    fn default() -> Self {
        Self::keeping(KEPT)
    }
}

impl Excerpt {
    /// Keeps another number of bytes at each end.
    pub fn keeping(kept: usize) -> Self {
        Self { bytes: Vec::new(), kept }
    }

    pub fn push(&mut self, piece: impl AsRef<[u8]>) {
        self.bytes.extend_from_slice(piece.as_ref());
        // More than is kept stays, so that `finish` still sees an overlong text and marks the gap.
        if self.bytes.len() > 8 * self.kept {
            let (start, end) = (2 * self.kept, self.bytes.len() - 2 * self.kept);
            let spared = around_first_failure(&self.bytes, 2 * self.kept).unwrap_or_default();
            self.bytes.drain(spared.end.clamp(start, end)..end);
            self.bytes.drain(start..spared.start.clamp(start, end));
        }
    }

    pub fn push_line(&mut self, line: &str) {
        self.push(line);
        self.push("\n");
    }

    /// Returns the text, trimmed, and starts anew.
    pub fn finish(&mut self) -> String {
        if self.bytes.is_empty() {
            return String::new();
        }
        let text = ends(String::from_utf8_lossy(&self.bytes).trim(), self.kept);
        self.bytes.clear();
        text
    }
}

pub fn excerpt(text: &str) -> String {
    ends(text, KEPT)
}

fn ends(text: &str, kept: usize) -> String {
    if text.len() <= 2 * kept + GAP.len() {
        return text.to_owned();
    }
    let piece = |start: usize, end: usize| &text[text.ceil_char_boundary(start)..text.floor_char_boundary(end)];
    let tail_start = text.len() - kept;
    let tail = piece(tail_start, text.len());
    let failure = around_first_failure(text.as_bytes(), kept);
    let Some(failure) = failure.filter(|failure| failure.end > kept && failure.start < tail_start) else {
        return [piece(0, kept), tail].join(GAP);
    };
    let head = piece(0, kept.saturating_sub(failure.len() + GAP.len()));
    if failure.end < tail_start {
        [head, piece(failure.start, failure.end), tail].join(GAP)
    } else {
        [head, piece(failure.start, text.len())].join(GAP)
    }
}

/// The bytes that tell of a text's first failure: a small share of the `kept` that there is room for.
fn around_first_failure(text: &[u8], kept: usize) -> Option<Range<usize>> {
    let at = FAILURE.find(text)?.start();
    Some(at.saturating_sub(kept / 16)..text.len().min(at + kept / 8))
}

/// An excerpt's lines, without the stumps that its cuts left. A long line's start still tells something, and stays.
pub fn telling_lines(excerpt: &str) -> impl Iterator<Item = &str> {
    telling_pieces(excerpt).flatten()
}

/// The same, for each piece between the cuts.
pub fn telling_pieces(excerpt: &str) -> impl Iterator<Item = impl Iterator<Item = &str>> {
    let cuts = excerpt.matches(GAP).count();
    excerpt.split(GAP).enumerate().map(move |(at, piece)| {
        let ends_in_stump = |(_, last_line): &(&str, &str)| at < cuts && last_line.len() < LONG_LINE;
        let piece = piece.rsplit_once('\n').filter(ends_in_stump).map_or(piece, |(whole, _)| whole);
        piece.lines().skip(usize::from(at > 0))
    })
}

/// At most `bytes` of a text, with an ellipsis where it was cut.
pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))])
}

/// Makes text safe on one line of a terminal or a title: nothing in it moves the cursor or
/// reverses the direction of writing.
pub fn one_line(text: &str) -> String {
    let disrupts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(disrupts, " ")
}

/// "1 test", "2 tests".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// "0.25 s", "3.1 ms". Durations are stored to two digits.
pub fn duration(seconds: f64) -> String {
    let (value, unit) = if seconds < 0.1 { (seconds * 1000.0, "ms") } else { (seconds, "s") };
    format!("{} {unit}", number(format!("{value:.1e}").parse().unwrap_or(value)))
}

/// A measured number without a tail of digits: `129.526`, `2e-14`.
pub fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded != 0.0 && !(1e-4..1e9).contains(&rounded.abs()) {
        return format!("{rounded:e}");
    }
    rounded.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_both_ends_however_it_arrives() {
        let text = format!("first{}last", "µ".repeat(100_000));
        let mut pieces = Excerpt::default();
        text.as_bytes().chunks(777).for_each(|piece| pieces.push(piece));
        let kept = pieces.finish();
        assert_eq!(kept, excerpt(&text));
        assert_eq!(kept, excerpt(&kept));
        assert!(kept.starts_with("firstµ") && kept.ends_with("µlast") && kept.len() < 16_500);
    }

    #[test]
    fn the_first_failure_is_kept_wherever_it_lies() {
        let failure = "k.cc:4: Failure\nValue of: Launch()\n  Actual: false\n";
        let passes = |count: usize| "[       OK ] Gemm.µ (0 ms)\n".repeat(count);
        for before in (0..=6000).step_by(17) {
            let text = format!("first\n{}{failure}{}k.cc:9: Failure", passes(before), passes(6000 - before));
            let mut pieces = Excerpt::default();
            text.as_bytes().chunks(777).for_each(|piece| pieces.push(piece));
            let kept = pieces.finish();
            assert_eq!(kept, excerpt(&text), "{before}");
            assert!(kept.len() <= 2 * KEPT + GAP.len());
            assert!(kept.starts_with("first") && kept.contains(failure) && kept.ends_with("k.cc:9: Failure"));
        }
    }
}
