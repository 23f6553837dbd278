//! The secrets among this process's variables.

use super::git::git;
use crate::formats::secrets::{Masker, Rules};
use crate::model::{Manifest, Settings};
use anyhow::Result;

pub fn masker(settings: &Settings, manifest: &Manifest) -> Result<Masker> {
    // A shallow clone lacks most of the commits that its job knows of.
    let known =
        || manifest.commit.iter().chain(&manifest.base).chain(&manifest.ancestors).chain(&manifest.base_ancestors);
    let is_commit = |hash: &str| {
        // A partial clone would ask its server for an object that it lacks, and so give the value away.
        let here = ["-c", "protocol.allow=never", "cat-file", "-e", hash];
        known().any(|commit| commit.as_str() == hash) || git(&here).is_some()
    };
    let secret_names = settings.environment.as_ref().map_or(&[][..], |environment| &environment.secrets);
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    Masker::of_variables(
        variables,
        &Rules { secret_names, is_commit: &is_commit, exists: &|path| std::path::Path::new(path).exists() },
    )
}
