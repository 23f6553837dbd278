//! `kernelwatch completions`

use anyhow::Result;

use std::io::Write;

/// Prints a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(kernelwatch completions bash)
  kernelwatch completions fish > ~/.config/fish/completions/kernelwatch.fish")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, mut command: clap::Command) -> Result<()> {
        // clap_complete panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "kernelwatch", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
