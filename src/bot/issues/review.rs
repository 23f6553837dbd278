//! Keeps the issues up to date with trunk.

use super::records::IssueRecords;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::judging::verdicts::Verdicts;
use crate::bot::requests::progress::RequestLedger;
use crate::bot::setup::Setup;
use crate::github::posts::{self, Setting, Witness};
use crate::judge::Timeline;
use crate::judge::decide::issues::archive::archive_settled;
use crate::judge::decide::issues::named_tests::{self, NamedTests};
use crate::judge::decide::issues::outages::reconcile_silence;
use crate::judge::decide::issues::{Judged, Trunk, close_settled, reconcile, review_window};
use crate::judge::decide::requests::needed_on_trunk;
use crate::model::{Case, EventKey, IssueId, Kind};
use crate::model::{Finding, Issue, IssueState, Lane, Post, PostKey, Reason, Rename, Run, RunId, Standing, TestId};
use crate::store::Store;
use crate::store::Write;
use crate::store::{LaneHistory, Repo, StoredLane, Want};
use anyhow::Result;
use sha2::{Digest, Sha256};
use std::collections::{BTreeSet, HashMap};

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
/// How many of a lane's runs tell how often it runs.
const RECENT_RUNS: usize = 20;

/// Another lane's result can change where an XFAIL marker may go, or make "only" untrue.
fn has_news_in_suite(issue: &Issue, stale_lanes: &[&StoredLane]) -> bool {
    issue.findings.iter().any(|finding| stale_lanes.iter().any(|lane| lane.lane.suite == finding.onset.lane.suite))
}

/// A branch's latest runs, by when they began.
fn last_started<'a>(history: &'a LaneHistory, branch: &str) -> Vec<&'a Run> {
    let mut runs: Vec<&Run> =
        history.runs.iter().map(|stored| &stored.run).filter(|run| run.role.branch() == Some(branch)).collect();
    runs.sort_by_key(|run| run.time);
    runs.split_off(runs.len().saturating_sub(RECENT_RUNS))
}

/// Puts a finding's reasons into words.
fn record_reasons(finding: &mut Finding) {
    finding.reason = Reason::Recorded(finding.reason.to_string());
    if let Standing::Disproved(reason) = &mut finding.standing {
        **reason = Reason::Recorded(reason.to_string());
    }
}

