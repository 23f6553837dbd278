//! The runner's side: all that `kernelwatch run` needs, without running a test.

use super::checks::Checks;
use crate::cli::options::{Destination, Probing, settings};
use crate::model::{Flags, Manifest};
use crate::runner::client::NO_CREDENTIALS;
use crate::runner::{origin, probe};
use anyhow::Result;
use serde_json::Value;

pub async fn check(
    checks: &mut Checks,
    destination: Destination,
    probing: &Probing,
    device: Option<&str>,
) -> Result<()> {
    let mut manifest = origin::discover(&Flags::default())?;
    manifest.repo = destination.repo.clone().or(manifest.repo);
    server(checks, &destination, &manifest).await;

    match (&manifest.commit, origin::missing_ancestry(&manifest)) {
        (None, _) => checks.bad(
            "ancestry",
            "git finds no commit here",
            "Install git, and run this in a checkout that this user owns.",
        ),
        (_, Some(why)) => checks.bad("ancestry", why, "Without it, a failure can be blamed on the wrong commit."),
        (Some(commit), None) => {
            checks.good("ancestry", format!("git knows {} and the commits before it", commit.short()))
        }
    }

    let read = settings(destination.settings.as_deref(), |settings| settings.environment);
    let settings =
        checks.need("settings", read, "`kernelwatch check-config` checks the whole file.").unwrap_or_default();
    let machine = probe::probe(|_| true, probing.limit()).await.machine;
    let choice = machine.choose(probe::wanted(probing.backend, device, None, &settings));
    let mend = "Put the vendor's tool, such as nvidia-smi, on the PATH, and give a container the GPU. `kernelwatch env` shows more.";
    match (choice.doubt, choice.environment.get("gpu").zip(choice.environment.get("driver"))) {
        (None, Some((gpu, driver))) => checks.good("probe", format!("{gpu}, with driver {driver}")),
        (doubt, _) => {
            let found =
                Vec::from_iter([doubt.unwrap_or("no driver was found".to_owned())].into_iter().chain(machine.problems));
            checks.bad("probe", found.join("; "), mend);
        }
    }
    Ok(())
}

async fn server(checks: &mut Checks, destination: &Destination, manifest: &Manifest) {
    let mend =
        "Set KERNELWATCH_SERVER to its public URL. A fork's job gets no `vars`, so write the URL into the workflow.";
    let Some(client) = checks.need("address", destination.any_client(), mend) else { return };
    let mend = "Check the address, the certificate, HTTPS_PROXY and NO_PROXY, and that `kernelwatch serve` runs.";
    if checks.need("address", client.reach().await, mend).is_none() {
        return;
    }
    checks.good("address", "the server answers");
    let Some(repo) = &manifest.repo else {
        return checks.bad("credentials", "the repository is unknown", "Give --repo OWNER/NAME.");
    };
    if !client.has_credentials() {
        return checks.bad(
            "credentials",
            "there are none, so a run only writes its bundle",
            format!("Unless this is a fork's job, {NO_CREDENTIALS}."),
        );
    }
    let mend = "Make a token with `kernelwatch token add`. For OIDC, install the App, and use the server's --public-url as its address.";
    let asked = client.get::<Value>(&format!("/api/v1/repos/{repo}/credentials")).await;
    match checks.need("credentials", asked, mend).as_ref().map(|said| said["scope"].as_str()) {
        Some(Some("read")) => checks.bad("credentials", "the token can only read", mend),
        Some(Some("pr")) if manifest.base.is_none() => {
            checks.bad("credentials", "the token is limited to PRs, and this is not one", mend)
        }
        Some(_) => checks.good("credentials", format!("they are good for {repo}")),
        None => {}
    }
}
