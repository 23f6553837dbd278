//! Runs a suite's command, with its output passed through and kept.

use super::git::REDIRECTING_VARIABLES;
use super::process::{Tree, exit_code};
use super::program;
use anyhow::Result;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::process::Command;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// Where drivers and frameworks keep compiled kernels. A shared cache can hand a run the kernels of
/// another's flags or toolkit, and so hide failures.
const CACHES: [&str; 13] = [
    "CUDA_CACHE_PATH",
    "__GL_SHADER_DISK_CACHE_PATH",
    "AMD_COMGR_CACHE_DIR",
    "MIOPEN_CUSTOM_CACHE_DIR",
    "NEO_CACHE_DIR",
    "cl_cache_dir",
    "SYCL_CACHE_DIR",
    "POCL_CACHE_DIR",
    "MESA_SHADER_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "CUPY_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "PYTORCH_KERNEL_CACHE_PATH",
];

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Exited(i32),
    TimedOut(Duration),
    Cancelled,
    NotStarted(String),
    /// With the build's exit code. The command was not started.
    BuildFailed(u8),
}

impl Ending {
    pub fn code(&self) -> u8 {
        match self {
            Self::Exited(code) => u8::try_from(*code).unwrap_or(u8::MAX),
            Self::TimedOut(_) => 124,
            Self::Cancelled => 130,
            Self::NotStarted(_) => 2,
            Self::BuildFailed(code) => *code,
        }
    }

    /// Why a run that ended so is incomplete, however whole its report looks.
    pub fn problem(&self, any_red: bool) -> Option<String> {
        let crash = |how: &str| Some(format!("the command crashed: {how}"));
        match *self {
            Self::Exited(0) => None,
            // Signals that mean a crash, which a wrapping shell passes on as these codes.
            Self::Exited(code @ (129..=139 | 143)) => crash(&format!("signal {} (exit code {code})", code - 128)),
            // An NTSTATUS error on Windows.
            Self::Exited(code @ ..=-0x1000_0000) => crash(&format!("status {code:#X}")),
            Self::Exited(_) if any_red => None,
            Self::Exited(code) => Some(format!("the command exited with {code}, but no test failed")),
            Self::TimedOut(limit) => Some(format!("the command timed out after {} s", limit.as_secs_f64())),
            Self::Cancelled => Some("the run was cancelled".to_owned()),
            Self::NotStarted(ref why) => Some(why.clone()),
            Self::BuildFailed(code) => Some(format!("the build failed with exit code {code}")),
        }
    }
}

pub struct Execution<'a> {
    pub command: &'a [String],
    pub limit: Option<Duration>,
    /// A folder for the run's own compile caches.
    pub caches: Option<&'a Path>,
    pub variables: &'a [(String, OsString)],
    pub screen: Screen,
}

/// Where a command's output is shown.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Screen {
    AsItIs,
    /// Standard output is needed for something else.
    Stderr,
    Nowhere,
}

pub struct Executed {
    pub ending: Ending,
    /// Both streams, merged line by line.
    pub output: File,
    pub stdout: File,
}

impl Executed {
    /// Of a command that never ran.
    pub fn without_output(ending: Ending) -> io::Result<Self> {
        Ok(Self { ending, output: tempfile::tempfile()?, stdout: tempfile::tempfile()? })
    }
}

