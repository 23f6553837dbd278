//! The user's checkout: who may switch its commit, and how it gets back to where it was.
//!
//! Every job holds a shared lock on it. Switching commits needs that lock alone.

mod journal;
mod originals;
mod repository;
mod trees;

use super::console::say;
use super::process::kill_marked;
use crate::model::Sha;
use anyhow::{Context, Result, bail, ensure};
use journal::Journal;
use repository::Repository;
use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio_util::sync::CancellationToken;
pub use trees::InAnotherRepository;

/// A search's builds and trials have this variable, with the checkout's own folder in it.
const SEARCH_VARIABLE: &str = "KERNELWATCH_SEARCH";
const LOCK_POLL: Duration = Duration::from_millis(100);

pub struct Checkout {
    /// Without one, the reason why. Commits cannot be switched then.
    lock: Result<Lock>,
    is_claimed: bool,
    stop: CancellationToken,
}

struct Lock {
    file: File,
    repository: Repository,
    /// The current folder, which an old commit may lack.
    folder: PathBuf,
}

/// What to do while another job has commits switched.
#[derive(Clone, Copy, PartialEq)]
pub enum IfBusy {
    Wait,
    Refuse,
}

fn is_taken(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl Lock {
    fn open() -> Result<Self> {
        let repository = Repository::find(Path::new(".")).context("this is no git checkout")?;
        let is_within_trial = std::env::var_os(SEARCH_VARIABLE).is_some_and(|own| own == repository.own_folder());
        ensure!(!is_within_trial, "this is a trial of another search");
        let path = repository.own_folder().join("lock");
        let open = || -> io::Result<File> {
            std::fs::create_dir_all(repository.own_folder())?;
            // A job in a container may have made it as another user.
            let file =
                File::options().create(true).read(true).append(true).open(&path).or_else(|_| File::open(&path))?;
            // Some network file systems have no locks.
            is_taken(file.try_lock_shared()).and_then(|_| file.unlock()).map(|()| file)
        };
        let file = open().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Self { file, repository, folder: std::env::current_dir()? })
    }

    /// Takes the lock alone. A journal is then of a search that has died, so its checkout is put back.
    fn try_alone(&self) -> Result<bool> {
        self.file.unlock()?;
        if !is_taken(self.file.try_lock())? {
            return Ok(false);
        }
        if Journal::exists(&self.repository) {
            // A build that outlived its search would leave old code's objects under new sources.
            let mut mark = OsString::from(format!("{SEARCH_VARIABLE}="));
            mark.push(self.repository.own_folder());
            kill_marked(&mark);
            journal::recover(&self.repository)?;
        }
        Ok(true)
    }

    fn try_share(&self) -> Result<bool> {
        if Journal::exists(&self.repository) && !self.try_alone()? {
            return Ok(false);
        }
        self.file.unlock()?;
        Ok(is_taken(self.file.try_lock_shared())? && !Journal::exists(&self.repository))
    }

    async fn share(&self, if_busy: IfBusy, stop: &CancellationToken) -> Result<()> {
        if self.try_share()? {
            return Ok(());
        }
        ensure!(if_busy == IfBusy::Wait, "another search is switching commits in this checkout");
        say("waiting for a search that is switching commits in this checkout");
        while !self.try_share()? {
            if stop.run_until_cancelled(tokio::time::sleep(LOCK_POLL)).await.is_none() {
                bail!("stopped while waiting for the checkout");
            }
        }
        Ok(())
    }

    fn enter_folder(&self) -> Result<()> {
        Ok(std::fs::create_dir_all(&self.folder).and_then(|()| std::env::set_current_dir(&self.folder))?)
    }
}

impl Checkout {
    /// Takes the shared lock, and first puts back what a search that died has left. Call it before reading any file.
    pub async fn open(if_busy: IfBusy, stop: &CancellationToken) -> Result<Self> {
        let lock = Lock::open();
        if let Ok(lock) = &lock {
            lock.share(if_busy, stop).await?;
        }
        Ok(Self { lock, is_claimed: false, stop: stop.clone() })
    }

    /// Takes the lock alone, for as long as the checkout is open. The inner error says why that cannot be.
    pub async fn claim(&mut self) -> Result<Result<(), String>> {
        let lock = match &self.lock {
            Ok(lock) => lock,
            Err(error) => return Ok(Err(format!("{error:#}"))),
        };
        self.is_claimed = self.is_claimed || lock.try_alone()?;
        if self.is_claimed {
            return Ok(Ok(()));
        }
        lock.share(IfBusy::Wait, &self.stop).await?;
        Ok(Err("another job is using this checkout".to_owned()))
    }

    fn claimed(&self) -> Option<&Lock> {
        if self.is_claimed { self.lock.as_ref().ok() } else { None }
    }

    /// The variable that a search's builds and trials must have.
    pub fn mark(&self) -> Option<(String, OsString)> {
        self.claimed().map(|lock| (SEARCH_VARIABLE.to_owned(), lock.repository.own_folder().into()))
    }

    /// Checks out a commit, with the user's edits where they apply. Returns the edited files where they do not.
    pub fn switch(&mut self, commit: &Sha) -> Result<Vec<String>> {
        let lock = self.claimed().context("the checkout is not claimed")?;
        let left_out = journal::switch(&lock.repository, commit.as_str())?;
        lock.enter_folder().map(|()| left_out)
    }

    pub fn put_back(&mut self) -> Result<()> {
        let Some(lock) = self.claimed() else { return Ok(()) };
        journal::put_back(&lock.repository)?;
        lock.enter_folder()
    }
}
