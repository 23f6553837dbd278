//! What all pages share: the frame, the URLs, and a run in brief.

use crate::judge::decide::state::Condition;
use crate::model::text::{count, one_line, shorten};
use crate::model::{Conclusion, Counts, Environment, Lane, RepoName, Run, RunId, Sha, Tally, TestId};
use crate::model::{Gist, Judgement};
use crate::store::Repo;
use askama::Template;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use url::form_urlencoded;

const SECTIONS: [(&str, &str); 5] =
    [("", "Overview"), ("/matrix", "Matrix"), ("/compare", "Compare"), ("/triage", "Triage"), ("/posts", "Posts")];

#[derive(Template, Default)]
#[template(path = "layout.html")]
pub struct Layout {
    pub title: String,
    pub site: Option<Site>,
    /// The view's path.
    pub section: &'static str,
    /// The view in other formats.
    pub twins: Vec<(&'static str, String)>,
    pub content: String,
    /// The visitor has a session to end.
    pub is_signed_in: bool,
}

impl Layout {
    pub fn bare(title: &str, content: String) -> Self {
        Self { title: title.to_owned(), content, ..Self::default() }
    }
}

/// Makes one repository's URLs.
#[derive(Debug, Clone, PartialEq)]
pub struct Site {
    pub repo: RepoName,
    /// Where its results come from, if they are not a real project's.
    pub caption: Option<&'static str>,
    pub default_branch: String,
    /// The branch that the page is about, which its links stay on. Empty for the default one.
    branch: String,
    github: Option<String>,
    /// The query of the page being shown.
    asked: Vec<(String, String)>,
}

fn query<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs.into_iter().filter(|(_, value)| !value.is_empty()))
        .finish()
}

impl Site {
    pub fn new(repo: &Repo, github: Option<&str>, query: &str) -> Self {
        let site = Self {
            repo: repo.name.clone(),
            caption: None,
            default_branch: repo.default_branch.clone(),
            branch: String::new(),
            github: github.map(|github| format!("{github}/{}", repo.name)),
            asked: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        };
        site.on_branch(site.asked("branch"))
    }

    pub fn on_branch(&self, branch: &str) -> Self {
        Self { branch: if branch == self.default_branch { String::new() } else { branch.to_owned() }, ..self.clone() }
    }

    /// Pairs with an empty value are left out.
    pub fn url(&self, page: &str, pairs: &[(&str, &str)]) -> String {
        let query = query(pairs.iter().copied());
        format!("/{}{page}{}{query}", self.repo, if query.is_empty() { "" } else { "?" })
    }

    pub fn asked(&self, key: &str) -> &str {
        self.asked.iter().find(|(name, _)| name == key).map_or("", |(_, value)| value)
    }

    /// This page with one parameter changed, at its first rows.
    pub fn with(&self, key: &str, value: impl ToString) -> String {
        let kept = self
            .asked
            .iter()
            .filter(|(name, _)| name != key && name != "page")
            .map(|(name, value)| (name.as_str(), value.as_str()));
        format!("?{}", query(kept.chain([(key, value.to_string().as_str())])))
    }

    /// This page's query without some parameters.
    pub fn without(&self, fields: &str) -> String {
        format!("?{}", query(self.hidden(fields).into_iter().map(|(name, value)| (name.as_str(), value.as_str()))))
    }

    /// The parameters that a form with these fields must carry along.
    pub fn hidden(&self, fields: &str) -> Vec<&(String, String)> {
        self.asked.iter().filter(|(name, _)| name != "page" && !fields.split(' ').any(|field| field == name)).collect()
    }

    pub fn page(&self, page: &str) -> String {
        self.url(page, &[])
    }

    pub fn run(&self, run: impl std::fmt::Display) -> String {
        self.page(&format!("/runs/{run}"))
    }

    pub fn history(&self, lane: &Lane) -> String {
        self.url("/history", &[("lane", &lane.to_string()), ("branch", &self.branch)])
    }

