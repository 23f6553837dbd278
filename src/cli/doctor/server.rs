//! The server's side: its database, address, credentials, permissions and webhooks.

use super::checks::Checks;
use crate::cli::github::Connection;
use crate::cli::options::Database;
use crate::github::app::undelivered;
use crate::github::{GitHub, anonymous};
use crate::model::text::count;
use crate::store::{Repo, Store};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::sync::Arc;

pub async fn check(checks: &mut Checks, stored: &Database, connection: &Connection) -> Result<()> {
    let repos = database(checks, stored).await?;
    address(checks, connection.public_url()).await;
    match checks.need("credentials", connection.credentials(), "Restore the file, or run `kernelwatch setup` again.") {
        Some((Some(github), secret)) => {
            if secret.is_none() {
                checks.bad(
                    "webhooks",
                    "there is no webhook secret, so commands are found only every ten minutes",
                    "Add a webhook on GitHub, and set KERNELWATCH_WEBHOOK_SECRET to its secret.",
                );
            }
            if github.app_id.is_some() {
                app(checks, &github, &repos).await
            } else {
                token(checks, &github, &repos).await
            }
        }
        Some((None, _)) => checks.bad(
            "credentials",
            "there are none, so posts are only shown on the dashboard",
            "Run `kernelwatch setup`, or set KERNELWATCH_GITHUB_TOKEN.",
        ),
        None => {}
    }

    Ok(())
}

async fn database(checks: &mut Checks, database: &Database) -> Result<Vec<Repo>> {
    let writable = async {
        let store = database.open_existing().await?;
        store.write().await?.commit().await?;
        anyhow::Ok((store.repos().await?, store))
    };
    let mend = "Check --database, and that this user may write to it. `kernelwatch serve` makes a new one.";
    let Some((repos, store)) = checks.need("database", writable.await, mend) else { return Ok(Vec::new()) };
    checks.good("database", format!("open and up to date; repositories: {}", repos.len()));
    for repo in &repos {
        stuck(checks, &store, repo).await?;
    }
    Ok(repos)
}

async fn stuck(checks: &mut Checks, store: &Store, repo: &Repo) -> Result<()> {
    let (name, jobs) = (repo.name.as_str(), store.queued(repo.id).await?);
    if let Some(job) = jobs.iter().find(|job| job.failures >= 3) {
        checks.bad(
            name,
            format!("{} has failed {} times: {}", job.task, job.failures, job.error.as_deref().unwrap_or_default()),
            "Mend the cause; the job is tried again by itself.",
        );
    } else if jobs.iter().any(|job| job.due + SignedDuration::from_mins(15) < Timestamp::now()) {
        checks.bad(name, "work has been waiting for over 15 minutes", "Start `kernelwatch serve` on this database.");
    }
    for (post, _) in store.unsent_posts(repo.id).await?.iter().filter(|(post, _)| post.refusal.is_some()).take(3) {
        let mend =
            "Grant the permission, unlock the thread or turn issues on; the post is tried again within six hours.";
        checks.bad(name, format!("{}: {}", post.key.external_id(), post.refusal.as_deref().unwrap_or_default()), mend);
    }
    Ok(())
}

async fn address(checks: &mut Checks, url: Option<String>) {
    let Some(url) = url else {
        return checks.bad(
            "address",
            "there is no public URL, so links in posts and OIDC uploads work on this machine only",
            "Give --public-url, or set KERNELWATCH_PUBLIC_URL, here and for `serve`.",
        );
    };
    let health = async {
        let request =
            anonymous(&url.parse()?)?.get(format!("{url}/healthz")).timeout(std::time::Duration::from_secs(5));
        anyhow::Ok(request.send().await?.error_for_status()?)
    };
    if checks
        .need(
            "address",
            health.await,
            "Start `kernelwatch serve`, and check the name, the certificate and the proxy in front of it.",
        )
        .is_some()
    {
        checks.good("address", format!("{url} answers"));
    }
}

