//! What a job makes of its own run when it has no verdict: a fork's has none, nor has one with no server.

use super::client::Client;
use super::console::say;
use super::git::git;
use super::search::settle::Settled;
use super::search::{Benchmark, Target};
use crate::judge::runs::coverage::{as_expected, has_shrunk};
use crate::judge::search::orders::{MOST_KNOWN_TESTS, MOST_TESTS};
use crate::judge::search::{Blame, KnownRun, Shown, TargetFailure, blame};
use crate::judge::speed::duel::Duel;
use crate::model::{
    Cases, Expectation, Kind, Lane, Manifest, Policy, Report, Settings, Sha, SpeedChange, Status, is_added,
};
use crate::report::gate::{Grounds, RedTest, TriedSpeed};
use crate::report::orders::{FailuresOfRun, KnownFailures};
use jiff::tz::TimeZone;
use std::collections::{BTreeMap, HashMap};

/// What trunk shows at a PR's base, for each device of a report.
pub type KnownByDevice = BTreeMap<Option<String>, KnownFailures>;

fn lane_of(manifest: &Manifest, report: &Report, device: Option<&str>) -> Option<Lane> {
    match device {
        Some(label) if report.devices.len() > 1 || manifest.device.is_none() => manifest.labelled_lane(label).ok(),
        _ => manifest.lane(None).ok(),
    }
}

/// Asks the server, which may not say.
pub async fn ask(client: &Client, manifest: &Manifest, report: &Report) -> KnownByDevice {
    let mut known = KnownByDevice::new();
    let (Some(repo), Some(base)) = (&manifest.repo, &manifest.base) else { return known };
    let commits = std::iter::once(base).chain(&manifest.base_ancestors).take(100).map(|commit| commit.as_str());
    let commits = Vec::from_iter(commits).join(",");
    for device in report.devices.keys() {
        let Some(lane) = lane_of(manifest, report, device.as_deref()) else { continue };
        let query = [("lane", &lane.to_string()), ("commits", &commits)];
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        match client.get(&format!("/api/v1/repos/{repo}/known-failures?{query}")).await {
            Ok(failures) => _ = known.insert(device.clone(), failures),
            Err(error) => say(&format!("cannot compare with trunk: {error}")),
        }
    }
    known
}

/// The problem with a run that tested far less than trunk does.
pub fn shortfall(manifest: &Manifest, report: &Report, trunk: &KnownByDevice) -> Option<String> {
    if manifest.shard.is_some() || manifest.filtered || report.filtered {
        return None;
    }
    trunk.iter().find_map(|(device, known)| {
        let count = as_expected(&report.devices.get(device)?.counts());
        let usual = known.runs.iter().map(|run| run.as_expected).min()?;
        has_shrunk(count, usual).then(|| format!("only {count} tests went as expected, and on trunk {usual} do"))
    })
}

/// Trunk's run in the job's own environment. One in another says nothing of this one.
fn run_here<'k>(known: &'k KnownFailures, manifest: &Manifest, policy: &Policy) -> Option<&'k FailuresOfRun> {
    known.runs.iter().find(|run| policy.soft_environment.same_environment(&run.environment, &manifest.environment))
}

/// The commit at which trunk last had none of the new failures' tests red in this environment, if there is one.
pub fn last_clean(manifest: &Manifest, trunk: &KnownByDevice, targets: &[Target], policy: &Policy) -> Option<Sha> {
    let mut each = targets.iter().filter(|target| !target.sought.has_witness).map(|target| {
        let run = run_here(trunk.get(&target.device)?, manifest, policy)?;
        run.tests.iter().all(|red| red.test != target.sought.test).then_some(&run.commit)
    });
    let first = each.next()??;
    each.all(|commit| commit == Some(first)).then(|| first.clone())
}

