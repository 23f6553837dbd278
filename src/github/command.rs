//! Commands in a comment.

use pulldown_cmark::{Event, Options, Parser, Tag};

/// The lines of a comment that are its author's own words: not quoted, not code, not HTML.
fn own_lines(comment: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let paragraphs = Parser::new_ext(comment, Options::empty()).into_offset_iter().filter_map(move |(event, range)| {
        let starts_line = comment[..range.start].rsplit('\n').next().is_some_and(|before| before.trim().is_empty());
        match event {
            Event::Start(Tag::Paragraph) => {}
            Event::Start(_) => depth += 1,
            Event::End(pulldown_cmark::TagEnd::Paragraph) => {}
            Event::End(_) => depth -= 1,
            Event::Text(text) if depth == 0 && text.starts_with('/') && starts_line => {
                return comment[range.start..].lines().next();
            }
            _ => {}
        }
        None
    });
    paragraphs.map(str::trim)
}

pub fn asks_for_retest(comment: &str) -> bool {
    own_lines(comment).any(|line| line == "/retest")
}
