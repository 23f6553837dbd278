//! What the fake GitHub holds, and the faults that it can be told to have.

use super::{BOT, Reply, Request};
use crate::support::{text, world::REPO};
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// 502 before anything happens.
    Down,
    /// 502 after the request took effect.
    ReplyLost,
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
    pub exchanges: Vec<(Request, Reply)>,
    /// What the client did that GitHub would not take kindly.
    pub complaints: Vec<String>,
    next_id: u64,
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

impl State {
    pub fn new(url: &str) -> Self {
        Self { url: url.to_owned(), name: REPO.to_owned(), next_id: 3_000_000_000, ..Self::default() }
    }

    pub fn id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    pub fn repository(&self) -> Value {
        json!({"id": 77, "full_name": self.name, "private": true, "default_branch": "main"})
    }

    pub fn add_comment(&mut self, thread: u64, login: &str, body: &str) -> Value {
        let comment = json!({"id": self.id(), "body": body, "user": user(login)});
        self.comments.push((thread, comment.clone()));
        comment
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
        let reply = match self.faults.remove(&self.exchanges.len()) {
            None => self.route(&request),
            Some(Fault::Down) => error(502, "Bad Gateway"),
            Some(Fault::ReplyLost) => {
                self.route(&request);
                error(502, "Bad Gateway")
            }
        };
        self.exchanges.push((request, reply.clone()));
        Some(reply)
    }
}
