//! The fake GitHub's App, its OIDC issuer and its artifact storage.

use super::state::{error, reply};
use super::{BOT, PREFIX, Reply, Request, State};
use crate::support::world::WEBHOOK_SECRET;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, decode, encode};
use rsa::pkcs1::{EncodeRsaPrivateKey, LineEnding};
use serde_json::{Value, json};
use std::sync::LazyLock;

pub const INSTALLATION_TOKEN: &str = "ghs_the_token_of_the_installation";
pub const REQUEST_TOKEN: &str = "the_token_that_asks_for_oidc_tokens";

pub const CLIENT_SECRET: &str = "the_secret_of_the_client";

pub fn new_key() -> String {
    rsa::PrivateKey::new(&mut rsa::rand_core::UnwrapErr(getrandom::SysRng), 2048)
        .unwrap()
        .to_pkcs1_pem(LineEnding::LF)
        .unwrap()
        .to_string()
}

pub static KEY: LazyLock<String> = LazyLock::new(new_key);

fn public_key() -> Jwk {
    let mut key =
        Jwk::from_encoding_key(&EncodingKey::from_rsa_pem(KEY.as_bytes()).unwrap(), Algorithm::RS256).unwrap();
    key.common.key_id = Some("k1".to_owned());
    key
}

pub fn sign(claims: &Value, key: &str) -> String {
    let header = Header { kid: Some("k1".to_owned()), ..Header::new(Algorithm::RS256) };
    encode(&header, claims, &EncodingKey::from_rsa_pem(key.as_bytes()).unwrap()).unwrap()
}

#[derive(Default)]
pub struct App {
    pub installed: bool,
    /// As its manifest asked.
    pub permissions: Value,
    pub events: Value,
    /// Newest first.
    pub deliveries: Vec<Value>,
    pub redelivered: Vec<u64>,
    /// What a job's OIDC token says.
    pub job: Value,
    /// The last installation token is refused.
    pub has_revoked_token: bool,
    /// How much of its hour a new one has spent.
    pub token_age: SignedDuration,
}

impl State {
    pub fn credentials(&self) -> Value {
        json!({"id": 5, "pem": *KEY, "webhook_secret": WEBHOOK_SECRET, "client_id": "Iv1.client", "client_secret": CLIENT_SECRET, "html_url": format!("https://github.example.org/apps/{BOT}")})
    }

    fn issuer(&self) -> String {
        self.url.replace(PREFIX, "/_services/token")
    }

    /// An OIDC token's claims.
    pub fn claims(&self, event: &str, reference: &str, commit: &str) -> Value {
        json!({
            "iss": self.issuer(), "aud": "https://ci.example.org", "exp": Timestamp::now().as_second() + 300, "repository": self.name,
            "repository_id": "77", "event_name": event, "ref": reference, "sha": crate::support::sha(commit), "run_id": "50", "run_attempt": "1", "check_run_id": "501",
        })
    }

    pub fn delivered(&mut self, id: u64, guid: &str, event: &str, status: u16) {
        let delivery = json!({"id": id, "guid": guid, "event": event, "delivered_at": Timestamp::now(), "status_code": status, "status": "some status"});
        self.app.deliveries.insert(0, delivery);
    }

    pub fn app_route(&mut self, request: &Request) -> Option<Reply> {
        let path: Vec<&str> = request.path.split('/').skip(1).collect();
        let signed = || {
            let claims = decode::<Value>(
                &request.bearer,
                &DecodingKey::from_jwk(&public_key()).unwrap(),
                &Validation::new(Algorithm::RS256),
            );
            claims.is_ok_and(|token| token.claims["iss"].to_string().trim_matches('"') == "5")
        };
        let (permissions, events) = (
            self.app.permissions.as_object().cloned().unwrap_or_default(),
            self.app.events.as_array().cloned().unwrap_or_default(),
        );
        Some(match &path[..] {
            ["app-manifests", "good-code", "conversions"] => reply(201, self.credentials()),
            ["app-manifests", ..] => error(404, "Not Found"),
            ["installation", "repositories"] if request.bearer == INSTALLATION_TOKEN => {
                self.page_in(request, "repositories", vec![self.repository()])
            }
            ["app", ..] if !signed() => error(401, "A JSON web token could not be decoded"),
            ["app"] => reply(
                200,
                json!({"id": 5, "slug": BOT, "html_url": self.credentials()["html_url"], "permissions": permissions, "events": events}),
            ),
            ["app", "installations"] => {
                let installation = json!({"id": 9, "account": {"login": "acme", "id": 4, "type": "Organization"}, "permissions": permissions, "events": events});
                self.page(request, self.app.installed.then_some(installation).into_iter().collect())
            }
            ["app", "installations", "9", "access_tokens"] if self.app.installed => {
                self.app.has_revoked_token = false;
                let expires = Timestamp::now() + SignedDuration::from_hours(1) - self.app.token_age;
                reply(201, json!({"token": INSTALLATION_TOKEN, "expires_at": expires, "permissions": {}}))
            }
            ["app", "hook", "deliveries"] => reply(200, self.app.deliveries.clone().into()),
            ["app", "hook", "deliveries", id, "attempts"] => {
                self.app.redelivered.push(id.parse().unwrap());
                reply(202, json!({}))
            }
            ["app", ..] => error(404, "Not Found"),
            _ => return None,
        })
    }

    /// What is not under the API's root.
    pub fn outside(&mut self, uri: &Uri, authorization: &str) -> Response {
        if !authorization.is_empty() && uri.path() != "/job-token" {
            self.complaints.push(format!("credentials were sent to {uri}"));
        }
        if let Some(job) = uri.path().strip_prefix("/logs/") {
            return self.logs[&job.parse().unwrap()].clone().into_response();
        }
        let artifact = self.artifacts.iter().find(|(_, listed, _)| uri.path() == format!("/storage/{}", listed["id"]));
        match (uri.path(), artifact) {
            (_, Some((.., zip))) => zip.clone().into_response(),
            ("/_services/token/.well-known/openid-configuration", _) => {
                axum::Json(json!({"jwks_uri": self.issuer() + "/keys"})).into_response()
            }
            ("/_services/token/keys", _) => axum::Json(json!({"keys": [public_key()]})).into_response(),
            ("/job-token", _) if authorization == format!("Bearer {REQUEST_TOKEN}") => {
                let mut claims = self.app.job.clone();
                claims["aud"] = url::form_urlencoded::parse(uri.query().unwrap().as_bytes())
                    .find(|(key, _)| key == "audience")
                    .unwrap()
                    .1
                    .into();
                axum::Json(json!({"value": sign(&claims, &KEY)})).into_response()
            }
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    }
}