async fn app(checks: &mut Checks, github: &GitHub, repos: &[Repo]) {
    let mend = "Check the App's id and key, --github-api-url and this machine's clock.";
    let Some(app) = checks.need("credentials", github.app().await, mend) else { return };
    checks.good("credentials", format!("the App {}", app.slug));
    match &app.grant.lacks()[..] {
        [] => checks.good("permissions", "the App asks for all that it needs"),
        lacking => checks.bad(
            "permissions",
            format!("the App lacks {}", lacking.join(", ")),
            "Add them in the App's settings, under Permissions & events.",
        ),
    }
    let install = format!("Install it at {}/installations/new.", app.html_url);
    let Some(installations) = checks.need("installations", github.installations().await, mend) else { return };
    if installations.is_empty() {
        checks.bad("installations", "the App is installed nowhere", &install);
    }
    for installation in installations {
        let subject = format!("installation on {}", installation.account.as_ref().map_or("", |account| &account.login));
        let has_teams = installation.account.is_none_or(|account| account.kind != "User");
        let mentions = repos.iter().any(|repo| repo.installation == Some(installation.id) && repo.policy.mention);
        match (installation.suspended_at, &installation.grant.lacks()[..]) {
            (Some(_), _) => {
                checks.bad(&subject, "it is suspended", "Unsuspend it in the account's settings, under GitHub Apps.")
            }
            (None, []) if has_teams && mentions && !installation.grant.can_mention_teams() => checks.bad(
                &subject,
                "it lacks members: read, so a team that an issue mentions is not notified",
                "Add that under the App's organisation permissions, and have an owner accept it.",
            ),
            (None, []) => checks.good(&subject, "it grants all that is needed"),
            (None, lacking) => checks.bad(
                &subject,
                format!("it lacks {}", lacking.join(", ")),
                "An owner must accept the App's new permissions, in the account's settings.",
            ),
        }
    }
    for repo in repos.iter().filter(|repo| repo.installation.is_none()) {
        checks.bad(repo.name.as_str(), "the App is not installed on it, so nothing is posted", &install);
    }
    let deliveries = github.deliveries(Timestamp::now() - SignedDuration::from_hours(24)).await;
    let Some(deliveries) = checks.need("webhooks", deliveries, "Turn the webhook on, in the App's settings.") else {
        return;
    };
    match undelivered(&deliveries).first().filter(|failed| deliveries[0].id == failed.id) {
        None if deliveries.is_empty() => checks.good("webhooks", "GitHub has sent none in the last day"),
        None => checks.good(
            "webhooks",
            format!("the latest arrived; {} of the last day did not", count(undelivered(&deliveries).len(), "webhook")),
        ),
        Some(failed) => {
            let mend = match failed.status_code {
                401 => "Make the App's webhook secret and the server's the same.",
                _ => "Set the App's webhook URL to PUBLIC_URL/github/webhook, and check that GitHub can reach it.",
            };
            checks.bad(
                "webhooks",
                format!("the latest failed, at {}: {} {}", failed.delivered_at, failed.status_code, failed.status),
                mend,
            );
        }
    }
}

async fn token(checks: &mut Checks, github: &Arc<GitHub>, repos: &[Repo]) {
    let Some(login) = checks.need(
        "credentials",
        github.login().await,
        "Check --github-api-url, and set KERNELWATCH_GITHUB_TOKEN to a token that has not expired.",
    ) else {
        return;
    };
    checks.good("credentials", format!("a token of {login}; checks become commit statuses"));
    for (repo, remote) in repos.iter().filter_map(|repo| Some((repo, github.repository(&repo.name, None)?))) {
        let (name, mend) = (
            repo.name.as_str(),
            "Give the token write access to its issues, pull requests, commit statuses and Actions.",
        );
        let Some(named) = checks.need(name, remote.describe().await, mend) else { continue };
        match named.default_branch.filter(|branch| *branch != repo.default_branch) {
            _ if named.permissions.is_some_and(|rights| rights.push == Some(false)) => {
                checks.bad(name, format!("{login} cannot write to it"), mend)
            }
            _ if named.has_issues == Some(false) => {
                checks.bad(name, "its issues are turned off", "Turn them on in the repository's settings.")
            }
            Some(branch) => checks.bad(
                name,
                format!("its default branch is {branch}, not {}", repo.default_branch),
                format!("kernelwatch repo set {name} --default-branch {branch}"),
            ),
            None => checks.good(name, format!("{login} can write to it")),
        }
    }
}
