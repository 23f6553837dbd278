//! What only a lane's other runs can tell of one of them.

use super::past_run::{PastUpload, Skipped, Why};
use super::unnamed_passes;
use crate::model::Manifest;
use anyhow::Result;
use std::collections::BTreeMap;

/// The uploads that count, in the order in which their jobs ended, and the jobs that do not.
pub fn compare_within_lanes(uploads: Vec<PastUpload>) -> Result<(Vec<PastUpload>, Vec<Skipped>)> {
    let mut lanes = BTreeMap::<[Option<String>; 3], Vec<PastUpload>>::new();
    for upload in uploads {
        let Manifest { suite, device, variant, .. } = &upload.manifest;
        lanes.entry([suite, device, variant].map(Clone::clone)).or_default().push(upload);
    }
    let (mut kept, mut skipped) = (Vec::new(), Vec::new());
    for mut lane in lanes.into_values() {
        // A newer push or another job's failure cancels a job, and that says nothing. So does its time limit, and that does.
        let longest = lane.iter().filter(|upload| !upload.is_cancelled).map(PastUpload::duration).max();
        let was_interrupted =
            |upload: &mut PastUpload| upload.is_cancelled && longest.is_none_or(|longest| upload.duration() <= longest);
        skipped.extend(lane.extract_if(.., was_interrupted).map(|upload| upload.skipped(Why::Cancelled)));
        lane.sort_by_key(|upload| upload.ended);
        unnamed_passes::infer(&mut lane)?;
        kept.extend(lane);
    }
    kept.sort_by_key(|upload| (upload.ended, upload.manifest.job));
    Ok((kept, skipped))
}
