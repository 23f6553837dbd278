//! Carries out commands from people with write access.

use super::order::Order;
use super::patches::Patches;
use crate::bot::issues::records::IssueRecords;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::pulls::proposal::Proposals;
use crate::bot::requests::progress::RequestLedger;
use crate::bot::setup::Setup;
use crate::bot::sync::follow::Follower;
use crate::bot::sync::follow::Sighting;
use crate::github::command::{Command, HELP};
use crate::github::posts::reply;
use crate::judge::decide::requests::{Candidate, control, reruns, select};
use crate::judge::decide::requests::{Wanted, dispatch, search};
use crate::model::{Ask, Lane, NoticeKey, Proposed};
use crate::model::{Conclusion, EventKey, Issue, Post, PostKey, PostKind, Request, RequestKey, Sha, Thread};
use crate::store::Repo;
use crate::store::Store;
use anyhow::Result;
use jiff::Timestamp;
use std::collections::BTreeSet;

/// What can be run again from a thread.
struct Retestable {
    lanes: Vec<Candidate>,
    /// On a PR, the head that the runs are for.
    head: Option<Sha>,
}

/// Why nothing can be run again from a thread.
#[derive(Debug, thiserror::Error)]
enum NotRetestable {
    #[error("This PR is closed, so nothing was started.")]
    PrClosed,
    #[error("The latest push has no results yet, so there is nothing to run again.")]
    NoResults,
}

pub struct Commands<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub follower: Follower<'a>,
    pub issue_records: IssueRecords<'a>,
    pub outbox: Outbox<'a>,
    pub patches: Patches<'a>,
    pub proposals: Proposals<'a>,
    pub ledger: RequestLedger<'a>,
}

