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

fn commit(number: u32) -> Result<Sha> {
    Ok(hex::encode(&Sha256::digest(format!("demo {number}"))[..20]).parse()?)
}

pub fn runs() -> Result<Vec<Staged>> {
    let trunk =
        TRUNK.iter().map(|&(number, variant, file, toolkit, flags)| (Some(number), variant, file, toolkit, flags));
    let steps: Vec<_> =
        trunk.chain(PR.iter().map(|&(variant, file, toolkit, flags)| (None, variant, file, toolkit, flags))).collect();
    let mut started = Timestamp::now() - SignedDuration::from_hours(2 * steps.len() as i64 + 1);
    let mut runs = Vec::new();
    for (number, variant, file, toolkit, flags) in steps {
        for (device, gpu) in CARDS {
            started += SignedDuration::from_hours(1);
            let mut manifest = Manifest {
                suite: Some("numerics".to_owned()),
                device: Some(device.to_owned()),
                variant: Some(variant.to_owned()),
                started: Some(started),
                command: Some("pytest test_numerics.py".to_owned()),
                ..Manifest::default()
            };
            match number {
                Some(number) => {
                    (manifest.commit, manifest.ancestors) = (Some(commit(number)?), vec![commit(number - 1)?]);
                    manifest.branch = Some("main".to_owned());
                }
                None => {
                    (manifest.commit, manifest.pr, manifest.base) = (Some(commit(4200)?), Some(42), Some(commit(3)?))
                }
            }
            let environment =
                [("gpu", gpu), ("arch", "sm_90"), ("driver", "580.178.04"), ("toolkit", toolkit), ("flags", flags)];
            environment
                .iter()
                .filter(|(_, value)| !value.is_empty())
                .for_each(|(key, value)| manifest.environment.set(key, value));
            let report =
                Recorded::get(&format!("{device}/{file}.xml")).context("a recording is missing")?.data.into_owned();
            runs.push(Staged { manifest, report });
        }
    }
    Ok(runs)
}