    pub fn badge(&self, lane: &Lane) -> String {
        self.url("/badge.svg", &[("lane", &lane.to_string()), ("branch", &self.branch)])
    }

    pub fn device(&self, name: &str) -> String {
        self.url("/device", &[("device", name), ("branch", &self.branch)])
    }

    /// By name, which outlives the database, unless a hundred such links would swell a page.
    pub fn test(&self, suite: &str, test: &Named) -> String {
        let (suite, branch) = (("suite", suite), ("branch", self.branch.as_str()));
        match query([("name", test.name.as_str())]).len() {
            ..500 => self.url("/test", &[suite, ("name", &test.name), branch]),
            _ => self.url("/test", &[suite, ("id", &test.id.0.to_string()), branch]),
        }
    }

    pub fn on_github(&self, kind: &str, what: impl std::fmt::Display) -> Option<String> {
        Some(format!("{}/{kind}/{what}", self.github.as_ref()?))
    }
}

/// A test. Its id is its place among its suite's names on this server.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "Test")]
pub struct Named {
    pub id: TestId,
    pub name: String,
}

/// Untrusted text for a list: on one line, and not so long that a hundred swell a page.
pub fn clipped(text: &str) -> String {
    one_line(&shorten(text, 400))
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunSummary {
    pub id: RunId,
    pub commit: Sha,
    /// The branch or PR.
    pub role: String,
    /// The run that it is a trial for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial_of: Option<RunId>,
    pub attempt: u32,
    pub started: String,
    pub environment: Environment,
    pub counts: Counts,
}

impl RunSummary {
    pub fn of(run: &Run) -> Self {
        Self {
            id: run.id,
            commit: run.commit.clone(),
            role: run.role.to_string(),
            trial_of: run.role.tried(),
            attempt: run.attempt,
            started: run.started.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            environment: run.environment.clone(),
            counts: run.counts.clone(),
        }
    }

    pub fn noun(&self) -> &'static str {
        if self.trial_of.is_some() { "trial" } else { "run" }
    }

    /// "3 hours ago".
    pub fn age(&self) -> String {
        match self
            .started
            .parse()
            .map_or(0, |started| Timestamp::now().duration_since(started).as_mins().max(0) as usize)
        {
            0 => "just now".to_owned(),
            minutes @ ..120 => format!("{} ago", count(minutes, "minute")),
            minutes @ ..2880 => format!("{} ago", count(minutes / 60, "hour")),
            minutes => format!("{} ago", count(minutes / 1440, "day")),
        }
    }

    /// "12-25".
    pub fn day(&self) -> String {
        self.started.chars().skip(5).take(5).collect()
    }

    /// "2026-12-25 17:10".
    pub fn time(&self) -> String {
        self.started.replace('T', " ").chars().take(16).collect()
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct JudgedRun {
    #[serde(flatten)]
    pub run: RunSummary,
    pub conclusion: Conclusion,
    pub changes: Tally,
    /// `known` is a success with tests that are red.
    pub condition: Condition,
    /// The changes in words, with why any new ones do not count.
    pub summary: String,
    /// Only some tests were asked for.
    pub filtered: bool,
}

impl JudgedRun {
    pub fn of(run: &Run, gist: &Gist) -> Self {
        Self {
            run: RunSummary::of(run),
            conclusion: gist.conclusion,
            changes: gist.tally.clone(),
            condition: Condition::of(gist),
            summary: gist.to_string(),
            filtered: run.is_filtered(),
        }
    }

    pub fn of_judgement(judgement: &Judgement) -> Self {
        Self::of(&judgement.run, &judgement.gist())
    }

    /// A class and a glyph, for a strip of runs.
    pub fn square(&self) -> (String, &'static str) {
        match self.condition {
            Condition::Success if self.filtered => ("skip".to_owned(), "·"),
            Condition::Known => (self.condition.to_string(), "="),
            condition => (condition.to_string(), self.conclusion.glyph()),
        }
    }
}
