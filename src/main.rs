/// junit-parser allocates for every attribute, and the system's allocator keeps each thread's peak.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Milliseconds until freed memory goes back to the system. At the default, one upload's lies under the next.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 1);
    kernelwatch::main()
}
