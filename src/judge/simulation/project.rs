//! The truth in a simulated project: its faults, and what a run of it shows. It knows no rule of judging.

use crate::model::{Case, Cases, Cause, Manifest, Report, Results, Run, RunId, Settings, Sha, Status, TestId};
use fastrand::Rng;
use jiff::Timestamp;
use std::collections::BTreeMap;

pub const TESTS: usize = 24;
/// It fails by chance.
pub const FLAKY: usize = 0;
pub const FLAKE: &str = "barrier timed out after 12 ms";
/// It always fails, and the settings expect that below a toolkit.
pub const EXPECTED: usize = 1;
const SICKNESS: f64 = 0.03;

#[derive(Clone)]
pub struct Fault {
    /// The commit that brought it.
    pub origin: Sha,
    pub status: Status,
    pub message: &'static str,
    /// It shows with this toolkit only.
    pub needs: Option<u32>,
}

#[derive(Clone)]
pub struct Code {
    pub sha: Sha,
    pub faults: BTreeMap<usize, Fault>,
    /// The expectation holds below this toolkit.
    pub bound: u32,
}

/// Why a test was red.
#[derive(Clone, Debug, PartialEq)]
pub enum Truth {
    Fault { origin: Sha, needs_toolkit: bool },
    Other(Cause),
}

pub struct Upload {
    pub run: Run,
    pub results: Results,
    pub truths: BTreeMap<usize, Truth>,
}

pub struct Project {
    pub rng: Rng,
    /// The test that each faulty toolkit breaks.
    pub broken_by: BTreeMap<u32, usize>,
    flakiness: f64,
    clock: i64,
}

impl Project {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { flakiness: 0.02 + 0.13 * rng.f64(), rng, broken_by: BTreeMap::new(), clock: 1_767_225_600 }
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.rng.f64() < share
    }

    pub fn child(&mut self, parent: &Code) -> Code {
        let sha = format!("{:016x}", self.rng.u64(..)).parse().unwrap();
        Code { sha, ..parent.clone() }
    }

    /// Runs `code`. `place` says whose run it is.
    pub fn run(&mut self, code: &Code, toolkit: u32, place: &Manifest) -> Upload {
        self.clock += 600;
        let mut manifest = Manifest { commit: Some(code.sha.clone()), ..place.clone() };
        manifest.environment.set("toolkit", &toolkit.to_string());
        (manifest.suite, manifest.device) = (Some("kernels".into()), Some("gpu".into()));
        let lost_from = if self.chance(SICKNESS) { self.rng.usize(..TESTS) } else { TESTS };
        let (mut cases, mut truths) = (Cases::default(), BTreeMap::new());
        for test in 0..TESTS {
            let fault = code.faults.get(&test).filter(|fault| fault.needs.is_none_or(|needed| needed == toolkit));
            let other = |status, message, cause| Some((status, message, Truth::Other(cause)));
            let red = match fault {
                _ if test >= lost_from => other(Status::Error, "VK_ERROR_DEVICE_LOST", Cause::Machine),
                Some(Fault { origin, status, message, needs }) => {
                    Some((*status, *message, Truth::Fault { origin: origin.clone(), needs_toolkit: needs.is_some() }))
                }
                None if self.broken_by.get(&toolkit) == Some(&test) => {
                    other(Status::Fail, "inf mismatch", Cause::Environment)
                }
                None if test == EXPECTED => other(Status::Fail, "not rounded to even", Cause::Expectation),
                None if test == FLAKY && self.chance(self.flakiness) => other(Status::Fail, FLAKE, Cause::Flaky),
                None => None,
            };
            let (status, message) = red.as_ref().map_or((Status::Pass, ""), |red| (red.0, red.1));
            cases.push(Case::new(format!("t{test}"), status).with_message(message)).unwrap();
            truths.extend(red.map(|red| (test, red.2)));
        }

        let mut run = Run::new(&manifest, Timestamp::from_second(self.clock).unwrap()).unwrap();
        (run.id, run.touches_environment) = (RunId(self.clock), !manifest.changed.is_empty());
        run.add_part(&manifest, &Report::default(), &mut cases);
        let mut results = Results::default();
        results.absorb(&cases, &Vec::from_iter((0..TESTS).map(TestId::at)));
        let entry =
            format!("[[expect]]\ntests = 't{EXPECTED}'\nmessage = 'rounded'\nwhen = 'toolkit < {}'", code.bound);
        let names = |visit: &mut dyn FnMut(TestId, &str)| {
            (0..TESTS).for_each(|test| visit(TestId::at(test), &cases.id(test)));
            Ok::<(), ()>(())
        };
        crate::judge::apply_expectations(
            &mut run,
            &mut results,
            &manifest.lane(None).unwrap(),
            &Settings::parse(&entry),
            names,
        )
        .unwrap();
        run.counts = results.counts();
        truths
            .retain(|test, _| crate::model::Outcomes::status(&results, TestId::at(*test)).is_some_and(Status::is_red));
        Upload { run, results, truths }
    }
}
