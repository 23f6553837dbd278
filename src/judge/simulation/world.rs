//! The truth: commits, runners and planted faults, and what a job reports of them.

use crate::model::Sha;
use crate::model::{Case, Cases, Environment, Status};
use fastrand::Rng;

pub const TESTS: usize = 30;
const WRONG: [&str; 3] = ["max error 9.5 ulp > 3 ulp", "mismatch: got nan, expected 0.5", "wrong shape"];

/// Shares are of commits, unless they say otherwise.
#[derive(Clone, Copy)]
pub struct Knobs {
    /// Each comes with one PR.
    pub commits: usize,
    pub trunk_runs: f64,
    pub runners: usize,
    /// One runner gets the next driver.
    pub upgrades: f64,
    /// Of drivers, those that break a test.
    pub broken_drivers: f64,
    pub kernel_patches: f64,
    /// How many commits behind trunk a PR's base can be.
    pub stale_bases: usize,
    /// Of projects, those that split the suite in two.
    pub shards: f64,
    pub trunk_bugs: f64,
    /// Of PRs.
    pub guilty_prs: f64,
    /// Of bugs, those on a test that is flaky or failing already.
    pub overlaps: f64,
    /// Of bugs, as are the next three.
    pub segfaults: f64,
    pub hangs: f64,
    pub races: f64,
    pub driver_specific: f64,
    /// Of projects.
    pub bad_runner: f64,
    /// Of jobs.
    pub lost_devices: f64,
    /// A runner has no GPU for the next few commits.
    pub dead_gpus: f64,
    pub control_runs: bool,
    /// Jobs run with `--build` and `--settle`.
    pub settles: bool,
}

