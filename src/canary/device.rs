//! What the checks need from an API.

use super::promises::Promises;
use crate::model::Api;
use anyhow::{Result, bail};

/// The size of every work-group. Kernels have it as `GROUP`.
pub const GROUP: usize = 64;

/// What only some devices or toolkits have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    /// The f16 version of the function with this name.
    Half(&'static str),
    F64,
    Bf16,
    Subgroups,
    Atomics64,
    TensorCoresF16,
    TensorCoresBf16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Contraction {
    Default,
    On,
    Off,
}

/// One way to build one kernel file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Build {
    /// Without its extension.
    pub file: &'static str,
    /// The macro that chooses a part of the file.
    pub variant: String,
    pub contraction: Contraction,
}

impl Build {
    pub fn new(file: &'static str, variant: impl ToString) -> Self {
        Self { file, variant: variant.to_string().to_uppercase(), contraction: Contraction::Default }
    }
}

#[derive(Debug, Clone)]
pub struct Description {
    pub api: Api,
    pub name: String,
    /// The versions of the driver and the compiler.
    pub software: String,
    pub is_gpu: bool,
}

pub trait Device {
    fn description(&self) -> &Description;

    fn promises(&self, flags: &[String]) -> Promises;

    /// Why the feature cannot be tested, if so.
    fn lacks(&self, feature: Feature, flags: &[String]) -> Option<String>;

    fn compile(&self, text: &str, build: &Build, flags: &[String]) -> Result<Box<dyn Program + '_>>;
}

pub trait Program {
    /// Runs a kernel whose arguments are the inputs and then the output, which it also starts from.
    /// `threads` is a multiple of `GROUP`.
    fn launch(&self, kernel: &str, inputs: &[Vec<u8>], output: &mut [u8], threads: usize) -> Result<()>;
}

/// The position of the device that is wanted by its number or a part of its name, or else of the first GPU.
pub fn choose(devices: &[Description], wanted: Option<&str>) -> Result<usize> {
    let Some(wanted) = wanted else {
        return Ok(devices.iter().position(|device| device.is_gpu).unwrap_or(0));
    };
    let numbered = wanted.parse().ok().filter(|number| *number < devices.len());
    // A short number that is too high must not choose the "H100" that happens to contain it.
    let is_name = wanted.len() > 2 || wanted.parse::<usize>().is_err();
    let named = |device: &Description| is_name && device.name.to_lowercase().contains(&wanted.to_lowercase());
    match numbered.or_else(|| devices.iter().position(named)) {
        Some(position) => Ok(position),
        None => {
            let known: Vec<String> = (0..).zip(devices).map(|(at, device)| format!("{at}: {}", device.name)).collect();
            bail!("no device matches {wanted:?}; the devices are {}", known.join(", "))
        }
    }
}

/// Calls a function when dropped. Drivers refuse to release things once a device is lost, and that
/// must not hide the first error, so the result is ignored.
pub struct Release<T, F: FnMut() -> T>(pub F);

impl<T, F: FnMut() -> T> Drop for Release<T, F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_preferred_and_a_wanted_device_is_never_replaced() {
        let devices = [("pthread-Xeon 2.0", false), ("NVIDIA H200", true), ("RTX 4090", true)].map(|(name, is_gpu)| {
            Description { api: Api::OpenCl, name: name.to_owned(), software: String::new(), is_gpu }
        });
        let chosen = [None, Some("0"), Some("h200"), Some("4090"), Some("4"), Some("arc")];
        assert_eq!(
            chosen.map(|wanted| choose(&devices, wanted).ok()),
            [Some(1), Some(0), Some(1), Some(2), None, None]
        );
    }
}
