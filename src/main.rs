fn main() -> std::process::ExitCode {
    kernelwatch::main()
}
