//! The files of a commit.

use super::Repository;
use crate::github::client::{Error, encoded, found, unavailable};
use crate::model::Sha;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::collections::BTreeSet;

/// How many folders are listed by themselves, in a repository too large for one reply.
const MOST_FOLDERS: usize = 500;

/// A commit's regular files.
#[derive(Default)]
pub struct Tree {
    pub paths: BTreeSet<String>,
    pub executables: BTreeSet<String>,
    /// The digest of each.
    pub blobs: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Listed {
    tree: Vec<Entry>,
    #[serde(default)]
    truncated: bool,
}

#[derive(Deserialize)]
struct Entry {
    path: String,
    mode: String,
    #[serde(default)]
    sha: String,
}

pub(in crate::github) fn encoded_path(path: &str) -> String {
    Vec::from_iter(path.split('/').map(encoded)).join("/")
}

impl Repository {
    /// The commit that a branch is at, if there is such a branch.
    pub async fn tip(&self, branch: &str) -> Result<Option<Sha>, Error> {
        let reference =
            found(self.client.get::<Value>(&format!("{}/git/ref/heads/{}", self.root, encoded_path(branch))).await)?;
        Ok(reference.and_then(|reference| reference["object"]["sha"].as_str()?.parse().ok()))
    }

    /// Every entry below a commit. GitHub cuts a listing at 100,000 entries or 7 MB; the folders of such a one are
    /// listed in turn. `None` if that gives no whole listing.
    async fn entries(&self, commit: &Sha) -> Result<Option<Vec<Entry>>, Error> {
        let (mut entries, mut pending) = (Vec::new(), vec![(String::new(), commit.to_string())]);
        for _ in 0..MOST_FOLDERS {
            let Some((folder, tree)) = pending.pop() else { return Ok(Some(entries)) };
            let url = format!("{}/git/trees/{}", self.root, encoded(&tree));
            let mut listed: Option<Listed> = found(self.client.get(&format!("{url}?recursive=1")).await)?;
            let is_too_large = listed.as_ref().is_some_and(|listed| listed.truncated);
            if is_too_large {
                listed = found(self.client.get(&url).await)?;
            }
            let Some(Listed { tree, truncated: false }) = listed else { return Ok(None) };
            for entry in tree {
                let path = format!("{folder}{}", entry.path);
                if is_too_large && entry.mode == "040000" {
                    pending.push((format!("{path}/"), entry.sha));
                } else {
                    entries.push(Entry { path, ..entry });
                }
            }
        }
        Ok(None)
    }

    /// Empty if it cannot be listed whole: in a part of it, a test's name can lead to another file of that name.
    pub async fn tree(&self, commit: &Sha) -> Result<Tree, Error> {
        let mut files = self.entries(commit).await?.unwrap_or_default();
        files.retain(|entry| entry.mode.starts_with("100"));
        let executables = files.iter().filter(|entry| entry.mode == "100755").map(|entry| entry.path.clone()).collect();
        let paths = files.iter().map(|entry| entry.path.clone()).collect();
        Ok(Tree { paths, executables, blobs: files.into_iter().map(|entry| (entry.path, entry.sha)).collect() })
    }

    /// `None` for what is not a regular file of up to 1 MB. GitHub follows a link, and then gives its target's path.
    pub async fn file(&self, commit: &Sha, path: &str) -> Result<Option<Vec<u8>>, Error> {
        let file = found(
            self.client.get::<Value>(&format!("{}/contents/{}?ref={commit}", self.root, encoded_path(path))).await,
        )?;
        let file = file.filter(|file| file["type"] == "file" && file["encoding"] == "base64" && file["path"] == path);
        let content = file.as_ref().and_then(|file| file["content"].as_str());
        content.map(|content| BASE64_STANDARD.decode(content.replace('\n', "")).map_err(unavailable)).transpose()
    }
}
