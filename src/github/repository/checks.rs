//! A commit's check run, or its status where there is no App.

use crate::github::Repository;
use crate::github::client::Error;
use crate::github::webhook::Identified;
use crate::model::text::shorten;
use crate::model::{Annotation, Conclusion, Post, Sha};
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

const NAME: &str = "kernelwatch";

#[derive(Deserialize)]
pub struct CheckRun {
    pub id: u64,
    external_id: Option<String>,
    pub conclusion: Option<String>,
    output: Option<Output>,
}

#[derive(Deserialize)]
struct Output {
    annotations_count: usize,
}

impl CheckRun {
    pub fn annotations(&self) -> usize {
        self.output.as_ref().map_or(0, |output| output.annotations_count)
    }
}

fn fields(post: &Post, annotations: &[Annotation], url: &str) -> Value {
    let to_json = |annotation: &Annotation| {
        json!({
            "path": annotation.path,
            "start_line": annotation.line,
            "end_line": annotation.line,
            "annotation_level": "failure",
            "title": annotation.title,
            "message": annotation.message,
        })
    };
    let output = json!({"title": shorten(&post.title, 250), "summary": post.body, "annotations": Vec::from_iter(annotations.iter().map(to_json))});
    let mut fields =
        json!({"name": NAME, "details_url": url, "status": "in_progress", "output": output, "actions": []});
    if let Some(conclusion) = post.conclusion {
        fields["status"] = "completed".into();
        fields["conclusion"] = match conclusion {
            Conclusion::Success => "success",
            // `neutral` would satisfy a required check.
            Conclusion::Incomplete => "action_required",
            Conclusion::Failure => "failure",
        }
        .into();
        if conclusion != Conclusion::Success && post.pr.is_some() {
            fields["actions"] =
                json!([{"label": "Retest", "identifier": "retest", "description": "Run the failing lanes again"}]);
        }
    }
    fields
}

impl Repository {
    /// A token cannot.
    pub fn writes_checks(&self) -> bool {
        self.github.app_id.is_some()
    }

    /// Our latest check run on a commit that has this `external_id`.
    pub async fn find_check(&self, commit: &Sha, external_id: &str) -> Result<Option<CheckRun>, Error> {
        let app = self.github.app_id.unwrap_or_default();
        let path = format!("{}/commits/{commit}/check-runs?check_name={NAME}&filter=all&app_id={app}", self.root);
        let all: Vec<CheckRun> = self.client.list(&path, Some("check_runs")).await?;
        Ok(all
            .into_iter()
            .filter(|check| check.external_id.as_deref() == Some(external_id))
            .max_by_key(|check| check.id))
    }

    pub async fn create_check(&self, commit: &Sha, external_id: &str, post: &Post, url: &str) -> Result<u64, Error> {
        let mut fields = fields(post, &post.annotations, url);
        (fields["head_sha"], fields["external_id"]) = (json!(commit), json!(external_id));
        Ok(self
            .client
            .send(Method::POST, &format!("{}/check-runs", self.root), Some(fields))
            .await?
            .parse::<Identified>()?
            .id)
    }

    /// GitHub adds `annotations` to those that the check has.
    pub async fn edit_check(&self, id: u64, post: &Post, annotations: &[Annotation], url: &str) -> Result<(), Error> {
        self.client
            .send(Method::PATCH, &format!("{}/check-runs/{id}", self.root), Some(fields(post, annotations, url)))
            .await
            .map(drop)
    }

    pub async fn set_status(&self, commit: &Sha, post: &Post, url: &str) -> Result<(), Error> {
        let state = match post.conclusion {
            None => "pending",
            Some(Conclusion::Success) => "success",
            Some(Conclusion::Incomplete) => "error",
            Some(Conclusion::Failure) => "failure",
        };
        let status =
            json!({"state": state, "context": NAME, "description": shorten(&post.title, 140), "target_url": url});
        self.client.send(Method::POST, &format!("{}/statuses/{commit}", self.root), Some(status)).await.map(drop)
    }
}
