//! What the fake GitHub holds, and the faults that it can be told to have.

use super::{BOT, Reply, Request};
use crate::support::sha;
use crate::support::{text, world::REPO};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// 502 before anything happens.
    Down,
    /// 502 after the request took effect.
    ReplyLost,
    /// The request takes effect, and no reply ever comes.
    Hang,
    /// The hourly limit, for a second or two.
    PrimaryLimit,
    SecondaryLimit,
    /// 403, as for a permission that the App lacks.
    Forbidden,
}

#[derive(Default)]
pub struct State {
    pub url: String,
    pub name: String,
    pub issues: Vec<Value>,
    /// Each with its thread's number.
    pub comments: Vec<(u64, Value)>,
    pub reactions: Vec<(u64, String)>,
    /// Each with its commit.
    pub statuses: Vec<(String, Value)>,
    /// The jobs that were run again.
    pub reruns: Vec<u64>,
    /// By the number of the request, from 0.
    pub faults: BTreeMap<usize, Fault>,
    /// For the next request with this method and these words in its path.
    pub traps: Vec<(&'static str, &'static str, Fault)>,
    pub hung: bool,
    limited: Option<std::ops::Range<Timestamp>>,
    pub private: bool,
    pub former_name: Option<String>,
    pub locked: Vec<u64>,
    pub issues_disabled: bool,
    /// The default branch, oldest first.
    pub trunk: Vec<String>,
    pub git: super::contents::Git,
    pub changed_files: Vec<&'static str>,
    pub pulls: BTreeMap<u64, Value>,
    pub checks: Vec<Value>,
    pub workflows: BTreeMap<u64, super::Workflow>,
    pub artifacts: Vec<(u64, Value, Vec<u8>)>,
    /// By their jobs. Any other has expired.
    pub logs: BTreeMap<u64, String>,
    /// For a test that needs pages as long as GitHub's.
    pub page_size: Option<usize>,
    pub dispatches: Vec<Value>,
    pub app: super::app::App,
    pub people: super::people::People,
    pub exchanges: Vec<(Request, Reply)>,
    /// What the client did that GitHub would not take kindly.
    pub complaints: Vec<String>,
    pub(super) next_id: u64,
}

pub fn user(login: &str) -> Value {
    json!({"login": login, "id": login.len(), "type": if login.ends_with("[bot]") { "Bot" } else { "User" }})
}

pub fn reply(status: u16, body: Value) -> Reply {
    Reply { status, headers: Vec::new(), body }
}

pub fn error(status: u16, message: &str) -> Reply {
    reply(status, json!({"message": message, "documentation_url": "https://docs.github.com/rest"}))
}

fn conditional(request: &Request, mut whole: Reply) -> Reply {
    if request.method != "GET" || whole.status != 200 {
        return whole;
    }
    let tag = format!("W/\"{}\"", hex::encode(Sha256::digest(whole.body.to_string())));
    if request.if_none_match == tag {
        return reply(304, Value::Null);
    }
    whole.headers.push(("etag", tag));
    whole
}

impl State {
    pub fn new(url: &str) -> Self {
        Self { url: url.to_owned(), name: REPO.to_owned(), next_id: 3_000_000_000, private: true, ..Self::default() }
    }

    pub fn id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    pub fn repository(&self) -> Value {
        json!({"id": 77, "full_name": self.name, "private": self.private, "default_branch": "main"})
    }

    pub fn add_comment(&mut self, thread: u64, login: &str, body: &str) -> Value {
        let comment = json!({"id": self.id(), "body": body, "user": user(login), "created_at": Timestamp::now()});
        self.comments.push((thread, comment.clone()));
        comment
    }

