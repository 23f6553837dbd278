//! The bearer token that each request to GitHub carries.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::RequestBuilder;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use tokio::sync::Mutex;

/// How far GitHub's clock may be from ours.
const DRIFT: SignedDuration = SignedDuration::from_mins(1);
/// GitHub refuses an App's token that would last longer.
const LONGEST_JWT: SignedDuration = SignedDuration::from_mins(10);

pub enum Identity {
    Nobody,
    Token(SecretString),
    App(Arc<AppKey>),
    Installation { app: Arc<AppKey>, id: u64, token: Mutex<Option<InstallationToken>> },
}

pub struct AppKey {
    app: u64,
    key: EncodingKey,
}

#[derive(Deserialize)]
pub struct InstallationToken {
    token: SecretString,
    expires_at: Timestamp,
}

impl AppKey {
    pub fn new(app: u64, pem: &str) -> Result<Self> {
        let key =
            EncodingKey::from_rsa_pem(pem.as_bytes()).ok().context("the App's key is not an RSA key in PEM form")?;
        Ok(Self { app, key })
    }

    fn jwt(&self) -> Result<String> {
        let issued = Timestamp::now() - DRIFT;
        let claims = json!({"iss": self.app, "iat": issued.as_second(), "exp": (issued + LONGEST_JWT).as_second()});
        Ok(jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key)?)
    }
}

impl Identity {
    /// `None` unless it is an App.
    pub fn installation(&self, id: u64) -> Option<Self> {
        let Self::App(app) = self else { return None };
        Some(Self::Installation { app: app.clone(), id, token: Mutex::default() })
    }

    /// `post` starts a request to a path of the API, by which an installation gets its token.
    pub async fn sign(&self, request: RequestBuilder, post: impl Fn(&str) -> RequestBuilder) -> Result<RequestBuilder> {
        Ok(match self {
            Self::Nobody => request,
            Self::Token(token) => request.bearer_auth(token.expose_secret()),
            Self::App(app) => request.bearer_auth(app.jwt()?),
            Self::Installation { app, id, token } => {
                let mut held = token.lock().await;
                let valid = match held.take_if(|token| token.expires_at > Timestamp::now() + DRIFT) {
                    Some(valid) => valid,
                    None => {
                        let ask = post(&format!("/app/installations/{id}/access_tokens")).json(&json!({}));
                        ask.bearer_auth(app.jwt()?).send().await?.error_for_status()?.json().await?
                    }
                };
                request.bearer_auth(held.insert(valid).token.expose_secret())
            }
        })
    }

    /// Drops a token that GitHub has refused. Returns whether the next request gets another.
    pub async fn forget_token(&self) -> bool {
        let Self::Installation { token, .. } = self else { return false };
        token.lock().await.take().is_some()
    }
}
