//! CUDA: NVRTC compiles the kernels and the driver runs them. The few functions needed are bound
//! here, since cudarc cannot be told which NVRTC to load and panics at a missing one.

/// Declares a struct of C functions, each returning a status, that are looked up in a library.
macro_rules! bindings {
    ($name:ident { $($function:ident($($argument:ty),*);)* }) => {
        #[allow(non_snake_case, reason = "they have the library's names")]
        struct $name {
            $($function: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)*
        }

        impl $name {
            /// The library is never unloaded: NVIDIA's leave threads and exit handlers behind.
            fn bind(library: libloading::Library) -> anyhow::Result<Self> {
                use anyhow::Context;
                let library = std::mem::ManuallyDrop::new(library);
                Ok(Self {$(
                    // SAFETY: the signature is the one in NVIDIA's header, and the library stays loaded.
                    $function: *unsafe { library.get(stringify!($function)) }
                        .context(concat!("it is too old to have ", stringify!($function)))?,
                )*})
            }
        }
    };
}

mod driver;
mod locate;
mod nvrtc;

use super::device::{Build, Contraction, Description, Device, Feature, Program, choose};
use super::promises::{Promises, nvrtc_option};
use crate::model::Api;
use anyhow::{Context, Result};
use driver::{Driver, Gpu};
use nvrtc::Nvrtc;
use std::path::Path;

pub use driver::is_installed;

/// The functions that cuda_fp16.h has, besides tanh from 12.8.
const HALF_FUNCTIONS: [&str; 11] =
    ["exp", "exp2", "exp10", "log", "log2", "log10", "sin", "cos", "rsqrt", "sqrt", "divide"];

/// Those that CUDA shows to this process, in its order. It needs no NVRTC.
pub fn device_names() -> Result<Vec<String>> {
    Ok(Driver::load()?.gpus()?.into_iter().map(|gpu| gpu.name).collect())
}

pub fn list(nvrtc: Option<&Path>) -> Result<Vec<Description>> {
    let driver = Driver::load()?;
    let (gpus, nvrtc) = (driver.gpus()?, Nvrtc::load(nvrtc)?);
    Ok(gpus.iter().map(|gpu| describe(gpu, &driver, &nvrtc)).collect())
}

pub fn nvrtc_version(nvrtc: Option<&Path>) -> Result<String> {
    let (major, minor) = Nvrtc::load(nvrtc)?.version;
    Ok(format!("{major}.{minor}"))
}

fn describe(gpu: &Gpu, driver: &Driver, nvrtc: &Nvrtc) -> Description {
    let ((major, minor), (driver_major, driver_minor)) = (nvrtc.version, driver.version);
    let software = format!("sm_{}, driver for CUDA {driver_major}.{driver_minor}, NVRTC {major}.{minor}", gpu.arch);
    Description { api: Api::Cuda, name: gpu.name.clone(), software, is_gpu: true }
}

pub struct Cuda {
    driver: Driver,
    nvrtc: Nvrtc,
    description: Description,
    /// Such as `sm_90`.
    target: String,
}

impl Cuda {
    pub fn open(wanted: Option<&str>, nvrtc: Option<&Path>) -> Result<Self> {
        let driver = Driver::load()?;
        let (gpus, nvrtc) = (driver.gpus()?, Nvrtc::load(nvrtc)?);
        let mut descriptions: Vec<Description> = gpus.iter().map(|gpu| describe(gpu, &driver, &nvrtc)).collect();
        let chosen = choose(&descriptions, wanted)?;
        let (gpu, description) = (&gpus[chosen], descriptions.swap_remove(chosen));
        let target = target(gpu.arch, &nvrtc.archs()?)
            .with_context(|| format!("{} needs an older NVRTC ({})", description.name, description.software))?;
        driver.enter(gpu)?;
        Ok(Self { driver, nvrtc, description, target })
    }
}

/// Machine code where NVRTC knows the GPU, so that the toolkit's assembler is tested too. For a
/// newer GPU, PTX that the driver finishes.
fn target(arch: i32, supported: &[i32]) -> Option<String> {
    let best = supported.iter().filter(|known| **known <= arch).max()?;
    Some(if *best == arch { format!("sm_{best}") } else { format!("compute_{best}") })
}

fn own_target(flags: &[String]) -> Option<&str> {
    nvrtc_option(flags, "arch").or_else(|| nvrtc_option(flags, "gpu-architecture"))
}

impl Device for Cuda {
    fn description(&self) -> &Description {
        &self.description
    }

    fn promises(&self, flags: &[String]) -> Promises {
        Promises::cuda(flags)
    }

    fn lacks(&self, feature: Feature, flags: &[String]) -> Option<String> {
        let (major, minor) = self.nvrtc.version;
        let needed = match feature {
            Feature::F64 | Feature::Subgroups | Feature::Atomics64 => return None,
            Feature::Half(name) if !(HALF_FUNCTIONS.contains(&name) || name == "tanh" && (major, minor) >= (12, 8)) => {
                return Some(format!("CUDA {major}.{minor} has no half version of this function"));
            }
            Feature::Half(_) if self.nvrtc.headers.is_none() => {
                return Some(format!(
                    "cuda_fp16.h of CUDA {major}.{minor} was not found; set CUDA_PATH to that toolkit"
                ));
            }
            Feature::Half(_) => 53,
            Feature::TensorCoresF16 => 75,
            Feature::Bf16 | Feature::TensorCoresBf16 => 80,
        };
        let target = own_target(flags).unwrap_or(&self.target);
        let arch: u32 = target.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()?;
        (arch < needed).then(|| format!("it needs sm_{needed}, and the target is {target}"))
    }

    fn compile(&self, text: &str, build: &Build, flags: &[String]) -> Result<Box<dyn Program + '_>> {
        let mut options = flags.to_vec();
        if build.contraction != Contraction::Default {
            options.retain(|flag| nvrtc_option(std::slice::from_ref(flag), "fmad").is_none());
            options.push(format!("--fmad={}", build.contraction == Contraction::On));
        }
        if own_target(flags).is_none() {
            options.push(format!("--gpu-architecture={}", self.target));
        }
        options.extend(self.nvrtc.headers.iter().map(|folder| format!("--include-path={}", folder.display())));
        Ok(Box::new(self.driver.load_module(&self.nvrtc.compile(text, &options)?)?))
    }
}

#[cfg(test)]
mod tests {
    use super::target;

    #[test]
    fn a_gpu_newer_than_nvrtc_gets_ptx_and_an_older_one_nothing() {
        let targets = [90, 120, 70].map(|arch| target(arch, &[75, 80, 90]));
        assert_eq!(targets, [Some("sm_90".to_owned()), Some("compute_90".to_owned()), None]);
    }
}
