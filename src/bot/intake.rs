//! Reads an uploaded file, once its sender is allowed to say what it says.

use super::{Bot, Refusal};
use crate::formats::bundle;
use crate::judge::trust::{Sender, hold};
use crate::model::{Flags, Manifest, RunId};
use crate::store::{Raw, Repo};
use std::fs::File;

impl Bot {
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
        hold(&mut manifest, sender, request.as_ref()).map_err(Refusal::Forbidden)?;
        self.read_and_store(repo, name, manifest, file).await
    }

    pub(super) async fn read_and_store(
        &self,
        repo: &Repo,
        name: String,
        manifest: Manifest,
        mut file: File,
    ) -> Result<Vec<RunId>, Refusal> {
        // Before the reports are read, which may take a while.
        manifest.commit().and(manifest.role())?;
        let _turn = self.readers.acquire().await.map_err(anyhow::Error::from)?;
        let read = tokio::task::spawn_blocking(move || {
            let upload = bundle::read(&name, &mut file, |said| {
                *said = manifest;
                Ok::<(), Refusal>(())
            })?;
            let raw = bundle::is_bundle(&mut file)
                .and_then(|is_bundle| Raw::compress(file, is_bundle))
                .map_err(anyhow::Error::from)?;
            Ok::<_, Refusal>((upload, raw))
        });
        let (upload, raw) = read.await.map_err(anyhow::Error::from)??;
        self.ingest(repo, upload, raw).await
    }
}
