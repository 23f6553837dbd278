//! Keeps a PR's comment and check, and a merge group's check, up to date with their runs.

use super::Bot;
use super::proposal::Proposal;
use super::task::Task;
use crate::github::posts::{Extras, comment, reply};
use crate::judge::requests::{Admission, needed};
use crate::model::{CommentWhen, LaneId, Post, PostKind, Request, Sha};
use crate::store::Repo;
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

/// A PR that has not run for this long is not judged again when trunk moves.
const ACTIVE: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The event that a merge group was made.
pub(super) fn queued(commit: &Sha) -> String {
    format!("merge group {commit}")
}

impl Bot {
    pub(super) async fn rejudge_proposals(&self, repo: &Repo, lane: LaneId) -> Result<()> {
        let now = Timestamp::now();
        let prs = self.store.active_prs(lane, now - ACTIVE).await?.into_iter().map(Task::Pr);
        let groups = self.store.active_merge_groups(lane, now - SignedDuration::from_hours(24)).await?;
        let tasks: Vec<Task> = prs.chain(groups.into_iter().map(Task::MergeGroup)).collect();
        if tasks.is_empty() { Ok(()) } else { self.enqueue(repo.id, tasks).await }
    }

    /// Returns when the PR must be looked at again, if it waits for a lane or for room in its budget.
    pub(super) async fn review_pr(&self, repo: &Repo, pr: u64) -> Result<Option<Timestamp>> {
        let (runs, known) = (self.store.pr_runs(repo.id, pr).await?, self.store.pull(repo.id, pr).await?);
        let reported = match self.reported(repo, &runs, &known).await? {
            None if known.closed.is_none() => self.emptied(repo, &format!("check {pr}"), known.heads.last()).await?,
            reported => reported,
        };
        let ahead =
            known.heads.last().filter(|head| reported.as_ref().is_none_or(|proposal| proposal.commit != **head));
        let (mut posts, mut again) = (Vec::new(), Vec::new());

        if let Some(proposal) = &reported {
            let live = ahead.is_none() && known.closed.is_none();
            let admission = if live { self.ask_for_evidence(repo, pr, proposal).await? } else { Admission::default() };
            let mut requests = self.store.requests(repo.id, Some(pr)).await?;
            requests.retain(|request| request.thread == pr && request.head.as_ref() == Some(&proposal.commit));
            let latest = |at: &usize| !requests[at + 1..].iter().any(|later| later.repeats(&requests[*at]));
            let said = (0..requests.len()).rev().filter(latest).map(|at| requests[at].to_string());
            let said = reply::over_budget(&admission, repo.policy.retests_per_hour).into_iter().chain(said).collect();
            let check = Post { pr: Some(pr), ..self.check(repo, proposal, "This PR", said).await? };
            let subject = format!("comment {pr}");
            let commented = match repo.policy.comment {
                CommentWhen::Needed => {
                    proposal.pull(repo).needs_comment()
                        || !requests.is_empty()
                        || self.store.post(repo.id, &subject).await?.is_some()
                }
                CommentWhen::Always => true,
                CommentWhen::Never => false,
            };
            let comment = Post { kind: PostKind::Comment, conclusion: None, annotations: Vec::new(), ..check.clone() };
            posts.extend(commented.then_some((subject, comment)));
            again.extend(admission.room_at.into_iter().chain(check.conclusion.is_none().then_some(proposal.deadline)));
            posts.push((format!("check {pr}"), check));
        }
        // A push with no results yet has a check only if lanes are awaited, or it would be green on nothing.
        if let Some(head) = ahead.filter(|_| known.closed.is_none()) {
            let proposal = self.proposal(repo, &runs, head, known.moved).await?;
            if !proposal.pull(repo).awaited.is_empty() {
                let check = Post { pr: Some(pr), ..self.check(repo, &proposal, "This PR", Vec::new()).await? };
                again.extend(check.conclusion.is_none().then_some(proposal.deadline));
                posts.retain(|(_, post)| post.kind != PostKind::Check);
                posts.push((format!("check {pr}"), check));
            }
        }

        let mut write = self.store.write_in(repo.id).await?;
        for (subject, post) in posts {
            self.want(&mut write, repo, subject, &post).await?;
        }
        self.commit(write).await?;
        Ok(again.into_iter().min())
    }

    /// Asks for the control runs and retests that would settle the PR's verdicts.
    async fn ask_for_evidence(&self, repo: &Repo, pr: u64, proposal: &Proposal) -> Result<Admission> {
        let needed = needed(&proposal.judgements, &repo.default_branch, &repo.policy);
        if needed.is_empty() || !self.sends_posts(repo) {
            return Ok(Admission::default());
        }
        let wishes = needed.into_iter().map(|(reason, lane, ask)| Request {
            head: Some(proposal.commit.clone()),
            ..Request::new(reason, pr, lane.clone(), ask, Timestamp::now())
        });
        let mut write = self.store.write_in(repo.id).await?;
        let admission = self.ask_for(&mut write, repo, wishes.collect()).await?;
        self.commit(write).await.map(|()| admission)
    }

    pub(super) async fn review_merge_group(&self, repo: &Repo, commit: &Sha) -> Result<Option<Timestamp>> {
        let announced = self.store.event_time(repo.id, &queued(commit)).await?.unwrap_or(Timestamp::MIN);
        let subject = format!("check of merge {commit}");
        let mut proposal =
            self.proposal(repo, &self.store.merge_group_runs(repo.id, commit).await?, commit, announced).await?;
        if proposal.judgements.is_empty() && proposal.pull(repo).awaited.is_empty() {
            let Some(emptied) = self.emptied(repo, &subject, None).await? else { return Ok(None) };
            proposal = emptied;
        }
        let check = self.check(repo, &proposal, "This merge", Vec::new()).await?;
        let mut write = self.store.write_in(repo.id).await?;
        self.want(&mut write, repo, subject, &check).await?;
        self.commit(write).await?;
        Ok(check.conclusion.is_none().then_some(proposal.deadline))
    }

    async fn check(&self, repo: &Repo, proposal: &Proposal, subject: &str, mut requests: Vec<String>) -> Result<Post> {
        let pull = proposal.pull(repo);
        let footer = format!("Commit `{}`. `/retest` runs the failing lanes again.", proposal.commit.short());
        requests.extend(proposal.notices.iter().map(|notice| notice.message.clone()));
        let extras = Extras { subject, requests, footer, links: self.links(repo) };
        let body = tokio::task::block_in_place(|| comment(&pull, &extras))?;
        Ok(Post {
            commit: Some(proposal.commit.clone()),
            conclusion: pull.conclusion(),
            annotations: self.annotations(repo, proposal).await?,
            ..Post::new(PostKind::Check, pull.answer(subject), body)
        })
    }
}
