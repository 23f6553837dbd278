//! `kernelwatch export` and `kernelwatch import`

use super::files::{self, beside};
use super::options::Database;
use super::token;
use crate::model::text::count;
use crate::store::{Imported, Medium, Rows, Store, export, import};
use anyhow::{Context, Result, ensure};
use std::io::{self, Stdout, Write};
use std::path::PathBuf;

/// Writes everything to one file, while the server runs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch backup kernelwatch-$(date +%F).export
  kernelwatch export - | ssh vault 'cat > kernelwatch.export'

The file has private results and the hashes of tokens. It does not have the App's key.")]
pub struct Export {
    /// A file that does not exist yet, or - for standard output
    file: PathBuf,
    #[command(flatten)]
    database: Database,
}

/// Fills a new database, SQLite or PostgreSQL, from an export of either
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch restore kernelwatch.export --database sqlite://restored.db
  kernelwatch export - | kernelwatch import - --database postgres://kernelwatch@db/kernelwatch

A backup's tokens are suspended until `kernelwatch token confirm`. Those piped from a running export are not.")]
pub struct Import {
    /// A file from `kernelwatch export`, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    database: Database,
}

/// Standard output, whose flush gives a pipe's reader some seconds to take what was written.
struct Pipe(Stdout);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()?;
        #[cfg(unix)]
        if rustix::fs::fstat(&self.0).is_ok_and(|stat| rustix::fs::FileType::from_raw_mode(stat.st_mode).is_fifo()) {
            let has_unread_bytes = || rustix::io::ioctl_fionread(&self.0).is_ok_and(|bytes| bytes > 0);
            for _ in (0..500).take_while(|_| has_unread_bytes()) {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        }
        Ok(())
    }
}

fn summary(rows: &Rows) -> String {
    let of = |table: &str, noun: &str| count(rows.get(table).map_or(0, |rows| *rows as usize), noun);
    format!("{}, {} and {}", of("runs", "run"), of("lanes", "lane"), of("posts", "post"))
}

impl Export {
    pub async fn run(self) -> Result<()> {
        let (url, path) = (self.database.existing()?, &self.file);
        let failed = || format!("cannot export to {}", path.display());
        let rows = if path == "-" {
            export(url, Pipe(std::io::stdout()), Medium::Stream).await?
        } else {
            ensure!(!path.exists(), "{} exists already; give a new name", path.display());
            // Under its name only once it is whole and on the disk.
            let file = beside(path)?;
            let rows = export(url, file.as_file(), Medium::File).await.with_context(failed)?;
            file.as_file().sync_all().and_then(|()| Ok(file.persist_noclobber(path)?)).with_context(failed)?;
            rows
        };
        anstream::eprintln!("Exported {}.", summary(&rows));
        Ok(())
    }
}

impl Import {
    pub async fn run(self) -> Result<()> {
        let (url, path) = (&self.database.database, &self.file);
        let imported = match path == "-" {
            true => import(url, std::io::stdin(), Medium::Stream).await,
            false => import(url, files::open(path)?, Medium::File).await,
        };
        let Imported { rows, store } = imported.with_context(|| format!("cannot import {}", path.display()))?;
        anstream::println!("Imported {}.", summary(&rows));
        self.tell_of_suspended_tokens(&store).await?;
        store.close().await;
        Ok(())
    }

    async fn tell_of_suspended_tokens(&self, store: &Store) -> Result<()> {
        let (mut lines, repos) = (Vec::new(), store.repos().await?);
        let width = repos.iter().map(|repo| repo.name.to_string().len()).max().unwrap_or(0);
        for repo in repos {
            let suspended = store.tokens(repo.id).await?.into_iter().filter(|token| token.suspended);
            lines.extend(suspended.map(|token| format!("  {:width$}  {}", repo.name.to_string(), token::line(&token))));
        }
        if !lines.is_empty() {
            anstream::println!("\nThese tokens are suspended:\n{}", lines.join("\n"));
            anstream::println!(
                "\nIf one was revoked after the backup, revoke it in this database too, by its repository"
            );
            anstream::println!("and id. Then let the others work:");
            anstream::println!("  kernelwatch token confirm{}", self.database.flag());
        }
        Ok(())
    }
}
