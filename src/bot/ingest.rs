//! Stores an upload as runs, all in one transaction with the work that follows from it.

use super::Bot;
use super::task::Task;
use crate::formats::ReadError;
use crate::formats::bundle::Upload;
use crate::judge::apply_expectations;
use crate::model::{Cases, Invalid, Lane, Manifest, Outcomes, Results, Role, Run, RunId, Sha};
use crate::store::{Raw, Repo, StoredLane, StoredRun, Write, pack};
use anyhow::Result;
use jiff::Timestamp;
use std::sync::Arc;

/// Why an upload is not stored.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("{0}")]
    Forbidden(String),
    #[error(transparent)]
    Fault(#[from] anyhow::Error),
}

impl Bot {
    /// Returns one run for each device. An upload that has come before gives the same ones.
    pub(super) async fn ingest(&self, repo: &Repo, mut upload: Upload, raw: Raw) -> Result<Vec<RunId>, Refusal> {
        let mut run = Run::new(&upload.manifest, Timestamp::now())?;
        run.touches_environment = run.role.base().is_some()
            && upload.manifest.changed.iter().any(|path| repo.policy.decides_environment(path));
        let mut devices: Vec<(Option<String>, Cases)> =
            std::mem::take(&mut upload.report.devices).into_iter().collect();
        if devices.is_empty() {
            devices.push((None, Cases::default()));
        }
        let upload = Arc::new(upload);

        let mut write = self.store.write_in(repo.id).await?;
        let mut runs = write.uploaded_runs(repo.id, &upload.digest).await?;
        if !runs.is_empty() {
            return Ok(runs);
        }
        let results: usize = devices.iter().map(|(_, cases)| cases.len()).sum();
        let (known, several) = (write.lanes(repo.id).await?, devices.len() > 1);
        for (device, cases) in devices {
            let lane = lane_of(&upload.manifest, device.as_deref(), several, &known)?;
            self.answer_requests(&mut write, repo, &lane, &run, upload.manifest.job).await?;
            runs.push(store_run(&mut write, repo, lane, run.clone(), &upload, cases).await?);
        }
        runs.sort();
        runs.dedup();
        write.add_upload(repo.id, &upload.digest, &upload.manifest, &runs, raw).await?;
        self.place(&mut write, repo, &run, &upload.manifest).await?;
        if let (Some(text), Ok(_)) = (&upload.settings_text, &upload.settings)
            && run.role.branch() == Some(&repo.default_branch)
        {
            let time = run.committed.unwrap_or(run.started).min(Timestamp::now());
            for run in &runs {
                write.offer_policy(repo.id, *run, text, time).await?;
            }
        }
        self.commit(write).await?;
        self.metrics.results.inc_by(results as u64);
        tracing::info!(repo = %repo.name, run = runs.first().map(|run| run.0), results, "upload stored");
        Ok(runs)
    }

    /// Records a run's ancestry, and has GitHub asked for what the upload cannot tell.
    async fn place(&self, write: &mut Write, repo: &Repo, run: &Run, manifest: &Manifest) -> Result<()> {
        let line: Vec<&Sha> = match run.role.base() {
            Some(base) => vec![base],
            None => std::iter::once(&run.commit).chain(&manifest.ancestors).take(1000).collect(),
        };
        if self.on_github(repo).is_some() {
            let oldest = line[line.len() - 1];
            let mut tasks = Vec::from_iter(repo.caught_up.is_none().then_some(Task::CatchUp));
            tasks.extend((!write.knows_parent_of(repo.id, oldest).await?).then(|| Task::Ancestry(oldest.clone())));
            if let Some(pr) = run.role.pr()
                && write.pull(repo.id, pr).await?.heads.last() != Some(&run.commit)
            {
                tasks.push(Task::FollowPr(pr));
            }
            for task in tasks {
                task.enqueue(write, repo.id).await?;
            }
        }
        write.add_ancestry(repo.id, &line).await.map(drop)
    }
}

/// A report's own name for a device, such as `CUDA0`, means something on one machine only, so it
/// goes after the device that the runner gave.
fn lane_of(manifest: &Manifest, label: Option<&str>, several: bool, known: &[StoredLane]) -> Result<Lane, Invalid> {
    let label = label.map(|label| label.replace('/', "-"));
    let (Some(device), Some(label)) = (&manifest.device, &label) else {
        return manifest.lane(label.as_deref());
    };
    let (plain, labelled) = (manifest.lane(None)?, manifest.lane(Some(&format!("{device}-{label}"))));
    let exists = |lane: &Lane| known.iter().any(|stored| stored.lane == *lane);
    // A log that was cut in its first device still belongs to that device's lane.
    if several || (labelled.as_ref().is_ok_and(exists) && !exists(&plain)) { labelled } else { Ok(plain) }
}

async fn store_run(
    write: &mut Write,
    repo: &Repo,
    lane: Lane,
    mut run: Run,
    upload: &Arc<Upload>,
    mut cases: Cases,
) -> Result<RunId> {
    let (lane_id, revision) = write.touch_lane(repo.id, &lane, run.role.base().is_none()).await?;
    // Retiring a lane must never hide what it finds on trunk afterwards.
    if run.role.branch().is_some_and(|branch| repo.tracks(branch)) {
        write.set_retired(lane_id, false).await?;
    }
    let (manifest, policy) = (upload.clone(), repo.policy.clone());
    (run, cases) = tokio::task::spawn_blocking(move || {
        run.add_part(&manifest.manifest, &manifest.report, &mut cases);
        let lost_device =
            |row: usize| cases.status(row).is_failing() && policy.means_lost_device(&cases.detail(row).message);
        run.mishap = manifest.manifest.sickness.is_some() || (0..cases.len()).any(lost_device);
        run.mishap_patterns = Some(policy.device_lost_digest());
        (run, cases)
    })
    .await?;
    let awaiting = write.runs_beside(repo.id, lane_id, &run).await?.into_iter().rfind(|stored| stored.run.awaits(&run));
    let (mut stored, earlier_shards) = match awaiting {
        Some(mut stored) => {
            stored.run.join(run);
            let results = write.results(stored.run.id).await?;
            (StoredRun { revision, ..stored }, Some(results))
        }
        None => (StoredRun { repo: repo.id, lane: lane_id, revision, received: Timestamp::now(), run }, None),
    };

    let (suite, upload) = (lane.suite.clone(), upload.clone());
    let mut names = write.names(repo.id, &suite).await?;
    let (stored, names, pieces) = tokio::task::spawn_blocking(move || {
        let ids = names.resolve(&cases)?;
        cases.forget_ids();
        let mut results = earlier_shards.map_or(Ok(Results::default()), |packed| packed.unpack())?;
        results.absorb(&cases, &ids);
        drop(cases);
        apply_expectations(&mut stored.run, &mut results, &lane, &upload.settings, |visit| names.each(visit))?;
        (stored.run.counts, stored.run.measured) = (results.counts(), results.is_measured());
        anyhow::Ok((stored, names, pack(&results)?))
    })
    .await??;
    write.save_names(repo.id, &suite, names).await?;
    let id = write.save_run(&stored).await?;
    write.save_results(id, pieces).await?;

    let tasks = match stored.run.role {
        Role::Pr { pr, .. } => vec![Task::Pr(pr)],
        Role::MergeGroup { .. } => vec![Task::MergeGroup(stored.run.commit)],
        Role::Branch { .. } | Role::Control { .. } => vec![Task::Issues, Task::Lane(lane_id)],
    };
    for task in tasks {
        task.enqueue(write, repo.id).await?;
    }
    Ok(id)
}
