//! Looks up an issue's background in the repository, and tells a proved culprit's PR.

use super::proof::Proofs;
use super::review::Issues;
use super::review::question;
use crate::bot::commands::tip::Tip;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::bot::sync::follow::unless_refused;
use crate::github::posts::{self, in_checkout};
use crate::github::{Error, Repository};
use crate::mend::{self, Listing, Mark, Plan, Sources};
use crate::model::{
    Background, Case, Finding, Issue, IssueId, Kind, MendPatch, Onset, PostKey, RangeCommit, Settings, Sha, SourceMark,
    code_owners,
};
use crate::store::Store;
use crate::store::{Repo, Want};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeSet;

/// Each of these costs a request.
const MOST_TEST_FILES: usize = 3;
const MOST_MARKS: usize = 30;
const MOST_PR_LOOKUPS: usize = 10;

/// Whether a text has a test's id as a word, or the part of it that people would write. `add` is too common for that.
fn names_test(text: &str, test: &str) -> bool {
    let short = test.rsplit_once(" :: ").or_else(|| test.rsplit_once("::")).map_or(test, |(_, short)| short);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let text = if short.len() < 6 { text.lines().next().unwrap_or_default() } else { text };
    let stands_alone =
        |(at, _): (usize, &str)| !text[..at].ends_with(is_word) && !text[at + short.len()..].starts_with(is_word);
    short != Case::HARNESS && text.match_indices(short).any(stands_alone)
}

async fn range(github: &Repository, onset: &Onset, files: &BTreeSet<String>) -> Result<Vec<RangeCommit>, Error> {
    let Some(good) = onset.good_commit() else { return Ok(Vec::new()) };
    let (mut commits, mut touching) = (github.commits_between(good, onset.bad_commit()).await?, Vec::new());
    if !commits.is_empty() {
        for file in files.iter() {
            touching.extend(github.commits_touching(onset.bad_commit(), file).await?);
        }
    }
    commits.iter_mut().for_each(|commit| commit.touches_test = touching.contains(&commit.commit));
    // What came in through a merge is shown only where it is telling.
    commits.retain(|commit| commit.touches_test || onset.range.contains(&commit.commit));
    commits.reverse();
    for commit in commits.iter_mut().filter(|commit| commit.pr.is_none()).take(MOST_PR_LOOKUPS) {
        commit.pr = github.merged_pr(&commit.commit, &onset.branch).await?.map(|pr| pr.number);
    }
    Ok(commits)
}

async fn owners_of(github: &Repository, tip: &Tip, files: &BTreeSet<String>) -> Result<Vec<String>, Error> {
    let path =
        [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"].into_iter().find(|path| tip.tree.paths.contains(*path));
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let Some(path) = path else { return Ok(Vec::new()) };
    let text = github.file(&tip.commit, path).await?.unwrap_or_default();
    Ok(files.iter().flat_map(|file| code_owners(&String::from_utf8_lossy(&text), file)).collect())
}

/// `commit` is the one that the plan was made at.
fn with_marks(background: Background, plan: Plan, commit: Option<Sha>) -> Background {
    let placed = |Mark { file, line, tests, trackers, fate }: Mark| {
        let tests = tests.into_iter().take(20).collect();
        Some(SourceMark { file: file?, line: line?, tests, trackers, fate: fate.to_string() })
    };
    let marks = plan.marks.into_iter().filter_map(placed).take(MOST_MARKS).collect();
    Background { marks, patch: MendPatch::new(commit, &plan.patch), ..background }
}

pub struct Research<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub issues: Issues<'a>,
    pub outbox: Outbox<'a>,
    pub proofs: Proofs<'a>,
}

