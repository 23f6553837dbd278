//! Switches commits in place. What to restore is written down before any file changes, so any process can restore it.

use super::originals::Originals;
use super::repository::{Head, Repository, copy_index};
use super::trees::Trees;
use crate::runner::console::say;
use crate::runner::suite_run::replace_file;
use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// It exists for as long as the checkout is away from `home`.
#[derive(Serialize, Deserialize)]
pub struct Journal {
    /// Names the search's branch and refs.
    id: String,
    home: Head,
    /// The tree of the user's files, as they are to be at `home`.
    work: String,
    /// Some of the user's work is not in the commit at `home`.
    has_edits: bool,
    at: Position,
    /// Set while files are being changed.
    leaving_for: Option<Position>,
    /// What to tell the user at the end, about edits that are kept under refs.
    notices: Vec<String>,
}

/// A commit, and the tree that is on disk for it.
#[derive(Clone, Serialize, Deserialize)]
struct Position {
    commit: String,
    tree: String,
}

/// Checks out a commit, with the user's edits where they apply. Returns the edited files where they do not.
pub fn switch(repository: &Repository, commit: &str) -> Result<Vec<String>> {
    let mut away = match Away::load(repository)? {
        Some(away) if away.journal.home.commit == commit => return put_back(repository).map(|()| Vec::new()),
        Some(away) => away,
        None if repository.head()?.commit == commit => return Ok(Vec::new()),
        None => Away::begin(repository)?,
    };
    if away.has_lost_head()? {
        away.abandon()?;
        bail!("HEAD was moved during the search");
    }
    let mut left_out = away.switch(commit)?;
    for (submodule, commit) in away.trees.submodules(commit)? {
        if submodule.resolve(&format!("{commit}^{{commit}}")).is_err() {
            submodule.git().run(&["fetch", "--quiet", "--no-tags", "origin", &commit])?;
        }
        left_out.extend(switch(&submodule, &commit)?);
    }
    Ok(left_out)
}

/// Ends this process's own search.
pub fn put_back(repository: &Repository) -> Result<()> {
    let Some(away) = Away::load(repository)? else { return Ok(()) };
    let advice = away.advice();
    away.end_submodules(put_back)?;
    if away.has_lost_head()? { away.abandon() } else { away.restore() }.context(advice)
}

/// Ends a search whose process has died.
pub fn recover(repository: &Repository) -> Result<()> {
    let Some(away) = Away::load(repository)? else { return Ok(()) };
    let advice = away.advice();
    away.end_submodules(recover)?;
    if away.has_user_moved_on()? {
        return away.abandon();
    }
    say(&format!("a search was cut off in {}; putting the checkout back", repository.root.display()));
    // Git may have died with the search.
    _ = std::fs::remove_file(away.trees.disk_index.with_extension("lock"));
    away.restore().context(advice)
}

impl Journal {
    fn path(repository: &Repository) -> PathBuf {
        repository.own_folder().join("journal.json")
    }

    pub fn exists(repository: &Repository) -> bool {
        Self::path(repository).exists()
    }
}

/// A checkout that has left its home.
struct Away<'a> {
    repository: &'a Repository,
    trees: Trees<'a>,
    journal: Journal,
}

