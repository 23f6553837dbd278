//! NVIDIA's driver library.

#![allow(unsafe_code, reason = "the driver is a C interface")]

use crate::canary::device::{GROUP, Program, Release};
use anyhow::{Context, Result, bail, ensure};
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

bindings!(Functions {
    cuInit(c_uint);
    cuGetErrorName(c_int, *mut *const c_char);
    cuDriverGetVersion(*mut c_int);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxSetCurrent(Handle);
    cuCtxSynchronize();
    cuModuleLoadData(*mut Handle, *const u8);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemcpyHtoD_v2(u64, *const u8, usize);
    cuMemcpyDtoH_v2(*mut u8, u64, usize);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle);
});

/// Calls a function of the driver, and names it and the reason if it fails.
macro_rules! call {
    ($driver:expr, $function:ident($($argument:expr),*)) => {
        $driver.check(stringify!($function), ($driver.functions.$function)($($argument),*))
    };
}

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
const COMPUTE_CAPABILITY_MINOR: c_int = 76;

fn library() -> Result<Library, libloading::Error> {
    // SAFETY: the driver's initialisers ask nothing of the process.
    unsafe { Library::new(LIBRARY) }
}

pub fn is_installed() -> bool {
    library().map(std::mem::forget).is_ok()
}

pub struct Gpu {
    handle: c_int,
    pub name: String,
    /// 90 for `sm_90`.
    pub arch: i32,
}

pub struct Driver {
    functions: Functions,
    /// The newest CUDA that it supports.
    pub version: (i32, i32),
}

impl Driver {
    pub fn load() -> Result<Self> {
        let library = library().with_context(|| {
            format!("no CUDA driver was found; install NVIDIA's, which has {LIBRARY}, or use --api opencl")
        })?;
        let mut driver = Self { functions: Functions::bind(library).context(LIBRARY)?, version: (0, 0) };
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        unsafe {
            call!(driver, cuInit(0)).context("no CUDA device works; check with nvidia-smi, or use --api opencl")?;
            call!(driver, cuDriverGetVersion(&mut version))?;
        }
        driver.version = (version / 1000, version % 1000 / 10);
        Ok(driver)
    }

    fn check(&self, function: &str, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let mut name = null();
        // SAFETY: the driver gives a static C string, or null for a code that it does not know.
        let name = unsafe {
            (self.functions.cuGetErrorName)(code, &mut name);
            if name.is_null() { c"unknown" } else { CStr::from_ptr(name) }
        };
        bail!("{function} failed: {} (code {code})", name.to_string_lossy())
    }

    pub fn gpus(&self) -> Result<Vec<Gpu>> {
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, cuDeviceGetCount(&mut count))? };
        ensure!(count > 0, "no CUDA device was found; check with nvidia-smi, or use --api opencl");
        (0..count).map(|number| self.gpu(number)).collect()
    }

    fn gpu(&self, number: c_int) -> Result<Gpu> {
        let (mut handle, mut major, mut minor, mut name) = (0, 0, 0, [0_u8; 256]);
        // SAFETY: the pointers are to locals, and the name's length is given.
        unsafe {
            call!(self, cuDeviceGet(&mut handle, number))?;
            call!(self, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, handle))?;
            call!(self, cuDeviceGetAttribute(&mut major, COMPUTE_CAPABILITY_MAJOR, handle))?;
            call!(self, cuDeviceGetAttribute(&mut minor, COMPUTE_CAPABILITY_MINOR, handle))?;
        }
        let name = CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned();
        Ok(Gpu { handle, name, arch: 10 * major + minor })
    }

    /// Makes this thread use the GPU until the process ends.
    pub fn enter(&self, gpu: &Gpu) -> Result<()> {
        let mut context = null_mut();
        // SAFETY: the pointer is to a local, and the context is never released.
        unsafe {
            call!(self, cuDevicePrimaryCtxRetain(&mut context, gpu.handle))?;
            call!(self, cuCtxSetCurrent(context))
        }
    }

    /// `image` is what NVRTC made.
    pub fn load_module(&self, image: &[u8]) -> Result<Module<'_>> {
        let mut handle = null_mut();
        // SAFETY: a cubin states its own length, and NVRTC ends PTX with a NUL.
        unsafe { call!(self, cuModuleLoadData(&mut handle, image.as_ptr()))? };
        Ok(Module { driver: self, handle })
    }
}

pub struct Module<'a> {
    driver: &'a Driver,
    handle: Handle,
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and no kernel of it is running.
        unsafe { (self.driver.functions.cuModuleUnload)(self.handle) };
    }
}

impl Program for Module<'_> {
    fn launch(&self, kernel: &str, inputs: &[Vec<u8>], output: &mut [u8], threads: usize) -> Result<()> {
        let (driver, name, mut function) = (self.driver, CString::new(kernel)?, null_mut());
        let (mut addresses, mut allocations) = (Vec::new(), Vec::new());
        let (blocks, block) = ((threads / GROUP) as c_uint, GROUP as c_uint);
        // SAFETY: each copy has the size of its allocation, which is freed once, after the kernel has
        // ended. A kernel takes one pointer for each buffer, as `Program` requires of it.
        unsafe {
            call!(driver, cuModuleGetFunction(&mut function, self.handle, name.as_ptr()))?;
            for bytes in inputs.iter().map(Vec::as_slice).chain([&*output]) {
                let mut address = 0;
                call!(driver, cuMemAlloc_v2(&mut address, bytes.len()))?;
                allocations.push(Release(move || (driver.functions.cuMemFree_v2)(address)));
                call!(driver, cuMemcpyHtoD_v2(address, bytes.as_ptr(), bytes.len()))?;
                addresses.push(address);
            }
            let mut arguments: Vec<Handle> = addresses.iter_mut().map(|address| (&raw mut *address).cast()).collect();
            let (stream, arguments) = (null_mut(), arguments.as_mut_ptr());
            call!(driver, cuLaunchKernel(function, blocks, 1, 1, block, 1, 1, 0, stream, arguments, null_mut()))?;
            call!(driver, cuCtxSynchronize())?;
            call!(driver, cuMemcpyDtoH_v2(output.as_mut_ptr(), addresses[inputs.len()], output.len()))
        }
    }
}
