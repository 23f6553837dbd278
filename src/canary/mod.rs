//! The canary: a numerics suite for OpenCL and CUDA. docs/canary.md describes its tests.

mod bench;
mod checks;
mod cuda;
mod device;
mod finding;
mod functions;
mod inputs;
mod number;
mod opencl;
mod promises;
mod sources;
mod suite;

pub use cuda::{device_names as cuda_device_names, nvrtc_version};
pub use device::{Description, Device};
pub use suite::Suite;

use crate::model::Api;
use anyhow::Result;
use std::path::Path;

/// CUDA where NVIDIA's driver is installed, working or not: falling back to a processor's OpenCL
/// would turn a broken GPU green.
pub fn default_api() -> Api {
    if cuda::is_installed() { Api::Cuda } else { Api::OpenCl }
}

/// An API's devices, at least one. `nvrtc` is the library to use, or its folder.
pub fn list(api: Api, nvrtc: Option<&Path>) -> Result<Vec<Description>> {
    match api {
        Api::OpenCl => opencl::list(),
        Api::Cuda => cuda::list(nvrtc),
    }
}

/// Opens the device with this number or with this in its name, or else the first GPU.
pub fn open(api: Api, wanted: Option<&str>, nvrtc: Option<&Path>) -> Result<Box<dyn Device>> {
    Ok(match api {
        Api::OpenCl => Box::new(opencl::OpenCl::open(wanted)?),
        Api::Cuda => Box::new(cuda::Cuda::open(wanted, nvrtc)?),
    })
}

/// The variables that turn drivers' compile caches off. The canary's programs never repeat, so a
/// cache could only grow.
pub const NO_CACHE: [(&str, &str); 5] = [
    ("CUDA_CACHE_DISABLE", "1"),
    ("POCL_KERNEL_CACHE", "0"),
    ("NEO_CACHE_PERSISTENT", "0"),
    ("AMD_COMGR_CACHE", "0"),
    ("MESA_SHADER_CACHE_DISABLE", "true"),
];
