//! What a failure's message says of the device.

patterns! {
    ABSENT = concat!(
        // CUDA and HIP
        r"(?i)no (?:CUDA|ROCm)-capable device|(?:cuda|hip)_?Error_?(?:No_?Device|Insufficient_?Driver|Devices?_?Unavailable)",
        r"|cuda_?Error_?(?:System_?(?:Driver_?Mismatch|Not_?Ready)|Compat_?Not_?Supported_?On_?Device|Stub_?Library)",
        r"|driver version is insufficient|CUDA-capable device\S* \S+ busy or unavailable|CUDA driver is a stub library",
        r"|unsupported display driver / cuda driver|forward compatibility was attempted|\d: system not yet initialized",
        r"|Driver/library version mismatch|LIB_RM_VERSION_MISMATCH|communicate with the NVIDIA driver",
        r"|libcuda\.so[.\d]*: cannot open shared object|ROCk module is NOT loaded",
        r"|Failed to initialize NVML|Driver_? ?Not_? ?Loaded|Unable to open /dev/kfd",
        // XLA, and any program's own check
        r"|No visible GPU devices|\bno GPUs? (?:were |was )?(?:found|detected)",
        // PyTorch
        r"|No (?:CUDA GPUs|HIP GPUs|XPU devices) are available|Found no NVIDIA driver|driver on your system is too old",
        r"|CUDA driver initialization failed|CUDA unknown error - this may be due to an incorrectly set up",
        r"|torch\.cuda\.is_available\(\) is False|XPU device count is zero|Unexpected error from (?:cuda|hip)GetDeviceCount",
        // Triton and ggml
        r"|\b0 active drivers \(|ggml_vulkan: No devices found|ggml_cuda_init: failed to initialize",
        // SYCL, Level Zero and OpenCL
        r"|No device of requested type|DEVICE_NOT_(?:FOUND|AVAILABLE)|PLATFORM_NOT_FOUND_KHR|zeInit\w*\W.{0,60}UNINITIALIZED",
        r"|GetDeviceIDs failed\W+CL_DEVICE_NOT_FOUND|clGetPlatformIDs\W.{0,30}-1001\b",
        r"|can ?not find preferred GPU platform|No (?:OpenCL|Vulkan|SYCL)\S* (?:platform|device|GPU)s? (?:were )?(?:found|available)",
        // Vulkan
        r"|Error_?Incompatible_?Driver|Found no drivers|Failed to detect any valid GPUs|failed to find GPUs with Vulkan",
        r"|(?:CreateInstance|EnumeratePhysicalDevices).{0,80}Error_?Initialization_?Failed",
    );
    /// After these, CUDA and HIP fail every later call in the process.
    POISONED = concat!(
        r"(?i)illegal (?:memory access|instruction) was encountered|device-side assert triggered|unspecified launch failure",
        r"|launch timed out and was terminated|Memory access fault by GPU|HSA_STATUS_ERROR_(?:MEMORY_APERTURE|EXCEPTION)",
        r"|(?:CUDA|HIP).{0,80}(?:misaligned address|hardware stack error|invalid program counter|global/shared address space)",
        r"|(?:cuda|hip)_?Error_?(?:Illegal_?(?:Address|Instruction)|Assert|Launch_?(?:Fail|Time)|Misaligned_?Address",
        r"|Hardware_?Stack|Invalid_?(?:Pc|Address_?Space)|Contained|External_?Device|Mps_?Client_?Terminated)",
    );
    /// A test of error handling names the error that it wanted.
    WANTED = r"(?i-u)\b(?:expected|should (?:return|be|fail with))[ :]+\w*$";
}

/// Raise it when the patterns change, so that stored runs are searched again.
pub const PATTERNS_VERSION: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeviceError {
    /// There was no usable device to begin with.
    Absent,
    /// The device hung or went away.
    Lost,
    /// A kernel faulted, and left its context unusable.
    Poisoned,
}

