//! One repository on GitHub: who may write to it, and its workflow runs and statuses.

use super::{Error, GitHub};
use crate::model::text::shorten;
use crate::model::{Conclusion, RepoName, Sha};
use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;

pub struct Repository {
    pub(super) github: Arc<GitHub>,
    /// `/repos/OWNER/NAME`.
    pub(super) root: String,
}

impl Repository {
    pub fn new(github: Arc<GitHub>, name: &RepoName) -> Self {
        Self { github, root: format!("/repos/{name}") }
    }

    /// `author_association` in a webhook is no permission, so GitHub is asked.
    pub async fn can_write(&self, login: &str) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Level {
            permission: String,
        }
        let login = utf8_percent_encode(login, NON_ALPHANUMERIC).to_string().replace("%2D", "-").replace("%5F", "_");
        match self.github.get::<Level>(&format!("{}/collaborators/{login}/permission", self.root)).await {
            Err(error) if error.is_gone() => Ok(false),
            level => Ok(matches!(level?.permission.as_str(), "admin" | "write")),
        }
    }

    pub async fn rerun_job(&self, job: u64) -> Result<(), Error> {
        self.github
            .send(Method::POST, &format!("{}/actions/jobs/{job}/rerun", self.root), Some(json!({})))
            .await
            .map(drop)
    }

    /// A token cannot write check runs, so a check becomes a commit status.
    pub async fn set_status(
        &self,
        commit: &Sha,
        conclusion: Option<Conclusion>,
        title: &str,
        url: &str,
    ) -> Result<(), Error> {
        let state = match conclusion {
            None => "pending",
            Some(Conclusion::Success) => "success",
            Some(Conclusion::Incomplete) => "error",
            Some(Conclusion::Failure) => "failure",
        };
        let status =
            json!({"state": state, "context": "kernelwatch", "description": shorten(title, 140), "target_url": url});
        self.github.send(Method::POST, &format!("{}/statuses/{commit}", self.root), Some(status)).await.map(drop)
    }
}
