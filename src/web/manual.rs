//! The pages of `docs/`, so that a post can link to the manual of the release that wrote it.

use super::problem::Problem;
use super::site::Layout;
use askama::Template;
use axum::extract::Path;
use axum::response::Html;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use quick_xml::escape::escape;
use std::borrow::Cow;

const FIRST_PAGE: &str = "getting-started.md";

#[derive(rust_embed::Embed)]
#[folder = "docs"]
struct Docs;

/// A heading's anchor, as GitHub makes it, so that one link works in both places.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

/// The text of the heading that `events` open with.
fn heading(events: &[Event<'_>]) -> String {
    let inside = events.iter().take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
    inside
        .filter_map(|event| if let Event::Text(text) | Event::Code(text) = event { Some(&**text) } else { None })
        .collect()
}

/// Lists the pages by their headings.
pub async fn contents() -> Result<Html<String>, Problem> {
    let entry = |name: Cow<'static, str>| {
        let file = Docs::get(&name)?;
        let events = Vec::from_iter(Parser::new(std::str::from_utf8(&file.data).ok()?));
        Some(format!("<li><a href=\"/-/docs/{name}\">{}</a></li>", escape(heading(&events))))
    };
    let mut names = Vec::from_iter(Docs::iter().filter(|name| name.ends_with(".md")));
    names.sort_by_key(|name| name != FIRST_PAGE);
    let entries = String::from_iter(names.into_iter().filter_map(entry));
    Ok(Html(Layout::bare("The manual", format!("<h1>The manual</h1><ul class=\"rows\">{entries}</ul>")).render()?))
}

pub async fn manual(Path(page): Path<String>) -> Result<Html<String>, Problem> {
    let file = if page.ends_with(".md") { Docs::get(&page) } else { None };
    let file = file.ok_or_else(|| Problem::not_found("The manual has no such page."))?;
    let text = String::from_utf8_lossy(&file.data);
    let events: Vec<Event<'_>> = Parser::new_ext(&text, Options::ENABLE_TABLES).collect();
    let with_anchor = |(at, event): (usize, &Event<'_>)| match event.clone().into_static() {
        Event::Start(Tag::Heading { level, classes, attrs, .. }) => {
            Event::Start(Tag::Heading { level, id: Some(anchor(&heading(&events[at..])).into()), classes, attrs })
        }
        other => other,
    };
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.iter().enumerate().map(with_anchor));
    Ok(Html(Layout::bare(&heading(&events), format!("<article class=\"markdown manual\">{html}</article>")).render()?))
}
