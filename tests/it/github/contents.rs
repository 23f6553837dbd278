//! The fake GitHub's files, commits and branches, and the PRs that the bot opens.

use super::state::{State, error, reply, user};
use super::{Reply, Request};
use crate::support::{items, sha, text};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct Git {
    /// At the default branch's tip.
    pub files: Files,
    /// The subject, the author and the changed file of trunk's commits.
    pub described: BTreeMap<String, [&'static str; 3]>,
    pub branches: BTreeMap<String, String>,
    pub may_write: bool,
    /// A listing with more entries is cut.
    pub most_listed: Option<usize>,
    /// Blobs, trees and commits, each as its files.
    objects: BTreeMap<String, Files>,
}

impl Git {
    /// A folder's tree has its path, in hex, for a digest. Any other is the root.
    fn tree(&self, tree: &str, is_recursive: bool) -> Reply {
        let folder = tree.strip_prefix("tree").map(|path| String::from_utf8(hex::decode(path).unwrap()).unwrap());
        let (folder, mut entries) = (folder.unwrap_or_default(), BTreeMap::new());
        for path in self.files.keys().filter_map(|path| path.strip_prefix(&folder)) {
            for (name, _) in path.match_indices('/').map(|(at, _)| path.split_at(at)) {
                entries.insert(name, ("040000", format!("tree{}", hex::encode(format!("{folder}{name}/")))));
            }
            entries.insert(path, ("100644", sha("f")));
        }
        entries.retain(|path, _| is_recursive || !path.contains('/'));
        let most = self.most_listed.unwrap_or(usize::MAX);
        let listed =
            entries.iter().take(most).map(|(path, (mode, sha))| json!({"path": path, "mode": mode, "sha": sha}));
        reply(200, json!({"tree": Vec::from_iter(listed), "truncated": entries.len() > most}))
    }
}

impl State {
    /// The files on a branch of the bot's.
    pub fn files_on(&self, branch: &str) -> Files {
        self.git.objects[&self.git.branches[branch]].clone()
    }

    pub fn described_commit(&self, commit: &str) -> Value {
        let [subject, author, _] = self.git.described.get(commit).unwrap_or(&["A change", "someone", ""]);
        json!({"sha": commit, "commit": {"message": subject}, "author": user(author)})
    }

    fn store(&mut self, files: Files) -> Reply {
        let id = sha(&format!("{:x}", self.id()));
        self.git.objects.insert(id.clone(), files);
        reply(201, json!({"sha": id}))
    }

    pub fn contents(&mut self, request: &Request, path: &[&str], us: &str) -> Option<Reply> {
        let (body, rest) = (&request.body, |from: usize| {
            percent_encoding::percent_decode_str(&path[from..].join("/")).decode_utf8_lossy().into_owned()
        });
        Some(match (request.method.as_str(), path) {
            ("POST" | "PATCH", ["git", ..]) if !self.git.may_write => {
                error(403, "Resource not accessible by integration")
            }
            ("GET", ["git", "ref", "heads", ..]) => {
                match self.git.branches.get(&rest(3)).or(self.trunk.last().filter(|_| rest(3) == "main")) {
                    Some(commit) => reply(200, json!({"object": {"sha": commit}})),
                    None => error(404, "Not Found"),
                }
            }
            ("GET", ["git", "trees", tree]) => self.git.tree(tree, request.query("recursive").is_some()),
            ("GET", ["git", "commits", _]) => reply(200, json!({"tree": {"sha": "trunk"}})),
            ("GET", ["contents", ..]) => match self.git.files.get(&rest(1)) {
                Some(bytes) => reply(
                    200,
                    json!({"type": "file", "encoding": "base64", "path": rest(1), "content": BASE64_STANDARD.encode(bytes) + "\n"}),
                ),
                None => error(404, "Not Found"),
            },
            ("GET", ["commits"]) if request.query("path").is_some() => {
                let touching = self.git.described.iter().filter(|(_, [.., file])| request.query("path") == Some(file));
                reply(200, touching.map(|(commit, _)| json!({"sha": commit})).collect())
            }
            ("GET", ["commits", commit]) => reply(
                200,
                json!({"author": user(if self.git.objects.contains_key(*commit) { us } else { "maintainer" })}),
            ),
            ("GET", ["commits", commit, "pulls"]) => {
                reply(200, self.pulls.values().filter(|pull| pull["merge_commit_sha"] == *commit).cloned().collect())
            }
            ("POST", ["git", "blobs"]) => {
                self.store([(String::new(), BASE64_STANDARD.decode(text(&body["content"])).unwrap())].into())
            }
            ("POST", ["git", "trees"]) => {
                let mut files = if body["base_tree"] == "trunk" { self.git.files.clone() } else { Files::new() };
                for entry in items(&body["tree"]) {
                    let bytes = entry["content"]
                        .as_str()
                        .map_or_else(|| self.git.objects[text(&entry["sha"])][""].clone(), Vec::from);
                    files.insert(text(&entry["path"]).to_owned(), bytes);
                }
                self.store(files)
            }
            ("POST", ["git", "commits"]) => self.store(self.git.objects[text(&body["tree"])].clone()),
            ("POST", ["git", "refs"]) => match self
                .git
                .branches
                .insert(text(&body["ref"]).replace("refs/heads/", ""), text(&body["sha"]).to_owned())
            {
                None => reply(201, json!({})),
                Some(_) => error(422, "Reference already exists"),
            },
            ("PATCH", ["git", "refs", "heads", ..]) => {
                self.git.branches.insert(rest(3), text(&body["sha"]).to_owned());
                reply(200, json!({}))
            }
            ("POST", ["pulls"]) => {
                let (number, head) = (200 + self.pulls.len() as u64, self.git.branches[text(&body["head"])].clone());
                self.push(number, &head, "a", false);
                let pull = self.pulls.get_mut(&number).unwrap();
                (pull["title"], pull["body"]) = (body["title"].clone(), body["body"].clone());
                pull["head"]["label"] = format!("acme:{}", text(&body["head"])).into();
                reply(201, pull.clone())
            }
            ("PATCH", ["pulls", number]) => {
                let pull = self.pulls.get_mut(&number.parse().unwrap()).unwrap();
                (pull["title"], pull["body"]) = (body["title"].clone(), body["body"].clone());
                reply(200, pull.clone())
            }
            _ => return None,
        })
    }
}
