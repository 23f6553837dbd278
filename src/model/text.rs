//! Bounding and wording of text that came from a test.

/// A message is kept to this many bytes at each end.
const KEPT: usize = 8192;
const GAP: &str = "\n[… cut …]\n";

/// The first and last 8 KiB of a text of any length, gathered piece by piece.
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
            self.bytes.drain(2 * self.kept..self.bytes.len() - 2 * self.kept);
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
    let head = &text[..text.floor_char_boundary(kept)];
    let tail = &text[text.ceil_char_boundary(text.len() - kept)..];
    format!("{head}{GAP}{tail}")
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
}
