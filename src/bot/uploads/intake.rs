//! Reads an uploaded file, once its sender is allowed to say what it says.

use super::authorize::authorize_trial;
use super::authorize::{Sender, authorize};
use super::ingest::{Ingestion, Refusal, tried_run};
use crate::formats::ReadError;
use crate::formats::bundle::{self, Upload};
use crate::formats::secrets::Masker;
use crate::model::limits::{self, Limit};
use crate::model::{Cases, Flags, Invalid, Manifest, RunId};
use crate::store::Store;
use crate::store::{Raw, Repo, StoredRun};
use std::fs::File;
use tokio::sync::Semaphore;
use tracing::{Instrument, field};

pub struct Intake<'a> {
    pub store: &'a Store,
    pub readers: &'a Semaphore,
    pub ingestion: Ingestion<'a>,
}

impl Intake<'_> {
    /// Authorises and stores an upload. Returns one run for each device.
    /// `file` is a bundle or a raw report, which messages call `name`.
    pub async fn take_upload(
        &self,
        repo: &Repo,
        sender: &Sender,
        name: String,
        flags: &Flags,
        mut file: File,
    ) -> Result<Vec<RunId>, Refusal> {
        let mut manifest =
            tokio::task::block_in_place(|| match bundle::is_bundle(&mut file).map_err(anyhow::Error::from)? {
                true => bundle::manifest(&name, &mut file).map_err(Refusal::from),
                false => Ok(Manifest::default()),
            })?;
        flags.apply(&mut manifest)?;
        let request = match manifest.request {
            Some(id) => self.store.request(repo.id, id).await?,
            None => None,
        };
        let manifest = match manifest.trial_of {
            Some(tried) => {
                let StoredRun { run, lane, .. } = tried_run(self.store.run(tried).await?, repo, tried)?;
                authorize_trial(&run, sender, request.as_ref())?;
                if !run.fits_trial(&self.store.lane(repo.id, lane).await?, &manifest) {
                    return Err(Invalid(format!("run {tried} is not the one that this trial was made for")).into());
                }
                manifest
            }
            None => authorize(manifest, sender, request.as_ref())?,
        };
        self.read_and_store(repo, name, manifest, file).await
    }

    /// Stores a file under a manifest that has been authorised. Returns one run for each device.
    pub async fn read_and_store(
        &self,
        repo: &Repo,
        name: String,
        manifest: Manifest,
        mut file: File,
    ) -> Result<Vec<RunId>, Refusal> {
        let attempt = manifest.attempt.unwrap_or(1);
        let span = tracing::info_span!("upload", repo = %repo.name, run = field::Empty, attempt);
        let store = async {
            let _turn = self.readers.acquire().await.map_err(anyhow::Error::from)?;
            let read = tokio::task::spawn_blocking(move || {
                let trials =
                    if manifest.trial_of.is_none() { read_trials(&name, &manifest, &mut file)? } else { Vec::new() };
                Ok::<_, Refusal>((read_upload(&name, manifest, file)?, trials))
            });
            let (upload, trials) = read.await.map_err(anyhow::Error::from)??;
            self.ingestion.ingest(repo, upload, trials).await
        };
        let stored = store.instrument(span.clone()).await;
        stored.inspect_err(|refusal| tracing::info!(parent: &span, %refusal, "upload not stored"))
    }
}

/// The trials inside a bundle. Each has its run's word on all but its own commit and ending.
fn read_trials(bundle_name: &str, outer: &Manifest, file: &mut File) -> Result<Vec<(Upload, Raw)>, Refusal> {
    let (mut trials, mut bytes) = (Vec::new(), 0);
    for (number, file) in (1..).zip(bundle::trials(bundle_name, file)?) {
        let name = format!("trial {number} in the bundle");
        let Manifest { commit, started, filtered, problems, exit_code, timed_out_after, log_tail, .. } =
            bundle::manifest(&name, &file)?;
        let manifest = Manifest {
            commit,
            started,
            filtered,
            problems,
            exit_code,
            timed_out_after,
            log_tail,
            health_failure: None,
            // Its run has no id yet.
            trial_of: Some(RunId::default()),
            ..outer.clone()
        };
        let (trial, raw) = read_upload(&name, manifest, file)?;
        bytes += trial.report.devices.values().map(Cases::bytes).sum::<usize>();
        if bytes > limits::TRIAL_RESULT_BYTES {
            return Err(ReadError::new(bundle_name, Limit::TrialResults).into());
        }
        trials.push((trial, raw));
    }
    Ok(trials)
}

fn read_upload(name: &str, mut manifest: Manifest, mut file: File) -> Result<(Upload, Raw), Refusal> {
    // Before the reports are read, which may take a while.
    manifest.commit().and(manifest.role())?;
    Masker::default().mask_manifest(&mut manifest);
    let read = |file: &mut File| {
        bundle::read(name, file, |claimed| {
            claimed.clone_from(&manifest);
            Ok::<(), Refusal>(())
        })
    };
    // Reading comes first, since it refuses what is over a limit.
    let mut upload = read(&mut file)?;
    if let Some(masked) = Masker::default().upload(name, &mut file)? {
        drop(upload);
        file = masked;
        upload = read(&mut file)?;
    }
    let raw = bundle::is_bundle(&mut file).and_then(|is_bundle| Raw::compress(file, is_bundle));
    Ok((upload, raw.map_err(anyhow::Error::from)?))
}
