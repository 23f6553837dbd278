//! Finds OpenCL devices and asks about them.

use crate::canary::device::Description;
use crate::model::Api;
use anyhow::{Result, bail, ensure};
use cl3::device::*;
use cl3::types::{cl_device_id, cl_device_info};

const DRIVERS: &str = "the GPU's OpenCL driver (NVIDIA's driver, intel-opencl-icd, rocm-opencl-runtime or \
                       mesa-opencl-icd), or pocl-opencl-icd to run on the processor";

#[derive(Clone, Copy)]
pub struct Info(pub cl_device_id);

impl Info {
    pub fn all() -> Result<Vec<Self>> {
        if let Err(error) = cl3::load_library() {
            bail!(
                "no OpenCL library could be loaded; install a loader (ocl-icd-libopencl1 on Debian) and {DRIVERS}: {error}"
            );
        }
        // The loader reports having no platform as an error, and one broken platform must not hide the others.
        let platforms = cl3::platform::get_platform_ids().unwrap_or_default();
        let devices = platforms.into_iter().flat_map(|platform| get_device_ids(platform, CL_DEVICE_TYPE_ALL));
        let devices: Vec<Self> = devices.flatten().map(Self).collect();
        ensure!(!devices.is_empty(), "no OpenCL device was found; install {DRIVERS}, and check with clinfo");
        Ok(devices)
    }

    pub fn description(&self) -> Description {
        Description {
            api: Api::OpenCl,
            name: self.text(CL_DEVICE_NAME),
            software: format!("driver {}, {}", self.text(CL_DRIVER_VERSION), self.text(CL_DEVICE_VERSION)),
            is_gpu: self.number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU != 0,
        }
    }

    pub fn has(&self, extension: &str) -> bool {
        self.text(CL_DEVICE_EXTENSIONS).split_whitespace().any(|name| name == extension)
    }

    pub fn major_version(&self) -> u32 {
        self.text(CL_DEVICE_VERSION).split([' ', '.']).nth(1).and_then(|major| major.parse().ok()).unwrap_or(1)
    }

    /// Zero if the device does not know the query.
    pub fn number(&self, query: cl_device_info) -> u64 {
        let bytes = get_device_data(self.0, query).unwrap_or_default();
        let narrow = || bytes.as_slice().try_into().map(u32::from_ne_bytes).map_or(0, u64::from);
        bytes.as_slice().try_into().map_or_else(|_| narrow(), u64::from_ne_bytes)
    }

    fn text(&self, query: cl_device_info) -> String {
        let bytes = get_device_data(self.0, query).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']).to_owned()
    }
}
