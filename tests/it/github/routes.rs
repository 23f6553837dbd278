//! The fake GitHub's endpoints. Replies have only the fields that someone reads.

use super::state::{error, reply, user};
use super::{BOT, Reply, Request, State, TOKEN, app};
use crate::support::items;
use crate::support::text;
use serde_json::{Value, json};

/// Smaller than any page that a client asks for, so that it has to follow links.
const PAGE: usize = 3;

impl State {
    pub fn route(&mut self, request: &Request) -> Reply {
        if let Some(reply) = self.app_route(request) {
            return reply;
        }
        if let Some(login) = request.bearer.strip_prefix("ghu_").filter(|_| request.path == "/user") {
            return reply(200, user(login));
        }
        if request.bearer != TOKEN && (request.bearer != app::INSTALLATION_TOKEN || self.app.has_revoked_token) {
            return error(401, "Bad credentials");
        }
        if request.body["body"].as_str().is_some_and(|body| body.len() > 65_536) {
            return error(422, "Validation Failed");
        }
        let below =
            |root: String| request.path.strip_prefix(&root).filter(|rest| rest.is_empty() || rest.starts_with('/'));
        if let Some(rest) = below(format!("/repos/{}", self.name)).or(below("/repositories/77".to_owned())) {
            return self.in_repository(request, &rest.split('/').skip(1).collect::<Vec<_>>());
        }
        match self.former_name.as_ref().and_then(|name| below(format!("/repos/{name}"))) {
            Some(rest) => {
                let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&request.query).finish();
                let headers = vec![("location", format!("{}/repositories/77{rest}?{query}", self.url))];
                Reply { headers, ..error(if request.method == "GET" { 301 } else { 307 }, "Moved Permanently") }
            }
            None if request.path == "/user" => reply(200, user(BOT)),
            None => error(404, "Not Found"),
        }
    }

    /// A page of a list that is wrapped in an object.
    pub fn page_in(&self, request: &Request, field: &str, all: Vec<Value>) -> Reply {
        let (total, mut page) = (all.len(), self.page(request, all));
        page.body = json!({"total_count": total, field: page.body});
        page
    }

    pub fn page(&self, request: &Request, all: Vec<Value>) -> Reply {
        let number: usize = request.query("page").map_or(1, |page| page.parse().unwrap());
        let size = self.page_size.unwrap_or(PAGE);
        let mut reply = reply(200, all.iter().skip((number - 1) * size).take(size).cloned().collect());
        if all.len() > number * size {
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
        let as_app = request.bearer != TOKEN;
        let us = if as_app { format!("{BOT}[bot]") } else { BOT.to_owned() };
        if let Some(reply) = self.contents(request, path, &us) {
            return reply;
        }
        match (request.method.as_str(), path) {
            ("GET", []) => reply(200, self.repository()),
            (_, ["actions", rest @ ..]) => self.actions(request, rest),
            (_, ["check-runs", ..]) if !as_app => error(403, "You must authenticate via a GitHub App."),
            (_, ["check-runs", ..] | ["commits", _, "check-runs"]) => self.check_runs(request, path),
            ("GET", ["pulls"]) => self.page(
                request,
                self.pulls
                    .values()
                    .filter(|pull| pull["head"]["label"].as_str() == request.query("head"))
                    .cloned()
                    .collect(),
            ),
            ("GET", ["pulls", at]) => {
                self.pulls.get(&number(at)).map_or(error(404, "Not Found"), |pull| reply(200, pull.clone()))
            }
            ("GET", ["commits"]) => {
                let line = self.trunk.windows(2).rev().skip_while(|pair| Some(&*pair[1]) != request.query("sha"));
                self.page(request, line.map(|pair| json!({"sha": pair[1], "parents": [{"sha": pair[0]}]})).collect())
            }
            ("GET", ["compare", range]) => {
                let on_trunk =
                    range.strip_suffix("...main").is_some_and(|base| self.trunk.iter().any(|commit| commit == base));
                let files: Vec<Value> = self.changed_files.iter().map(|name| json!({"filename": name})).collect();
                let between = self.trunk.iter().skip_while(|commit| !range.starts_with(*commit)).skip(1);
                let until = between.clone().position(|commit| range.ends_with(commit)).map_or(0, |last| last + 1);
                let commits = Vec::from_iter(between.take(until).map(|commit| self.described_commit(commit)));
                reply(
                    200,
                    json!({"status": if on_trunk { "ahead" } else { "diverged" }, "files": files, "commits": commits}),
                )
            }
            ("POST", ["issues", thread, "comments"]) if self.locked.contains(&number(thread)) => {
                error(403, "Unable to create comment because issue is locked.")
            }
            ("POST", ["issues"]) if self.issues_disabled => error(410, "Issues are disabled for this repo"),
            ("GET", ["collaborators", login, "permission"]) => {
                // On a public repository a stranger can read, and a maintainer shows as `write`.
                let (permission, role) = if self.people.without_access.contains(login) {
                    ("none", "none")
                } else if *login == "maintainer" {
                    ("write", "maintain")
                } else {
                    ("read", "read")
                };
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
                reply(201, self.add_comment(number(thread), &us, text(&body["body"])))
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
                let pulls = self
                    .pulls
                    .values()
                    .map(|pull| json!({"number": pull["number"], "id": 1, "state": pull["state"], "pull_request": {}}));
                self.page(
                    request,
                    self.issues
                        .iter()
                        .rev()
                        .cloned()
                        .chain(pulls)
                        .filter(|issue| state == "all" || issue["state"] == state)
                        .collect(),
                )
            }
            ("POST", ["issues"]) => {
                let (id, number) = (self.id(), 100 + self.issues.len());
                let issue = json!({"id": id, "number": number, "state": "open", "title": body["title"], "body": body["body"], "labels": body["labels"], "user": user(&us)});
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
                        issue["closed_by"] = if body["state"] == "closed" { user(&us) } else { Value::Null };
                    }
                }
                reply(200, issue.clone())
            }
            ("POST", ["statuses", commit]) => {
                self.statuses.push(((*commit).to_owned(), body.clone()));
                reply(201, body.clone())
            }
            _ => self.no_endpoint(request),
        }
    }

    pub fn no_endpoint(&mut self, request: &Request) -> Reply {
        self.complaints.push(format!("no such endpoint: {} {}", request.method, request.path));
        error(404, "Not Found")
    }

    fn check_runs(&mut self, request: &Request, path: &[&str]) -> Reply {
        let shown = |check: &Value| {
            let output = json!({"annotations_count": items(&check["annotations"]).len()});
            json!({"id": check["id"], "external_id": check["external_id"], "conclusion": check["conclusion"], "output": output})
        };
        let (status, at) = match path {
            ["commits", commit, _] => {
                return self.page_in(
                    request,
                    "check_runs",
                    self.checks.iter().filter(|check| check["head_sha"] == *commit).map(shown).collect(),
                );
            }
            [_, id] => (200, self.checks.iter().position(|check| check["id"].as_u64() == id.parse().ok()).unwrap()),
            _ => {
                let id = self.id();
                self.checks.push(json!({"id": id, "annotations": []}));
                (201, self.checks.len() - 1)
            }
        };
        let check = &mut self.checks[at];
        request.body.as_object().unwrap().iter().for_each(|(key, value)| check[key] = value.clone());
        check["annotations"].as_array_mut().unwrap().extend_from_slice(items(&request.body["output"]["annotations"]));
        reply(status, shown(check))
    }
}
