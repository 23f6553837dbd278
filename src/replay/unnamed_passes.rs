//! Most CI logs name their failures, and only count their passes. A past log cannot be asked for more, so a test that
//! its lane names elsewhere is taken to have passed in it.

use super::past_run::PastUpload;
use crate::formats::{ReadError, bundle};
use crate::model::{Case, Manifest, Status};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::Arc;

/// Tells the uploads that hide passes which tests they answer for. `uploads` are oldest first.
pub fn infer(uploads: &mut [PastUpload]) -> Result<()> {
    let mut lanes = BTreeMap::<[Option<String>; 3], Vec<&mut PastUpload>>::new();
    for upload in uploads {
        let Manifest { suite, device, variant, .. } = &upload.manifest;
        lanes.entry([suite, device, variant].map(Clone::clone)).or_default().push(upload);
    }
    for lane in lanes.into_values().filter(|lane| lane.iter().any(|upload| upload.hides_passes)) {
        let tests = Arc::new(tests_of(&lane)?);
        let reached_end = reached_end(&Vec::from_iter(lane.iter().map(|upload| (upload.is_job_red, upload.summaries))));
        for (upload, _) in lane.into_iter().zip(reached_end).filter(|(upload, reached)| upload.hides_passes && *reached)
        {
            upload.manifest.passes_unless_named = Some(tests.clone());
        }
    }
    Ok(())
}

/// Every test that some run of the lane has executed.
fn tests_of(lane: &[&mut PastUpload]) -> Result<BTreeSet<String>> {
    let mut tests = BTreeSet::new();
    for upload in lane {
        let Ok(read) = bundle::read::<ReadError>("the bundle", File::open(&upload.bundle)?, |_| Ok(())) else {
            continue;
        };
        if let Some(cases) = read.report.devices.get(&None) {
            tests.extend((0..cases.len()).filter(|row| cases.status(*row) != Status::Skip).map(|row| cases.id(row)));
        }
    }
    tests.remove(Case::HARNESS);
    Ok(tests)
}

/// For each job, as whether it is red and its count of summaries, whether it ran all that the lane runs. A failure
/// skips the steps after it, and their tests have not passed. The last green job shows how many there are.
fn reached_end(jobs: &[(bool, usize)]) -> Vec<bool> {
    let first_green = jobs.iter().find(|(is_red, _)| !is_red).map(|(_, summaries)| *summaries);
    let mut usual = first_green.or(jobs.iter().map(|(_, summaries)| *summaries).max()).unwrap_or(0);
    let each = jobs.iter().map(|(is_red, summaries)| {
        usual = if *is_red { usual.max(*summaries) } else { *summaries };
        *summaries == usual
    });
    each.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_red_job_with_fewer_summaries_than_usual_did_not_reach_its_end() {
        let jobs = [(true, 1), (false, 2), (true, 2), (true, 1), (true, 1), (false, 1), (true, 1)];
        assert_eq!(super::reached_end(&jobs), [false, true, true, false, false, true, true]);
        assert_eq!(super::reached_end(&[(true, 1), (true, 2)]), [false, true]);
    }
}
