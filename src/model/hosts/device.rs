//! A device as one probe tool saw it.

use serde::Serialize;

/// The way that a suite reaches a device. Where none is named, the first that sees a card speaks for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Backend {
    Cuda,
    Hip,
    #[value(alias = "level_zero")]
    LevelZero,
    Opencl,
    Vulkan,
    #[value(skip)]
    Other,
}

impl Backend {
    /// The backend that a variant or a device selector mentions.
    pub fn named_in(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase().replace("level_zero", "l0").replace("level-zero", "l0");
        let mut named = words(&text).filter_map(|word| match word {
            "cuda" => Some(Self::Cuda),
            "hip" | "rocm" => Some(Self::Hip),
            "l0" => Some(Self::LevelZero),
            "opencl" => Some(Self::Opencl),
            "vulkan" => Some(Self::Vulkan),
            _ => None,
        });
        named.next().filter(|first| named.all(|other| other == *first))
    }
}

/// In the order that they are believed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Tool {
    #[strum(to_string = "nvidia-smi")]
    NvidiaQuery,
    NvidiaSmi,
    #[strum(to_string = "nvidia-smi")]
    NvidiaList,
    Nvcc,
    Rocminfo,
    Hipconfig,
    AmdSmi,
    RocmSmi,
    Clinfo,
    SyclLs,
    Icpx,
    XpuSmi,
    Vulkaninfo,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vendor {
    Nvidia,
    Amd,
    Intel,
    Other,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Device {
    pub tool: Tool,
    pub backend: Backend,
    pub name: String,
    pub arch: Option<String>,
    pub driver: Option<String>,
    /// OpenCL's platform, or Vulkan's name for the driver.
    pub platform: Option<String>,
    pub uuid: Option<String>,
    /// False for a CPU or an emulator.
    pub is_gpu: bool,
    /// Its MIG instances, as far as the job can see them.
    pub slices: Vec<Slice>,
}

/// A part of an NVIDIA card that works as a device of its own.
#[derive(Debug, Clone, PartialEq)]
pub struct Slice {
    /// Such as `1g.10gb`.
    pub profile: String,
    pub uuid: String,
}

patterns! {
    /// PoCL's prefix and Mesa's brackets change with the driver's version.
    UNSTABLE = r"^(?:pthread|cpu|basic)-[a-z0-9_-]*-|\([^()]*\)|@.*|(?i)data center";
    NOISE = r"^(?:nvidia|amd|intel|geforce|tesla|instinct|radeon|graphics|gpu|cpu|processor|device|\d+gb|hbm\w*)$";
    /// What AMD's tools say of a card that is newer than their tables: a fixed name, its PCI id or its architecture.
    PLACEHOLDER = r"(?i)^(?:(?:AMD )?Radeon ?(?:\(TM\) )?Graphics(?: \(.*\))?|0x[0-9a-f]{4}|gfx\S+)$";
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

impl Device {
    pub fn gpu(tool: Tool, backend: Backend, name: &str) -> Self {
        Self {
            tool,
            backend,
            name: name.trim().to_owned(),
            arch: None,
            driver: None,
            platform: None,
            uuid: None,
            is_gpu: true,
            slices: Vec::new(),
        }
    }

    /// A name for lanes that outlives upgrades: `h100`, `arc-a750`. A name that the tool cut short has none.
    pub fn stable_name(&self) -> Option<String> {
        let plain = UNSTABLE.replace_all(&self.name, " ").to_ascii_lowercase();
        let telling: Vec<&str> = words(&plain).filter(|word| !NOISE.is_match(word)).collect();
        let name = if telling.is_empty() { words(&plain).collect() } else { telling }.join("-");
        (!name.is_empty() && !self.name.ends_with("...")).then_some(name)
    }

    pub fn has_placeholder_name(&self) -> bool {
        PLACEHOLDER.is_match(&self.name)
    }

    /// A CPU is as good as its driver, so there the platform decides.
    pub fn vendor(&self) -> Vendor {
        let name = if self.is_gpu { &self.name } else { "" };
        let text =
            format!("{name} {} {}", self.platform.as_deref().unwrap_or_default(), self.tool).to_ascii_lowercase();
        let vendor = words(&text).find_map(|word| match word {
            "nvidia" => Some(Vendor::Nvidia),
            "amd" | "radeon" | "rocm" | "rocminfo" => Some(Vendor::Amd),
            "intel" | "xpu" => Some(Vendor::Intel),
            _ => None,
        });
        vendor.unwrap_or(Vendor::Other)
    }

    /// Whether a lane's device name, such as `h100-nightly`, `gfx90a` or `pocl`, means this one.
    pub fn answers_to(&self, lane_device: &str) -> bool {
        let platform = self.platform.as_deref().unwrap_or_default().replace("Portable Computing Language", "pocl");
        let kind = if self.is_gpu { "gpu" } else { "cpu" };
        let known = format!("{} {} {platform} {kind}", self.name, self.arch.as_deref().unwrap_or_default());
        let (known, asked) = (known.to_ascii_lowercase(), lane_device.to_ascii_lowercase());
        let within = |part: &str, whole: &str| words(part).all(|word| words(whole).any(|other| other == word));
        within(&asked, &known) || self.stable_name().is_some_and(|name| within(&name, &asked))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stable_name_has_no_vendor_and_no_version() {
        for (name, stable) in [
            ("NVIDIA H100 80GB HBM3", Some("h100")),
            ("NVIDIA H100 PCIe", Some("h100-pcie")),
            ("Intel(R) Arc(TM) A750 Graphics", Some("arc-a750")),
            ("Intel(R) Data Center GPU Max 1100", Some("max-1100")),
            ("AMD Radeon RX 7900 XTX (RADV NAVI31)", Some("rx-7900-xtx")),
            ("AMD Radeon Graphics", Some("amd-radeon-graphics")),
            ("llvmpipe (LLVM 19.1.7, 256 bits)", Some("llvmpipe")),
            ("pthread-skylake-avx512-AMD EPYC", Some("epyc")),
            ("cpu-skylake-avx512-AMD EPYC", Some("epyc")),
            ("NVIDIA GeForce RTX 30...", None),
        ] {
            assert_eq!(Device::gpu(Tool::Clinfo, Backend::Opencl, name).stable_name().as_deref(), stable);
        }
    }
}
