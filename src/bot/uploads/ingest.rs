//! Stores an upload as runs, all in one transaction with the work that follows from it.

use super::authorize::Forbidden;
use super::job_ids;
use super::names::Numbering;
use super::names::number_tests;
use super::policy::offer_policy;
use crate::bot::jobs::metrics::Metrics;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::requests::progress::RequestLedger;
use crate::bot::setup::Setup;
use crate::formats::ReadError;
use crate::formats::bundle::Upload;
use crate::judge::observe::expectations::apply_expectations;
use crate::judge::observe::prepare::summarise;
use crate::model::limits;
use crate::model::{Cases, Invalid, Lane, Manifest, Results, Run, RunId, Sha};
use crate::store::Store;
use crate::store::{Raw, Repo, StoredLane, StoredRun, Trigger, Write, pack};
use anyhow::Result;
use std::sync::Arc;
use tracing::Span;

/// Why an upload is not stored.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Forbidden(#[from] Forbidden),
    #[error(transparent)]
    Fault(#[from] anyhow::Error),
}

pub struct Ingestion<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub metrics: &'a Metrics,
    pub outbox: Outbox<'a>,
    pub ledger: RequestLedger<'a>,
}

impl Ingestion<'_> {
    /// Stores an upload and the trials inside it, or nothing. Returns one run for each device.
    pub async fn ingest(
        &self,
        repo: &Repo,
        (upload, raw): (Upload, Raw),
        trials: Vec<(Upload, Raw)>,
    ) -> Result<Vec<RunId>, Refusal> {
        let mut write = self.store.write_in(repo.id).await?;
        let mut results = 0;
        let runs = self.store_upload(&mut write, repo, upload, &raw, &mut results).await?;
        for (trial, raw) in trials {
            for run in &runs {
                let mut trial = trial.clone();
                trial.manifest.trial_of = Some(*run);
                self.store_upload(&mut write, repo, trial, &raw, &mut results).await?;
            }
        }
        self.outbox.commit(write).await?;
        self.metrics.results.inc_by(results as u64);
        let run = runs.first().map(|run| run.0);
        Span::current().record("run", run);
        tracing::info!(repo = %repo.name, run, results, "upload stored");
        Ok(runs)
    }

    /// One that has come before gives the same runs. Any other adds to the count of `results`.
    async fn store_upload(
        &self,
        write: &mut Write,
        repo: &Repo,
        mut upload: Upload,
        raw: &Raw,
        results: &mut usize,
    ) -> Result<Vec<RunId>, Refusal> {
        let mut run = Run::new(&upload.manifest, self.store.now())?;
        run.touches_environment = run.role.base().is_some()
            && upload.manifest.changed.iter().any(|path| repo.policy.decides_environment(path));
        let mut devices: Vec<(Option<String>, Cases)> =
            std::mem::take(&mut upload.report.devices).into_iter().collect();
        if devices.is_empty() {
            devices.push((None, Cases::default()));
        }
        let (digest, upload) = (upload.digest(), Arc::new(upload));
        let tried = match run.role.tried() {
            Some(tried) => Some(tried_run(write.run(tried).await?, repo, tried)?),
            None => None,
        };

        let mut runs = write.uploaded_runs(repo.id, &digest).await?;
        if !runs.is_empty() {
            return Ok(runs);
        }
        *results += devices.iter().map(|(_, cases)| cases.len()).sum::<usize>();
        if let Some(pr) = run.role.pr()
            && !write.has_pr_run_at(repo.id, pr, &run.commit).await?
        {
            Task::Pr(pr).hasten(write, repo.id).await?;
        }
        // They may be hundreds, and only these two need them.
        let needs_lanes = tried.is_some() || devices.iter().any(|(label, _)| label.is_some());
        let stored_lanes = if needs_lanes { write.lanes(repo.id).await? } else { Vec::new() };
        let (has_several_devices, mut stored_runs) = (devices.len() > 1, Vec::new());
        for (device, cases) in devices {
            let lane = lane_of(&upload.manifest, device.as_deref(), has_several_devices, &stored_lanes)?;
            let lane = match &tried {
                Some(tried) => match stored_lanes.iter().find(|stored| stored.id == tried.lane) {
                    Some(own) if !has_several_devices || own.lane == lane => own.lane.clone(),
                    _ => continue,
                },
                None => lane,
            };
            self.ledger.answer_requests(write, repo, &lane, &run, upload.manifest.job).await?;
            let stored = self.store_run(write, repo, lane, run.clone(), &upload, cases).await?;
            if tried.is_some()
                && write.touch_tried(run.role.tried().unwrap_or_default(), stored.revision).await?
                    > limits::TRIALS as i64
            {
                return Err(Invalid(format!("the run is at its limit of {} trials", limits::TRIALS)).into());
            }
            write.trigger = Some(Trigger { run: stored.run.id, attempt: stored.run.attempt });
            let is_only_news = tried.is_none()
                && stored.run.role.branch().is_some()
                && stored.run.is_complete()
                && !stored.run.is_backfill;
            let tasks = match is_only_news {
                true => vec![Task::Issues, Task::TrunkRun(stored.run.id)],
                false => Task::after_change_of(tried.as_ref().unwrap_or(&stored)),
            };
            let search = self.setup.github_for_reading(repo).and(job_ids::search_for(stored.run.id, &upload.manifest));
            for task in tasks.into_iter().chain(search) {
                task.enqueue(write, repo.id).await?;
            }
            runs.push(stored.run.id);
            stored_runs.push(stored);
        }
        runs.sort();
        runs.dedup();
        write.add_upload(repo.id, &digest, &upload.manifest, &runs, raw).await?;
        if tried.is_none() {
            self.record_ancestry(write, repo, &run, &upload.manifest).await?;
        }
        if run.role.branch() == Some(&repo.default_branch) {
            let is_new_policy = offer_policy(write, repo, &stored_runs, &upload).await?;
            for lane in if is_new_policy { write.lanes(repo.id).await? } else { Vec::new() } {
                Task::Lane(lane.id).enqueue(write, repo.id).await?;
            }
        }
        Ok(runs)
    }

    /// Stores one device's cases as a run, or as a shard of the run that awaits them.
    async fn store_run(
        &self,
        write: &mut Write,
        repo: &Repo,
        lane: Lane,
        mut run: Run,
        upload: &Arc<Upload>,
        mut cases: Cases,
    ) -> Result<StoredRun> {
        let (lane_id, revision) = write.touch_lane(repo.id, &lane, run.role.base().is_none()).await?;
        // Retiring a lane must never hide what it finds on trunk afterwards.
        if run.role.branch().is_some_and(|branch| repo.tracks(branch)) {
            write.set_retired(lane_id, false).await?;
        }
        if !run.is_backfill {
            run.time = write.advance_clock(lane_id, run.time).await?;
        }
        let shard = upload.clone();
        (run, cases) = tokio::task::spawn_blocking(move || {
            run.add_part(&shard.manifest, &shard.report, &mut cases);

            (run, cases)
        })
        .await?;
        let numbering = number_tests(write, repo, (lane_id, &lane), &mut run, &mut cases).await?;
        let neighbours = write.runs_beside(repo.id, lane_id, &run).await?;
        let soft_keys = &repo.policy.soft_environment;
        // A matrix can shard one lane in several environments, so a run in the same one comes first.
        let awaiting = neighbours.into_iter().filter(|stored| stored.run.awaits(&run, soft_keys));
        let awaiting = awaiting.max_by_key(|stored| stored.run.is_attempt_of(&run, soft_keys));
        let (mut stored, earlier_shards) = match awaiting {
            Some(mut stored) => {
                stored.run.join(run);
                let results = write.results(stored.run.id).await?;
                (StoredRun { revision, ..stored }, Some(results))
            }
            None => (StoredRun { repo: repo.id, lane: lane_id, revision, received: self.store.now(), run }, None),
        };

        let (suite, upload, policy) = (lane.suite.clone(), upload.clone(), repo.policy.clone());
        let (mut stored, names, pieces) = tokio::task::spawn_blocking(move || {
            let Numbering { names, ids, warning } = numbering;
            let mut results = earlier_shards.map_or(Ok(Results::default()), |packed| packed.unpack())?;
            results.absorb(cases, ids.iter());
            apply_expectations(&mut stored.run, &mut results, &lane, &upload.settings, |visit| names.each(visit))?;
            stored.run.warnings.extend(warning);
            summarise(&mut stored.run, &results, &policy);
            anyhow::Ok((stored, names, pack(&results)?))
        })
        .await??;
        write.save_names(repo.id, &suite, names).await?;
        stored.run.id = write.save_run(&stored).await?;
        write.save_results(stored.run.id, pieces).await?;
        if stored.run.role.base().is_some() {
            write.forget_deleted_runs(&stored).await?;
        }

        Ok(stored)
    }

    /// Records a run's ancestry, and has GitHub asked for what the upload cannot tell.
    async fn record_ancestry(&self, write: &mut Write, repo: &Repo, run: &Run, manifest: &Manifest) -> Result<()> {
        let ancestry: Vec<&Sha> = match run.role.base() {
            Some(base) => vec![base],
            None => std::iter::once(&run.commit).chain(&manifest.ancestors).take(1000).collect(),
        };
        if self.setup.github_for_reading(repo).is_some() {
            let oldest = ancestry[ancestry.len() - 1];
            let mut tasks = Vec::new();
            if repo.caught_up.is_none() {
                tasks.push(Task::CatchUp);
            }
            if !write.knows_parent_of(repo.id, oldest).await? {
                tasks.push(Task::Ancestry(oldest.clone()));
            }
            if let Some(pr) = run.role.pr()
                && write.pull(repo.id, pr).await?.heads.last() != Some(&run.commit)
            {
                tasks.push(Task::FollowPr(pr));
            }
            for task in tasks {
                task.enqueue(write, repo.id).await?;
            }
        }
        write.add_ancestry(repo.id, &ancestry).await.map(drop)
    }
}

/// The run that a trial says that it is for, which is `stored` under that id.
pub fn tried_run(stored: Option<StoredRun>, repo: &Repo, id: RunId) -> Result<StoredRun, Invalid> {
    let stored = stored.filter(|stored| stored.repo == repo.id && stored.run.role.tried().is_none());
    stored.ok_or_else(|| Invalid(format!("there is no run {id} to add a trial to")))
}

/// A report's own name for a device, such as `CUDA0`, means something on one machine only, so it
/// goes after the device that the runner gave.
fn lane_of(
    manifest: &Manifest,
    label: Option<&str>,
    has_several_devices: bool,
    stored_lanes: &[StoredLane],
) -> Result<Lane, Invalid> {
    let Some(label) = label else { return manifest.lane(None) };
    let labelled = manifest.labelled_lane(label);
    if manifest.device.is_none() {
        return labelled;
    }
    let plain = manifest.lane(None)?;
    let exists = |lane: &Lane| stored_lanes.iter().any(|stored| stored.lane == *lane);
    // A log that was cut in its first device still belongs to that device's lane.
    let only_labelled_exists = labelled.as_ref().is_ok_and(exists) && !exists(&plain);
    if has_several_devices || only_labelled_exists { labelled } else { Ok(plain) }
}
