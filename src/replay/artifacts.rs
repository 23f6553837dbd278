//! The reports in a workflow run's artifacts, and the jobs that made them. GitHub does not say which did.

use crate::formats::survey::{self, Content};
use crate::formats::{Harness, ReadError, bundle};
use crate::github::actions::{Artifact, Job};
use crate::model::limits;
use crate::model::{ReadSettings, words};
use anyhow::{Result, ensure};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use zip::ZipArchive;

pub const MOST_BYTES: u64 = 256 << 20;
/// Under any other name, a larger artifact is taken for a build.
const MOST_UNNAMED_BYTES: u64 = 2 << 20;

patterns! {
    NAME_OF_REPORTS = r"(?i)test|report|result|junit|xunit|xml|kernelwatch";
    REPORT_FILE = r"(?i)\.(?:xml|json|csv|qpa|log|txt)(?:\.gz)?$";
    /// CMake and CTest keep these beside a report. The log has the same, or more.
    BY_PRODUCT = r"(?:^|/)(?:Testing/Temporary|CMakeFiles)/";
}

pub fn may_hold_reports(artifact: &Artifact) -> bool {
    let most = if NAME_OF_REPORTS.is_match(&artifact.name) { MOST_BYTES } else { MOST_UNNAMED_BYTES };
    !artifact.expired && artifact.size_in_bytes <= most
}

/// The job that made an artifact, if the signs leave only one. `uploaded` gives the artifacts that a job's log names.
pub fn owner<'j, 'u>(
    artifact: &Artifact,
    jobs: &[&'j Job],
    uploaded: impl Fn(&Job) -> &'u [String],
) -> Option<&'j Job> {
    let name = artifact.name.to_lowercase();
    let shared_words =
        |job: &Job| words(&job.name.to_lowercase()).filter(|word| words(&name).any(|own| own == *word)).count();
    let signs: [&dyn Fn(&Job) -> usize; 5] = [
        &|job| usize::from(artifact.job() == Some(job.id)),
        &|job| usize::from(uploaded(job).contains(&artifact.name)),
        &|job| usize::from(artifact.created_at.is_some_and(|created| job.was_running_at(created))),
        // A log that names other artifacts would have named this one.
        &|job| usize::from(uploaded(job).is_empty()),
        &shared_words,
    ];
    let mut left = jobs.to_vec();
    for sign in signs {
        let best = left.iter().map(|job| sign(job)).max();
        left.retain(|job| Some(sign(job)) == best);
    }
    if let [only] = left[..] { Some(only) } else { None }
}

#[derive(Default)]
pub struct Unpacked {
    pub reports: Vec<(Harness, PathBuf)>,
    /// Those that the action left.
    pub bundles: Vec<File>,
}

impl Unpacked {
    pub fn is_empty(&self) -> bool {
        self.reports.is_empty() && self.bundles.is_empty()
    }

    /// Adds what an artifact holds. Each report gets a folder of its own, inside `folder`.
    pub fn add(&mut self, artifact: &Artifact, mut file: File, folder: &Path, settings: &ReadSettings) -> Result<()> {
        if artifact.job().is_some() {
            self.bundles.extend(bundle::in_artifact(&artifact.name, file, MOST_BYTES)?);
            return Ok(());
        }
        // A single file can be uploaded as it is, under its own name.
        if !bundle::is_bundle(&mut file)? {
            return self.add_file(&artifact.name, file, folder, settings);
        }
        let mut zip = ZipArchive::new(file).map_err(|error| ReadError::unreadable(&artifact.name, error))?;
        let is_within_limits = zip.len() <= limits::FILES
            && zip.decompressed_size().is_none_or(|size| size <= u128::from(limits::UNPACKED_BYTES));
        ensure!(is_within_limits, "{}: over the limit of 10,000 files or 2 GiB unpacked", artifact.name);
        for index in 0..zip.len() {
            let entry = zip.by_index(index)?;
            let path = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            self.add_file(&path, entry, folder, settings)?;
        }
        Ok(())
    }

    fn add_file(&mut self, path: &str, file: impl Read, folder: &Path, settings: &ReadSettings) -> Result<()> {
        let Some(name) = Path::new(path).file_name() else { return Ok(()) };
        if !REPORT_FILE.is_match(path) || BY_PRODUCT.is_match(path) {
            return Ok(());
        }
        let own_folder = tempfile::tempdir_in(folder)?;
        let mut copy = File::create_new(own_folder.path().join(name))?;
        io::copy(&mut file.take(limits::UNPACKED_BYTES), &mut copy).and_then(|_| copy.rewind())?;
        if let Content::Tests { harness, is_empty: false } = survey::content(copy, settings) {
            self.reports.push((harness, own_folder.keep().join(name)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::Timestamp;

    #[test]
    fn an_artifact_goes_to_the_one_job_that_the_signs_leave() {
        let at = |second| Timestamp::from_second(second).ok();
        let job = |id, name: &str, ended| Job {
            id,
            name: name.into(),
            started_at: at(0),
            completed_at: at(ended),
            ..Job::default()
        };
        let jobs = [job(1, "test (h100)", 50), job(2, "test (mi300)", 90), job(3, "lint", 50)];
        let named = ["out".to_owned()];
        let owner = |name: &str, created| {
            let artifact = Artifact { name: name.into(), created_at: at(created), ..Artifact::default() };
            owner(&artifact, &Vec::from_iter(&jobs), |job| if job.id == 3 { &named } else { &[] }).map(|job| job.id)
        };
        assert_eq!([owner("kernelwatch-2-1-abc", 10), owner("out", 10), owner("a", 80)], [Some(2), Some(3), Some(2)]);
        assert_eq!([owner("junit-H100", 10), owner("test-results", 10)], [Some(1), None]);
    }
}
