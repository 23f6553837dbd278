//! OAuth's web flow for the App. A person's token could write, so it is used once to learn who they are, and dropped.

use super::app::CALLBACK;
use super::client::{Error, transport, unavailable};
use super::credentials::{AppCredentials, GitHub, web_root};
use super::webhook::User;
use oauth2::basic::BasicClient;
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, TokenResponse, TokenUrl,
};
use std::time::Duration;
use url::Url;

pub struct SignIn {
    client: BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>,
    api: Url,
}

/// What the browser must bring back.
pub struct Attempt {
    pub state: String,
    pub verifier: String,
}

impl SignIn {
    /// `None` for an App whose client is not known.
    pub fn new(api: &Url, app: &AppCredentials, public_url: &str) -> anyhow::Result<Option<Self>> {
        let Some((id, secret)) = app.client_id.clone().zip(app.client_secret.clone()) else { return Ok(None) };
        let client = BasicClient::new(ClientId::new(id))
            .set_client_secret(ClientSecret::new(secret))
            .set_auth_type(AuthType::RequestBody)
            .set_auth_uri(AuthUrl::new(web_root(api) + "/login/oauth/authorize")?)
            .set_token_uri(TokenUrl::new(web_root(api) + "/login/oauth/access_token")?)
            .set_redirect_uri(RedirectUrl::new(format!("{public_url}{CALLBACK}"))?);
        Ok(Some(Self { client, api: api.clone() }))
    }

    /// Where to send the browser.
    pub fn begin(&self) -> (Url, Attempt) {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state) = self.client.authorize_url(CsrfToken::new_random).set_pkce_challenge(challenge).url();
        (url, Attempt { state: state.into_secret(), verifier: verifier.into_secret() })
    }

    pub async fn finish(&self, code: String, verifier: String) -> Result<User, Error> {
        let http = transport(&self.api).map_err(unavailable)?;
        let send = move |request: HttpRequest| {
            let http = http.clone();
            async move {
                let reply = http.execute(request.try_into()?).await?.error_for_status()?;
                reply.bytes().await.map(|body| HttpResponse::new(body.to_vec()))
            }
        };
        let exchange =
            self.client.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(PkceCodeVerifier::new(verifier));
        let token =
            exchange.request_async(&send).await.map_err(|error: RequestTokenError<reqwest::Error, _>| match error {
                // GitHub sends its refusals with 200.
                RequestTokenError::Parse(_, body) => {
                    let said: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
                    Error::Refused { status: 401, message: said["error"].as_str().unwrap_or("no token").to_owned() }
                }
                other => unavailable(other),
            })?;
        let person = GitHub::with_token(&self.api, Some(token.access_token().secret().as_str().into()), Duration::ZERO)
            .map_err(unavailable)?;
        person.client.get("/user").await
    }
}
