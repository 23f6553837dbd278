//! The default branch as it is now, read from GitHub.

use crate::github::{Error, Repository, Tree};
use crate::mend::{self, Files, Listing, Plan, Proof, Sources, Wanted};
use crate::model::{FileChange, Post, Sha};
use crate::store::Repo;
use std::collections::{BTreeMap, BTreeSet};
use tokio::task::block_in_place;

/// Each of these costs a request.
const MOST_MARKED_FILES: usize = 300;
const MOST_EVIDENCE_FILES: usize = 100;

pub struct Tip {
    pub commit: Sha,
    pub tree: Tree,
}

impl Tip {
    pub async fn of(github: &Repository, repo: &Repo) -> Result<Option<Self>, Error> {
        let Some(commit) = github.tip(&repo.default_branch).await? else { return Ok(None) };
        Ok(Some(Self { tree: github.tree(&commit).await?, commit }))
    }

    pub fn listing<'a>(&'a self, repo: &'a Repo, tests: &BTreeSet<&str>) -> Listing<'a> {
        block_in_place(|| Listing::new(&self.tree.paths, &repo.policy.test_folders, tests))
    }

    pub async fn plan(&self, github: &Repository, repo: &Repo, proof: &Proof) -> Result<Plan, Error> {
        let (listing, mut sources) = (self.listing(repo, &proof.tests()), Sources::default());
        let Wanted { marked, evidence } = block_in_place(|| Wanted::of(proof, &listing));
        for path in marked.iter().take(MOST_MARKED_FILES).chain(evidence.iter().take(MOST_EVIDENCE_FILES)) {
            sources.files.extend(github.file(&self.commit, path).await?.map(|bytes| (path.clone(), bytes)));
        }
        let commits = BTreeSet::from_iter(proof.live().filter_map(|(_, place)| place.commit.as_ref()));
        for commit in commits.into_iter().filter(|commit| **commit != self.commit) {
            let older = self.older_versions(github, commit, &sources.files, &marked).await?;
            let places = proof.live().filter(|(_, place)| place.commit.as_ref() == Some(commit));
            sources.tested.extend(places.map(|(place, _)| (place, older.clone())));
        }
        Ok(block_in_place(|| mend::plan(proof, &listing, &sources)))
    }

    /// Those of the files that were otherwise at a commit. Only the `marked` ones are worth a request.
    async fn older_versions(
        &self,
        github: &Repository,
        commit: &Sha,
        files: &Files,
        marked: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, Option<Vec<u8>>>, Error> {
        let (tested, mut older) = (github.tree(commit).await?, BTreeMap::new());
        for path in files.keys() {
            if tested.blobs.get(path).is_none_or(|blob| self.tree.blobs.get(path) != Some(blob)) {
                older.insert(path.clone(), if marked.contains(path) { github.file(commit, path).await? } else { None });
            }
        }
        Ok(older)
    }

    pub fn with_files(self, post: Post, edited: Files) -> Post {
        let change = |(path, content): (String, Vec<u8>)| FileChange {
            is_executable: self.tree.executables.contains(&path),
            path,
            content,
        };
        Post { files: edited.into_iter().map(change).collect(), commit: Some(self.commit), ..post }
    }
}