impl<'a> Away<'a> {
    fn begin(repository: &'a Repository) -> Result<Self> {
        let (trees, home) = (Trees::of(repository), repository.head()?);
        let staged = repository.git().run(&["write-tree"]).context("commits cannot be switched during a conflict")?;
        trees.begin()?;
        let work = trees.on_disk()?;
        let committed = repository.resolve(&format!("{}^{{tree}}", home.commit))?;
        let journal = Journal {
            id: format!("{}-{:04x}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), getrandom::u32()? as u16),
            has_edits: staged != committed || work != committed,
            at: Position { commit: home.commit.clone(), tree: work.clone() },
            home,
            work,
            leaving_for: None,
            notices: Vec::new(),
        };
        let away = Self { repository, trees, journal };
        copy_index(&repository.index(), &away.saved_index())?;
        let staged = repository.commit(&staged, &away.journal.home.commit, "Staged changes")?;
        repository.set_ref(&away.work_ref(), &repository.commit(&away.journal.work, &staged, "Unstaged changes")?)?;
        Originals::of(repository).forget();
        away.save().map(|()| away)
    }

    fn load(repository: &'a Repository) -> Result<Option<Self>> {
        if !Journal::exists(repository) {
            return Ok(None);
        }
        let path = Journal::path(repository);
        let read = || -> Result<Journal> { Ok(serde_json::from_slice(&std::fs::read(&path)?)?) };
        let journal = read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Some(Self { repository, trees: Trees::of(repository), journal }))
    }

    fn save(&self) -> Result<()> {
        replace_file(&Journal::path(self.repository), |file| {
            std::fs::write(file, serde_json::to_vec(&self.journal)?)?;
            file.as_file().sync_all()
        })
    }

    fn saved_index(&self) -> PathBuf {
        self.repository.own_folder().join("saved-index")
    }

    /// HEAD is on a branch, and not detached, so that any checkout by the user shows, even of the same commit.
    fn branch(&self) -> String {
        format!("refs/heads/kernelwatch-{}", self.journal.id)
    }

    fn work_ref(&self) -> String {
        format!("refs/kernelwatch/{}/work", self.journal.id)
    }

    fn advice(&self) -> String {
        let (home, work) = (&self.journal.home, self.work_ref());
        let home = home.branch.as_deref().unwrap_or(&home.commit);
        format!(
            "cannot put the checkout back at {home}; the next run or bisect tries again, and your files are in {work}"
        )
    }

    fn is_ours(&self, commit: &str) -> bool {
        self.journal.leaving_for.iter().chain([&self.journal.at]).any(|position| position.commit == commit)
    }

    fn has_lost_head(&self) -> Result<bool> {
        Ok(!self.is_ours(&self.repository.head()?.commit))
    }

    fn has_user_moved_on(&self) -> Result<bool> {
        let head = self.repository.head()?;
        let is_half_way = self.journal.leaving_for.is_some() && head == self.journal.home;
        Ok(!(self.is_ours(&head.commit) && (head.branch == Some(self.branch()) || is_half_way)))
    }

    /// Keeps a commit under a ref for good. `what` reads on into "kept in REF".
    fn keep(&mut self, commit: &str, what: &str) -> Result<()> {
        let name = format!("refs/kernelwatch/{}/kept-{}", self.journal.id, self.journal.notices.len() + 1);
        self.repository.set_ref(&name, commit)?;
        self.journal.notices.push(format!("{what} kept in {name}"));
        Ok(())
    }

    /// Adds to the user's work what has changed on disk since the last switch.
    fn collect_edits(&mut self) -> Result<()> {
        let (repository, Position { commit, tree: before }) = (self.repository, self.journal.at.clone());
        let cut_off = self.journal.leaving_for.take();
        if let Some(target) = &cut_off {
            self.trees.take_in_files_in_the_way(&before, &target.tree)?;
        }
        let now = self.trees.on_disk()?;
        self.journal.at = Position { commit: repository.head()?.commit, tree: now.clone() };
        if now == before || cut_off.as_ref().is_some_and(|target| target.tree == now) {
            return Ok(());
        }
        let edits = repository.commit(&now, &repository.commit(&before, &commit, "Trial")?, "Edits during a search")?;
        if cut_off.is_some() {
            // Files that git had half written cannot be told from edits.
            return self.keep(&edits, "a switch of commits was cut off; the files as they were found are");
        }
        let merged = self.trees.merge(&before, &now, &self.journal.work)?;
        if !merged.conflicts.is_empty() {
            let files = merged.conflicts.join(", ");
            self.keep(&edits, &format!("changes to {files} during the search do not apply to your files, and are"))?;
        }
        // A reset of what looked like the search's litter must not cost the edits that it was carrying.
        if self.trees.drops_an_edit(&self.journal.home.commit, &self.journal.work, &merged.tree)? {
            let work = repository.resolve(&self.work_ref())?;
            self.keep(&work, "some of your edits were undone during the search; your files from before that are")?;
        }
        repository.set_ref(&self.work_ref(), &repository.commit(&merged.tree, &self.work_ref(), "Later changes")?)?;
        (self.journal.work, self.journal.has_edits) = (merged.tree, true);
        Ok(())
    }

