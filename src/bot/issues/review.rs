//! Keeps the issues up to date with trunk.

use super::records::IssueRecords;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::judging::verdicts::Verdicts;
use crate::bot::requests::progress::RequestLedger;
use crate::bot::setup::Setup;
use crate::github::posts::{self, Setting, Witness};

use crate::judge::decide::issues::archive::archive_settled;
use crate::judge::decide::issues::named_tests::{self, NamedTests};
use crate::judge::decide::issues::outages::reconcile_silence;
use crate::judge::decide::issues::{Judged, Trunk, close_settled, reconcile, review_window};
use crate::judge::decide::requests::needed_on_trunk;
use crate::model::{Case, EventKey, IssueId, Kind, Problem, Shard, Symptom};
use crate::model::{Finding, Issue, IssueState, Post, PostKey, Reason, Rename, Run, RunId, Standing, TestId};
use crate::store::Store;
use crate::store::Write;
use crate::store::{LaneSummary, Repo, StoredLane, Want};
use anyhow::Result;
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

type SummarisedLane = (StoredLane, Arc<LaneSummary>);

/// A digest of what an issue's background depends on.
pub fn question(issue: &Issue) -> String {
    let tests = BTreeSet::from_iter(
        issue
            .findings
            .iter()
            .filter(|finding| finding.standing.is_upheld())
            .map(|finding| (&finding.name, finding.kind)),
    );
    // Each lane that passes can let more marks go.
    let passing = issue.still_red().filter(|finding| finding.kind == Kind::NewXpass);
    let asked = (
        Vec::from_iter(passing.map(|finding| (finding.onset.lane.to_string(), finding.test.index()))),
        Vec::from_iter(tests.into_iter().take(20)),
        issue.narrowest_range().map(|onset| &onset.range),
        issue.culprit().map(|(_, commit)| commit),
    );
    hex::encode(&Sha256::digest(serde_json::json!(asked).to_string())[..8])
}

/// How far back a branch's runs are looked through, for those of an environment that runs seldom.
const MAX_RUNS: usize = 2000;

/// Another lane's result can change where an XFAIL marker may go, or make "only" untrue.
fn has_news_in_suite(issue: &Issue, stale_lanes: &[&StoredLane]) -> bool {
    issue.findings.iter().any(|finding| stale_lanes.iter().any(|lane| lane.lane.suite == finding.onset.lane.suite))
}

/// Puts an issue's reasons into words.
fn record_reasons(issue: &mut Issue) {
    for outage in &mut issue.outages {
        if let Symptom::NoCoverage(problem) = &mut outage.symptom {
            *problem = Problem::Reported { shard: Shard::WHOLE, text: problem.to_string() };
        }
    }
    for finding in issue.findings.iter_mut() {
        if !matches!(finding.reason, Reason::Recorded(_)) {
            finding.reason = Reason::Recorded(finding.reason.to_string());
        }
        if let Standing::Disproved(reason) = &mut finding.standing {
            **reason = Reason::Recorded(reason.to_string());
        }
    }
}

/// Queues a review of the PRs on the lanes of an issue whose quarantine has begun, changed or ended.
async fn rejudge_if_quarantine_changed(
    write: &mut Write,
    repo: &Repo,
    lanes: &[SummarisedLane],
    [old, new]: [&Issue; 2],
) -> Result<()> {
    if (&old.quarantine, old.quarantined_tests()) == (&new.quarantine, new.quarantined_tests()) {
        return Ok(());
    }
    let has_lane =
        |lane: &&StoredLane| old.findings.iter().chain(&new.findings).any(|finding| finding.onset.lane == lane.lane);
    for lane in lanes.iter().map(|(lane, _)| lane).filter(has_lane) {
        Task::Lane(lane.id).enqueue(write, repo.id).await?;
    }
    Ok(())
}

/// Opens and closes the issues of lanes that have gone silent on the default branch.
fn review_silence(repo: &Repo, lanes: &[SummarisedLane], issues: &mut Vec<Issue>, now: Timestamp) {
    // A replayed lane may never have been meant to go on.
    let running = lanes.iter().filter(|(lane, summary)| !lane.retired && !summary.is_only_backfill);
    let recent =
        running.map(|(lane, summary)| (&lane.lane, summary.last_started.iter().map(|stored| &stored.run).collect()));
    reconcile_silence(issues, &Vec::from_iter(recent), &repo.default_branch, &repo.policy, now);
}

pub struct Issues<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub outbox: Outbox<'a>,
    pub ledger: RequestLedger<'a>,
    pub issue_records: IssueRecords<'a>,
    pub verdicts: Verdicts<'a>,
}

