//! Reads an uploaded file, once its sender is allowed to say what it says.

use super::authorize::authorize_trial;
use super::authorize::{Sender, authorize};
use super::ingest::Ingestion;
use super::ingest::Refusal;
use crate::formats::bundle::{self, Upload};
use crate::formats::secrets::Masker;
use crate::model::{Flags, Invalid, Manifest, RunId};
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
                let StoredRun { run, lane, .. } = self.ingestion.tried_run(repo, tried).await?;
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
            let trials = tokio::task::block_in_place(|| bundle::trials(&name, &mut file))?;
            let (upload, raw) = self.read_upload(name, manifest.clone(), file).await?;
            let runs = self.ingestion.ingest(repo, upload, raw).await?;
            if manifest.trial_of.is_none() {
                for trial in trials.iter() {
                    self.take_inner_trial(repo, &manifest, &runs, trial).await?;
                }
            }
            Ok::<_, Refusal>(runs)
        };
        let stored = store.instrument(span.clone()).await;
        stored.inspect_err(|refusal| tracing::info!(parent: &span, %refusal, "upload not stored"))
    }

    /// Stores a trial that came inside its run's bundle. It has that run's word on all but its own commit and ending.
    async fn take_inner_trial(
        &self,
        repo: &Repo,
        outer: &Manifest,
        runs: &[RunId],
        trial: &File,
    ) -> Result<(), Refusal> {
        const NAME: &str = "a trial in the bundle";
        let Manifest { commit, started, filtered, problems, exit_code, timed_out_after, log_tail, .. } =
            tokio::task::block_in_place(|| bundle::manifest(NAME, trial))?;
        let manifest = Manifest {
            commit,
            started,
            filtered,
            problems,
            exit_code,
            timed_out_after,
            log_tail,
            health_failure: None,
            ..outer.clone()
        };
        for run in runs {
            let manifest = Manifest { trial_of: Some(*run), ..manifest.clone() };
            let (upload, raw) =
                self.read_upload(NAME.to_owned(), manifest, trial.try_clone().map_err(anyhow::Error::from)?).await?;
            self.ingestion.ingest(repo, upload, raw).await?;
        }
        Ok(())
    }

    async fn read_upload(
        &self,
        name: String,
        mut manifest: Manifest,
        mut file: File,
    ) -> Result<(Upload, Raw), Refusal> {
        // Before the reports are read, which may take a while.
        manifest.commit().and(manifest.role())?;
        Masker::default().mask_manifest(&mut manifest);

        let read = tokio::task::spawn_blocking(move || {
            let read = |file: &mut File| {
                bundle::read(&name, file, |claimed| {
                    claimed.clone_from(&manifest);
                    Ok::<(), Refusal>(())
                })
            };
            // Reading comes first, since it refuses what is over a limit.
            let mut upload = read(&mut file)?;
            if let Some(masked) = Masker::default().upload(&name, &mut file)? {
                drop(upload);
                file = masked;
                upload = read(&mut file)?;
            }
            let raw = bundle::is_bundle(&mut file)
                .and_then(|is_bundle| Raw::compress(file, is_bundle))
                .map_err(anyhow::Error::from)?;
            Ok::<_, Refusal>((upload, raw))
        });
        read.await.map_err(anyhow::Error::from)?
    }
}
