//! The fake GitHub's sign-in.

use super::State;
use super::app::CLIENT_SECRET;
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct People {
    /// Who the browser is signed in as on GitHub.
    pub visitor: &'static str,
    pub without_access: Vec<&'static str>,
    /// Each works once: its person, challenge and address.
    codes: BTreeMap<String, [String; 3]>,
}

impl State {
    pub fn oauth(&mut self, uri: &Uri, accept: &str, body: &[u8]) -> Response {
        let fields = |text: &[u8]| BTreeMap::from_iter(url::form_urlencoded::parse(text).into_owned());
        if uri.path().ends_with("/authorize") {
            let (asked, code) = (fields(uri.query().unwrap().as_bytes()), self.id().to_string());
            assert_eq!([&asked["client_id"], &asked["code_challenge_method"]], ["Iv1.client", "S256"]);
            self.people.codes.insert(
                code.clone(),
                [self.people.visitor, &asked["code_challenge"], &asked["redirect_uri"]].map(str::to_owned),
            );
            return Redirect::to(&format!("{}?code={code}&state={}", asked["redirect_uri"], asked["state"]))
                .into_response();
        }
        let sent = fields(body);
        assert_eq!((accept, &*sent["client_secret"]), ("application/json", CLIENT_SECRET));
        let proof = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&sent["code_verifier"]));
        axum::Json(match self.people.codes.remove(&sent["code"]) {
            Some([login, challenge, address]) if challenge == proof && address == sent["redirect_uri"] => {
                json!({"access_token": format!("ghu_{login}"), "expires_in": 28800, "refresh_token": "ghr_1", "scope": "", "token_type": "bearer"})
            }
            _ => json!({"error": "bad_verification_code"}),
        }).into_response()
    }
}
