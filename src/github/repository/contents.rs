//! The files of a commit.

use super::Repository;
use crate::github::client::{Error, encoded, found, unavailable};
use crate::model::Sha;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::collections::BTreeSet;

/// A commit's regular files. GitHub lists about 100,000.
#[derive(Default)]
pub struct Tree {
    pub paths: BTreeSet<String>,
    pub executables: BTreeSet<String>,
    /// The digest of each.
    pub blobs: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
struct Listed {
    tree: Vec<Entry>,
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

    pub async fn tree(&self, commit: &Sha) -> Result<Tree, Error> {
        let listed: Listed =
            found(self.client.get(&format!("{}/git/trees/{commit}?recursive=1", self.root)).await)?.unwrap_or_default();
        let with_mode = |start: &str| {
            listed.tree.iter().filter(|entry| entry.mode.starts_with(start)).map(|entry| entry.path.clone()).collect()
        };
        let blobs = listed.tree.iter().map(|entry| (entry.path.clone(), entry.sha.clone())).collect();
        Ok(Tree { paths: with_mode("100"), executables: with_mode("100755"), blobs })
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
