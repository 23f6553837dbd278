//! Keeps glibc's allocator from holding an upload's worth of memory for each thread. Other systems need nothing.
#![allow(unsafe_code, reason = "only glibc can tune its allocator")]

/// Call it before any thread starts.
pub fn limit_arenas() {
    // SAFETY: it takes no pointers.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, crate::bot::cores().min(8) as i32);
        // Once set, they no longer rise with each large block that is freed.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
    }
}

/// Gives free pages back to the system.
pub fn trim() {
    // SAFETY: it takes no pointers, and locks each arena.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
