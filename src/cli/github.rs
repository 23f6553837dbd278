//! The options and variables that connect a server to GitHub.

use super::options::{secret, web_url};
use crate::github::sign_in::SignIn;
use crate::github::{AppCredentials, GitHub};
use anyhow::{Context, Result, anyhow, bail};
use secrecy::{ExposeSecret, SecretString};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use url::Url;

const APP_FILE: &str = "kernelwatch-app.json";

#[derive(clap::Args)]
#[command(next_help_heading = "GitHub")]
pub struct Connection {
    /// Where people and GitHub reach this server [default: the listening address]
    #[arg(long, value_name = "URL", env = "KERNELWATCH_PUBLIC_URL", value_parser = host_url)]
    public_url: Option<Url>,
    /// GitHub's API; on Enterprise Server, https://HOST/api/v3
    #[arg(long, value_name = "URL", env = "KERNELWATCH_GITHUB_API_URL", default_value = "https://api.github.com", value_parser = web_url)]
    pub github_api_url: Url,
    /// The App's credentials, as `setup` saves them [default: kernelwatch-app.json]
    #[arg(long, value_name = "FILE", env = "KERNELWATCH_GITHUB_APP_FILE")]
    app_file: Option<PathBuf>,
    /// The pause between two writes to GitHub
    #[arg(long, value_name = "MILLISECONDS", env = "KERNELWATCH_GITHUB_PAUSE", default_value_t = 1000)]
    github_pause: u32,
}

fn host_url(text: &str) -> Result<Url, &'static str> {
    Some(web_url(text)?)
        .filter(|url| url.path() == "/")
        .ok_or("the server needs a host or port of its own; leave out the path")
}

impl Connection {
    /// With no trailing slash.
    pub fn public_url(&self) -> Option<String> {
        self.public_url.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned())
    }

    pub fn app_file(&self) -> PathBuf {
        self.app_file.clone().unwrap_or(APP_FILE.into())
    }

    fn app(&self) -> Result<Option<AppCredentials>> {
        match (secret("KERNELWATCH_GITHUB_APP_ID"), secret("KERNELWATCH_GITHUB_APP_KEY")) {
            (Some(id), Some(key)) => {
                let id = id
                    .expose_secret()
                    .trim()
                    .parse()
                    .ok()
                    .context("KERNELWATCH_GITHUB_APP_ID must be the App's number")?;
                // Many secret stores hold one line.
                Ok(Some(AppCredentials {
                    id,
                    pem: key.expose_secret().replace("\\n", "\n"),
                    webhook_secret: None,
                    html_url: None,
                    client_id: secret("KERNELWATCH_GITHUB_CLIENT_ID").map(|id| id.expose_secret().trim().to_owned()),
                    client_secret: secret("KERNELWATCH_GITHUB_CLIENT_SECRET")
                        .map(|key| key.expose_secret().trim().to_owned()),
                }))
            }
            (None, None) if self.app_file.is_none() && !self.app_file().exists() => Ok(None),
            (None, None) => {
                let path = self.app_file();
                let text = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
                // serde's message could quote the key.
                serde_json::from_slice(&text).map_err(|error| {
                    anyhow!("{} is not as `kernelwatch setup` wrote it, at line {}", path.display(), error.line())
                })
            }
            _ => bail!("set both KERNELWATCH_GITHUB_APP_ID and KERNELWATCH_GITHUB_APP_KEY, or neither"),
        }
    }

    pub fn sign_in(&self, public_url: &str) -> Result<Option<SignIn>> {
        self.app()?.map_or(Ok(None), |app| SignIn::new(&self.github_api_url, &app, public_url))
    }

    /// The client, if there are credentials, and the webhook secret. An App comes before a token.
    pub fn credentials(&self) -> Result<(Option<Arc<GitHub>>, Option<SecretString>)> {
        let (api, pause, app) = (&self.github_api_url, Duration::from_millis(self.github_pause.into()), self.app()?);
        let github = match &app {
            Some(app) => Some(GitHub::with_app(api, app, pause)?),
            None => secret("KERNELWATCH_GITHUB_TOKEN")
                .map(|token| GitHub::with_token(api, Some(token), pause))
                .transpose()?,
        };
        Ok((github, secret("KERNELWATCH_WEBHOOK_SECRET").or_else(|| app?.webhook_secret.map(SecretString::from))))
    }
}