impl Execution<'_> {
    pub async fn run(&self, cancelled: impl Future<Output = ()>) -> Result<Executed> {
        let (output, stdout) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let started = match program::command(self.command) {
            Ok(command) => Tree::spawn(&mut self.prepare(command)?),
            Err(error) => Err(error),
        };
        let mut tree = match started {
            Ok(tree) => tree,
            Err(error) => {
                let ending = Ending::NotStarted(format!("cannot start {}: {error}", self.command[0]));
                return Ok(Executed { ending, output, stdout });
            }
        };
        let (out, err, over) = (tree.child.stdout.take(), tree.child.stderr.take(), CancellationToken::new());
        let [shown_out, shown_err]: [Box<dyn AsyncWrite + Unpin>; 2] = match self.screen {
            Screen::AsItIs => [Box::new(tokio::io::stdout()), Box::new(tokio::io::stderr())],
            Screen::Stderr => [Box::new(tokio::io::stderr()), Box::new(tokio::io::stderr())],
            Screen::Nowhere => [Box::new(tokio::io::sink()), Box::new(tokio::io::sink())],
        };
        let watch = async {
            let limit = self.limit.unwrap_or(Duration::MAX);
            let ending = tokio::select! {
                status = tree.child.wait() => Ending::Exited(status.map_or(1, exit_code)),
                () = tokio::time::sleep(limit) => Ending::TimedOut(limit),
                () = cancelled => Ending::Cancelled,
            };
            if !matches!(ending, Ending::Exited(_)) {
                tree.stop(true).await;
            }
            over.cancel();
            ending
        };
        let (both, one) = ([&output, &stdout], [&output]);
        let (ending, kept_out, kept_err) =
            tokio::join!(biased; watch, pump(out, shown_out, &both, &over), pump(err, shown_err, &one, &over));
        kept_out.and(kept_err)?;
        Ok(Executed { ending, output, stdout })
    }

    fn prepare(&self, mut command: Command) -> io::Result<Command> {
        // The suite has no use for the upload token.
        command.env_remove("KERNELWATCH_TOKEN");
        REDIRECTING_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        command.envs(self.variables.iter().cloned());
        // Outside the terminal's process group, reading from it would stop the command for good.
        if io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        for (root, variable) in self.caches.iter().flat_map(|root| CACHES.map(|variable| (root, variable))) {
            std::fs::create_dir(root.join(variable))?;
            command.env(variable, root.join(variable));
        }
        Ok(command)
    }
}

/// Copies a pipe to the screen at once, and to `logs` in whole lines.
async fn pump(
    pipe: Option<impl AsyncRead + Unpin>,
    mut screen: impl AsyncWrite + Unpin,
    logs: &[&File],
    over: &CancellationToken,
) -> io::Result<()> {
    // If reading waited for the screen, the other stream would overtake this one, and land in the wrong test.
    let (backlog, mut unshown) = tokio::io::duplex(1 << 20);
    let show = async move { _ = tokio::io::copy(&mut unshown, &mut screen).await };
    tokio::join!(biased; drain(pipe, backlog, logs, over), show).0
}

/// Reads a pipe to its end, into `logs` and the screen's backlog.
async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    mut backlog: DuplexStream,
    logs: &[&File],
    over: &CancellationToken,
) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let (mut piece, mut held, mut kept) = (vec![0; 1 << 16], Vec::new(), Ok(()));
    let keep = |bytes: &[u8]| logs.iter().try_for_each(|log| (&**log).write_all(bytes));
    // A daemon that the command left behind may hold the pipe open for ever, silent or not.
    let (mut patience, mut allowance) = (Duration::from_secs(2), 16_usize << 20);
    while allowance > 0 {
        let (was_over, since) = (over.is_cancelled(), Instant::now());
        let count = tokio::select! {
            biased;
            count = pipe.read(&mut piece) => count.unwrap_or(0),
            () = async { over.cancelled().await; tokio::time::sleep(patience).await } => 0,
        };
        if count == 0 {
            break;
        }
        if was_over {
            (patience, allowance) = (patience.saturating_sub(since.elapsed()), allowance.saturating_sub(count));
        }
        held.extend_from_slice(&piece[..count]);
        let whole =
            memchr::memrchr(b'\n', &held).map_or(if held.len() > 1 << 20 { held.len() } else { 0 }, |end| end + 1);
        kept = kept.and(keep(&held[..whole]));
        held.drain(..whole);
        // A closed screen or a full disk must not stall the command.
        _ = backlog.write_all(&piece[..count]).await;
    }
    held.extend(held.last().map(|_| b'\n'));
    kept.and(keep(&held))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{Read, Seek};

    #[tokio::test]
    async fn a_slow_screen_does_not_let_one_stream_overtake_the_other() {
        let (mut log, over) = (tempfile::tempfile().unwrap(), CancellationToken::new());
        let (slow_screen, mut viewer) = tokio::io::duplex(1);
        let stdout = AsyncReadExt::chain(&b"first\n"[..], &b"second\n"[..]);
        let (logs, mut shown, mut kept) = ([&log], String::new(), String::new());
        tokio::try_join!(
            biased;
            pump(Some(stdout), slow_screen, &logs, &over),
            pump(Some(&b"third\n"[..]), tokio::io::sink(), &logs, &over),
            viewer.read_to_string(&mut shown),
        )
        .unwrap();
        log.rewind().and_then(|()| log.read_to_string(&mut kept)).unwrap();
        assert_eq!((kept.as_str(), shown.as_str()), ("first\nsecond\nthird\n", "first\nsecond\n"));
    }
}
