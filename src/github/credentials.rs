//! Who the bot is on GitHub: an App with its installations, or the holder of a token.

use super::client::transport;
use super::client::{Client, Error};
use super::identity::{AppKey, Identity};
use super::webhook::User;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::OnceCell;
use url::Url;

/// What GitHub gives for a manifest, and what `setup` saves. It has no `Debug`, so that it cannot be logged.
#[derive(Serialize, Deserialize)]
pub struct AppCredentials {
    pub id: u64,
    pub pem: String,
    pub webhook_secret: Option<String>,
    pub html_url: Option<String>,
    /// For signing people in.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
}

pub struct GitHub {
    /// The token's, or the App's own.
    pub(super) client: Arc<Client>,
    pub app_id: Option<u64>,
    /// Kept, since each holds its installation's token.
    installations: Mutex<HashMap<u64, Arc<Client>>>,
    /// Between two writes.
    pub pause: Duration,
    login: OnceCell<String>,
}

/// Where people reach the GitHub whose API is at `api`.
pub fn web_root(api: &Url) -> String {
    api.origin().ascii_serialization().replacen("://api.", "://", 1)
}

impl GitHub {
    fn new(identity: Identity, app_id: Option<u64>, api: &Url, pause: Duration) -> anyhow::Result<Arc<Self>> {
        let client = Arc::new(Client::new(transport(api)?, identity, api, pause));
        Ok(Arc::new(Self { client, app_id, installations: Mutex::default(), pause, login: OnceCell::new() }))
    }

    /// With no token, it can only turn a manifest into an App.
    pub fn with_token(api: &Url, token: Option<SecretString>, pause: Duration) -> anyhow::Result<Arc<Self>> {
        Self::new(token.map_or(Identity::Nobody, Identity::Token), None, api, pause)
    }

    pub fn with_app(api: &Url, app: &AppCredentials, pause: Duration) -> anyhow::Result<Arc<Self>> {
        Self::new(Identity::App(Arc::new(AppKey::new(app.id, &app.pem)?)), Some(app.id), api, pause)
    }

    pub(super) fn installation(&self, id: u64) -> Option<Arc<Client>> {
        let mut known = self.installations.lock().ok()?;
        Some(match known.entry(id) {
            Entry::Occupied(kept) => kept.get().clone(),
            Entry::Vacant(new) => new.insert(Arc::new(self.client.installation(id)?)).clone(),
        })
    }

    /// The account that our posts appear under.
    pub async fn login(&self) -> Result<&str, Error> {
        let ask = || async {
            if self.app_id.is_some() {
                return Ok(format!("{}[bot]", self.app().await?.slug));
            }
            match self.client.get::<User>("/user").await {
                // A workflow's own token has no user.
                Err(Error::Refused { status: 403, .. }) => Ok("github-actions[bot]".to_owned()),
                user => Ok(user?.login),
            }
        };
        self.login.get_or_try_init(ask).await.map(String::as_str)
    }
}
