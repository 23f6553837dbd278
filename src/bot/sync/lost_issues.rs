//! The issues that the bot has opened and has no record of, as after a restore.

use super::follow::unless_refused;
use crate::github::subjects::Subjects;
use crate::github::{OwnIssue, Repository};
use crate::model::NoticeKey;
use crate::model::clock::days;
use crate::store::{Repo, Store, StoredPost};
use anyhow::Result;

/// Newest first, without those that were closed too long ago to be reopened.
pub async fn lost_issues(store: &Store, repo: &Repo, github: &Repository) -> Result<Vec<OwnIssue>> {
    let known = store.issue_numbers(repo.id).await?;
    let reopened_since = store.now() - days(repo.policy.reopen_days);
    let mut issues = unless_refused(github.own_issues().await)?;
    issues.retain(|issue| !known.contains(&issue.number) && issue.closed.is_none_or(|closed| closed >= reopened_since));
    Ok(issues)
}

/// The number of the one that a post was sent as, or else of the one that has most of its subjects.
pub fn best_match(lost: &[OwnIssue], post: &StoredPost, subjects: &Subjects) -> Option<u64> {
    let shared = |issue: &OwnIssue| match Subjects::in_body(&issue.body) {
        _ if issue.body.starts_with(&OwnIssue::marker(&post.marker)) => usize::MAX,
        Some(own) => own.shared_with(subjects),
        None => usize::from(issue.title == post.wanted.title),
    };
    let candidates = lost.iter().filter(|issue| shared(issue) > 0);
    candidates.max_by_key(|issue| (shared(issue), issue.closed.is_none(), issue.number)).map(|issue| issue.number)
}

/// Names the open ones in triage. With their runs lost, nothing shows them to be fixed.
pub async fn note_lost_issues(store: &Store, repo: &Repo, github: &Repository) -> Result<()> {
    let lost = lost_issues(store, repo, github).await?;
    let message =
        "It was opened after the backup. The bot takes it up when its failure shows again; otherwise close it.";
    let mut write = store.write_in(repo.id).await?;
    for issue in lost.iter().filter(|issue| issue.closed.is_none()) {
        write.set_notice(repo.id, &NoticeKey::LostIssue(issue.number), None, message).await?;
    }
    write.commit().await
}
