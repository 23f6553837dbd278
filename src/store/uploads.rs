//! Uploads as they were received. They are in the database because replicas share no disk.

use super::{Write, now};
use crate::model::{Manifest, RepoId, RunId};
use anyhow::Result;
use std::fs::File;
use std::io::{self, Read, Seek};
use tokio::io::AsyncReadExt;

const PIECE: u64 = 1 << 20;

/// An upload's bytes, compressed ahead of the transaction that stores them.
pub struct Raw(File);

impl Raw {
    pub fn compress(mut body: impl Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        zstd::stream::copy_encode(&mut body, &mut file, 1)?;
        file.rewind()?;
        Ok(Self(file))
    }
}

impl Write {
    /// The runs of an earlier upload with this digest.
    pub async fn uploaded_runs(&mut self, repo: RepoId, digest: &str) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar(
            "SELECT run FROM uploads JOIN upload_runs ON upload = id WHERE repo = $1 AND digest = $2 ORDER BY run",
        );
        Ok(query.bind(repo.0).bind(digest).fetch_all(self.db()).await?.into_iter().map(RunId).collect())
    }

    pub async fn add_upload(
        &mut self,
        repo: RepoId,
        digest: &str,
        manifest: &Manifest,
        runs: &[RunId],
        raw: Raw,
    ) -> Result<()> {
        let insert = sqlx::query_scalar(
            "INSERT INTO uploads (repo, digest, received, manifest) VALUES ($1, $2, $3, $4) RETURNING id",
        );
        // Ancestry and changed paths are long, and are kept where they are used.
        let brief =
            Manifest { ancestors: Vec::new(), base_ancestors: Vec::new(), changed: Vec::new(), ..manifest.clone() };
        let id: i64 = insert
            .bind(repo.0)
            .bind(digest)
            .bind(now())
            .bind(serde_json::to_string(&brief)?)
            .fetch_one(self.db())
            .await?;
        for run in runs {
            sqlx::query("INSERT INTO upload_runs (upload, run) VALUES ($1, $2)")
                .bind(id)
                .bind(run.0)
                .execute(self.db())
                .await?;
        }
        let mut file = tokio::fs::File::from_std(raw.0);
        for piece in 0_i64.. {
            let mut data = Vec::with_capacity(PIECE as usize);
            if (&mut file).take(PIECE).read_to_end(&mut data).await? == 0 {
                break;
            }
            let insert = sqlx::query("INSERT INTO raw (upload, piece, data) VALUES ($1, $2, $3)");
            insert.bind(id).bind(piece).bind(data).execute(self.db()).await?;
        }
        Ok(())
    }
}