impl Issues<'_> {
    /// Opens, updates and closes issues for the lanes that have changed, and queues their posts.
    pub async fn review_issues(&self, repo: Repo) -> Result<()> {
        let lanes = self.lanes_past_backfill(&repo).await?;
        let stale_lanes =
            Vec::from_iter(lanes.iter().map(|(lane, _)| lane).filter(|lane| lane.reviewed < lane.revision));
        let before = self.store.issues_at(repo.id, repo.issue_revision, self.issue_records.live_since(&repo)).await?;
        let mut issues = before.clone();
        let mut renames = Vec::new();
        for lane in stale_lanes.iter().filter(|lane| !lane.retired) {
            renames.push((&lane.lane.suite, self.review_lane(&repo, lane, &mut issues).await?));
        }
        review_silence(&repo, &lanes, &mut issues, self.store.now());
        close_settled(&mut issues, self.store.now());
        issues.iter_mut().for_each(archive_settled);
        issues.iter_mut().for_each(|issue| issue.end_spent_quarantine(self.store.now()));
        // As they will be stored, or one that is unchanged would differ from itself.
        issues.iter_mut().for_each(record_reasons);

        let is_changed = Vec::from_iter((0..issues.len()).map(|index| before.get(index) != Some(&issues[index])));
        let needs_post = |index: usize| {
            let issue = &issues[index];
            is_changed[index] || (issue.state == IssueState::Open && has_news_in_suite(issue, &stale_lanes))
        };
        let to_post: Vec<usize> = (0..issues.len()).filter(|index| needs_post(*index)).collect();
        let to_render: Vec<&Issue> = to_post.iter().map(|index| &issues[*index]).collect();
        let rendered = self.render_issues(&repo, &lanes, &to_render).await?;

        let mut write = self.store.write_in(repo.id).await?;
        write.claim_issues(repo.id, repo.issue_revision).await?;
        for (index, post) in to_post.into_iter().zip(rendered) {
            let issue = &mut issues[index];
            let id = match issue.id {
                Some(id) if !is_changed[index] => id,
                _ => write.save_issue(repo.id, issue, before.get(index)).await?,
            };
            self.queue_issue(&mut write, &repo, id, issue, post).await?;
            if let Some(old) = before.get(index) {
                rejudge_if_quarantine_changed(&mut write, &repo, &lanes, [old, issue]).await?;
            }
        }
        if self.setup.sends_posts(&repo) && repo.policy.control_workflow.is_some() {
            self.ledger
                .admit_requests(&mut write, &repo, needed_on_trunk(&issues, &repo.policy, self.store.now()))
                .await?;
        }
        for (suite, renames) in renames {
            write.add_found_renames(repo.id, suite, &renames).await?;
        }
        for lane in stale_lanes {
            write.mark_reviewed(lane).await?;
        }
        self.outbox.commit(write).await?;
        self.store.remember_issues(repo.id, repo.issue_revision + 1, issues);
        Ok(())
    }

    /// A lane whose history is being uploaded has no issues yet: what it shows so far may be long fixed.
    async fn lanes_past_backfill(&self, repo: &Repo) -> Result<Vec<SummarisedLane>> {
        let (mut lanes, ancestry) = (Vec::new(), self.store.ancestry_revision(repo.id).await?);
        for lane in self.store.lanes(repo.id).await? {
            let summary = self.store.summary(repo, &lane, ancestry).await?;
            let is_filling = summary.is_only_backfill
                && self.store.event_time(repo.id, &EventKey::BackfillEnded(lane.id.0)).await?.is_none();
            lanes.extend((!is_filling).then_some((lane, summary)));
        }
        Ok(lanes)
    }

    /// Queues an issue's posts. One whose background is out of date is sent once that has been looked up.
    async fn queue_issue(&self, write: &mut Write, repo: &Repo, id: IssueId, issue: &Issue, post: Post) -> Result<()> {
        let post = match (issue.state, issue.home) {
            (IssueState::ClosedByPerson(_), _) => return Ok(()),
            (_, Some(home)) => {
                let (ours, findings) = posts::moved(post, home);
                self.outbox.queue_post(write, repo, PostKey::Findings { issue: id, home }, &findings).await?;
                ours
            }
            (_, None) => post,
        };
        if issue.is_open()
            && issue.background.question != question(issue)
            && (self.setup.github_for_reading(repo).is_some() || issue.has_xpass())
        {
            write.set_wanted_post(repo.id, &PostKey::Issue(id), &post).await?;
            return Task::Research(id).enqueue(write, repo.id).await;
        }
        self.outbox.queue_post(write, repo, PostKey::Issue(id), &post).await
    }

    /// Changes one issue, and queues its posts. It fails if the issues have changed meanwhile.
    pub async fn amend_issue(&self, repo: &Repo, id: IssueId, amend: impl FnOnce(&mut Issue)) -> Result<()> {
        let repo = self.store.repo(repo.id).await?;
        let Some(mut issue) = self.issue_records.issue_of(&repo, &PostKey::Issue(id)).await? else { return Ok(()) };
        let (old, lanes) = (issue.clone(), self.lanes_past_backfill(&repo).await?);
        amend(&mut issue);
        let post = self.render_issues(&repo, &lanes, &[&issue]).await?.remove(0);
        let mut write = self.store.write_in(repo.id).await?;
        write.claim_issues(repo.id, repo.issue_revision).await?;
        write.save_issue(repo.id, &mut issue, Some(&old)).await?;
        self.queue_issue(&mut write, &repo, id, &issue, post).await?;
        rejudge_if_quarantine_changed(&mut write, &repo, &lanes, [&old, &issue]).await?;
        self.outbox.commit(write).await
    }

    /// A post for each issue, in order, which tells how its tests do in each lane's latest run.
    async fn render_issues(&self, repo: &Repo, lanes: &[SummarisedLane], issues: &[&Issue]) -> Result<Vec<Post>> {
        let findings = issues.iter().flat_map(|issue| &issue.findings);
        let tests: Vec<TestId> = findings.flat_map(Finding::tests).collect();
        let running = lanes.iter().filter(|(lane, _)| !lane.retired && !tests.is_empty());
        let latest =
            Vec::from_iter(running.filter_map(|(lane, summary)| Some((&lane.lane, summary, summary.latest.as_ref()?))));
        let runs: Vec<&Run> = latest.iter().map(|(.., run)| *run).collect();
        let results = self.store.shared_results(&runs, Want::Statuses, Some(&tests)).await?;
        tokio::task::block_in_place(|| {
            let witnesses = Vec::from_iter(latest.iter().map(|(lane, summary, run)| Witness {
                lane,
                results: &*results[&run.id],
                commits: &summary.commits,
            }));
            let setting = Setting {
                witnesses: &witnesses,
                repo: &repo.name,
                default_branch: &repo.default_branch,
                policy: &repo.policy,
                links: &self.setup.links(repo),
                server: &self.setup.public_url,
            };
            issues.iter().map(|issue| Ok(posts::issue(issue, &setting)?)).collect()
        })
    }

    /// Brings `issues` up to date with one lane's runs on each tracked branch. Returns the renames in its new runs.
    async fn review_lane(&self, repo: &Repo, lane: &StoredLane, issues: &mut Vec<Issue>) -> Result<Vec<Rename>> {
        let history = self.store.history(repo.id, lane.id).await?;
        let timeline = history.timeline();
        let unseen: BTreeSet<RunId> =
            history.runs.iter().filter(|stored| stored.revision > lane.reviewed).map(|stored| stored.run.id).collect();
        let branches: BTreeSet<&str> =
            timeline.runs().iter().filter_map(|run| run.role.branch()).filter(|branch| repo.tracks(branch)).collect();
        let declared = self.store.declared_renames(repo.id, &lane.lane.suite).await?;
        let mut new_renames = Vec::new();
        for branch in branches {
            let window =
                review_window(&timeline.latest(branch, MAX_RUNS), |run| unseen.contains(&run.id), issues, &repo.policy);
            let runs = &window.runs;
            let briefs = self.verdicts.briefs(repo, &timeline, runs).await?;
            let mut renames = declared.clone();
            for (run, brief) in runs.iter().zip(&briefs) {
                renames.extend(brief.verdict.renames());
                if unseen.contains(&run.id) {
                    new_renames.extend(brief.verdict.renames());
                }
            }
            let held = named_tests::held(issues, (&lane.lane, branch));
            let tests = named_tests::tests_in_question(&held, briefs.iter().map(|brief| &brief.verdict), &renames);

            // Outer tests can lie in any chunk.
            let is_nested = runs.iter().any(|run| !run.nesting.is_empty());
            let want = if runs.iter().any(|run| run.is_timed) { Want::Details } else { Want::Statuses };
            let results = self.store.shared_results(runs, want, (!is_nested).then_some(&tests)).await?;
            let judged = || {
                Vec::from_iter(runs.iter().zip(&briefs).map(|(run, brief)| Judged {
                    run,
                    verdict: &brief.verdict,
                    results: &*results[&run.id],
                    is_unseen: unseen.contains(&run.id),
                }))
            };
            let named_tests =
                tokio::task::block_in_place(|| NamedTests::of(tests, &held, &judged(), &renames, &repo.policy));
            let names = self.store.names_of(repo.id, &lane.lane.suite, named_tests.named.clone()).await?;
            let mut outer_tests = HashMap::new();
            let outer_names = names.values().flat_map(|name| Case::outer_ids(name));
            for name in if is_nested { BTreeSet::from_iter(outer_names) } else { BTreeSet::new() } {
                outer_tests.extend(self.store.test_named(repo.id, &lane.lane.suite, name).await?.map(|id| (name, id)));
            }
            tokio::task::block_in_place(|| {
                let trunk = Trunk::new((&lane.lane, branch), &timeline, judged(), &names, &declared, &repo.policy)
                    .with_outer_tests(&outer_tests)
                    .without(&window.dormant);
                named_tests.revise(issues, &trunk, |issues| reconcile(issues, &trunk, self.store.now()));
            });
        }
        Ok(new_renames)
    }
}
