//! Opens a PR of the bot's own, or brings it up to date. Any step may be repeated.

use super::Repository;
use super::contents::encoded_path;
use crate::github::client::{Error, unavailable};
use crate::github::webhook::User;
use crate::model::{Post, Sha};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};

impl Repository {
    async fn create(&self, what: &str, fields: Value) -> Result<Value, Error> {
        Ok(self.client.send(Method::POST, &format!("{}/{what}", self.root), Some(fields)).await?.body)
    }

    /// One commit with a post's files, on top of its own. With no author of its own, GitHub signs it.
    async fn commit(&self, post: &Post) -> Result<Value, Error> {
        let parent = post.commit.as_ref().ok_or_else(|| unavailable("a PR has no base"))?;
        let base: Value = self.client.get(&format!("{}/git/commits/{parent}", self.root)).await?;
        let mut entries = Vec::new();
        for file in &post.files {
            let mut entry = json!({"path": file.path, "mode": if file.is_executable { "100755" } else { "100644" }, "type": "blob"});
            match std::str::from_utf8(&file.content) {
                Ok(text) => entry["content"] = text.into(),
                Err(_) => {
                    entry["sha"] = self
                        .create(
                            "git/blobs",
                            json!({"content": BASE64_STANDARD.encode(&file.content), "encoding": "base64"}),
                        )
                        .await?["sha"]
                        .take()
                }
            }
            entries.push(entry);
        }
        // Without `base_tree`, every other file would be deleted.
        let tree = self.create("git/trees", json!({"base_tree": base["tree"]["sha"], "tree": entries})).await?;
        Ok(self.create("git/commits", json!({"message": post.title, "tree": tree["sha"], "parents": [parent]})).await?
            ["sha"]
            .take())
    }

    async fn is_our_commit(&self, commit: &Sha) -> Result<bool, Error> {
        let mut found: Value = self.client.get(&format!("{}/commits/{commit}", self.root)).await?;
        self.is_us(serde_json::from_value::<User>(found["author"].take()).ok().as_ref()).await
    }

    /// Makes `branch` hold the post's files, and returns the number of its open PR against `target`.
    pub async fn propose(&self, owner: &str, branch: &str, target: &str, post: &Post) -> Result<u64, Error> {
        let open = self.pulls_from(owner, branch).await?.into_iter().find(|pull| pull.state == "open");
        let tip = self.tip(branch).await?;
        if let Some(tip) = &tip
            && !self.is_our_commit(tip).await?
        {
            return Err(Error::Refused {
                status: 409,
                message: format!("{branch} has someone else's commit; merge or delete that branch first"),
            });
        }
        let commit = self.commit(post).await?;
        match tip {
            Some(_) => {
                let path = format!("{}/git/refs/heads/{}", self.root, encoded_path(branch));
                self.client.send(Method::PATCH, &path, Some(json!({"sha": commit, "force": true}))).await?;
            }
            None => _ = self.create("git/refs", json!({"ref": format!("refs/heads/{branch}"), "sha": commit})).await?,
        }
        if let Some(pull) = open {
            let path = format!("{}/pulls/{}", self.root, pull.number);
            return self
                .client
                .send(Method::PATCH, &path, Some(json!({"title": post.title, "body": post.body})))
                .await
                .map(|_| pull.number);
        }
        let pull = self
            .create("pulls", json!({"title": post.title, "body": post.body, "head": branch, "base": target}))
            .await?;
        pull["number"].as_u64().ok_or_else(|| unavailable("the new PR has no number"))
    }
}