impl Research<'_> {
    pub async fn research(&self, repo: &Repo, id: IssueId) -> Result<()> {
        let Some(issue) = self.issues.issue_records.issue_of(repo, &PostKey::Issue(id)).await? else { return Ok(()) };
        let mut background = match self.setup.github_for_reading(repo) {
            Some(github) if issue.is_open() && !issue.findings.is_empty() => {
                self.look_up(repo, &github, &issue).await?
            }
            None if issue.has_xpass() => {
                with_marks(issue.background.clone(), self.plan_for_settings(repo, &issue).await?, None)
            }
            _ => issue.background.clone(),
        };
        background.question = question(&issue);
        self.issues.amend_issue(repo, id, |issue| issue.background = background).await?;
        let must_tell = issue.culprit().is_some() && !issue.is_backfill();
        self.outbox.enqueue(repo.id, Vec::from_iter(must_tell.then_some(Task::TellCulprit(id)))).await
    }

    /// With no GitHub, the settings that came with the runs are the only file at hand.
    async fn plan_for_settings(&self, repo: &Repo, issue: &Issue) -> Result<Plan> {
        let (proof, text) = (self.proofs.proof(repo, issue).await?, self.store.settings_text(repo.id).await?);
        let sources = Sources { files: [(Settings::PATH.to_owned(), text.into_bytes())].into(), ..Sources::default() };
        let paths = sources.files.keys().cloned().collect();
        Ok(tokio::task::block_in_place(|| mend::plan(&proof, &Listing::new(&paths, &[], &BTreeSet::new()), &sources)))
    }

    async fn look_up(&self, repo: &Repo, github: &Repository, issue: &Issue) -> Result<Background> {
        let findings =
            Vec::from_iter(issue.findings.iter().filter(|finding| finding.standing.is_upheld()).take(MOST_MARKS));
        let open = unless_refused(github.peoples_issues().await)?;
        let namesakes = open.iter().filter(|(_, text)| findings.iter().any(|finding| names_test(text, &finding.name)));
        let mut background =
            Background { namesakes: namesakes.map(|(number, _)| *number).take(5).collect(), ..Background::default() };

        let mut files = BTreeSet::new();
        if let Some(tip) = unless_refused(Tip::of(github, repo).await)? {
            files = self.test_files(repo, &tip, &findings).await?;
            background.code_owners = unless_refused(owners_of(github, &tip, &files).await)?;
            if findings.iter().any(|finding| finding.kind == Kind::NewXpass) {
                let plan = unless_refused(tip.plan(github, repo, &self.proofs.proof(repo, issue).await?).await)?;
                background = with_marks(background, plan, Some(tip.commit));
            }
        }
        if let Some(onset) = issue.narrowest_range() {
            background.commits = unless_refused(range(github, onset, &files).await)?;
        }
        Ok(background)
    }

    /// The files of the first few tests, by their ids or by what their failures said.
    async fn test_files(&self, repo: &Repo, tip: &Tip, findings: &[&Finding]) -> Result<BTreeSet<String>> {
        let listing = tip.listing(repo, &findings.iter().map(|finding| finding.name.as_str()).collect());
        let mut files = BTreeSet::new();
        for finding in findings.iter().take(2 * MOST_TEST_FILES) {
            let run = finding.onset.first_bad.0;
            let case = self.store.one_test(finding.test, &[(run, Want::Details)], [run].into()).await?.remove(&run);
            let reported = case.and_then(|case| in_checkout(&case.detail.file?, repo.name.without_owner()));
            let by_id = Some(listing.files_of(&finding.name)).filter(|files| files.len() == 1);
            files.extend(by_id.into_iter().flatten().chain(reported.filter(|path| tip.tree.paths.contains(path))));
        }
        Ok(files.into_iter().take(MOST_TEST_FILES).collect())
    }

    /// Returns when to come back, if the issue is about to get the number that the comment is to link.
    pub async fn tell_culprit(&self, repo: &Repo, id: IssueId) -> Result<Option<Timestamp>> {
        let (Some(github), Some(issue)) =
            (self.setup.github_for_reading(repo), self.issues.issue_records.issue_of(repo, &PostKey::Issue(id)).await?)
        else {
            return Ok(None);
        };
        let (Some((finding, culprit)), Some(post)) =
            (issue.culprit(), self.store.post(repo.id, &PostKey::Issue(id)).await?)
        else {
            return Ok(None);
        };
        if self.setup.sends_posts(repo) && post.sent.is_none() && post.refusal.is_none() {
            return Ok(Some(self.store.now() + SignedDuration::from_millis(500)));
        }
        let Some(pr) = unless_refused(github.merged_pr(culprit, &finding.onset.branch).await)? else { return Ok(None) };
        let key = PostKey::Culprit { pr: pr.number };
        if self.store.post(repo.id, &key).await?.is_none() {
            let author = if repo.policy.mention { pr.author.as_deref() } else { None };
            let mut write = self.store.write_in(repo.id).await?;
            self.outbox
                .queue_post(
                    &mut write,
                    repo,
                    key,
                    &posts::culprit(
                        &issue,
                        finding,
                        pr.number,
                        issue.home.or(post.remote),
                        author,
                        &self.setup.links(repo),
                    ),
                )
                .await?;
            self.outbox.commit(write).await?;
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_issue_names_a_test_as_a_word_and_a_short_one_in_its_title() {
        let names = |text, test| super::names_test(text, test);
        assert!(
            names("Flaky\nSee `Matrix/a.cpp`.", "SYCL :: Matrix/a.cpp")
                && names("test_mul[f16] fails", "t.py::test_mul[f16]")
        );
        assert!(
            names("mul is wrong", "mul")
                && !names("Docs\nplease add mul", "mul")
                && !names("test_mul_mat fails", "t.py::test_mul")
        );
    }
}
