//! A post, as it is wanted or was sent. The two are compared as text, so the order of the fields stays too.

use crate::model::FileChange;
use crate::model::{Annotation, Conclusion, Post, PostKind, PostState, Sha};
use serde::{Deserialize, Serialize};

/// The stored form of a `Post`.
#[derive(Serialize, Deserialize)]
pub struct PostJson {
    kind: PostKind,
    pr: Option<u64>,
    state: PostState,
    title: String,
    body: String,
    labels: Vec<String>,
    commit: Option<Sha>,
    conclusion: Option<Conclusion>,
    annotations: Vec<AnnotationJson>,
    issue: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<FileJson>,
}

#[derive(Serialize, Deserialize)]
struct FileJson {
    path: String,
    executable: bool,
    #[serde(with = "hex")]
    content: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct AnnotationJson {
    path: String,
    line: u32,
    title: String,
    message: String,
}

impl From<Post> for PostJson {
    fn from(post: Post) -> Self {
        Self {
            kind: post.kind,
            pr: post.pr,
            state: post.state,
            title: post.title,
            body: post.body,
            labels: post.labels,
            commit: post.commit,
            conclusion: post.conclusion,
            annotations: post.annotations.into_iter().map(Into::into).collect(),
            issue: post.issue,
            files: post
                .files
                .into_iter()
                .map(|FileChange { path, is_executable, content }| FileJson {
                    path,
                    executable: is_executable,
                    content,
                })
                .collect(),
        }
    }
}

impl From<PostJson> for Post {
    fn from(json: PostJson) -> Self {
        Self {
            kind: json.kind,
            pr: json.pr,
            state: json.state,
            title: json.title,
            body: json.body,
            labels: json.labels,
            commit: json.commit,
            conclusion: json.conclusion,
            annotations: json.annotations.into_iter().map(Into::into).collect(),
            issue: json.issue,
            files: json
                .files
                .into_iter()
                .map(|FileJson { path, executable, content }| FileChange { path, is_executable: executable, content })
                .collect(),
        }
    }
}

impl From<Annotation> for AnnotationJson {
    fn from(Annotation { path, line, title, message }: Annotation) -> Self {
        Self { path, line, title, message }
    }
}

impl From<AnnotationJson> for Annotation {
    fn from(AnnotationJson { path, line, title, message }: AnnotationJson) -> Self {
        Self { path, line, title, message }
    }
}
