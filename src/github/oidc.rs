//! Verifies the tokens that GitHub signs for Actions jobs.

use super::client::{Error, anonymous, unavailable};
use crate::model::Claims;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation, decode, decode_header};
use serde::Deserialize;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;
use url::Url;

pub struct Verifier {
    issuer: String,
    audience: String,
    keys: Mutex<Option<(Instant, JwkSet)>>,
}

/// The issuer that belongs to the GitHub whose API is at `api`.
pub fn issuer_of(api: &Url) -> String {
    match api.host_str().and_then(|host| host.strip_prefix("api.")) {
        Some("github.com") => "https://token.actions.githubusercontent.com".to_owned(),
        Some(host) if host.ends_with(".ghe.com") => format!("https://token.actions.{host}"),
        _ => format!("{}/_services/token", super::web_root(api)),
    }
}

pub fn is_jwt(token: &str) -> bool {
    decode_header(token).is_ok()
}

impl Verifier {
    pub fn new(issuer: &str, audience: &str) -> Self {
        Self { issuer: issuer.trim_end_matches('/').to_owned(), audience: audience.to_owned(), keys: Mutex::default() }
    }

    /// The inner error says what is wrong with the token.
    pub async fn verify(&self, token: &str) -> Result<Result<Claims, String>, Error> {
        let Some(key) = self.key(&decode_header(token).ok().and_then(|header| header.kid).unwrap_or_default()).await?
        else {
            return Ok(Err(format!("was not signed by {}", self.issuer)));
        };
        let mut rules = Validation::new(Algorithm::RS256);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.set_issuer(&[&self.issuer]);
        rules.set_audience(&[self.audience.clone(), format!("{}/", self.audience)]);
        rules.validate_nbf = true;
        Ok(decode(token, &key, &rules).map(|verified| verified.claims).map_err(|error| match error.kind() {
            ErrorKind::ExpiredSignature => "has expired".to_owned(),
            ErrorKind::ImmatureSignature => "is not valid yet; check the server's clock".to_owned(),
            ErrorKind::InvalidAudience => {
                format!("is for another audience than {}, this server's --public-url", self.audience)
            }
            ErrorKind::MissingRequiredClaim(_) | ErrorKind::Json(_) => "is not an Actions job's".to_owned(),
            _ => format!("was not signed by {}", self.issuer),
        }))
    }

    /// Keys rotate. Anyone can name an unknown one, so they are fetched at most once a minute.
    async fn key(&self, id: &str) -> Result<Option<DecodingKey>, Error> {
        let mut held = self.keys.lock().await;
        let fresh = |(at, keys): &(Instant, JwkSet)| {
            at.elapsed() < Duration::from_secs(if keys.find(id).is_some() { 3600 } else { 60 })
        };
        if !held.as_ref().is_some_and(fresh) {
            *held = Some((Instant::now(), self.fetch().await.map_err(unavailable)?));
        }
        Ok(held.as_ref().and_then(|(_, keys)| DecodingKey::from_jwk(keys.find(id)?).ok()))
    }

    async fn fetch(&self) -> anyhow::Result<JwkSet> {
        #[derive(Deserialize)]
        struct Discovery {
            jwks_uri: String,
        }
        let url: Url = format!("{}/.well-known/openid-configuration", self.issuer).parse()?;
        let http = anonymous(&url)?;
        let discovery: Discovery = http.get(url).send().await?.error_for_status()?.json().await?;
        Ok(http.get(discovery.jwks_uri).send().await?.error_for_status()?.json().await?)
    }
}
