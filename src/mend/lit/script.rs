//! The directives of a lit test. lit takes the rest of any line that has a keyword, and joins all with one keyword into
//! one list.

use super::expression::parse;
use crate::mend::condition::Condition;
use crate::mend::edit::{Edit, lines_around};
use crate::mend::tracker::only_tracks;
use std::ops::Range;

patterns! {
    /// What may stand before a keyword on a line that is only a comment.
    COMMENT = r"^(?:[\s/#;*!%@<({'|-]|REM\b|dnl\b|[Cc]\s)*$";
    OPENER = r"/\*|<!--|\(\*|\{-";
    CLOSER = r"\s+(?:\*/|-->|\*\)|-\})$";
    GATE = r"\b(?:XFAIL|UNSUPPORTED|REQUIRES):";
    ANY_DIRECTIVE = r"\b[A-Z][A-Z-]+:";
}

/// A line with a keyword.
pub struct Directive {
    pub line: Range<usize>,
    pub keyword: usize,
    /// Without the space around it, or a comment's end.
    pub value: Range<usize>,
    pub is_comment: bool,
    /// It opens or closes a comment of several lines, and so must stay.
    is_bracket: bool,
}

impl Directive {
    fn at(bytes: &[u8], keyword: Range<usize>) -> Self {
        let line = lines_around(bytes, keyword.start..keyword.start);
        let before = String::from_utf8_lossy(&bytes[line.start..keyword.start]);
        let rest = bytes[keyword.end..line.end].trim_ascii_end();
        let closer = CLOSER.find(&String::from_utf8_lossy(rest)).map_or(0, |closer| closer.len());
        let end = keyword.end + rest.len() - closer;
        let value = end - bytes[keyword.end..end].trim_ascii_start().len()..end;
        let (is_comment, is_bracket) = (COMMENT.is_match(&before), OPENER.is_match(&before) != (closer > 0));
        Self { line, keyword: keyword.start, value, is_comment, is_bracket }
    }

    fn all(bytes: &[u8], keyword: &str) -> Vec<Self> {
        memchr::memmem::find_iter(bytes, keyword).map(|at| Self::at(bytes, at..at + keyword.len())).collect()
    }

    pub fn removal(&self) -> Edit {
        Edit::remove(if self.is_bracket { self.keyword..self.value.end } else { self.line.clone() })
    }

    /// The items between its commas, each with its text. `None` if one cannot be read.
    fn items(&self, bytes: &[u8]) -> Option<Vec<(String, Condition)>> {
        let value = std::str::from_utf8(&bytes[self.value.clone()]).ok()?;
        let items = value.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(|item| Some((item.to_owned(), parse(item)?))).collect()
    }
}

/// One item of an `XFAIL:` line.
pub struct Item {
    /// The line's index among the script's marks.
    pub mark: usize,
    pub text: String,
    pub condition: Condition,
}

pub struct Script<'a> {
    pub bytes: &'a [u8],
    pub marks: Vec<Directive>,
    /// `None` if some mark cannot be read.
    pub items: Option<Vec<Item>>,
    pub required: Vec<Condition>,
    pub unsupported: Vec<Condition>,
}

impl<'a> Script<'a> {
    pub fn read(bytes: &'a [u8]) -> Self {
        let end = Directive::all(bytes, "END.").into_iter().find(|end| end.value.is_empty());
        let bytes = &bytes[..end.map_or(bytes.len(), |end| end.line.start)];
        let conditions = |keyword: &str| {
            let lines = Directive::all(bytes, keyword).into_iter().map(|line| line.items(bytes));
            let items = lines.collect::<Option<Vec<_>>>().into_iter().flatten().flatten();
            items.map(|(_, condition)| condition).collect()
        };
        let marks = Directive::all(bytes, "XFAIL:");
        let items_of = |(mark, line): (usize, &Directive)| {
            Some(line.items(bytes)?.into_iter().map(move |(text, condition)| Item { mark, text, condition }))
        };
        let items = marks.iter().enumerate().map(items_of).collect::<Option<Vec<_>>>();
        Self {
            bytes,
            items: items.map(|items| items.into_iter().flatten().collect()),
            marks,
            required: conditions("REQUIRES:"),
            unsupported: conditions("UNSUPPORTED:"),
        }
    }

