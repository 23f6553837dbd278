//! Keeps a PR's comment and check, and a merge group's check, up to date with their runs.

use super::proposal::Proposal;
use super::proposal::Proposals;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::requests::progress::RequestLedger;
use crate::bot::setup::Setup;
use crate::github::posts::{Extras, comment, reply};
use crate::judge::decide::pull::Pull;
use crate::judge::decide::requests::limit_for_fork;
use crate::judge::decide::requests::{Admission, needed};
use crate::model::{Change, Proposed};
use crate::model::{CommentWhen, Conclusion, EventKey, Lane, Post, PostKey, PostKind, Request, Sha, Thread};
use crate::model::{Kind, TestId};
use crate::report::answer::{Tested, answer};
use crate::store::Repo;
use crate::store::Store;
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeMap;
use std::collections::BTreeSet;

const SETTLE_IN_THE_QUEUE: &str = "A merge group cannot be retested. Run its tests through the action or `kernelwatch run`, with no `--settle 0`, so that the job repeats a flaky test by itself.";

/// What a review wants a PR to show.
#[derive(Default)]
struct PrReview {
    comment: Option<Post>,
    check: Option<Post>,
    /// When waits end, for a lane, for room in the budget, or for the end of a quarantine.
    deadlines: Vec<Timestamp>,
}

impl PrReview {
    /// Replaces the check. One with no conclusion yet is due for review at `deadline`.
    fn set_check(&mut self, check: Post, deadline: Timestamp) {
        if check.conclusion.is_none() {
            self.deadlines.push(deadline);
        }
        self.check = Some(check);
    }
}

/// A line for each request, newest first, except those that a later one repeats.
fn describe_requests(requests: &[Request]) -> Vec<String> {
    let is_repeated = |index: usize| requests[index + 1..].iter().any(|later| later.repeats(&requests[index]));
    let newest_first = (0..requests.len()).rev();
    newest_first.filter(|index| !is_repeated(*index)).map(|index| requests[index].to_string()).collect()
}

/// When a quarantine that covers some failure ends, and the check must be made again.
fn end_of_quarantine(pull: &Pull<'_>) -> Option<Timestamp> {
    pull.quarantines().map(|(term, ..)| term.end()).min()
}

pub struct PullReviews<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub outbox: Outbox<'a>,
    pub proposals: Proposals<'a>,
    pub ledger: RequestLedger<'a>,
}