/// Each red result of a run, with what trunk and the settings say of it.
pub fn red_tests(manifest: &Manifest, report: &Report, trunk: &KnownByDevice, settings: &Settings) -> Vec<RedTest> {
    let policy = settings.policy.clone().unwrap_or_default();
    let today = manifest.started.unwrap_or_default().to_zoned_datetime(TimeZone::UTC).date();
    let of_device = |(device, cases): (&Option<String>, &Cases)| {
        let lane = lane_of(manifest, report, device.as_deref());
        let in_force = Vec::from_iter(settings.expectations.iter().flatten().filter(|entry| {
            let covers = lane.as_ref().map_or(entry.lanes.is_none(), |lane| entry.covers(lane));
            covers && entry.lapse(&manifest.environment, today).is_none()
        }));
        let here = trunk.get(device).and_then(|known| run_here(known, manifest, &policy));
        let red_on_trunk: HashMap<&str, &TargetFailure> =
            here.iter().flat_map(|run| &run.tests).map(|red| (red.test.as_str(), red)).collect();
        let known = |test: &str| {
            let shown = match red_on_trunk.get(test) {
                None => Shown::Clean,
                Some(red) if red.status != Status::Pass && red.accounts_for(cases, &policy) => Shown::Red,
                Some(_) => Shown::Otherwise,
            };
            here.map(|run| KnownRun { is_at_base: Some(&run.commit) == manifest.base.as_ref(), shown })
        };

        let mut quarantined = HashMap::<&str, Vec<&TargetFailure>>::new();
        for failure in trunk.get(device).iter().flat_map(|known| &known.quarantined) {
            quarantined.entry(&failure.test).or_default().push(failure);
        }
        let is_quarantined = |test: &str| {
            let mut failures = quarantined.get(test).into_iter().flatten();
            failures.any(|failure| failure.status != Status::Pass && failure.accounts_for(cases, &policy))
        };

        let mut evidence: HashMap<String, TargetFailure> =
            TargetFailure::all_in(cases, &policy).map(|red| (red.test.clone(), red)).collect();
        let red_test = |row: usize| {
            let (test, status, message) = (cases.id(row), cases.status(row), &cases.detail(row).message);
            let sought = evidence.remove(&test);
            let is_expected = || {
                status.is_failing()
                    && in_force.iter().any(|entry| entry.tests.matches(&test) && entry.describes(message))
            };
            let known = known(&test);
            let grounds = match sought {
                None => Grounds::CutOff,
                Some(_) if is_expected() => Grounds::Expected,
                Some(_) if is_quarantined(&test) => Grounds::Quarantined,
                Some(_) => Grounds::Judged(blame(&[], 0, known, &policy)),
            };
            let sought = sought.unwrap_or_else(|| TargetFailure::at(cases, row));
            RedTest { device: device.clone(), lane: lane.clone(), sought, known, grounds }
        };
        let echoes = cases.echoes();
        Vec::from_iter(
            (0..cases.len()).filter(|row| cases.status(*row).is_red() && !echoes.contains(row)).map(red_test),
        )
    };
    report.devices.iter().flat_map(of_device).collect()
}

/// The red tests that trials can say more of.
pub fn open_questions(red_tests: &[RedTest]) -> Vec<Target> {
    let target = |red: &RedTest, has_witness: bool| Target {
        device: red.device.clone(),
        sought: TargetFailure { has_witness, ..red.sought.clone() },
    };
    let open =
        red_tests.iter().filter(|red| matches!(red.grounds, Grounds::Judged(blame) if blame.blocks())).take(MOST_TESTS);
    let known = red_tests.iter().filter(|red| red.grounds == Grounds::Judged(Blame::OlderCode)).take(MOST_KNOWN_TESTS);
    open.map(|red| target(red, false)).chain(known.map(|red| target(red, true))).collect()
}

pub fn take_in_trials(red_tests: &mut [RedTest], Settled { targets, trials, .. }: &Settled, policy: &Policy) {
    let indexes: HashMap<(Option<&str>, &str), usize> = targets.iter().map(Target::key).zip(0..).collect();
    for red in red_tests {
        if let Some(test) = indexes.get(&(red.device.as_deref(), red.sought.test.as_str())) {
            red.grounds = Grounds::Judged(blame(trials, *test, red.known, policy));
        }
    }
}

/// The benchmarks whose trials have not cleared them, worst first.
pub fn speeds(manifest: &Manifest, duels: Vec<(Benchmark, Option<Duel>)>, policy: &Policy) -> Vec<TriedSpeed> {
    let accepting = if duels.is_empty() { Vec::new() } else { added_expectations(manifest) };
    let tried = |(Benchmark { device, name, timing }, duel): (Benchmark, Option<Duel>)| {
        let duel = duel.filter(|duel| duel.is_confirmed() || duel.is_promising())?;
        let lane = manifest.lane(None).ok();
        let accepts = |entry: &Expectation| {
            entry.slower && entry.tests.matches(&name) && lane.as_ref().is_none_or(|lane| entry.covers(lane))
        };
        let is_slower = duel.shift.size() > 0.0;
        let speed = SpeedChange { is_accepted: is_slower && accepting.iter().any(accepts), ..duel.change(&timing?) };
        let blocks = duel.is_confirmed() && speed.blocks(policy);
        Some(TriedSpeed {
            kind: Kind::of_speed(is_slower, duel.is_confirmed()),
            benchmark: name,
            device,
            speed,
            blocks,
        })
    };
    let mut speeds = Vec::from_iter(duels.into_iter().filter_map(tried));
    speeds.sort_by_key(|tried| (tried.kind, tried.speed.rank()));
    speeds
}

/// The entries of the checkout's settings that those of its base lack.
fn added_expectations(manifest: &Manifest) -> Vec<Expectation> {
    let at = |revision: &str| {
        let text = git(&["show", &format!("{revision}:{}", Settings::PATH)]).unwrap_or_default();
        Settings::parse(&text).expectations.unwrap_or_default()
    };
    let (at_base, at_head) = (manifest.base.as_ref().map(|base| at(base.as_str())).unwrap_or_default(), at("HEAD"));
    let [old, new] = [&at_base, &at_head].map(|entries| Vec::from_iter(entries.iter().map(Expectation::to_string)));
    at_head.into_iter().filter(|entry| is_added(&entry.to_string(), &old, &new)).collect()
}
