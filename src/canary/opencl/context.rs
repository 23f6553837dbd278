//! Builds and runs OpenCL programs. opencl3's own handles are not used, since they panic when a
//! lost device refuses to release them.

#![allow(unsafe_code, reason = "OpenCL is a C interface")]

use super::error::called;
use crate::canary::device::{GROUP, Program, Release};
use anyhow::{Result, bail};
use cl3::command_queue::{create_command_queue, enqueue_nd_range_kernel, enqueue_read_buffer, release_command_queue};
use cl3::context::{create_context, release_context};
use cl3::event::{release_event, wait_for_events};
use cl3::kernel::{create_kernel, release_kernel, set_kernel_arg};
use cl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, create_buffer, release_mem_object};
use cl3::program::{
    CL_PROGRAM_BUILD_LOG, build_program, create_program_with_source, get_program_build_info, release_program,
};
use cl3::types::{CL_BLOCKING, cl_command_queue, cl_context, cl_device_id, cl_mem, cl_program};
use std::ffi::CString;
use std::ptr::{null, null_mut};

pub struct Context {
    device: cl_device_id,
    context: cl_context,
    queue: cl_command_queue,
}

impl Context {
    pub fn new(device: cl_device_id) -> Result<Self> {
        let context = called("clCreateContext", create_context(&[device], null(), None, null_mut()))?;
        let mut made = Self { device, context, queue: null_mut() };
        // SAFETY: the context was made for this device.
        made.queue = called("clCreateCommandQueue", unsafe { create_command_queue(context, device, 0) })?;
        Ok(made)
    }

    pub fn compile(&self, text: &str, options: &str) -> Result<Built<'_>> {
        let program = called("clCreateProgramWithSource", create_program_with_source(self.context, &[text]))?;
        let built = Built { context: self, program };
        let outcome = build_program(program, &[self.device], &CString::new(options)?, None, null_mut());
        if let Err(error) = called("clBuildProgram", outcome) {
            let log = get_program_build_info(program, self.device, CL_PROGRAM_BUILD_LOG).map(String::from);
            bail!("{error}\n{}", log.unwrap_or_default().trim());
        }
        Ok(built)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: both are ours, and programs, which borrow them, are gone.
        unsafe {
            let _ = (!self.queue.is_null()).then(|| release_command_queue(self.queue));
            let _ = release_context(self.context);
        }
    }
}

pub struct Built<'a> {
    context: &'a Context,
    program: cl_program,
}

impl Drop for Built<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is ours, and its kernels are released.
        let _ = unsafe { release_program(self.program) };
    }
}

impl Program for Built<'_> {
    fn launch(&self, kernel: &str, inputs: &[Vec<u8>], output: &mut [u8], threads: usize) -> Result<()> {
        let Context { context, queue, .. } = *self.context;
        let kernel = called("clCreateKernel", create_kernel(self.program, &CString::new(kernel)?))?;
        // SAFETY: each handle is released once, after its last use. Host memory is copied before
        // `create_buffer` returns, and the read blocks and has the size of the last buffer.
        unsafe {
            let _kernel = Release(|| release_kernel(kernel));
            let (mut buffers, mut last) = (Vec::new(), null_mut());
            for (position, bytes) in (0..).zip(inputs.iter().map(Vec::as_slice).chain([&*output])) {
                let (flags, host) = (CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes.as_ptr().cast_mut().cast());
                let buffer = called("clCreateBuffer", create_buffer(context, flags, bytes.len(), host))?;
                buffers.push(Release(move || release_mem_object(buffer)));
                let argument = (&raw const buffer).cast();
                called("clSetKernelArg", set_kernel_arg(kernel, position, size_of::<cl_mem>(), argument))?;
                last = buffer;
            }
            let run = enqueue_nd_range_kernel(queue, kernel, 1, null(), &threads, &GROUP, 0, null());
            let run = called("clEnqueueNDRangeKernel", run)?;
            let _run = Release(|| release_event(run));
            called("clWaitForEvents", wait_for_events(&[run]))?;
            let read =
                enqueue_read_buffer(queue, last, CL_BLOCKING, 0, output.len(), output.as_mut_ptr().cast(), 0, null());
            called("clReleaseEvent", release_event(called("clEnqueueReadBuffer", read)?))
        }
    }
}
