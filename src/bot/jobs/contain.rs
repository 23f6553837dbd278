//! Keeps one fault from spreading: a run whose stored results are damaged, and a job that kills the process.

use super::outbox::Outbox;
use super::task::Task;
use crate::bot::setup::Setup;
use crate::bot::uploads::artifacts::Artifacts;
use crate::bot::uploads::source::Source;
use crate::model::{Conclusion, Counts, NoticeKey, Post, PostKey, PostKind, RunId, Sha};
use crate::store::Store;
use crate::store::{Damaged, Job, Repo};
use anyhow::{Context, Result};
use jiff::SignedDuration;

const FIRST_WAIT: SignedDuration = SignedDuration::from_mins(10);

pub struct Containment<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub artifacts: Artifacts<'a>,
    pub outbox: Outbox<'a>,
}

impl Containment<'_> {
    /// Makes the run show nothing, if `error` says that it is damaged. Returns whether the work can be tried again.
    pub async fn contain_damage(&self, error: &anyhow::Error) -> bool {
        let Some(Damaged(run)) = error.downcast_ref() else { return false };
        let outcome = self.write_off(*run).await;
        outcome
            .inspect_err(|error| {
                tracing::warn!(run = run.0, error = self.store.explain(error), "cannot write a run off")
            })
            .unwrap_or(false)
    }

    async fn write_off(&self, id: RunId) -> Result<bool> {
        let mut stored = self.store.run(id).await?.context("the run has gone")?;
        let lane = self.store.lane(stored.repo, stored.lane).await?;
        let mut write = self.store.write_in(stored.repo).await?;
        if !write.write_off_results(id).await? {
            return Ok(false);
        }
        let run = &mut stored.run;
        (run.counts, run.device_trouble, run.harness_case) = (Counts::default(), false, None);
        run.parts.iter_mut().for_each(|part| part.problems.insert(0, Damaged(id).to_string()));
        stored.revision = write.touch_lane(stored.repo, &lane, true).await?.1;
        write.save_run(&stored).await?;
        let message = format!(
            "Its stored results on {lane} are damaged, so it shows nothing. Delete the run, and upload it again."
        );
        write.set_notice(stored.repo, &NoticeKey::DamagedRun(id), None, &message).await?;
        for task in Task::after_change_of(&stored) {
            task.enqueue(&mut write, stored.repo).await?;
        }
        tracing::error!(run = id.0, %lane, "a run's stored results are damaged, so it shows nothing");
        self.outbox.commit(write).await.map(|()| true)
    }

    /// Sets a job aside, for twice as long each time, and keeps the check that it was for from being green.
    pub async fn set_aside(&self, job: &Job) -> Result<()> {
        let until = self.store.now() + FIRST_WAIT * (1 << (job.failures / Job::MOST_UNFINISHED_TRIES).min(7));
        let why = "Set aside: the server died each time that it did this. It may need more memory.";
        tracing::error!(%until, "job set aside");
        let repo = self.store.repo(job.repo).await?;
        match serde_json::from_str(&job.task) {
            Ok(Task::Pr(pr)) => {
                let last_run = self.store.pr_runs(repo.id, pr).await?.pop().map(|stored| stored.run.commit);
                let head = self.store.pull(repo.id, pr).await?.heads.pop().or(last_run);
                self.withhold_verdict(&repo, PostKey::Check { pr }, Some(pr), head).await?;
            }
            Ok(Task::MergeGroup(commit)) => {
                self.withhold_verdict(&repo, PostKey::MergeCheck { commit: commit.clone() }, None, Some(commit)).await?
            }
            Ok(Task::Artifacts(run) | Task::DeadJobs(run)) => {
                if let Some(github) = self.setup.github_for_reading(&repo)
                    && let Some(source) = Source::find(&github, &repo, run).await?
                {
                    self.artifacts
                        .record_wait(&repo, &source, Some("The server could not read them, and will try again."))
                        .await?;
                }
            }
            _ => {}
        }
        self.store.set_aside(job, until, why).await
    }

    async fn withhold_verdict(&self, repo: &Repo, key: PostKey, pr: Option<u64>, commit: Option<Sha>) -> Result<()> {
        if commit.is_none() {
            return Ok(());
        }
        let title = "No verdict: the server could not judge this commit.";
        let body = format!("**{title}** It will try again. Its triage page tells its operator more.");
        let post =
            |kind: PostKind| Post { pr, commit: commit.clone(), ..Post::new(kind, title.to_owned(), body.clone()) };
        let mut comment = None;
        if let Some(pr) = pr {
            comment = self.store.post(repo.id, &PostKey::Comment { pr }).await?.map(|earlier| earlier.key);
        }
        let mut write = self.store.write_in(repo.id).await?;
        self.outbox
            .queue_post(
                &mut write,
                repo,
                key,
                &Post { conclusion: Some(Conclusion::Incomplete), ..post(PostKind::Check) },
            )
            .await?;
        if let Some(comment) = comment {
            self.outbox.queue_post(&mut write, repo, comment, &post(PostKind::Comment)).await?;
        }
        self.outbox.commit(write).await
    }
}
