//! `.github/kernelwatch.toml`. Every key is optional; docs/settings.md describes them.

mod canary;
pub mod expectation;
mod file;
mod harness;
mod policy;
mod probing;
mod read;
mod rename;

pub use canary::{Api, CanarySettings, Metric, Tolerance};
pub use file::{Settings, SettingsError, SettingsPart};
pub use harness::HarnessPatterns;
pub use policy::{CommentWhen, Policy};
pub use probing::{Library, ProbeSettings, Toolkit};
pub use read::ReadSettings;