impl Commands<'_> {
    /// Queues the runs that an order asks for, and the reply if it needs one. Nothing happens without write access.
    pub async fn carry_out(&self, repo: &Repo, order: &Order) -> Result<()> {
        let Some(github) = self.setup.github_for_reading(repo) else { return Ok(()) };
        // In shadow mode, what would be posted is still computed. No job can be started.
        let commands = order
            .commands
            .iter()
            .filter(|command| self.setup.sends_posts(repo) || matches!(command, Command::OnIssue(_)));
        let order = &Order { commands: commands.cloned().collect(), ..order.clone() };
        if order.commands.is_empty()
            || self.store.event_time(repo.id, &EventKey::CommandCarriedOut(order.origin.clone())).await?.is_some()
        {
            return Ok(());
        }
        let issue = match order.thread.issue() {
            Some(number) => self.issue_records.issue_numbered(repo, number).await?,
            None => None,
        };
        let is_our_thread = order.thread.pr().is_some() || issue.is_some();
        if !is_our_thread || !github.can_write(&order.login).await? {
            return Ok(());
        }
        // The reaction is a courtesy, which the command does not wait for.
        if let Some(comment) = order.origin.comment()
            && self.setup.sends_posts(repo)
            && let Err(error) = github.react(comment, "eyes").await
        {
            tracing::warn!(comment, %error, "cannot react to a command");
        }
        let retestable = match (&issue, order.thread.pr()) {
            (Some(issue), _) => Ok(self.retestable_on_issue(repo, issue).await?),
            (None, Some(pr)) => self.retestable_on_pr(repo, pr).await?,
            (None, None) => return Ok(()),
        };
        let (mut replies, requests) = interpret(order, &retestable, self.store.now());

        for command in &order.commands {
            replies.extend(match (command, issue.as_ref().zip(order.thread.issue())) {
                (Command::OnIssue(command), Some((issue, number))) => {
                    self.patches.act_on_issue(repo, &github, issue, number, (*command, &order.login)).await?
                }
                (Command::OnIssue(_), None) => Some("That command is for kernelwatch's issues.".to_owned()),
                _ => None,
            });
        }
        let mut write = self.store.write_in(repo.id).await?;
        if !write.record_event(repo.id, &EventKey::CommandCarriedOut(order.origin.clone())).await? {
            return Ok(());
        }
        let admission = self.ledger.admit_requests(&mut write, repo, requests).await?;
        replies.extend(reply::over_budget(&admission, repo.policy.retests_per_hour));
        if issue.is_some() && admission.under_way > 0 && admission.granted.is_empty() {
            replies.push("That is under way already.".to_owned());
        }
        if !replies.is_empty() {
            let post = Post {
                pr: order.thread.pr(),
                issue: order.thread.issue(),
                ..Post::new(PostKind::Comment, "A reply to a command".to_owned(), replies.join("\n\n"))
            };
            self.outbox.queue_post(&mut write, repo, PostKey::Reply(order.origin.clone()), &post).await?;
        }
        if let Thread::Pr(pr) = order.thread {
            Task::Pr(pr).enqueue(&mut write, repo.id).await?;
        }
        self.outbox.commit(write).await
    }

    async fn retestable_on_pr(&self, repo: &Repo, pr: u64) -> Result<Result<Retestable, NotRetestable>> {
        let stored_pr = self.follower.follow_pr(repo, pr, Sighting::Other).await?;
        if stored_pr.closed.is_some() {
            return Ok(Err(NotRetestable::PrClosed));
        }
        let runs = self.store.pr_runs(repo.id, pr).await?;
        let proposal = match stored_pr.heads.last() {
            Some(head) => Some(
                self.proposals
                    .proposal(repo, &runs, Proposed { commit: head.clone(), pr: Some(pr) }, Timestamp::MIN)
                    .await?,
            ),
            None => self.proposals.latest_proposal(repo, &runs, &stored_pr).await?,
        };
        let Some(proposal) = proposal else { return Ok(Err(NotRetestable::NoResults)) };
        let dead_jobs = proposal.notices.iter().filter_map(|notice| {
            let (lane, job) = match &notice.key {
                NoticeKey::DeadJob { job, name, .. } => (Lane::unnamed(name), *job),
                NoticeKey::ArtifactOfJob { job, .. } => (Lane::unnamed(&format!("job {job}")), *job),
                // GitHub then runs the jobs that need it.
                NoticeKey::LaneNotRun { lane, failed_job, .. } => (lane.clone(), (*failed_job)?),
                _ => return None,
            };
            let again = vec![Ask::Rerun { job, commit: proposal.commit.clone() }];
            Some(Candidate { lane, green: false, again, base: None, search: None })
        });
        let candidates = proposal.judgements.iter().map(|judgement| Candidate {
            lane: judgement.lane.clone(),
            green: judgement.verdict.conclusion == Conclusion::Success,
            again: reruns(&judgement.run),
            base: control(&judgement.run, &repo.default_branch, &repo.policy),
            search: control(&judgement.run, &repo.default_branch, &repo.policy)
                .map(|ask| ask.searching(judgement.run.id)),
        });
        let lanes = Vec::from_iter(candidates.chain(dead_jobs));
        Ok(if lanes.is_empty() {
            Err(NotRetestable::NoResults)
        } else {
            Ok(Retestable { lanes, head: Some(proposal.commit) })
        })
    }

    /// Each of the issue's lanes, at its latest trunk run in the environment that showed the failure.
    async fn retestable_on_issue(&self, repo: &Repo, issue: &Issue) -> Result<Retestable> {
        let lanes = self.store.lanes(repo.id).await?;
        let mut seen = BTreeSet::new();
        let mut candidates = Vec::new();
        let mut findings = Vec::from_iter(&issue.findings);
        findings.sort_by_key(|finding| {
            (finding.standing.is_settled(), finding.onset.range.len() <= 1, finding.onset.range.len())
        });
        for finding in findings {
            let onset = &finding.onset;
            if !seen.insert((&onset.lane, &onset.branch, &onset.environment)) {
                continue;
            }
            let Some(lane) = lanes.iter().find(|lane| lane.lane == onset.lane) else { continue };
            let history = self.store.history(repo.id, lane.id).await?;
            let runs = history.timeline().latest(&onset.branch, repo.policy.baseline_window);
            let Some(run) = runs
                .iter()
                .rfind(|run| {
                    repo.policy.soft_environment.same_environment(run.environment_of(onset.shard), &onset.environment)
                })
                .or(runs.last())
            else {
                continue;
            };
            let at = |commit: &Sha, control: bool| {
                dispatch(commit, &onset.branch, control, &onset.environment, &repo.policy)
            };
            let mut retests = reruns(run);
            if retests.is_empty() {
                retests.extend(at(&run.commit, false));
            }
            let base = onset.last_good.as_ref().and_then(|(_, commit)| at(commit, true));
            candidates.push(Candidate {
                lane: onset.lane.clone(),
                green: false,
                again: retests,
                base,
                search: search(onset, &repo.policy),
            });
        }
        for outage in
            issue.outages.iter().filter(|outage| issue.findings.iter().all(|finding| finding.onset.lane != outage.lane))
        {
            let Some(lane) = lanes.iter().find(|lane| lane.lane == outage.lane) else { continue };
            let history = self.store.history(repo.id, lane.id).await?;
            let again = history.timeline().branch(&outage.branch).next_back().map(reruns).unwrap_or_default();
            candidates.push(Candidate { lane: outage.lane.clone(), green: false, again, base: None, search: None });
        }
        Ok(Retestable { lanes: candidates, head: None })
    }
}

/// What to answer, in Markdown, and what to ask for.
fn interpret(
    order: &Order,
    retestable: &Result<Retestable, NotRetestable>,
    now: Timestamp,
) -> (Vec<String>, Vec<Request>) {
    let (mut replies, mut requests) = (Vec::new(), Vec::new());
    for command in &order.commands {
        let (wanted, lanes) = match command {
            Command::Help => {
                replies.push(HELP.to_owned());
                continue;
            }
            Command::OnIssue(_) => continue,
            Command::Retest { base, lanes } => (if *base { Wanted::Base } else { Wanted::Again }, lanes),
            Command::Bisect { lanes } => (Wanted::Search, lanes),
        };
        match retestable {
            Err(why) => replies.push(why.to_string()),
            Ok(Retestable { lanes: candidates, head }) => {
                let selection = select(candidates, wanted, lanes);
                replies.extend(reply::shortfall(&selection, candidates, wanted));
                for (lane, ask) in selection.asks {
                    let key = RequestKey::Command { origin: order.origin.clone(), index: requests.len() };
                    let request = Request::new(key, order.thread, lane, ask, now);
                    requests.push(Request { head: head.clone(), comment: order.origin.comment(), ..request });
                }
            }
        }
    }
    replies.dedup();
    (replies, requests)
}
