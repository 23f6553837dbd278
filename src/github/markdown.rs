//! Untrusted text in GitHub's Markdown.
//!
//! GitHub finds mentions and references after rendering, so escaping is no defence: only code is.

use crate::model::text::{one_line, shorten};

patterns! {
    /// GitHub's parser gives up on a longer delimiter than 80.
    LONG_RUN = "`{21,}";
    /// Our own messages quote flags and phrases in backticks.
    WORD = r"`[^`]+`[.,:;]*|\S+";
}

/// The text with its runs of backticks bounded, and a delimiter that none of them matches.
fn delimited(text: &str, shortest: usize) -> (String, String) {
    if !text.contains('`') {
        return (text.to_owned(), "`".repeat(shortest));
    }
    let text = LONG_RUN.replace_all(text, "`".repeat(20)).into_owned();
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    (text, "`".repeat(shortest.max(longest + 1)))
}

/// A name or value, as a code span.
pub fn code(text: &str) -> String {
    let (text, ticks) = delimited(one_line(&shorten(text, 300)).trim(), 1);
    let pad = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Markdown made by this module, for a table cell, where a pipe ends the cell even in code.
pub fn cell(markdown: &str) -> String {
    // Parsers disagree on whether a backslash before the escape undoes it.
    markdown.replace("\\|", "\\ |").replace('|', "\\|")
}

pub const FENCE_BYTES: usize = 2000;

/// A log, as a fenced block. It needs a blank line on each side.
pub fn fence(text: &str, language: &str) -> String {
    whole_fence(&shorten(text, FENCE_BYTES), language)
}

/// For a text whose length has a bound of its own.
pub fn whole_fence(text: &str, language: &str) -> String {
    let lines: Vec<String> = text.lines().map(one_line).collect();
    let (text, ticks) = delimited(&lines.join("\n"), 3);
    format!("{ticks}{language}\n{text}\n{ticks}")
}

/// A sentence of ours that quotes untrusted values: each word that could mean something to GitHub is code.
pub fn prose(text: &str) -> String {
    let is_plain = |at: usize, word: &str| {
        let lower = word.to_lowercase();
        word.chars().all(|c| c.is_alphanumeric() || ".,:;()'\"+-=/%→…".contains(c))
            && !["://", "www.", "gh-", "mailto:", "xmpp:"].iter().any(|link| lower.contains(link))
            && (at > 0 || word.chars().all(|c| c.is_alphanumeric() || c == '_'))
    };
    let text = one_line(&shorten(text, 600));
    let words = WORD.find_iter(&text).enumerate().map(|(at, word)| {
        let word = word.as_str();
        let bare = word.trim_end_matches(['.', ',', ':', ';']);
        if is_plain(at, word) {
            word.to_owned()
        } else if bare.is_empty() {
            code(word)
        } else {
            let inner = bare.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
            code(inner.unwrap_or(bare)) + &word[bare.len()..]
        }
    });
    words.collect::<Vec<String>>().join(" ")
}

/// An issue's or a check's title, which is not Markdown but is still searched for references.
pub fn title(text: &str) -> String {
    let text = one_line(text).replace('@', "@\u{2060}").replace('#', "#\u{2060}").replace("GH-", "GH\u{2060}-");
    shorten(&text, 250)
}

/// Markdown as GitHub would show it, near enough for a preview. HTML other than our own folds stays text.
pub fn to_html(markdown: &str) -> String {
    use pulldown_cmark::{Event, Options, Parser};
    patterns! {
        FOLD = r"^(?:<details>|<summary>[^<>&]*</summary>|</details>|\s)+$";
    }
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).map(|event| match event {
        Event::Html(html) | Event::InlineHtml(html) if !FOLD.is_match(&html) => Event::Text(html),
        event => event,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    fn hostile() -> impl Strategy<Value = String> {
        let pieces = [
            "@octocat",
            "#1",
            "GH-1",
            "o/r#1",
            "&#64;x",
            "`",
            "``",
            "```",
            "~~~",
            "|",
            "\\",
            "\n",
            "\r",
            " ",
            "    ",
            "a",
            ".",
            "*",
            "_",
            "- ",
            "> ",
            "# ",
            "1. ",
            "===",
            "<!-- kernelwatch comment 7 -->",
            "</details>",
            "<img src=x>",
            "[a](b)",
            "https://x.org/o/r/issues/1",
            "www.x.org",
            "$x$",
            "\u{2028}",
            "\0",
        ];
        let piece = prop_oneof![9 => proptest::sample::select(pieces.to_vec()).prop_map(str::to_owned), 1 => "`{15,300}|\\PC{0,5}"];
        proptest::collection::vec(piece, 0..25).prop_map(|pieces| pieces.concat())
    }

    /// The document's structure, and its text outside code, which is where GitHub finds mentions and references.
    fn parsed(markdown: &str) -> (Vec<String>, String) {
        let (mut structure, mut live, mut in_code) = (Vec::new(), String::new(), false);
        for event in
            Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH)
        {
            in_code =
                (in_code || matches!(event, Event::Start(Tag::CodeBlock(_)))) && event != Event::End(TagEnd::CodeBlock);
            match event {
                Event::Text(text) if !in_code => live.push_str(&text),
                Event::Text(_) | Event::Code(_) => {}
                other => structure.push(format!("{other:?}")),
            }
        }
        (structure, live)
    }

    fn document(text: &str) -> String {
        let (code, prose, fence) = (code(text), prose(text), fence(text, "text"));
        let row = format!("| {} | x {} | last |", cell(&code), cell(&prose));
        format!(
            "- {code}: {prose}\n- {prose} z\n\n| a | b | c |\n|---|---|---|\n{row}\n\n<details>\n\n{fence}\n\n</details>\n\nend"
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn untrusted_text_mentions_nobody_and_changes_no_structure(text in hostile()) {
            let (structure, live) = parsed(&document(&text));
            prop_assert_eq!(structure, parsed(&document("plain")).0);
            prop_assert!(live.ends_with("lastend"), "{live:?}");
            prop_assert!(!["@", "#", "GH-", "://", "www.", "<", "&"].iter().any(|sign| live.contains(sign)), "{live:?}");
        }

        #[test]
        fn a_title_is_one_line_with_no_mention_or_reference(text in hostile()) {
            let title = title(&text);
            prop_assert!(title.len() <= 256 && !["@o", "#1", "GH-1", "\n"].iter().any(|sign| title.contains(sign)), "{title:?}");
        }
    }
}
