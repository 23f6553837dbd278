//! The fake GitHub's endpoints. Replies have only the fields that someone reads.

use super::state::{error, reply, user};
use super::{BOT, Reply, Request, State, TOKEN};
use crate::support::text;
use serde_json::{Value, json};

/// Smaller than any page that a client asks for, so that it has to follow links.
const PAGE: usize = 3;

impl State {
    pub fn route(&mut self, request: &Request) -> Reply {
        if request.bearer != TOKEN {
            return error(401, "Bad credentials");
        }
        if request.body["body"].as_str().is_some_and(|body| body.len() > 65_536) {
            return error(422, "Validation Failed");
        }
        match request.path.strip_prefix(&format!("/repos/{}", self.name)) {
            Some(rest) => self.in_repository(request, &rest.split('/').skip(1).collect::<Vec<_>>()),
            None if request.path == "/user" => reply(200, user(BOT)),
            None => error(404, "Not Found"),
        }
    }

    fn page(&self, request: &Request, all: Vec<Value>) -> Reply {
        let number: usize = request.query("page").map_or(1, |page| page.parse().unwrap());
        let mut reply = reply(200, all.iter().skip((number - 1) * PAGE).take(PAGE).cloned().collect());
        if all.len() > number * PAGE {
            let mut query = url::form_urlencoded::Serializer::new(String::new());
            query
                .extend_pairs(request.query.iter().filter(|(key, _)| key != "page"))
                .append_pair("page", &(number + 1).to_string());
            reply.headers.push(("link", format!("<{}{}?{}>; rel=\"next\"", self.url, request.path, query.finish())));
        }
        reply
    }

    fn in_repository(&mut self, request: &Request, path: &[&str]) -> Reply {
        let (number, body) = (|text: &str| text.parse::<u64>().unwrap(), &request.body);
        match (request.method.as_str(), path) {
            ("GET", ["collaborators", login, "permission"]) => {
                // On a public repository a stranger can read, and a maintainer shows as `write`.
                let (permission, role) = if *login == "maintainer" { ("write", "maintain") } else { ("read", "read") };
                reply(200, json!({"permission": permission, "role_name": role, "user": user(login)}))
            }
            ("GET", ["issues", thread, "comments"]) => self.page(
                request,
                self.comments
                    .iter()
                    .filter(|(on, _)| *on == number(thread))
                    .map(|(_, comment)| comment.clone())
                    .collect(),
            ),
            ("POST", ["issues", thread, "comments"]) => {
                reply(201, self.add_comment(number(thread), BOT, text(&body["body"])))
            }
            ("PATCH", ["issues", "comments", id]) => {
                match self.comments.iter_mut().find(|(_, comment)| comment["id"] == number(id)) {
                    Some((_, comment)) => {
                        comment["body"] = body["body"].clone();
                        reply(200, comment.clone())
                    }
                    None => error(404, "Not Found"),
                }
            }
            ("POST", ["issues", "comments", id, "reactions"]) => {
                let reaction = (number(id), text(&body["content"]).to_owned());
                let known = self.reactions.contains(&reaction);
                self.reactions.extend((!known).then_some(reaction));
                reply(if known { 200 } else { 201 }, json!({"content": body["content"]}))
            }
            ("GET", ["issues"]) => {
                let state = request.query("state").unwrap_or("open");
                self.page(
                    request,
                    self.issues
                        .iter()
                        .rev()
                        .filter(|issue| state == "all" || issue["state"] == state)
                        .cloned()
                        .collect(),
                )
            }
            ("POST", ["issues"]) => {
                let (id, number) = (self.id(), 100 + self.issues.len());
                let issue = json!({"id": id, "number": number, "state": "open", "title": body["title"], "body": body["body"], "labels": body["labels"], "user": user(BOT)});
                self.issues.push(issue.clone());
                reply(201, issue)
            }
            (method, ["issues", at]) => {
                let Some(issue) = self.issues.iter_mut().find(|issue| issue["number"] == number(at)) else {
                    return error(410, "This issue was deleted");
                };
                if method == "PATCH" {
                    body.as_object().unwrap().iter().for_each(|(key, value)| issue[key] = value.clone());
                    if !body["state"].is_null() {
                        issue["closed_by"] = if body["state"] == "closed" { user(BOT) } else { Value::Null };
                    }
                }
                reply(200, issue.clone())
            }
            ("POST", ["statuses", commit]) => {
                self.statuses.push(((*commit).to_owned(), body.clone()));
                reply(201, body.clone())
            }
            ("POST", ["actions", "jobs", job, "rerun"]) => {
                self.reruns.push(number(job));
                reply(201, json!({}))
            }
            _ => {
                self.complaints.push(format!("no such endpoint: {} {}", request.method, request.path));
                error(404, "Not Found")
            }
        }
    }
}
