//! The settings' `[environment]` table: what to record beside what the probes find.

use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProbeSettings {
    /// Which tool gives `toolkit`, where it is not the device vendor's.
    pub toolkit: Option<Toolkit>,
    pub libraries: Vec<Library>,
    pub variables: Vec<String>,
    /// Patterns of the names of further variables whose values are masked.
    pub secrets: Vec<String>,
    /// Entries of `cmake_cache`.
    pub cmake: Vec<String>,
    pub cmake_cache: Option<PathBuf>,
    /// Each key's value is what its shell command prints.
    pub commands: BTreeMap<String, String>,
    /// A shell command that fails when the device is sick.
    pub health: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Toolkit {
    Nvcc,
    Hip,
    Icpx,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Library {
    #[serde(alias = "oneMKL")]
    Onemkl,
    #[serde(alias = "oneMath")]
    Onemath,
    #[serde(alias = "oneDNN")]
    Onednn,
}