impl PullReviews<'_> {
    /// Judges a PR, and queues its comment and check.
    /// Returns when the PR must be looked at again, if it waits for a lane or for room in its budget.
    pub async fn review_pr(&self, repo: &Repo, pr: u64) -> Result<Option<Timestamp>> {
        let runs = self.store.pr_runs(repo.id, pr).await?;
        let stored_pr = self.store.pull(repo.id, pr).await?;
        let is_open = stored_pr.closed.is_none();
        let head = stored_pr.heads.last();
        let latest = match self.proposals.latest_proposal(repo, &runs, &stored_pr).await? {
            None if is_open => self.proposals.proposal_for_deleted_runs(repo, &PostKey::Check { pr }, head).await?,
            latest => latest,
        };
        let head_without_results = head.filter(|head| latest.as_ref().is_none_or(|proposal| proposal.commit != **head));

        let mut review = PrReview::default();
        if let Some(proposal) = &latest {
            let is_current = is_open && head_without_results.is_none();
            // What the job settles by itself needs no other.
            let admission = if is_current && proposal.settles_until.is_none() {
                self.ask_for_evidence(repo, pr, proposal).await?
            } else {
                Admission::default()
            };
            review = self.review_results(repo, pr, proposal, &admission).await?;
            review.deadlines.extend(proposal.settles_until);
        }
        // A push with no results yet has a check only if lanes are awaited, or it would be green on nothing.
        if let Some((head, pushed)) = head_without_results.zip(stored_pr.pushed)
            && is_open
        {
            let proposal =
                self.proposals.proposal(repo, &runs, Proposed { commit: head.clone(), pr: Some(pr) }, pushed).await?;
            if !proposal.pull(repo).awaited.is_empty() {
                let check = self.render_check(repo, &proposal, Tested::Pr, Vec::new()).await?;
                review.set_check(Post { pr: Some(pr), ..check }, proposal.deadline);
            }
        }

        let mut write = self.store.write_in(repo.id).await?;
        if let Some(proposal) = latest.filter(|proposal| proposal.awaits_workflows) {
            Task::Workflows(proposal.commit).enqueue(&mut write, repo.id).await?;
        }
        if let Some(comment) = &review.comment {
            self.outbox.queue_post(&mut write, repo, PostKey::Comment { pr }, comment).await?;
        }
        if let Some(check) = &review.check {
            self.outbox.queue_post(&mut write, repo, PostKey::Check { pr }, check).await?;
        }
        self.outbox.commit(write).await?;
        Ok(review.deadlines.into_iter().min())
    }

    /// The check for a push that has results, and the comment if it gets one.
    async fn review_results(
        &self,
        repo: &Repo,
        pr: u64,
        proposal: &Proposal,
        admission: &Admission,
    ) -> Result<PrReview> {
        let mut requests = self.store.requests(repo.id, Some(Thread::Pr(pr))).await?;
        requests.retain(|request| request.thread == Thread::Pr(pr) && request.head.as_ref() == Some(&proposal.commit));
        let mut notes = Vec::from_iter(reply::over_budget(admission, repo.policy.retests_per_hour));
        notes.extend(describe_requests(&requests));
        let mut check = Post { pr: Some(pr), ..self.render_check(repo, proposal, Tested::Pr, notes).await? };

        let wants_comment = match repo.policy.comment {
            CommentWhen::Needed => {
                let earlier = self.store.post(repo.id, &PostKey::Comment { pr }).await?;
                let is_out = earlier.is_some_and(|post| {
                    post.sent.is_some() || post.wanted.commit == check.commit || !self.setup.sends_posts(repo)
                });
                is_out || proposal.pull(repo).needs_comment() || !requests.is_empty()
            }
            CommentWhen::Always => true,
            CommentWhen::Never => false,
        };
        // A green check could merge the PR before its trials have confirmed a slowdown.
        if proposal.settles_until.is_some() && check.conclusion == Some(Conclusion::Success) {
            (check.conclusion, check.title) = (None, "No verdict yet: a job is measuring speed.".to_owned());
        }
        let mut review = PrReview::default();
        if wants_comment {
            review.comment =
                Some(Post { kind: PostKind::Comment, conclusion: None, annotations: Vec::new(), ..check.clone() });
        }
        review.deadlines.extend(admission.room_at.into_iter().chain(end_of_quarantine(&proposal.pull(repo))));
        review.set_check(check, proposal.deadline);
        Ok(review)
    }

    /// Asks for the control runs and retests that would settle the PR's verdicts.
    async fn ask_for_evidence(&self, repo: &Repo, pr: u64, proposal: &Proposal) -> Result<Admission> {
        let needed = needed(&proposal.judgements, &repo.default_branch, &repo.policy);
        if needed.is_empty() || !self.setup.sends_posts(repo) {
            return Ok(Admission::default());
        }
        let requests = needed.into_iter().map(|(key, lane, ask)| Request {
            head: Some(proposal.commit.clone()),
            ..Request::new(key, Thread::Pr(pr), lane.clone(), ask, self.store.now())
        });
        let mut write = self.store.write_in(repo.id).await?;
        let (mut requests, pull) = (Vec::from_iter(requests), write.pull(repo.id, pr).await?);
        if pull.from_fork {
            let spent = write
                .requests_for_forks_of(repo.id, &pull.author, self.store.now() - SignedDuration::from_hours(24))
                .await?;
            limit_for_fork(&mut requests, &spent);
        }
        let admission = self.ledger.admit_requests(&mut write, repo, requests).await?;
        self.outbox.commit(write).await.map(|()| admission)
    }

    /// Judges a merge group, and queues its check. Returns when to look again, if it waits for a lane.
    pub async fn review_merge_group(&self, repo: &Repo, commit: &Sha) -> Result<Option<Timestamp>> {
        let announced =
            self.store.event_time(repo.id, &EventKey::MergeGroupMade(commit.clone())).await?.unwrap_or(Timestamp::MIN);
        let key = PostKey::MergeCheck { commit: commit.clone() };
        let runs = self.store.merge_group_runs(repo.id, commit).await?;
        let mut proposal =
            self.proposals.proposal(repo, &runs, Proposed { commit: commit.clone(), pr: None }, announced).await?;
        if proposal.judgements.is_empty() && proposal.pull(repo).awaited.is_empty() {
            let Some(stand_in) = self.proposals.proposal_for_deleted_runs(repo, &key, None).await? else {
                return Ok(None);
            };
            proposal = stand_in;
        }
        let awaits_retest =
            proposal.judgements.iter().any(|judgement| judgement.verdict.changes.iter().any(Change::awaits_retest));
        let advice = (awaits_retest && proposal.settles_until.is_none()).then(|| SETTLE_IN_THE_QUEUE.to_owned());
        let mut check = self.render_check(repo, &proposal, Tested::Merge, Vec::from_iter(advice)).await?;
        // Any ending but success ejects the group, so it waits for the job's repeats.
        if proposal.settles_until.is_some() {
            (check.conclusion, check.title) = (None, "No verdict yet: a job is making trials.".to_owned());
        }
        let mut write = self.store.write_in(repo.id).await?;
        self.outbox.queue_post(&mut write, repo, key, &check).await?;
        if proposal.awaits_workflows {
            Task::Workflows(commit.clone()).enqueue(&mut write, repo.id).await?;
        }
        self.outbox.commit(write).await?;
        let waits_until = proposal.settles_until.or(check.conclusion.is_none().then_some(proposal.deadline));
        Ok(waits_until.into_iter().chain(end_of_quarantine(&proposal.pull(repo))).min())
    }

    /// The numbers of the issues that tell of the lanes that are broken on trunk, and of the tests that fail there too.
    async fn trunks_issues(&self, repo: &Repo, pull: &Pull<'_>) -> Result<(BTreeMap<Lane, u64>, BTreeSet<u64>)> {
        let (mut of_outages, mut of_tests) = (BTreeMap::new(), BTreeSet::new());
        let inherited = pull.judgements.iter().flat_map(|judgement| {
            judgement
                .verdict
                .changes
                .iter()
                .filter(|change| change.kind == Kind::StillFailing)
                .map(|change| (&judgement.lane, change.test))
        });
        let inherited = Vec::from_iter(inherited);
        if inherited.is_empty() && pull.broken_on_trunk().next().is_none() {
            return Ok((of_outages, of_tests));
        }
        for (id, outline) in self.store.outlines(repo.id).await? {
            let tracks = |(lane, test): &(&Lane, TestId)| {
                outline.lanes.contains(lane) && outline.tests.get(&lane.suite).is_some_and(|tests| tests.contains(test))
            };
            let tracks_a_test = inherited.iter().any(tracks);
            if tracks_a_test || !outline.outages.is_empty() {
                let number = outline.home.or(self.store.issue_number(repo.id, id).await?);
                if tracks_a_test {
                    of_tests.extend(number);
                }
                of_outages.extend(outline.outages.into_iter().filter_map(|lane| Some((lane, number?))));
            }
        }
        Ok((of_outages, of_tests))
    }

    /// A proposal's check. Its text has the `notes` on requests, and then any notices.
    async fn render_check(
        &self,
        repo: &Repo,
        proposal: &Proposal,
        tested: Tested,
        mut notes: Vec<String>,
    ) -> Result<Post> {
        let pull = proposal.pull(repo);
        let advice = if pull.only_inherits_outages() || tested == Tested::Merge {
            ""
        } else {
            " `/retest` runs the failing lanes again."
        };
        let footer = format!("Commit `{}`.{advice}{}", proposal.commit.short(), self.setup.links(repo).help());
        let (outage_issues, trackers) = self.trunks_issues(repo, &pull).await?;
        notes.extend(proposal.notices.iter().chain(&repo.policy_notice()).map(|notice| notice.message.clone()));
        let extras = Extras { tested, requests: notes, outage_issues, trackers, footer, links: self.setup.links(repo) };
        let body = tokio::task::block_in_place(|| comment(&pull, &extras))?;
        Ok(Post {
            commit: Some(proposal.commit.clone()),
            conclusion: pull.conclusion(),
            annotations: self.proposals.annotations(repo, proposal).await?,
            ..Post::new(PostKind::Check, answer(&pull, tested), body)
        })
    }
}
