//! The commits in a range, with their authors and PRs.

use super::Repository;
use crate::github::client::{Error, encoded, found};
use crate::model::text::shorten;
use crate::model::{RangeCommit, Sha};
use serde_json::Value;

patterns! {
    /// How GitHub words a squash and a merge.
    PR_IN_SUBJECT = r"\(#(\d+)\)$|^Merge pull request #(\d+)";
}

fn describe(listed: &Value) -> Option<RangeCommit> {
    let subject = listed["commit"]["message"].as_str().and_then(|message| message.lines().next()).unwrap_or_default();
    let author = listed["author"]["login"].as_str().or(listed["commit"]["author"]["name"].as_str());
    Some(RangeCommit {
        commit: listed["sha"].as_str()?.parse().ok()?,
        pr: PR_IN_SUBJECT.captures(subject).and_then(|found| found.extract::<1>().1[0].parse().ok()),
        subject: shorten(subject, 100),
        author: shorten(author.unwrap_or_default(), 60),
        touches_test: false,
    })
}

/// The PR that a commit was merged with.
pub struct MergedPr {
    pub number: u64,
    pub author: Option<String>,
}

impl Repository {
    /// Up to 300 of the commits that `bad` has and `good` has not, with those that were merged in. Oldest first.
    pub async fn commits_between(&self, good: &Sha, bad: &Sha) -> Result<Vec<RangeCommit>, Error> {
        let path = format!("{}/compare/{good}...{bad}", self.root);
        let listed: Option<Vec<Value>> =
            found(self.client.list_until(&path, Some("commits"), |got| got.len() >= 300).await)?;
        Ok(listed.iter().flatten().filter_map(describe).collect())
    }

    /// The last commits up to `commit` that changed a file.
    pub async fn commits_touching(&self, commit: &Sha, path: &str) -> Result<Vec<Sha>, Error> {
        let listed: Option<Vec<Value>> =
            found(self.client.get(&format!("{}/commits?sha={commit}&path={}", self.root, encoded(path))).await)?;
        Ok(listed.iter().flatten().filter_map(|listed| listed["sha"].as_str()?.parse().ok()).collect())
    }

    pub async fn merged_pr(&self, commit: &Sha, branch: &str) -> Result<Option<MergedPr>, Error> {
        let pulls: Option<Vec<Value>> = found(self.client.get(&format!("{}/commits/{commit}/pulls", self.root)).await)?;
        let merged = pulls.iter().flatten().find(|pull| !pull["merged_at"].is_null() && pull["base"]["ref"] == branch);
        Ok(merged.and_then(|pull| {
            Some(MergedPr {
                number: pull["number"].as_u64()?,
                author: pull["user"]["login"].as_str().map(str::to_owned),
            })
        }))
    }
}