    /// Opens a PR against `main`, or moves its head. One from a `fork` comes from a branch named `main`.
    pub fn push(&mut self, number: u64, head: &str, base: &str, fork: bool) {
        let (repo, branch) = if fork { (88, "main") } else { (77, "topic") };
        let head = json!({"sha": sha(head), "ref": branch, "label": format!("{}:{branch}", if fork { "stranger" } else { "acme" }), "repo": {"id": repo}});
        self.pulls.insert(
            number,
            json!({"number": number, "state": "open", "head": head, "base": {"sha": sha(base), "ref": "main", "repo": {"id": 77}}, "user": user(if fork { "stranger" } else { "maintainer" })}),
        );
    }

    pub fn rename(&mut self, name: &str) {
        self.former_name = Some(std::mem::replace(&mut self.name, name.to_owned()));
    }

    /// The requests that count towards the rate limit.
    pub fn spent(&self) -> usize {
        self.exchanges
            .iter()
            .filter(|(request, reply)| request.path.starts_with("/repo") && reply.status != 304)
            .count()
    }

    pub fn writes(&self) -> usize {
        self.exchanges
            .iter()
            .filter(|(request, _)| request.method != "GET" && request.path.starts_with("/repo"))
            .count()
    }

    pub fn close_by_person(&mut self, number: u64) {
        let issue = self.issues.iter_mut().find(|issue| issue["number"] == number).unwrap();
        (issue["state"], issue["closed_by"]) = ("closed".into(), user("maintainer"));
    }

    /// What the bot has written in a thread.
    pub fn bot_comments(&self, thread: u64) -> Vec<String> {
        let ours = self
            .comments
            .iter()
            .filter(|(on, comment)| *on == thread && text(&comment["user"]["login"]).starts_with(BOT));
        ours.map(|(_, comment)| text(&comment["body"]).to_owned()).collect()
    }

    /// How many requests have been made with a method and a path that has these words.
    pub fn requests(&self, method: &str, words: &str) -> usize {
        self.exchanges.iter().filter(|(request, _)| request.method == method && request.path.contains(words)).count()
    }

    /// `None` when the reply never comes.
    pub fn answer(&mut self, request: Request) -> Option<Reply> {
        let trap =
            self.traps.iter().position(|(method, words, _)| request.method == *method && request.path.contains(words));
        let fault = self.faults.remove(&self.exchanges.len()).or_else(|| Some(self.traps.remove(trap?).2));
        let now = Timestamp::now();
        let limit = |status: u16, message: &str, headers| Reply { headers, ..error(status, message) };
        // The App's own requests have another limit than its installation's.
        let counted = request.path.starts_with("/repo");
        if counted && self.limited.as_ref().is_some_and(|time| time.contains(&now)) {
            self.complaints.push(format!("{} was sent during a rate limit", request.path));
        }
        let reply = match fault {
            None => conditional(&request, self.route(&request)),
            Some(Fault::Down) => error(502, "Bad Gateway"),
            Some(Fault::Forbidden) => error(403, "Resource not accessible by integration"),
            Some(Fault::ReplyLost | Fault::Hang) => {
                self.route(&request);
                error(502, "Bad Gateway")
            }
            Some(Fault::PrimaryLimit) => {
                let headers = vec![
                    ("x-ratelimit-remaining", "0".to_owned()),
                    ("x-ratelimit-reset", (now.as_second() + 3).to_string()),
                ];
                limit(403, "API rate limit exceeded", headers)
            }
            Some(Fault::SecondaryLimit) => {
                limit(429, "You have exceeded a secondary rate limit", vec![("retry-after", "2".to_owned())])
            }
        };
        if counted && matches!(fault, Some(Fault::PrimaryLimit | Fault::SecondaryLimit)) {
            // Requests that were on their way are forgiven.
            self.limited = Some(now + SignedDuration::from_millis(1500)..now + SignedDuration::from_millis(1950));
        }
        self.exchanges.push((request, reply.clone()));
        self.hung |= fault == Some(Fault::Hang);
        (fault != Some(Fault::Hang)).then_some(reply)
    }
}