impl DeviceError {
    /// `is_lost` tells whether it has one of the texts that mean a lost device.
    pub fn in_message(message: &str, is_lost: impl FnOnce() -> bool) -> Option<Self> {
        let is_reported = |found: regex::Match<'_>| {
            let lead = &message[message.floor_char_boundary(found.start().saturating_sub(60))..found.start()];
            // The OpenCL conformance tests print a test's own -1 as this error, with the place that it came from.
            let is_minus_one = found.as_str() == "DEVICE_NOT_FOUND" && message[found.end()..].starts_with(" from ");
            !WANTED.is_match(lead) && !is_minus_one && !is_quoted_source(message, found.start())
        };
        if ABSENT.find_iter(message).any(is_reported) {
            return Some(Self::Absent);
        }
        if is_lost() {
            return Some(Self::Lost);
        }
        POISONED.find_iter(message).any(is_reported).then_some(Self::Poisoned)
    }
}

/// Whether a place in a pytest traceback is in the source that it quotes, and not in the exception.
fn is_quoted_source(message: &str, at: usize) -> bool {
    let line = &message[message[..at].rfind('\n').map_or(0, |end| end + 1)..];
    (line.starts_with("    ") || line.starts_with(">   ")) && message[at..].contains("\nE   ")
}

#[cfg(test)]
mod tests {
    use super::DeviceError::{Absent, Lost, Poisoned};
    use crate::model::Policy;

    #[test]
    fn each_api_s_spelling_is_known() {
        let policy = Policy::default();
        for (message, error) in [
            ("RuntimeError: No CUDA GPUs are available", Some(Absent)),
            ("Found no NVIDIA driver on your system.", Some(Absent)),
            ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", Some(Absent)),
            ("CUDA driver version is insufficient for CUDA runtime version", Some(Absent)),
            ("Failed to initialize NVML: Driver/library version mismatch", Some(Absent)),
            ("cuInit: CUDA_ERROR_NO_DEVICE", Some(Absent)),
            ("HIP error: no ROCm-capable device is detected", Some(Absent)),
            ("what():  No device of requested type 'info::device_type::gpu' available.", Some(Absent)),
            ("clGetPlatformIDs failed: PLATFORM_NOT_FOUND_KHR", Some(Absent)),
            ("clGetDeviceIDs: CL_DEVICE_NOT_FOUND", Some(Absent)),
            ("vk::createInstance: ErrorIncompatibleDriver", Some(Absent)),
            ("vkQueueSubmit: VK_ERROR_DEVICE_LOST", Some(Lost)),
            ("CUDA error: device-side assert triggered", Some(Poisoned)),
            ("HIP error: an illegal memory access was encountered", Some(Poisoned)),
            ("cuCtxSynchronize: CUDA_ERROR_ILLEGAL_ADDRESS", Some(Poisoned)),
            ("Unexpected error from cudaGetDeviceCount(). Error 304: OS call failed", Some(Absent)),
            ("RuntimeError: 0 active drivers ([]). There should only be one.", Some(Absent)),
            ("ggml_vulkan: No devices found.", Some(Absent)),
            ("ERROR: clGetDeviceIDs failed! (CL_DEVICE_NOT_FOUND from harness.cpp:4)", Some(Absent)),
            ("ERROR: ThreadPool_Do: TestHalf failed\n! (CL_DEVICE_NOT_FOUND from half.cpp:667)", None),
            ("def test():\n    need('No CUDA GPUs are available')\n>   assert a\nE   assert 0", None),
            (">   init()\nE   RuntimeError: No CUDA GPUs are available", Some(Absent)),
            ("FAILED_PRECONDITION: No visible GPU devices.", Some(Absent)),
            ("error: no GPUs found", Some(Absent)),
            ("Attempting to deserialize object on a CUDA device but torch.cuda.is_available() is False.", Some(Absent)),
            ("clGetPlatformIDs failed: -1001", Some(Absent)),
            ("Failed to initialize NVML: Unknown Error", Some(Absent)),
            ("pynvml.NVMLError_DriverNotLoaded: Driver Not Loaded", Some(Absent)),
            ("Unable to open /dev/kfd read-write: No such file or directory", Some(Absent)),
            ("what():  failed to find GPUs with Vulkan support!", Some(Absent)),
            ("CUDA out of memory", None),
            ("Illegal instruction (core dumped)", None),
            ("load of misaligned address 0x7", None),
            ("expected CL_DEVICE_NOT_FOUND, got CL_SUCCESS", None),
        ] {
            assert_eq!(policy.device_error(message), error, "{message}");
        }
    }
}