/// Queues a review of the PRs on the lanes of an issue whose quarantine has begun, changed or ended.
async fn rejudge_if_quarantine_changed(
    write: &mut Write,
    repo: &Repo,
    lanes: &[StoredLane],
    [old, new]: [&Issue; 2],
) -> Result<()> {
    if (&old.quarantine, old.quarantined_tests()) == (&new.quarantine, new.quarantined_tests()) {
        return Ok(());
    }
    let has_lane =
        |lane: &&StoredLane| old.findings.iter().chain(&new.findings).any(|finding| finding.onset.lane == lane.lane);
    for lane in lanes.iter().filter(has_lane) {
        Task::Lane(lane.id).enqueue(write, repo.id).await?;
    }
    Ok(())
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
        let stale_lanes: Vec<&StoredLane> = lanes.iter().filter(|lane| lane.reviewed < lane.revision).collect();
        let before = self.issue_records.live_issues(&repo).await?;
        let mut issues = before.clone();
        let mut renames = Vec::new();
        for lane in stale_lanes.iter().filter(|lane| !lane.retired) {
            renames.push((&lane.lane.suite, self.review_lane(&repo, lane, &mut issues).await?));
        }
        self.review_silence(&repo, &lanes, &mut issues).await?;
        close_settled(&mut issues, self.store.now());
        issues.iter_mut().for_each(archive_settled);
        issues.iter_mut().for_each(|issue| issue.end_spent_quarantine(self.store.now()));
        // As they will be stored, or one that is unchanged would differ from itself.
        issues.iter_mut().flat_map(|issue| &mut issue.findings).for_each(record_reasons);

        let is_changed = |index: usize| before.get(index) != Some(&issues[index]);
        let needs_post = |index: usize| {
            let issue = &issues[index];
            is_changed(index) || (issue.state == IssueState::Open && has_news_in_suite(issue, &stale_lanes))
        };
        let to_post: Vec<usize> = (0..issues.len()).filter(|index| needs_post(*index)).collect();
        let to_render: Vec<&Issue> = to_post.iter().map(|index| &issues[*index]).collect();
        let rendered = self.render_issues(&repo, &lanes, &to_render).await?;

        let mut write = self.store.write_in(repo.id).await?;
        write.claim_issues(repo.id, repo.issue_revision).await?;
        for (index, post) in to_post.into_iter().zip(rendered) {
            let issue = &issues[index];
            let id = match issue.id {
                Some(id) if !is_changed(index) => id,
                _ => write.save_issue(repo.id, issue).await?,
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
        self.outbox.commit(write).await
    }

    /// A lane whose history is being uploaded has no issues yet: what it shows so far may be long fixed.
    async fn lanes_past_backfill(&self, repo: &Repo) -> Result<Vec<StoredLane>> {
        let mut lanes = Vec::new();
        for lane in self.store.lanes(repo.id).await? {
            let history = self.store.history(repo.id, lane.id).await?;
            let is_filling = history.is_only_backfill()
                && self.store.event_time(repo.id, &EventKey::BackfillEnded(lane.id.0)).await?.is_none();
            lanes.extend((!is_filling).then_some(lane));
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
        let (old, lanes) = (issue.clone(), self.store.lanes(repo.id).await?);
        amend(&mut issue);
        let post = self.render_issues(&repo, &lanes, &[&issue]).await?.remove(0);
        let mut write = self.store.write_in(repo.id).await?;
        write.claim_issues(repo.id, repo.issue_revision).await?;
        write.save_issue(repo.id, &issue).await?;
        self.queue_issue(&mut write, &repo, id, &issue, post).await?;
        rejudge_if_quarantine_changed(&mut write, &repo, &lanes, [&old, &issue]).await?;
        self.outbox.commit(write).await
    }

    /// A post for each issue, in order, which tells how its tests do in each lane's latest run.
    async fn render_issues(&self, repo: &Repo, lanes: &[StoredLane], issues: &[&Issue]) -> Result<Vec<Post>> {
        let findings = issues.iter().flat_map(|issue| &issue.findings);
        let tests: Vec<TestId> = findings.flat_map(Finding::tests).collect();
        let mut histories = Vec::new();
        for lane in lanes.iter().filter(|lane| !lane.retired && !tests.is_empty()) {
            histories.push((&lane.lane, self.store.history(repo.id, lane.id).await?));
        }
        let timelines: Vec<_> = histories.iter().map(|(lane, history)| (*lane, history.timeline())).collect();
        let latest: Vec<_> = timelines
            .iter()
            .filter_map(|(lane, timeline)| Some((*lane, timeline, timeline.latest(&repo.default_branch, 1).pop()?)))
            .collect();
        let runs: Vec<RunId> = latest.iter().map(|(.., run)| run.id).collect();
        let results = self.store.results_of(&runs, Want::Statuses, &tests).await?;
        tokio::task::block_in_place(|| {
            let witness = |(lane, timeline, run): &(&'_ Lane, &Timeline<'_>, &Run)| {
                let recent = timeline.branch(&repo.default_branch).rev().take(MAX_RUNS).map(|run| &run.commit);
                let commits = timeline.line(&run.commit).take(MAX_RUNS).chain(recent).cloned().collect();
                Witness { lane: Lane::clone(lane), results: &results[&run.id], commits }
            };
            let witnesses: Vec<Witness<'_>> = latest.iter().map(witness).collect();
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

    /// Opens and closes the issues of lanes that have gone silent on the default branch.
    async fn review_silence(&self, repo: &Repo, lanes: &[StoredLane], issues: &mut Vec<Issue>) -> Result<()> {
        let mut histories = Vec::new();
        for lane in lanes.iter().filter(|lane| !lane.retired) {
            histories.push((&lane.lane, self.store.history(repo.id, lane.id).await?));
        }
        // A replayed lane may never have been meant to go on.
        histories.retain(|(_, history)| !history.is_only_backfill());
        let recent: Vec<(&Lane, Vec<&Run>)> =
            histories.iter().map(|(lane, history)| (*lane, last_started(history, &repo.default_branch))).collect();
        reconcile_silence(issues, &recent, &repo.default_branch, &repo.policy, self.store.now());
        Ok(())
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
            let runs =
                review_window(&timeline.latest(branch, MAX_RUNS), |run| unseen.contains(&run.id), issues, &repo.policy);
            let briefs = self.verdicts.briefs(repo, &timeline, &runs).await?;
            let mut renames = declared.clone();
            for (run, brief) in runs.iter().zip(&briefs) {
                renames.extend(brief.verdict.renames());
                if unseen.contains(&run.id) {
                    new_renames.extend(brief.verdict.renames());
                }
            }
            let held = named_tests::held(issues, (&lane.lane, branch));
            let tests = named_tests::tests_in_question(&held, briefs.iter().map(|brief| &brief.verdict), &renames);
            let ids: Vec<RunId> = runs.iter().map(|run| run.id).collect();
            // Outer tests can lie in any chunk.
            let is_nested = runs.iter().any(|run| !run.nesting.is_empty());
            let want = if runs.iter().any(|run| run.is_timed) { Want::Details } else { Want::Statuses };
            let results = match is_nested {
                true => self.store.results(&ids, want).await?,
                false => self.store.results_of(&ids, want, &tests).await?,
            };
            let judged = || {
                Vec::from_iter(runs.iter().zip(&briefs).map(|(run, brief)| Judged {
                    run,
                    verdict: &brief.verdict,
                    results: &results[&run.id],
                    is_unseen: unseen.contains(&run.id),
                }))
            };
            let named_tests = tokio::task::block_in_place(|| NamedTests::of(tests, &held, &judged(), &renames));
            let names = self.store.names_of(repo.id, &lane.lane.suite, named_tests.named.clone()).await?;
            let mut outer_tests = HashMap::new();
            let outer_names = names.values().flat_map(|name| Case::outer_ids(name));
            for name in if is_nested { BTreeSet::from_iter(outer_names) } else { BTreeSet::new() } {
                outer_tests.extend(self.store.test_named(repo.id, &lane.lane.suite, name).await?.map(|id| (name, id)));
            }
            tokio::task::block_in_place(|| {
                let trunk = Trunk::new((&lane.lane, branch), &timeline, judged(), &names, &declared, &repo.policy)
                    .with_outer_tests(&outer_tests);
                named_tests.revise(issues, &trunk, |issues| reconcile(issues, &trunk, self.store.now()));
            });
        }
        Ok(new_renames)
    }
}