    /// Puts on disk the tree that `tree_for` gives for the user's work, once nothing can be lost by that.
    fn move_files(&mut self, commit: &str, mut tree_for: impl FnMut(&Self) -> Result<String>) -> Result<Position> {
        self.collect_edits()?;
        let mut tree = tree_for(self)?;
        if self.trees.take_in_files_in_the_way(&self.journal.at.tree, &tree)? {
            self.collect_edits()?;
            tree = tree_for(self)?;
        }
        let target = Position { commit: commit.to_owned(), tree };
        self.journal.leaving_for = Some(target.clone());
        self.save()?;
        self.trees.put_on_disk(&self.journal.at.tree, &target.tree).map(|()| target)
    }

    fn switch(&mut self, commit: &str) -> Result<Vec<String>> {
        let mut left_out = Vec::new();
        let target = self.move_files(commit, |away| {
            let merged = away.trees.merge(&away.journal.home.commit, &away.journal.work, commit)?;
            left_out = merged.conflicts;
            Ok(merged.tree)
        })?;
        self.trees.show_in_index(commit)?;
        self.repository.set_ref(&self.branch(), commit)?;
        self.repository.set_head(&Head { branch: Some(self.branch()), commit: commit.to_owned() })?;
        (self.journal.at, self.journal.leaving_for) = (target, None);
        self.save().map(|()| left_out)
    }

    fn end_submodules(&self, end: fn(&Repository) -> Result<()>) -> Result<()> {
        self.trees.submodules(&self.journal.work)?.iter().try_for_each(|(submodule, _)| end(submodule))
    }

    fn restore(mut self) -> Result<()> {
        let mut home = self.journal.home.clone();
        self.move_files(&home.commit, |away| Ok(away.journal.work.clone()))?;
        copy_index(&self.saved_index(), &self.repository.index())?;
        let has_moved = |branch: &mut String| self.repository.resolve(branch).ok().as_ref() != Some(&home.commit);
        if let Some(branch) = home.branch.take_if(has_moved) {
            self.journal.notices.push(format!("{branch} has moved, so HEAD is detached where that was"));
        }
        self.repository.set_head(&home)?;
        // Files that were written again have new times, which some scripts take for changes.
        _ = self.repository.git().run(&["update-index", "-q", "--refresh"]);
        self.close()
    }

    /// Leaves the checkout where the user has put it.
    fn abandon(mut self) -> Result<()> {
        if self.journal.has_edits {
            let work = self.repository.resolve(&self.work_ref())?;
            self.keep(&work, "HEAD has moved since a search began; your files from before it are")?;
        }
        self.close()
    }

    fn close(self) -> Result<()> {
        std::fs::remove_file(Journal::path(self.repository))?;
        self.journal.notices.iter().for_each(|notice| say(notice));
        // The user may have committed on the search's branch.
        let is_unused = self.repository.head()?.branch != Some(self.branch());
        if is_unused && self.repository.resolve(&self.branch()).is_ok_and(|commit| self.is_ours(&commit)) {
            self.repository.delete_ref(&self.branch())?;
        }
        [self.saved_index(), self.trees.disk_index.clone()].iter().for_each(|index| _ = std::fs::remove_file(index));
        Originals::of(self.repository).forget();
        self.repository.delete_ref(&self.work_ref())
    }
}
