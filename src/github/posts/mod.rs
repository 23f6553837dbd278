//! The text of comments, checks and issues. The templates only lay out Markdown that is already safe.

mod annotation;
mod comment;
mod issue;
mod parts;
pub mod reply;
mod summary;

pub use annotation::annotation;
pub use comment::{Extras, comment};
pub use issue::{Witness, issue};
pub use summary::{report_summary, verdict_summary};

use crate::model::{RepoName, RunId, Sha};

/// GitHub's limit is 65,536, and an edit over it can be dropped without a word.
const BODY_BYTES: usize = 59_000;

/// Renders with ever shorter lists until the text fits. `render` gets how many items a list may have.
fn fitted(render: impl Fn(usize) -> askama::Result<String>) -> askama::Result<String> {
    let mut body = String::new();
    for room in [20, 8, 3, 1, 0] {
        body = render(room)?.trim().to_owned();
        if body.len() <= BODY_BYTES {
            break;
        }
    }
    Ok(body)
}

/// Where a post links to. The default links nowhere, for a local diff.
#[derive(Debug, Clone, Default)]
pub struct Links {
    dashboard: Option<String>,
    github: Option<String>,
}

impl Links {
    pub fn new(server: &str, github: Option<&str>, repo: &RepoName) -> Self {
        Self { dashboard: Some(format!("{server}/{repo}")), github: github.map(|github| format!("{github}/{repo}")) }
    }

    fn to_run(&self, text: &str, run: RunId) -> String {
        self.dashboard.as_ref().map_or_else(|| text.to_owned(), |server| format!("[{text}]({server}/runs/{run})"))
    }

    fn runs(&self, runs: &[RunId]) -> String {
        let links: Vec<String> = runs.iter().take(6).map(|run| self.to_run(&format!("run {run}"), *run)).collect();
        if self.dashboard.is_some() && !links.is_empty() { format!(" ({})", links.join(", ")) } else { String::new() }
    }

    fn range(&self, good: &Sha, bad: &Sha) -> String {
        let text = format!("`{}..{}`", good.short(), bad.short());
        self.github.as_ref().map_or_else(|| text.clone(), |github| format!("[{text}]({github}/compare/{good}...{bad})"))
    }
}
