//! Git trees: what the files on disk hold, how edits move from one tree to another, and how one is put on disk.

use super::originals::Originals;
use super::repository::{Repository, copy_index};
use crate::runner::git::Git;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const SUBMODULE_MODE: &str = "160000";
const ABSENT_MODE: &str = "000000";

/// What a tree has at a path.
#[derive(Clone, PartialEq)]
struct Entry {
    mode: String,
    object: String,
}

/// The entries before and after, by path. Git's paths are bytes.
type Difference = BTreeMap<Vec<u8>, [Entry; 2]>;

pub struct Merged {
    pub tree: String,
    /// The files whose edits do not apply, and are left out.
    pub conflicts: Vec<String>,
}

/// Works with indexes of its own, so an editor's `git status` never has the lock that it needs.
pub struct Trees<'a> {
    repository: &'a Repository,
    /// Lists the files on disk that a switch looks after.
    pub disk_index: PathBuf,
}

/// A commit cannot be checked out, and nothing has been changed for it.
#[derive(Debug, thiserror::Error)]
#[error("it would overwrite {}, which belongs to another repository", .0.display())]
pub struct InAnotherRepository(PathBuf);

impl Entry {
    fn version(&self) -> String {
        format!("{}-{}", self.mode, self.object)
    }

    fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

#[cfg(unix)]
fn path_of(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
fn path_of(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// The fields of each record that git prints with `-z`, and its path.
fn fields_and_path(record: &[u8]) -> Option<(Vec<&str>, &[u8])> {
    let (fields, path) = record.split_at(memchr::memchr(b'\t', record)?);
    Some((str::from_utf8(fields).ok()?.split(' ').collect(), &path[1..]))
}

impl<'a> Trees<'a> {
    pub fn of(repository: &'a Repository) -> Self {
        Self { repository, disk_index: repository.own_folder().join("disk-index") }
    }

    fn git(&self) -> Git<'_> {
        Git { index: Some(&self.disk_index), ..self.repository.git() }
    }

    /// Starts from the checkout's own index. Edits that git is told to overlook there must be seen here.
    pub fn begin(&self) -> Result<()> {
        copy_index(&self.repository.index(), &self.disk_index)?;
        let listed = self.git().pipe(&["ls-files", "-v", "-z"], &[])?;
        // A sparse checkout has the mark on files that are not on disk, and they keep it.
        let overlooked = listed.split(|byte| *byte == 0).filter(|line| line.first().is_some_and(|tag| *tag != b'H'));
        let on_disk =
            overlooked.map(|line| &line[2..]).filter(|path| self.repository.root.join(path_of(path)).exists());
        let paths = Vec::from_iter(on_disk.flat_map(|path| [path, b"\0"].concat()));
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            self.git().pipe(&["update-index", flag, "-z", "--stdin"], &paths)?;
        }
        Ok(())
    }

    /// The files that are looked after, as they are on disk now.
    pub fn on_disk(&self) -> Result<String> {
        self.git().run(&["add", "--update"])?;
        self.git().run(&["write-tree"])
    }

    fn difference(&self, from: &str, to: &str) -> Result<Difference> {
        let listed = self.git().pipe(&["diff-tree", "-r", "-z", "--ignore-submodules=none", from, to], &[])?;
        let records = Vec::from_iter(listed.split(|byte| *byte == 0));
        let change = |[fields, path]: &[&[u8]; 2]| {
            let fields = Vec::from_iter(str::from_utf8(fields).ok()?.trim_start_matches(':').split(' '));
            let entry = |side: usize| Entry { mode: fields[side].to_owned(), object: fields[side + 2].to_owned() };
            Some((path.to_vec(), [entry(0), entry(1)]))
        };
        Ok(records.as_chunks().0.iter().filter_map(change).collect())
    }

    /// `onto`, with the edits that lead from `base` to `edited`. A submodule stays as `onto` has it.
    pub fn merge(&self, base: &str, edited: &str, onto: &str) -> Result<Merged> {
        let mut edits = self.difference(base, edited)?;
        edits.retain(|_, entries| entries.iter().all(|entry| entry.mode != SUBMODULE_MODE));
        let (theirs, mut conflicts, mut lines) = (self.difference(base, onto)?, Vec::new(), Vec::new());
        for (path, [old, new]) in edits {
            let merged = match theirs.get(&path) {
                Some([_, other]) if *other != new => self.merge_file(&old, &new, other)?,
                // One has a file where the other has a folder.
                None if new.mode != ABSENT_MODE && is_in_the_way(&path, &theirs) => None,
                _ => Some(new),
            };
            match merged {
                Some(Entry { mode, object }) => {
                    lines.extend([format!("{mode} {object}\t").as_bytes(), &path, b"\0"].concat())
                }
                None => conflicts.push(String::from_utf8_lossy(&path).into_owned()),
            }
        }
        let folder = tempfile::tempdir_in(self.repository.own_folder())?;
        let index = folder.path().join("index");
        let git = Git { index: Some(&index), ..self.git() };
        git.run(&["read-tree", "--no-recurse-submodules", onto])?;
        git.pipe(&["update-index", "-z", "--index-info"], &lines)?;
        Ok(Merged { tree: git.run(&["write-tree"])?, conflicts })
    }

    /// `None` on a conflict.
    fn merge_file(&self, base: &Entry, edited: &Entry, onto: &Entry) -> Result<Option<Entry>> {
        if ![base, edited, onto].into_iter().all(Entry::is_file) {
            return Ok(None);
        }
        let folder = tempfile::tempdir()?;
        for (name, entry) in [("base", base), ("edited", edited), ("onto", onto)] {
            std::fs::write(folder.path().join(name), self.git().pipe(&["cat-file", "blob", &entry.object], &[])?)?;
        }
        let Ok(text) = Git::at(folder.path()).pipe(&["merge-file", "--stdout", "onto", "base", "edited"], &[]) else {
            return Ok(None);
        };
        let object = String::from_utf8(self.git().pipe(&["hash-object", "-w", "--stdin"], &text)?)?.trim().to_owned();
        Ok(Some(Entry { mode: if edited.mode == base.mode { onto } else { edited }.mode.clone(), object }))
    }

    /// Looks after the untracked and ignored files that going to a tree would overwrite. Says whether there were any.
    pub fn take_in_files_in_the_way(&self, from: &str, to: &str) -> Result<bool> {
        let (mut paths, on_disk) = (Vec::new(), |path: &[u8]| self.repository.root.join(path_of(path)));
        for (path, [old, new]) in self.difference(from, to)? {
            let is_new_here = old.mode == ABSENT_MODE || (old.mode == SUBMODULE_MODE && new.mode != SUBMODULE_MODE);
            if !is_new_here || new.mode == ABSENT_MODE {
                continue;
            }
            let is_obstacle = |part: &&[u8]| {
                let needs_folder = part.len() < path.len() || new.mode == SUBMODULE_MODE;
                on_disk(part).symlink_metadata().is_ok_and(|found| !(found.is_dir() && needs_folder))
            };
            let Some(obstacle) = folders_of(&path).chain([&path[..]]).find(is_obstacle) else { continue };
            // Git can keep nothing of another repository, and would delete it.
            let is_inside_one = folders_of(obstacle).any(|folder| on_disk(folder).join(".git").exists());
            ensure!(!is_inside_one && !holds_repository(&on_disk(obstacle))?, InAnotherRepository(path_of(obstacle)));
            paths.push([obstacle, b"\0"].concat());
        }
        if !paths.is_empty() {
            let add = ["--literal-pathspecs", "add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul"];
            self.git().pipe(&add, &paths.concat())?;
        }
        Ok(!paths.is_empty())
    }

    /// Changes the files that differ. Git refuses if one of them has been edited since `from` was taken.
    pub fn put_on_disk(&self, from: &str, to: &str) -> Result<()> {
        let (changed, root) = (self.difference(from, to)?, &self.repository.root);
        let originals = Originals::of(self.repository);
        for (path, [old, _]) in changed.iter().filter(|(_, [old, _])| old.is_file()) {
            originals.keep(&path_of(path), &old.version())?;
        }
        wait_for_another_second(
            changed.keys().filter(|path| path.ends_with(b".py")).map(|path| root.join(path_of(path))),
        );
        // Git does not remove the folder that it runs in, where the user's shell is too.
        let here =
            std::env::current_dir().ok().filter(|here| Repository::find(here).is_ok_and(|own| own.root == *root));
        let git = Git { folder: here.as_deref().unwrap_or(root), ..self.git() };
        git.run(&["read-tree", "--no-recurse-submodules", "-m", "-u", from, to])?;
        changed.iter().try_for_each(|(path, [_, new])| originals.bring_back(&path_of(path), &new.version()))
    }

    /// Whether a file that `work` changes in `commit` is as committed in `later_work`.
    pub fn drops_an_edit(&self, commit: &str, work: &str, later_work: &str) -> Result<bool> {
        let later = self.difference(commit, later_work)?;
        Ok(self.difference(commit, work)?.keys().any(|path| !later.contains_key(path)))
    }

    /// Gives the checkout's own index a commit's files, so that to git the edits are unstaged changes of that commit.
    pub fn show_in_index(&self, commit: &str) -> Result<()> {
        let output = format!("--index-output={}", self.repository.index().display());
        self.git().run(&["read-tree", "--no-recurse-submodules", "-m", "-i", &output, commit]).map(drop)
    }

    /// The submodules of a tree that are checked out, each with the commit that the tree has for it.
    pub fn submodules(&self, tree: &str) -> Result<Vec<(Repository, String)>> {
        let listed = self.git().pipe(&["ls-tree", "-r", "-d", "-z", tree], &[])?;
        let mut submodules = Vec::new();
        for (fields, path) in listed.split(|byte| *byte == 0).filter_map(fields_and_path) {
            let folder = self.repository.root.join(path_of(path));
            if fields[0] == SUBMODULE_MODE && folder.join(".git").exists() {
                submodules.push((Repository::find(&folder)?, fields[2].to_owned()));
            }
        }
        Ok(submodules)
    }
}

fn holds_repository(path: &Path) -> std::io::Result<bool> {
    if !path.symlink_metadata()?.is_dir() {
        return Ok(false);
    }
    for entry in path.read_dir()? {
        let entry = entry?;
        if entry.file_name() == ".git" || holds_repository(&entry.path())? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The folders above a path, outermost first.
fn folders_of(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path).map(|end| &path[..end])
}

/// Whether a difference leaves a file above a path, or inside it.
fn is_in_the_way(path: &[u8], difference: &Difference) -> bool {
    let is_there = |[_, entry]: &[Entry; 2]| entry.mode != ABSENT_MODE;
    let mut inside = difference.range([path, b"/"].concat()..[path, b"0"].concat()).map(|(_, entries)| entries);
    inside.any(is_there) || folders_of(path).filter_map(|folder| difference.get(folder)).any(is_there)
}

/// Python runs its cached bytecode for a source of the same size that was written in the same second.
fn wait_for_another_second(sources: impl Iterator<Item = impl AsRef<Path>>) {
    let since_epoch = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
    let latest = sources.filter_map(|path| since_epoch(path.as_ref().metadata().ok()?.modified().ok()?)).max();
    if let Some((latest, now)) = latest.zip(since_epoch(SystemTime::now())) {
        // Files get their times from a clock that can be a tick behind.
        let next_second = Duration::from_secs(latest.as_secs() + 1) + Duration::from_millis(20);
        std::thread::sleep(next_second.saturating_sub(now).min(Duration::from_millis(1020)));
    }
}
