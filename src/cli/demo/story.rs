//! The staged commits and PR around the recorded runs.

use crate::model::{Manifest, Sha};
use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

#[derive(rust_embed::Embed)]
#[folder = "runners/recorded"]
struct Recorded;

pub struct Staged {
    pub manifest: Manifest,
    pub report: Vec<u8>,
}

const CARDS: [(&str, &str); 2] = [("h100", "NVIDIA H100 80GB HBM3"), ("h200", "NVIDIA H200")];

/// Trunk, in order: the commit's number, the variant, the recording, its toolkit and its flags.
const TRUNK: &[(u32, &str, &str, &str, &str)] = &[
    (1, "default", "cuda-11.8", "11.8", ""),
    (1, "fast-math", "cuda-11.8-fast-math", "11.8", "--use_fast_math"),
    (1, "opencl", "opencl", "", ""),
    (2, "default", "cuda-12.4", "12.4", ""),
    (2, "fast-math", "cuda-12.4-fast-math", "12.4", "--use_fast_math"),
    (3, "default", "cuda-12.4", "12.4", ""),
    (3, "fast-math", "cuda-12.4-fast-math", "12.4", "--use_fast_math"),
    (3, "opencl", "opencl", "", ""),
    (3, "default", "cuda-13.0", "13.0", ""),
    (3, "fast-math", "cuda-13.0-fast-math", "13.0", "--use_fast_math"),
    (3, "default", "cuda-13.0-no-fmad", "13.0", "--fmad=false"),
    (3, "opencl", "opencl-correctly-rounded", "", "-cl-fp32-correctly-rounded-divide-sqrt"),
];

/// The PR's runs, on commit 3.
const PR: &[(&str, &str, &str, &str)] =
    &[("default", "cuda-13.0-pr", "13.0", ""), ("fast-math", "cuda-13.0-fast-math-pr", "13.0", "--use_fast_math")];

/// The recorded runs are of trunk's last three commits.
pub const COMMITS: u32 = 36;

/// Two CPU drivers through their releases: the commit's number, the device, the recording and its driver.
const CPUS: &[(u32, &str, &str, &str)] = &[
    (1, "pocl", "pocl-3.1", "3.1+debian"),
    (3, "pocl", "pocl-7.1", "7.1"),
    (1, "intel-opencl-cpu", "intel-2024.2.1", "2024.18.7.0.11_160000"),
    (2, "intel-opencl-cpu", "intel-2025.1.1", "2025.19.4.0.18_160000.xmain-hotfix"),
    (3, "intel-opencl-cpu", "intel-2025.2.1", "2025.20.8.0.06_160000"),
];

/// A push of one of trunk's commits.
pub fn on_trunk(number: u32) -> Result<Manifest> {
    Ok(Manifest {
        commit: Some(commit(number)?),
        ancestors: vec![commit(number - 1)?],
        branch: Some("main".to_owned()),
        ..Manifest::default()
    })
}

pub fn on_pr(pr: u32) -> Result<Manifest> {
    Ok(Manifest {
        commit: Some(commit(100 * pr)?),
        pr: Some(pr.into()),
        base: Some(commit(COMMITS)?),
        ..Manifest::default()
    })
}

fn commit(number: u32) -> Result<Sha> {
    Ok(hex::encode(&Sha256::digest(format!("demo {number}"))[..20]).parse()?)
}

/// `number` counts trunk's last three commits from one; without it, the run is the PR's.
fn staged(
    number: Option<u32>,
    [device, variant]: [&str; 2],
    file: &str,
    environment: &[(&str, &str)],
) -> Result<Staged> {
    let mut manifest = Manifest {
        suite: Some("numerics".to_owned()),
        device: Some(device.to_owned()),
        variant: Some(variant.to_owned()),
        command: Some("pytest test_numerics.py".to_owned()),
        ..number.map_or_else(|| on_pr(42), |number| on_trunk(COMMITS - 3 + number))?
    };
    environment
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .for_each(|(key, value)| manifest.environment.set(key, value));
    Ok(Staged { manifest, report: recording(&format!("{file}.xml"))? })
}

pub fn recording(file: &str) -> Result<Vec<u8>> {
    Ok(Recorded::get(file).context("a recording is missing")?.data.into_owned())
}

pub fn runs() -> Result<Vec<Staged>> {
    let mut runs = Vec::new();
    for &(number, device, file, driver) in CPUS {
        runs.push(staged(
            Some(number),
            [device, ""],
            &format!("cpu/{file}"),
            &[("gpu", "AMD EPYC"), ("driver", driver)],
        )?);
    }
    let trunk =
        TRUNK.iter().map(|&(number, variant, file, toolkit, flags)| (Some(number), variant, file, toolkit, flags));
    for (number, variant, file, toolkit, flags) in
        trunk.chain(PR.iter().map(|&(variant, file, toolkit, flags)| (None, variant, file, toolkit, flags)))
    {
        for (device, gpu) in CARDS {
            let environment =
                [("gpu", gpu), ("arch", "sm_90"), ("driver", "580.178.04"), ("toolkit", toolkit), ("flags", flags)];
            runs.push(staged(number, [device, variant], &format!("{device}/{file}"), &environment)?);
        }
    }
    for (hours, run) in (1..).zip(runs.iter_mut().rev()) {
        run.manifest.started = Some(Timestamp::now() - SignedDuration::from_hours(hours));
    }
    Ok(runs)
}
