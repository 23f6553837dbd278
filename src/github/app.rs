//! The App itself: its manifest, installations and webhook deliveries.

use super::client::{Error, encoded, unavailable};
use super::webhook::{Named, User};
use super::{AppCredentials, GitHub};
use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};

/// Each with what it is needed for.
pub const PERMISSIONS: [(&str, &str, &str); 7] = [
    ("actions", "write", "retests, control runs and forks' artifacts"),
    ("checks", "write", "the check"),
    ("contents", "read", "ancestry"),
    ("issues", "write", "issues"),
    ("merge_queues", "read", "merge groups"),
    ("metadata", "read", "telling who may give commands"),
    ("pull_requests", "write", "PR comments"),
];

/// Without this permission of an organisation's, a mention of one of its teams is plain text.
const MEMBERS: &str = "members";

/// GitHub adds those of installations and checks by itself.
pub const EVENTS: [&str; 6] = ["issue_comment", "issues", "merge_group", "pull_request", "repository", "workflow_run"];

/// Where GitHub sends a person who has signed in.
pub const CALLBACK: &str = "/github/callback";

pub fn manifest(name: &str, public_url: &str, redirect_url: &str) -> Value {
    let permissions = PERMISSIONS.iter().map(|(name, level, _)| (*name, *level)).chain([(MEMBERS, "read")]);
    json!({
        "name": name,
        "url": public_url,
        "description": "Tells whether a GPU test changed because of the code, the environment, the machine or chance.",
        "public": false,
        "hook_attributes": {"url": format!("{public_url}/github/webhook")},
        "redirect_url": redirect_url,
        "callback_urls": [format!("{public_url}{CALLBACK}")],
        "default_permissions": BTreeMap::from_iter(permissions),
        "default_events": EVENTS,
    })
}

/// What an App asks for, or what an installation has agreed to.
#[derive(Debug, Deserialize)]
pub struct Grant {
    #[serde(default)]
    permissions: BTreeMap<String, String>,
    #[serde(default)]
    events: Vec<String>,
}

impl Grant {
    pub fn can_mention_teams(&self) -> bool {
        self.permissions.contains_key(MEMBERS)
    }

    pub fn lacks(&self) -> Vec<String> {
        let has =
            |name: &str, level: &str| self.permissions.get(name).is_some_and(|held| level == "read" || held != "read");
        let permissions = PERMISSIONS.iter().filter(|(name, level, _)| !has(name, level));
        let events = EVENTS.iter().filter(|event| !self.events.iter().any(|held| held == *event));
        permissions
            .map(|(name, level, purpose)| format!("{name}: {level} (for {purpose})"))
            .chain(events.map(|event| format!("the event {event}")))
            .collect()
    }
}

#[derive(Debug, Deserialize)]
pub struct App {
    pub slug: String,
    #[serde(default)]
    pub html_url: String,
    #[serde(flatten)]
    pub grant: Grant,
}

#[derive(Debug, Deserialize)]
pub struct Installation {
    pub id: u64,
    pub account: Option<User>,
    pub suspended_at: Option<String>,
    #[serde(flatten)]
    pub grant: Grant,
}

#[derive(Debug, Deserialize)]
pub struct Delivery {
    pub id: u64,
    guid: String,
    pub delivered_at: Timestamp,
    pub event: String,
    pub status_code: u16,
    #[serde(default)]
    pub status: String,
}

/// The latest try of each webhook that has never arrived. `deliveries` are newest first.
pub fn undelivered(deliveries: &[Delivery]) -> Vec<&Delivery> {
    let arrived = deliveries.iter().filter(|delivery| (200..300).contains(&delivery.status_code));
    let mut done: HashSet<&str> = arrived.map(|delivery| delivery.guid.as_str()).collect();
    deliveries.iter().filter(|delivery| done.insert(&delivery.guid)).collect()
}

impl GitHub {
    pub async fn convert_manifest(&self, code: &str) -> Result<AppCredentials, Error> {
        let reply =
            self.client.send(Method::POST, &format!("/app-manifests/{}/conversions", encoded(code)), None).await?;
        // serde's message could quote the key.
        reply.parse().map_err(|_| unavailable("its reply is not an App's credentials"))
    }

    pub async fn app(&self) -> Result<App, Error> {
        self.client.get("/app").await
    }

    pub async fn installations(&self) -> Result<Vec<Installation>, Error> {
        self.client.list("/app/installations", None).await
    }

    pub async fn installed_on(&self, installation: u64) -> Result<Vec<Named>, Error> {
        let client = self.installation(installation).ok_or_else(|| unavailable("there is no App"))?;
        client.list("/installation/repositories", Some("repositories")).await
    }

    /// Newest first, and at most about a thousand.
    pub async fn deliveries(&self, since: Timestamp) -> Result<Vec<Delivery>, Error> {
        let enough = |got: &[Delivery]| got.len() >= 1000 || got.last().is_some_and(|last| last.delivered_at < since);
        let mut deliveries = self.client.list_until("/app/hook/deliveries", None, enough).await?;
        deliveries.retain(|delivery| delivery.delivered_at >= since);
        Ok(deliveries)
    }

    pub async fn redeliver(&self, delivery: u64) -> Result<(), Error> {
        self.client.send(Method::POST, &format!("/app/hook/deliveries/{delivery}/attempts"), None).await.map(drop)
    }
}
