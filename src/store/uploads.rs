//! Uploads as they were received. They are in the database because replicas share no disk.

use super::{Store, Write};
use crate::model::{Manifest, RepoId, RunId};
use anyhow::Result;
use std::fs::File;
use std::io::{self, Read, Seek};
use tokio::io::AsyncReadExt;

const PIECE: u64 = 256 << 10;

/// An upload's bytes, compressed ahead of the transaction that stores them.
pub struct Raw {
    file: File,
    is_bundle: bool,
}

impl Raw {
    /// Compresses `body` into a temporary file.
    pub fn compress(body: impl Read, is_bundle: bool) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        let mut zstd = zstd::Encoder::new(&mut file, 1)?;
        io::copy(&mut io::BufReader::with_capacity(128 << 10, body), &mut zstd)?;
        zstd.finish()?;
        Ok(Self { file, is_bundle })
    }
}

/// An upload, without its bytes.
#[derive(Debug)]
pub struct StoredUpload {
    pub id: i64,
    pub is_bundle: bool,
    /// False once retention has removed its bytes.
    pub kept: bool,
}

impl Store {
    /// The uploads that make up a run, oldest first.
    pub async fn uploads_of(&self, run: RunId) -> Result<Vec<StoredUpload>> {
        let query = sqlx::query_as(
            "SELECT id, is_bundle, (SELECT COUNT(*) FROM raw WHERE raw.upload = id AND piece = 0)
             FROM upload_runs JOIN uploads ON upload_runs.upload = id WHERE run = $1 ORDER BY id",
        );
        let rows: Vec<(i64, i64, i64)> = query.bind(run.0).fetch_all(&self.pool).await?;
        Ok(rows
            .into_iter()
            .map(|(id, is_bundle, pieces)| StoredUpload { id, is_bundle: is_bundle != 0, kept: pieces > 0 })
            .collect())
    }

    /// An upload's bytes, in a file that has no name.
    pub async fn raw(&self, upload: i64) -> Result<File> {
        let mut decoder = zstd::stream::write::Decoder::new(tempfile::tempfile()?)?;
        for piece in 0_i64.. {
            let query = sqlx::query_scalar("SELECT data FROM raw WHERE upload = $1 AND piece = $2");
            let Some::<Vec<u8>>(data) = query.bind(upload).bind(piece).fetch_optional(&self.pool).await? else { break };
            tokio::task::block_in_place(|| io::Write::write_all(&mut decoder, &data))?;
        }
        io::Write::flush(&mut decoder)?;
        let mut file = decoder.into_inner();
        Ok(file.rewind().map(|()| file)?)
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

    /// Stores an upload's manifest and raw bytes, and ties it to `runs`.
    pub async fn add_upload(
        &mut self,
        repo: RepoId,
        digest: &str,
        manifest: &Manifest,
        runs: &[RunId],
        raw: &Raw,
    ) -> Result<()> {
        let insert = sqlx::query_scalar(
            "INSERT INTO uploads (repo, digest, received, manifest, is_bundle) VALUES ($1, $2, $3, $4, $5) RETURNING id",
        );
        // Ancestry and changed paths are long, and are kept where they are used.
        let brief =
            Manifest { ancestors: Vec::new(), base_ancestors: Vec::new(), changed: Vec::new(), ..manifest.clone() };
        let id: i64 = insert
            .bind(repo.0)
            .bind(digest)
            .bind(self.now().as_microsecond())
            .bind(serde_json::to_string(&brief)?)
            .bind(i64::from(raw.is_bundle))
            .fetch_one(self.db())
            .await?;
        for run in runs {
            sqlx::query("INSERT INTO upload_runs (upload, run) VALUES ($1, $2)")
                .bind(id)
                .bind(run.0)
                .execute(self.db())
                .await?;
        }
        (&raw.file).rewind()?;
        let mut file = tokio::fs::File::from_std(raw.file.try_clone()?);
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