    /// When a failure is expected.
    pub fn condition(&self) -> Option<Condition> {
        Some(Condition::any(self.items.as_ref()?.iter().map(|item| item.condition.clone()).collect()))
    }

    /// The `XFAIL-TRACKER:` lines between a mark and the next; or the one before, in a file that puts them first.
    pub fn tracker_lines(&self, mark: usize) -> Vec<Directive> {
        let trackers = Directive::all(self.bytes, "XFAIL-TRACKER:");
        let marks_before = |tracker: &Directive| self.marks.partition_point(|mark| mark.keyword < tracker.keyword);
        let come_first = trackers.first().is_some_and(|first| marks_before(first) == 0);
        let owner = |tracker: &Directive| (marks_before(tracker) - usize::from(!come_first)).min(self.marks.len() - 1);
        trackers.into_iter().filter(|tracker| tracker.is_comment && owner(tracker) == mark).collect()
    }

    /// The marks whose tracker is this one's too: those right beside it that have none of their own.
    pub fn sharing_tracker(&self, mark: usize) -> Vec<usize> {
        let are_neighbours = |first: usize| self.marks[first].line.end == self.marks[first + 1].line.start;
        let is_untracked = |other: usize| self.tracker_lines(other).is_empty();
        let above = (0..mark).rev().take_while(|other| are_neighbours(*other) && is_untracked(*other));
        let below = (mark + 1..self.marks.len()).take_while(|other| are_neighbours(other - 1) && is_untracked(*other));
        above.chain(below).collect()
    }

    fn text(&self, line: &Range<usize>) -> String {
        String::from_utf8_lossy(&self.bytes[line.clone()]).into_owned()
    }

    fn above(&self, line: &Range<usize>) -> Option<Range<usize>> {
        let end = line.start.checked_sub(1).filter(|end| self.bytes[*end] == b'\n')?;
        Some(lines_around(self.bytes, end..end))
    }

    fn below(&self, line: &Range<usize>) -> Option<Range<usize>> {
        (line.end < self.bytes.len()).then(|| lines_around(self.bytes, line.end..line.end))
    }

    /// The comments beside a mark that only track it, and the lines of the directives that they are about.
    pub fn tracking_comments(&self, mark: &Directive) -> (Vec<Range<usize>>, Vec<Range<usize>>) {
        let leader = self.bytes[mark.line.start..mark.keyword].trim_ascii();
        let is_comment = |line: &Range<usize>| self.bytes[line.clone()].trim_ascii().starts_with(leader);
        let is_gate = |line: &Range<usize>| GATE.is_match(&self.text(line));
        let tracks = |line: &Range<usize>| {
            let before = self.above(line).filter(is_comment).map(|before| self.text(&before));
            let prose = before.filter(|before| !ANY_DIRECTIVE.is_match(before) && !only_tracks(before, ""));
            let text = self.text(line);
            let is_plain = !is_gate(line) && !text.contains("-TRACKER:") && !OPENER.is_match(&text);
            is_comment(line) && is_plain && only_tracks(&text, &prose.unwrap_or_default())
        };
        let lines = |from: &Range<usize>, next: fn(&Self, &Range<usize>) -> Option<Range<usize>>| {
            std::iter::successors(next(self, from), move |line| next(self, line))
        };
        let first = lines(&mark.line, Self::above).take_while(is_gate).last().unwrap_or(mark.line.clone());
        let gates = Vec::from_iter([first.clone()].into_iter().chain(lines(&first, Self::below).take_while(is_gate)));
        let mut comments = Vec::from_iter(lines(&first, Self::above).take_while(tracks));
        // One that follows is the next directive's, if there is any.
        let mut following = lines(&gates[gates.len() - 1], Self::below).skip_while(tracks);
        if comments.is_empty() && !following.next().is_some_and(|next| is_gate(&next)) {
            comments.extend(lines(&gates[gates.len() - 1], Self::below).take_while(tracks));
        }
        (comments, gates.into_iter().filter(|gate| !self.text(gate).contains("REQUIRES:")).collect())
    }
}
