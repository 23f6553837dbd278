//! Where the code that a run tested stands in the history.

use crate::model::{Run, Sha};
use hashbrown::HashMap;

/// A commit of a `Line`, perhaps with a change on top.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Code {
    /// Older commits have lower ones.
    pub position: usize,
    /// Tells the changes that are proposed on one commit apart.
    pub change: Option<usize>,
}

impl Code {
    pub const fn commit(position: usize) -> Self {
        Self { position, change: None }
    }

    pub const fn proposed_on(position: usize, change: usize) -> Self {
        Self { position, change: Some(change) }
    }

    pub fn is_proposed(self) -> bool {
        self.change.is_some()
    }
}

/// Commits in a row, oldest first.
#[derive(Default)]
pub struct Line<'a> {
    /// `None` is a base that nothing names.
    commits: Vec<Option<&'a Sha>>,
    positions: HashMap<&'a Sha, usize>,
}

impl<'a> Line<'a> {
    /// Adds a commit at the end, unless it is there. Returns its position.
    pub fn push(&mut self, commit: Option<&'a Sha>) -> usize {
        let end = self.commits.len();
        let position = commit.map_or(end, |commit| *self.positions.entry(commit).or_insert(end));
        if position == end {
            self.commits.push(commit);
        }
        position
    }

    pub fn position(&self, commit: &Sha) -> Option<usize> {
        self.positions.get(commit).copied()
    }

    pub fn commit(&self, position: usize) -> Option<&'a Sha> {
        self.commits[position]
    }

    /// The code of a run whose commit is on the line.
    pub fn code_of(&self, run: &Run) -> Option<Code> {
        self.position(&run.commit).map(Code::commit)
    }
}
