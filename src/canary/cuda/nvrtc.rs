//! NVIDIA's run-time compiler.

#![allow(unsafe_code, reason = "NVRTC is a C interface")]

use super::locate;
use crate::canary::device::Release;
use anyhow::{Context, Result, bail, ensure};
use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
type Strings = *const *const c_char;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> c_int;

bindings!(Functions {
    nvrtcVersion(*mut c_int, *mut c_int);
    nvrtcGetNumSupportedArchs(*mut c_int);
    nvrtcGetSupportedArchs(*mut c_int);
    nvrtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, Strings, Strings);
    nvrtcDestroyProgram(*mut Handle);
    nvrtcCompileProgram(Handle, c_int, Strings);
    nvrtcGetProgramLogSize(Handle, *mut usize);
    nvrtcGetProgramLog(Handle, *mut u8);
    nvrtcGetCUBINSize(Handle, *mut usize);
    nvrtcGetCUBIN(Handle, *mut u8);
    nvrtcGetPTXSize(Handle, *mut usize);
    nvrtcGetPTX(Handle, *mut u8);
});

pub struct Nvrtc {
    functions: Functions,
    pub version: (i32, i32),
    /// The folder with this version's cuda_fp16.h.
    pub headers: Option<PathBuf>,
}

fn check(code: c_int) -> Result<()> {
    ensure!(code == 0, "NVRTC failed with code {code}");
    Ok(())
}

fn open(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: NVRTC's initialisers ask nothing of the process.
    unsafe {
        // NVRTC loads this by name, which fails outside the loader's folders unless it is loaded already.
        locate::builtins(path).into_iter().flat_map(|path| Library::new(&path)).for_each(std::mem::forget);
        Library::new(path)
    }
}

impl Nvrtc {
    /// `given` is the library or its folder. Nothing else is tried then.
    pub fn load(given: Option<&Path>) -> Result<Self> {
        let (library, path) = match given {
            Some(given) => {
                let path = locate::library_in(given).map_or_else(|| std::path::absolute(given), Ok)?;
                (open(&path).with_context(|| format!("cannot load NVRTC from {}", given.display()))?, path)
            }
            None => locate::libraries().into_iter().find_map(|path| Some((open(&path).ok()?, path))).context(
                "NVRTC was not found; install the CUDA toolkit or PyPI's nvidia-cuda-nvrtc and name its folder \
                 with --nvrtc, or use --api opencl",
            )?,
        };
        let functions =
            Functions::bind(library).with_context(|| format!("{} is not NVRTC 11.2 or later", path.display()))?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the pointers are to locals.
        check(unsafe { (functions.nvrtcVersion)(&mut major, &mut minor) })?;
        Ok(Self { functions, version: (major, minor), headers: locate::headers(&path, (major, minor)) })
    }

    /// The architectures that it compiles for: 90 for `sm_90`.
    pub fn archs(&self) -> Result<Vec<i32>> {
        let mut count = 0;
        // SAFETY: the list has the length that NVRTC asks for.
        unsafe {
            check((self.functions.nvrtcGetNumSupportedArchs)(&mut count))?;
            let mut archs = vec![0; count as usize];
            check((self.functions.nvrtcGetSupportedArchs)(archs.as_mut_ptr()))?;
            Ok(archs)
        }
    }

    /// A cubin, or PTX if the options name a virtual architecture.
    pub fn compile(&self, text: &str, options: &[String]) -> Result<Vec<u8>> {
        let (nvrtc, text, mut program) = (&self.functions, CString::new(text)?, null_mut());
        let options: Vec<CString> =
            options.iter().map(|option| CString::new(option.as_str())).collect::<Result<_, _>>()?;
        let pointers: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the strings outlive the calls, each output has the size that NVRTC asks for, and the
        // program is destroyed once, last.
        unsafe {
            check((nvrtc.nvrtcCreateProgram)(&mut program, text.as_ptr(), c"canary.cu".as_ptr(), 0, null(), null()))?;
            let mut owned = program;
            let _program = Release(move || (nvrtc.nvrtcDestroyProgram)(&mut owned));
            let output = |get_size: GetSize, get_bytes: GetBytes| -> Result<Vec<u8>> {
                let mut size = 0;
                check(get_size(program, &mut size))?;
                let mut bytes = vec![0; size];
                if size > 0 {
                    check(get_bytes(program, bytes.as_mut_ptr()))?;
                }
                Ok(bytes)
            };
            if let Err(error) = check((nvrtc.nvrtcCompileProgram)(program, pointers.len() as c_int, pointers.as_ptr()))
            {
                let log = output(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)?;
                bail!("{error}\n{}", String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']));
            }
            let mut image = output(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)?;
            if image.is_empty() {
                image = output(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)?;
            }
            ensure!(!image.is_empty(), "NVRTC made neither a cubin nor PTX");
            Ok(image)
        }
    }
}
