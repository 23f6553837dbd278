//! Links to the issues that track a failure, and the comments that hold nothing else.

const LINK_PATTERN: &str = r"https?://[\w.-]+(?::\d+)?/[\w./%?=#&+-]*[\w/]|(?:\b[\w.-]+/[\w.-]+)?#\d+\b";

patterns! {
    LINK = LINK_PATTERN;
    LABEL = r"(?i)\b(?:bugs?|issues?|unimplemented|unsupported|track(?:ed|er|ing)|todo|fixme|see|upstream)\b";
    /// A few words, and then links to the end.
    ONLY_LINKS = &format!(r"^(?<label>\W*(?:[\w-]+\W+){{0,3}}?)(?:(?:{LINK_PATTERN})(?:[\s,.]|and|\*/|-->)*)+$");
}

/// URLs, `OWNER/NAME#12` and `#12`.
pub fn links(text: &[u8]) -> Vec<String> {
    LINK.find_iter(&String::from_utf8_lossy(text)).take(5).map(|link| link.as_str().to_owned()).collect()
}

/// Whether a comment only tracks a failure, as `# Bug: URL` does. A bare link does not if it ends the sentence `before` it.
pub fn only_tracks(comment: &str, before: &str) -> bool {
    let Some(found) = ONLY_LINKS.captures(comment.trim()) else { return false };
    let label = found["label"].trim_start_matches(|c: char| !c.is_alphanumeric());
    let goes_on = before.trim_end().ends_with(|c: char| c.is_alphanumeric() || matches!(c, ':' | ',' | '(' | ')'));
    (label.is_empty() || LABEL.is_match(label)) && (!goes_on || label.starts_with(char::is_uppercase))
}