impl Knobs {
    pub const ROUGH: Self = Self {
        commits: 100,
        trunk_runs: 0.5,
        runners: 3,
        upgrades: 0.04,
        broken_drivers: 0.6,
        kernel_patches: 0.05,
        stale_bases: 5,
        shards: 0.25,
        trunk_bugs: 0.02,
        guilty_prs: 0.2,
        overlaps: 0.15,
        segfaults: 0.08,
        hangs: 0.08,
        races: 0.1,
        driver_specific: 0.1,
        bad_runner: 0.3,
        lost_devices: 0.02,
        dead_gpus: 0.005,
        control_runs: false,
        settles: false,
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Code,
    /// A bug that shows with one driver.
    CodeOn(usize),
    Driver(usize),
    Runner(usize),
    Chance,
    /// A device that is lost, or absent.
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symptom {
    Wrong(&'static str),
    Segfault,
    Hang,
    NoDevice,
}

#[derive(Debug)]
pub struct Fault {
    pub test: usize,
    pub origin: Origin,
    pub symptom: Symptom,
    /// How often it shows where it can.
    pub rate: f64,
}

/// An index into `World::faults`.
pub type FaultId = usize;

#[derive(Clone, Default)]
pub struct Runner {
    pub driver: usize,
    pub kernel: usize,
    /// Its own faults, each with the commit up to which it lasts.
    pub faults: Vec<(FaultId, usize)>,
}

/// What one job reported, and why.
#[derive(Clone, Default)]
pub struct Job {
    pub cases: Cases,
    /// Each failure's test and fault, without the tests behind a lost device.
    pub shown: Vec<(usize, FaultId)>,
    pub has_crashed: bool,
    /// Some test began on a device that was lost or absent.
    pub lost_device: bool,
}

pub struct World {
    pub knobs: Knobs,
    pub dice: Rng,
    /// What happens in jobs, so that a rule which makes more trials meets the same commits and faults.
    pub job_dice: Rng,
    pub faults: Vec<Fault>,
    /// The bugs in each trunk commit.
    pub trunk: Vec<Vec<FaultId>>,
    /// Trunk's bugs, each with the commit that fixes it.
    fixes: Vec<(FaultId, usize)>,
    pub runners: Vec<Runner>,
    /// Those of drivers, and the flaky test.
    ambient: Vec<FaultId>,
    bad_runner_from: Option<usize>,
}

pub fn trunk_commit(number: usize) -> Sha {
    format!("{number:040x}").parse().unwrap()
}

pub fn commit_number(commit: &Sha) -> usize {
    usize::from_str_radix(commit.as_str(), 16).unwrap()
}

pub fn test_name(test: usize) -> String {
    format!("t{test:02}")
}

impl World {
    pub fn new(knobs: Knobs, seed: u64) -> Self {
        let (dice, runners) = (Rng::with_seed(seed), vec![Runner::default(); knobs.runners]);
        let (faults, fixes, ambient, bad_runner_from) = Default::default();
        let job_dice = Rng::with_seed(!seed);
        let mut world =
            Self { knobs, dice, job_dice, faults, trunk: vec![Vec::new()], fixes, runners, ambient, bad_runner_from };
        let rate = 0.02 + 0.13 * world.dice.f64();
        let symptom = world.wrong_result();
        let flake = world.plant(Origin::Chance, symptom, rate, &[]);
        world.ambient.push(flake);
        world.bad_runner_from = world.happens(knobs.bad_runner).then(|| world.dice.usize(5..knobs.commits));
        world
    }

    pub fn happens(&mut self, share: f64) -> bool {
        self.dice.f64() < share
    }

    /// The tests that something breaks, in `code` or around it.
    fn troubled_tests(&self, code: &[FaultId]) -> Vec<usize> {
        let of_runners = self.runners.iter().flat_map(|runner| &runner.faults).map(|(fault, _)| fault);
        code.iter().chain(&self.ambient).chain(of_runners).map(|id| self.faults[*id].test).collect()
    }

    /// On a test that nothing else breaks.
    fn plant(&mut self, origin: Origin, symptom: Symptom, rate: f64, code: &[FaultId]) -> FaultId {
        let troubled = self.troubled_tests(code);
        let test = self.dice.choice(Vec::from_iter((0..TESTS).filter(|test| !troubled.contains(test)))).unwrap();
        self.faults.push(Fault { test, origin, symptom, rate });
        self.faults.len() - 1
    }

    fn wrong_result(&mut self) -> Symptom {
        Symptom::Wrong(self.dice.choice(WRONG).unwrap())
    }

    /// A new bug for `code`.
    pub fn bug(&mut self, code: &[FaultId]) -> FaultId {
        let (Knobs { segfaults, hangs, races, driver_specific, .. }, wrong) = (self.knobs, self.wrong_result());
        let driver = self.dice.choice(&self.runners).unwrap().driver;
        let (origin, symptom, rate) = match self.dice.f64() {
            roll if roll < segfaults => (Origin::Code, Symptom::Segfault, 1.0),
            roll if roll < segfaults + hangs => (Origin::Code, Symptom::Hang, 1.0),
            roll if roll < segfaults + hangs + races => (Origin::Code, wrong, 0.5),
            roll if roll < segfaults + hangs + races + driver_specific => (Origin::CodeOn(driver), wrong, 1.0),
            _ => (Origin::Code, wrong, 1.0),
        };
        let bug = self.plant(origin, symptom, rate, code);
        if self.happens(self.knobs.overlaps) {
            self.faults[bug].test = self.dice.choice(self.troubled_tests(code)).unwrap();
        }
        bug
    }

    /// Trunk gets a commit, and the runners move on.
    pub fn step(&mut self) {
        let now = self.trunk.len();
        self.fixes.retain(|(_, fixed_by)| *fixed_by > now);
        let mut code: Vec<FaultId> = self.fixes.iter().map(|(bug, _)| *bug).collect();
        if self.happens(self.knobs.trunk_bugs) {
            let bug = self.bug(&code);
            self.fixes.push((bug, now + self.dice.usize(3..25)));
            code.push(bug);
        }
        self.runners.iter_mut().for_each(|runner| runner.faults.retain(|(_, until)| *until > now));
        let runner = self.dice.usize(..self.runners.len());
        self.runners[runner].kernel += usize::from(self.happens(self.knobs.kernel_patches));
        if self.happens(self.knobs.upgrades) {
            self.upgrade(&code);
        }
        if self.bad_runner_from == Some(now) {
            let symptom = self.wrong_result();
            let fault = self.plant(Origin::Runner(runner), symptom, 1.0, &code);
            self.runners[runner].faults.push((fault, now + 40));
        }
        if self.happens(self.knobs.dead_gpus) {
            self.faults.push(Fault { test: 0, origin: Origin::Device, symptom: Symptom::NoDevice, rate: 1.0 });
            self.runners[runner].faults.insert(0, (self.faults.len() - 1, now + self.dice.usize(3..12)));
        }
        self.trunk.push(code);
    }

    /// The runner with the oldest driver gets the next. Each driver mends what the one before it broke.
    fn upgrade(&mut self, code: &[FaultId]) {
        let oldest = self.runners.iter_mut().min_by_key(|runner| runner.driver).unwrap();
        oldest.driver += 1;
        let driver = oldest.driver;
        self.ambient.retain(|id| !matches!(self.faults[*id].origin, Origin::Driver(old) if old + 1 < driver));
        let is_first = self.runners.iter().filter(|runner| runner.driver == driver).count() == 1;
        if is_first && self.happens(self.knobs.broken_drivers) {
            let symptom = self.wrong_result();
            let fault = self.plant(Origin::Driver(driver), symptom, 1.0, code);
            self.ambient.push(fault);
        }
    }

    pub fn has_dead_gpu(&self) -> bool {
        self.runners
            .iter()
            .flat_map(|runner| &runner.faults)
            .any(|(id, _)| self.faults[*id].symptom == Symptom::NoDevice)
    }

    pub fn environment(&self, runner: usize) -> Environment {
        let (mut environment, Runner { driver, kernel, .. }) = (Environment::default(), &self.runners[runner]);
        environment.set("driver", &format!("{}.1", 550 + 5 * driver));
        environment.set("kernel", &format!("6.8.0-{}-generic", 40 + kernel));
        environment
    }

    /// Of the faults that strike one test, the one that its report tells of: a missing device, or else the newest.
    /// A fault that changes nothing in the report has not shown.
    fn visible(&self, striking: &[FaultId]) -> Option<FaultId> {
        let symptom = |id: &FaultId| self.faults[*id].symptom;
        let told = striking.iter().max_by_key(|id| (symptom(id) == Symptom::NoDevice, **id)).map(symptom)?;
        striking.iter().copied().filter(|id| symptom(id) == told).min()
    }

    /// Runs tests of some code on a runner.
    pub fn job(&mut self, code: &[FaultId], runner: usize, tests: &[usize]) -> Job {
        let Runner { driver, faults: own, .. } = self.runners[runner].clone();
        let mut present: Vec<FaultId> =
            own.iter().map(|(id, _)| id).chain(code).chain(&self.ambient).copied().collect();
        if self.job_dice.f64() < self.knobs.lost_devices * tests.len() as f64 / TESTS as f64 {
            let test = *self.job_dice.choice(tests).unwrap();
            self.faults.push(Fault { test, origin: Origin::Device, symptom: Symptom::Hang, rate: 1.0 });
            present.push(self.faults.len() - 1);
        }
        let (mut job, mut device_error) = (Job::default(), None);
        for &test in tests {
            let shows = |id: &&FaultId| {
                let fault = &self.faults[**id];
                let is_elsewhere = matches!(fault.origin, Origin::CodeOn(own) | Origin::Driver(own) if own != driver);
                (fault.test == test || fault.symptom == Symptom::NoDevice)
                    && !is_elsewhere
                    && self.job_dice.f64() < fault.rate
            };
            let showing = Vec::from_iter(present.iter().filter(shows).copied());
            let fault = if device_error.is_none() { self.visible(&showing) } else { None };
            job.shown.extend(fault.map(|fault| (test, fault)));
            let symptom = fault.map(|fault| self.faults[fault].symptom);
            device_error = match symptom {
                Some(Symptom::Hang) => Some("vkQueueSubmit failed: VK_ERROR_DEVICE_LOST"),
                Some(Symptom::NoDevice) => Some("no CUDA-capable device is detected"),
                _ => device_error,
            };
            let (status, message) = match (device_error, symptom) {
                (Some(message), _) | (_, Some(Symptom::Wrong(message))) => (Status::Fail, message),
                (_, Some(_)) => (Status::Error, "SIGSEGV (signal 11)"),
                (None, None) => (Status::Pass, ""),
            };
            job.cases.push(Case::new(test_name(test), status).with_message(message)).unwrap();
            job.has_crashed = status == Status::Error;
            job.lost_device = device_error.is_some() && symptom != Some(Symptom::Hang);
            if job.has_crashed {
                break;
            }
        }
        job
    }
}
