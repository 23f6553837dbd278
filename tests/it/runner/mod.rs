//! The machine with the GPU: probing it, running a suite, and the files that set it up.

#[cfg(unix)]
mod bisect;
#[cfg(unix)]
mod checkout;
#[cfg(unix)]
mod execute;
#[cfg(unix)]
mod first_day;
#[cfg(unix)]
mod gate;
#[cfg(unix)]
mod live_probes;
#[cfg(unix)]
mod pull_job;
mod saved_probes;
#[cfg(unix)]
mod scripts;
#[cfg(unix)]
mod settle;
#[cfg(unix)]
mod speed;

#[cfg(unix)]
pub use host::Host;

#[cfg(unix)]
mod host {
    use crate::support::{fixture, kernelwatch};
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::path::{Path, PathBuf};
    use std::process::Command;

    /// A folder whose `bin` is the whole PATH, so that this machine's own probe tools stay out of a test.
    pub struct Host<'a>(pub &'a Path);

    impl<'a> Host<'a> {
        pub fn bare(dir: &'a Path) -> Self {
            let host = Self(dir);
            std::fs::create_dir(host.bin()).unwrap();
            symlink(env!("CARGO_BIN_EXE_kernelwatch"), host.bin().join("kernelwatch")).unwrap();
            let path = std::env::var_os("PATH").unwrap();
            for name in "sh bash cat cp env git grep gzip hostname mktemp rm setsid sleep timeout touch".split(' ') {
                let found = std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.exists());
                found.into_iter().for_each(|file| symlink(file, host.bin().join(name)).unwrap());
            }
            host
        }

        /// With an H100, which falls off the bus once a file `lost` exists.
        pub fn h100(dir: &'a Path) -> Self {
            let host = Self::bare(dir);
            let lost =
                "[ ! -e lost ] || { echo 'Unable to determine the device handle for GPU0: GPU is lost'; exit 15; }";
            host.tool(
                "nvidia-smi",
                &format!("{lost}\ncat '{}'", fixture("probes/h100.nvidia-smi-query.csv").display()),
            );
            host.tool("nvcc", &format!("cat '{}'", fixture("probes/nvcc-version.txt").display()));
            host
        }

        pub fn bin(&self) -> PathBuf {
            self.0.join("bin")
        }

        pub fn tool(&self, name: &str, script: &str) {
            // Written by a child: a file that this process holds open while another test forks is "busy".
            let write = Command::new("sh")
                .args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" >\"$0\""])
                .arg(self.bin().join(name))
                .arg(script)
                .status();
            assert!(write.unwrap().success());
            std::fs::set_permissions(self.bin().join(name), std::fs::Permissions::from_mode(0o755)).unwrap();
        }

        pub fn kernelwatch(&self, arguments: &str) -> Command {
            let mut command = kernelwatch(self.0);
            command.env("PATH", self.bin()).args(arguments.split_whitespace());
            command
        }
    }
}
