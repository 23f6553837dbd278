//! Carries out the commands that finish an issue's job: `mend`, `accept` and `link`. Only trunk's data goes into a PR.

use super::accept_speed::accept_speed;
use super::quarantine::QuarantineCommands;
use super::tip::Tip;
use crate::bot::issues::proof::Proofs;
use crate::bot::issues::review::Issues;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::github::Repository;
use crate::github::command::IssueCommand;
use crate::github::posts::patch;
use crate::mend::accept;
use crate::model::{Issue, IssueId, Patch, Post, PostKey, Settings};
use crate::store::Repo;
use crate::store::Store;
use anyhow::Result;
use jiff::SignedDuration;
use jiff::civil::Date;
use jiff::tz::TimeZone;

const ACCEPTED_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);
const NO_CONTENTS: &str = "The default branch cannot be read, so nothing was done.";

pub struct Patches<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub issues: Issues<'a>,
    pub outbox: Outbox<'a>,
    pub proofs: Proofs<'a>,
}

impl Patches<'_> {
    /// `number` is the issue's on GitHub. Returns what to answer, in Markdown.
    pub async fn act_on_issue(
        &self,
        repo: &Repo,
        github: &Repository,
        issue: &Issue,
        number: u64,
        (command, login): (IssueCommand, &str),
    ) -> Result<Option<String>> {
        let (Some(id), crate::model::IssueState::Open) = (issue.id, issue.state) else {
            return Ok(Some("This issue is closed, so nothing was done.".to_owned()));
        };
        let quarantine = QuarantineCommands { issues: &self.issues, repo, id, issue };
        let (patch, made) = match command {
            IssueCommand::Quarantine { until } => return quarantine.begin(number, login, until).await.map(Some),
            IssueCommand::Unquarantine => return quarantine.lift().await.map(Some),
            IssueCommand::Link(home) => return self.link(repo, github, id, home).await,
            IssueCommand::Mend => (Patch::Mend, self.mend(repo, github, issue, number).await?),
            IssueCommand::Accept { until } => match accept_speed(&self.issues, repo, id, issue).await? {
                Some(reply) if issue.still_red().all(|finding| finding.slowdown.is_some()) => return Ok(Some(reply)),
                _ => (Patch::Accept, self.accept(repo, github, issue, number, until).await?),
            },
        };
        let post = match made {
            Ok(post) => post,
            Err(why_not) => return Ok(Some(why_not)),
        };
        let (mut write, key) = (self.store.write_in(repo.id).await?, PostKey::Pull(id, patch));
        write.set_wanted_post(repo.id, &key, &post).await?;
        // Also one that was refused before: the permission may have been granted.
        Task::Deliver(key).enqueue(&mut write, repo.id).await?;
        self.outbox.commit(write).await.map(|()| None)
    }

    async fn link(&self, repo: &Repo, github: &Repository, id: IssueId, home: u64) -> Result<Option<String>> {
        if !github.is_a_persons_issue(home).await? {
            return Ok(Some(format!("#{home} is not an open issue that a person has written, so nothing was moved.")));
        }
        self.issues.amend_issue(repo, id, |issue| issue.home = Some(home)).await?;
        let lanes = self.store.lanes(repo.id).await?;
        self.outbox.enqueue(repo.id, lanes.iter().map(|lane| Task::Lane(lane.id)).collect()).await.map(|()| None)
    }

    async fn mend(&self, repo: &Repo, github: &Repository, issue: &Issue, number: u64) -> Result<Result<Post, String>> {
        let proof = self.proofs.proof(repo, issue).await?;
        if proof.sought.is_empty() {
            return Ok(Err(format!(
                "No test of this issue is an XPASS on `{}`, so there is no mark to remove.",
                repo.default_branch
            )));
        }
        if !repo.policy.open_prs {
            let command = patch::mend_command(&self.setup.public_url, &repo.name);
            return Ok(Err(format!("Run this in a checkout:\n\n{command}\n\n{}", patch::TURN_ON)));
        }
        let Some(tip) = Tip::of(github, repo).await? else { return Ok(Err(NO_CONTENTS.to_owned())) };
        let plan = tip.plan(github, repo, &proof).await?;
        Ok(match plan.edited.is_empty() {
            true => Err(format!("No mark can go yet.\n\n{}", patch::list(plan.marks.iter()))),
            false => Ok(tip.with_files(patch::mend(&plan.marks, number), plan.edited)),
        })
    }

    async fn accept(
        &self,
        repo: &Repo,
        github: &Repository,
        issue: &Issue,
        number: u64,
        until: Option<Date>,
    ) -> Result<Result<Post, String>> {
        let day = |later: SignedDuration| (self.store.now() + later).to_zoned_datetime(TimeZone::UTC).date();
        let (today, expires) = (day(SignedDuration::ZERO), until.unwrap_or(day(ACCEPTED_FOR)));
        if expires < today {
            return Ok(Err(format!("{expires} is past, so nothing was done.")));
        }
        let Some(tip) = Tip::of(github, repo).await? else { return Ok(Err(NO_CONTENTS.to_owned())) };
        let old = github.file(&tip.commit, Settings::PATH).await?;
        let is_readable = old.is_some() || !tip.tree.paths.contains(Settings::PATH);
        let (old, findings) = (
            old.unwrap_or_default(),
            Vec::from_iter(issue.still_red().filter(|finding| finding.onset.branch == repo.default_branch).cloned()),
        );
        let entries = accept::entries(
            &findings,
            &Settings::parse(&String::from_utf8_lossy(&old)),
            self.setup.links(repo).issue(number).as_deref(),
            today,
            expires,
        );
        let by_hand = |why: &str| format!("Add this to `{}`. {why}\n\n{}", Settings::PATH, patch::entries(&entries));
        let appended = if is_readable { accept::appended(&old, &entries) } else { None };
        Ok(match appended {
            _ if entries.is_empty() => {
                Err("No failure of this issue is left to expect. A machine's faults cannot be.".to_owned())
            }
            _ if entries.len() > accept::MOST_ENTRIES || findings.iter().any(|finding| !finding.unnamed.is_empty()) => {
                Err(format!("Over {} tests fail. Expect them with a pattern, by hand.", accept::MOST_ENTRIES))
            }
            _ if !repo.policy.open_prs => Err(by_hand(patch::TURN_ON)),
            None => Err(by_hand("Its expectations cannot be read as they stand, so no PR was opened.")),
            Some(new) => {
                Ok(tip.with_files(patch::accept(&entries, number, expires), [(Settings::PATH.to_owned(), new)].into()))
            }
        })
    }
}
