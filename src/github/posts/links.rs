//! Links from a post to the dashboard and to GitHub.

use crate::model::{RepoName, RunId, Sha};

/// Where a post links to. The default links nowhere, for a local diff.
#[derive(Debug, Clone, Default)]
pub struct Links {
    dashboard: Option<String>,
    github: Option<String>,
    server: Option<String>,
}

impl Links {
    pub fn new(server: &str, github: Option<&str>, repo: &RepoName) -> Self {
        Self {
            server: Some(server.to_owned()),
            dashboard: Some(format!("{server}/{repo}")),
            github: github.map(|github| format!("{github}/{repo}")),
        }
    }

    pub(super) fn to_run(&self, text: &str, run: RunId) -> String {
        self.dashboard.as_ref().map_or_else(|| text.to_owned(), |server| format!("[{text}]({server}/runs/{run})"))
    }

    pub(super) fn runs(&self, runs: &[(RunId, String)]) -> String {
        let links: Vec<String> = runs.iter().map(|(run, name)| self.to_run(name, *run)).collect();
        if self.dashboard.is_some() && !links.is_empty() { format!(" ({})", links.join(", ")) } else { String::new() }
    }

    /// A sentence to end a post with, with a space before it.
    pub fn help(&self) -> String {
        self.server
            .as_ref()
            .map(|server| format!(" [What this means, and what to do]({server}/-/docs/verdicts.md)."))
            .unwrap_or_default()
    }

    /// The address of an issue on GitHub.
    pub fn issue(&self, number: u64) -> Option<String> {
        self.github.as_ref().map(|github| format!("{github}/issues/{number}"))
    }

    pub(super) fn range(&self, good: &Sha, bad: &Sha) -> String {
        let text = format!("`{}..{}`", good.short(), bad.short());
        self.github.as_ref().map_or_else(|| text.clone(), |github| format!("[{text}]({github}/compare/{good}...{bad})"))
    }
}
