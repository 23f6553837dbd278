//! Obeys commands from people with write access.

use super::Bot;
use super::task::Task;
use crate::github::command::{Command, HELP};
use crate::github::posts::reply;
use crate::judge::requests::{Candidate, control, reruns, select};
use crate::model::{Ask, Conclusion, Issue, Post, PostKind, Request, Sha};
use crate::store::Repo;
use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The commands in one comment, or a press of the check's button.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// Tells it from every other.
    pub origin: String,
    pub thread: u64,
    pub on_pr: bool,
    pub comment: Option<u64>,
    pub login: String,
    pub commands: Vec<Command>,
}

/// What can be run from a thread, and the PR's head that it is for; or else why nothing can.
type Menu = Result<(Vec<Candidate>, Option<Sha>), &'static str>;

impl Bot {
    pub(super) async fn obey(&self, repo: &Repo, order: &Order) -> Result<()> {
        let Some(github) = self.acting_on(repo) else { return Ok(()) };
        let issue = if order.on_pr { None } else { self.issue_numbered(repo, order.thread).await? };
        if (!order.on_pr && issue.is_none()) || !github.can_write(&order.login).await? {
            return Ok(());
        }
        if let Some(comment) = order.comment {
            github.react(comment, "eyes").await?;
        }
        let menu = match &issue {
            Some(issue) => self.issue_menu(repo, issue).await?,
            None => self.pr_menu(repo, order.thread).await?,
        };
        let (mut said, wishes) = interpret(order, &menu, Timestamp::now());

        let mut write = self.store.write_in(repo.id).await?;
        if !write.record_event(repo.id, &format!("obeyed {}", order.origin)).await? {
            return Ok(());
        }
        let admission = self.ask_for(&mut write, repo, wishes).await?;
        said.extend(reply::over_budget(&admission, repo.policy.retests_per_hour));
        if !order.on_pr && admission.repeated > 0 && admission.granted.is_empty() {
            said.push("That is under way already.".to_owned());
        }
        if !said.is_empty() {
            let (pr, issue) = (order.on_pr.then_some(order.thread), (!order.on_pr).then_some(order.thread));
            let post = Post {
                pr,
                issue,
                ..Post::new(PostKind::Comment, "A reply to a command".to_owned(), said.join("\n\n"))
            };
            self.want(&mut write, repo, format!("reply to {}", order.origin), &post).await?;
        }
        if order.on_pr {
            Task::Pr(order.thread).enqueue(&mut write, repo.id).await?;
        }
        self.commit(write).await
    }

    async fn pr_menu(&self, repo: &Repo, pr: u64) -> Result<Menu> {
        self.follow_pr(repo, pr).await?;
        let known = self.store.pull(repo.id, pr).await?;
        let proposal = self.reported(repo, &self.store.pr_runs(repo.id, pr).await?, &known).await?;
        if known.closed.is_some() {
            return Ok(Err("This PR is closed, so nothing was started."));
        }
        let Some(proposal) = proposal.filter(|proposal| known.heads.last().is_none_or(|head| *head == proposal.commit))
        else {
            return Ok(Err("The latest push has no results yet, so there is nothing to run again."));
        };
        let candidates = proposal.judgements.iter().map(|each| Candidate {
            lane: each.lane.clone(),
            green: each.verdict.conclusion == Conclusion::Success,
            again: reruns(&each.run),
            base: control(&each.run, &repo.default_branch, &repo.policy),
        });
        Ok(Ok((candidates.collect(), Some(proposal.commit))))
    }

    /// Each of the issue's lanes, at its latest trunk run in the environment that showed the failure.
    async fn issue_menu(&self, repo: &Repo, issue: &Issue) -> Result<Menu> {
        let (lanes, mut seen, mut candidates) = (self.store.lanes(repo.id).await?, BTreeSet::new(), Vec::new());
        for finding in
            issue.findings.iter().filter(|finding| seen.insert((&finding.lane, &finding.branch, &finding.environment)))
        {
            let Some(lane) = lanes.iter().find(|lane| lane.lane == finding.lane) else { continue };
            let history = self.history(repo, lane.id).await?;
            let runs = history.timeline().latest(&finding.branch, repo.policy.baseline_window);
            let Some(run) = runs.iter().rfind(|run| run.environment == finding.environment).or(runs.last()) else {
                continue;
            };
            let dispatch = |commit: &Sha, control: bool| {
                repo.policy.control_workflow.as_ref().map(|_| Ask::Dispatch {
                    commit: commit.clone(),
                    branch: finding.branch.clone(),
                    control,
                })
            };
            let mut again = reruns(run);
            again.extend(dispatch(&run.commit, false).filter(|_| again.is_empty()));
            let base = finding.last_good.as_ref().and_then(|(_, commit)| dispatch(commit, true));
            candidates.push(Candidate { lane: finding.lane.clone(), green: false, again, base });
        }
        Ok(Ok((candidates, None)))
    }
}

/// What to answer, in Markdown, and what to ask for.
fn interpret(order: &Order, menu: &Menu, now: Timestamp) -> (Vec<String>, Vec<Request>) {
    let (mut said, mut wishes) = (Vec::new(), Vec::new());
    for command in &order.commands {
        match (command, menu) {
            (Command::Help, _) => said.push(HELP.to_owned()),
            (Command::Retest { .. }, Err(why)) => said.push((*why).to_owned()),
            (Command::Retest { base, lanes }, Ok((candidates, head))) => {
                let selection = select(candidates, *base, lanes);
                said.extend(reply::shortfall(&selection, candidates, *base));
                for (lane, ask) in selection.asks {
                    let reason = format!("{}, wish {}", order.origin, wishes.len());
                    let wish = Request::new(reason, order.thread, lane, ask, now);
                    wishes.push(Request { head: head.clone(), comment: order.comment, ..wish });
                }
            }
        }
    }
    said.dedup();
    (said, wishes)
}
