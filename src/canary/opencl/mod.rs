//! OpenCL, through the system's loader.

mod context;
mod error;
mod info;

use super::device::{Build, Contraction, Description, Device, Feature, Program, choose};
use super::number::Type;
use super::promises::Promises;
use anyhow::{Result, ensure};
use cl3::device::*;
use context::Context;
use info::Info;

pub fn list() -> Result<Vec<Description>> {
    Ok(Info::all()?.iter().map(Info::description).collect())
}

/// NVIDIA's driver, or any of Linux's render nodes.
fn has_gpu() -> bool {
    let mut nodes = std::fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    nodes.any(|node| node.file_name().to_string_lossy().starts_with("renderD")) || super::cuda::is_installed()
}

pub struct OpenCl {
    info: Info,
    description: Description,
    context: Context,
}

impl OpenCl {
    pub fn open(wanted: Option<&str>) -> Result<Self> {
        let all = Info::all()?;
        let info = all[choose(&all.iter().map(Info::description).collect::<Vec<_>>(), wanted)?];
        let description = info.description();
        // Otherwise a GPU whose driver broke would stay green on the strength of the processor's.
        ensure!(
            description.is_gpu || wanted.is_some() || !has_gpu(),
            "this machine has a GPU, but OpenCL lists none; install its OpenCL driver and check with clinfo, or test {} with --device 0",
            description.name
        );
        ensure!(info.number(CL_DEVICE_ENDIAN_LITTLE) != 0, "{} is not a little-endian device", description.name);
        Ok(Self { info, description, context: Context::new(info.0)? })
    }
}

impl Device for OpenCl {
    fn description(&self) -> &Description {
        &self.description
    }

    fn promises(&self, flags: &[String]) -> Promises {
        let configs = [(Type::F16, CL_DEVICE_HALF_FP_CONFIG), (Type::F32, CL_DEVICE_SINGLE_FP_CONFIG)];
        let flushing = configs.into_iter().filter(|(_, config)| self.info.number(*config) & CL_FP_DENORM == 0);
        Promises::opencl(flags, &flushing.map(|(ty, _)| ty).collect::<Vec<Type>>())
    }

    fn lacks(&self, feature: Feature, _: &[String]) -> Option<String> {
        let extension = match feature {
            Feature::Half(_) => "cl_khr_fp16",
            Feature::F64 => "cl_khr_fp64",
            Feature::Atomics64 => "cl_khr_int64_base_atomics",
            Feature::Subgroups if self.info.has("cl_intel_subgroups") => return None,
            Feature::Subgroups
                if self.info.major_version() >= 3 && self.info.number(CL_DEVICE_MAX_NUM_SUB_GROUPS) > 0 =>
            {
                return None;
            }
            Feature::Subgroups => "cl_khr_subgroups",
            Feature::Bf16 => return Some("OpenCL C has no bf16 type".to_owned()),
            Feature::TensorCoresF16 | Feature::TensorCoresBf16 => {
                return Some("OpenCL C has no tensor core operations".to_owned());
            }
        };
        (!self.info.has(extension)).then(|| format!("the device does not have {extension}"))
    }

    fn compile(&self, text: &str, build: &Build, flags: &[String]) -> Result<Box<dyn Program + '_>> {
        let pragma = match build.contraction {
            Contraction::Default => "",
            Contraction::On => "#pragma OPENCL FP_CONTRACT ON\n",
            Contraction::Off => "#pragma OPENCL FP_CONTRACT OFF\n",
        };
        let (mut options, major) = (flags.join(" "), self.info.major_version());
        // The default language is 1.2, which has no sub-groups.
        if build.variant == "SUBGROUP" && major >= 2 && !options.contains("-cl-std=") {
            options += &format!(" -cl-std=CL{major}.0");
        }
        Ok(Box::new(self.context.compile(&format!("{pragma}{text}"), options.trim())?))
    }
}
