//! What `--gate` makes of a PR's run that has no verdict, as a fork's has none. The PR's check still has the last word.

use super::client::Client;
use super::console::say;
use super::outcome::Outcome;
use crate::judge::coverage::{as_expected, has_shrunk};
use crate::judge::search::Sought;
use crate::model::{Manifest, Settings, Status};
use crate::report::orders::KnownFailures;
use jiff::tz::TimeZone;

/// What trunk shows at the PR's base, if the server will say.
pub async fn ask(client: &Client, manifest: &Manifest) -> Option<KnownFailures> {
    let commits = Vec::from_iter(
        std::iter::once(manifest.base.as_ref()?)
            .chain(&manifest.base_ancestors)
            .take(100)
            .map(|commit| commit.as_str()),
    );
    let query = [("lane", manifest.lane(None).ok()?.to_string()), ("commits", commits.join(","))];
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    let asked = client.get(&format!("/api/v1/repos/{}/known-failures?{query}", manifest.repo.as_ref()?)).await;
    asked.inspect_err(|error| say(&format!("cannot compare with trunk: {error}"))).ok()
}

/// The problem with a run that tested far less than trunk does.
pub fn shortfall(Outcome { manifest, report, .. }: &Outcome, trunk: &KnownFailures) -> Option<String> {
    let (count, usual) = (as_expected(&report.counts()), trunk.runs.iter().map(|run| run.as_expected).min()?);
    let is_whole = manifest.shard.is_none() && !manifest.filtered && !report.filtered;
    (is_whole && has_shrunk(count, usual))
        .then(|| format!("only {count} tests went as expected, and on trunk {usual} do"))
}

/// The run's red tests that trunk shows alike, or that the settings expect.
pub fn known_tests(outcome: &Outcome, trunk: &KnownFailures, settings: &Settings) -> Vec<String> {
    let (manifest, policy) = (&outcome.manifest, settings.policy.clone().unwrap_or_default());
    let (Ok(lane), [cases]) = (manifest.lane(None), &Vec::from_iter(outcome.report.devices.values())[..]) else {
        return Vec::new();
    };
    let here =
        trunk.runs.iter().find(|run| policy.soft_environment.same_environment(&run.environment, &manifest.environment));
    let on_trunk = here.or(trunk.runs.first()).into_iter().flat_map(|run| &run.tests);
    let alike = on_trunk.filter(|sought| sought.status != Status::Pass && sought.accounts_for(cases, &policy));

    let today = manifest.started.unwrap_or_default().to_zoned_datetime(TimeZone::UTC).date();
    let entries = settings.expectations.iter().flatten();
    let in_force = Vec::from_iter(
        entries.filter(|entry| entry.covers(&lane) && entry.lapse(&manifest.environment, today).is_none()),
    );
    let is_expected = |red: &Sought| {
        red.status.is_failing()
            && in_force.iter().any(|entry| entry.tests.matches(&red.test) && entry.describes(&red.message))
    };
    let expected = Sought::all_in(cases, &policy).filter(is_expected).map(|red| red.test);
    alike.map(|sought| sought.test.clone()).chain(expected).collect()
}
