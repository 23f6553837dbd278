//! A command and every process that it starts.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::time::{Instant, timeout};

/// Actions kills a cancelled step after ten seconds, and the upload needs some of them.
const GRACE: Duration = Duration::from_secs(3);

pub struct Tree {
    pub child: Child,
    root: Option<u32>,
    /// A variable that all its processes inherit. It finds those that have left the group and lost their parent.
    mark: OsString,
}

impl Tree {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mark = format!("KERNELWATCH_TREE_{:016X}", getrandom::u64().map_err(io::Error::other)?);
        #[cfg(unix)]
        command.process_group(0);
        let child = command.env(&mark, "1").stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        Ok(Self { root: child.id(), child, mark: format!("{mark}=1").into() })
    }

    /// Asks all to end, so that a harness can write its report, and then kills what is left.
    pub async fn stop(&mut self, politely: bool) {
        let (mut members, start) = (self.root.map(Pid::from_u32).into_iter().collect(), Instant::now());
        if politely {
            self.signal(&mut members, Some(Signal::Term));
            while start.elapsed() < GRACE && self.signal(&mut members, None) > 0 {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
        self.signal(&mut members, Some(Signal::Kill));
        // The group has those that lost both their parent and their variables.
        #[cfg(unix)]
        if let Some(group) = self.root.and_then(|root| rustix::process::Pid::from_raw(root as i32)) {
            _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
        // Again for those started meanwhile. One that is stuck in the driver cannot be killed, and is left.
        for _ in 0..10 {
            if self.signal(&mut members, Some(Signal::Kill)) == 0 {
                break;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Returns how many are alive.
    fn signal(&self, members: &mut HashSet<Pid>, signal: Option<Signal>) -> usize {
        let Some(system) = all_processes() else { return 0 };
        let all = system.processes();
        members.retain(|pid| all.contains_key(pid));
        members
            .extend(all.values().filter(|process| process.environ().contains(&self.mark)).map(|process| process.pid()));
        while let Some(child) = all
            .values()
            .find(|process| !members.contains(&process.pid()) && process.parent().is_some_and(|p| members.contains(&p)))
        {
            members.insert(child.pid());
        }
        let alive: Vec<_> =
            members.iter().map(|pid| &all[pid]).filter(|process| process.status() != ProcessStatus::Zombie).collect();
        signal.iter().for_each(|signal| alive.iter().for_each(|process| _ = process.kill_with(*signal)));
        alive.len()
    }
}

fn all_processes() -> Option<System> {
    let mut system = System::new().ok()?;
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    Some(system)
}

/// Kills every process that has this `NAME=VALUE` among its variables.
pub fn kill_marked(mark: &OsString) {
    let Some(system) = all_processes() else { return };
    let marked = system.processes().values().filter(|process| process.environ().contains(mark));
    marked.for_each(|process| _ = process.kill_with(Signal::Kill));
}

/// As a shell gives it: 128 and the signal's number for a process that was killed.
pub fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    let status = std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal).or(status.code());
    #[cfg(not(unix))]
    let status = status.code();
    status.unwrap_or(1)
}

/// What a short command printed.
#[derive(Debug, Default)]
pub struct Answer {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub failure: Option<Failure>,
}

/// How a short command went wrong. It reads on from the command's name.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot be started: {0}")]
    NotStarted(io::Error),
    #[error("exited with {code}{last_words}")]
    Exited { code: i32, last_words: String },
    #[error(transparent)]
    Lost(io::Error),
    #[error("timed out after {} s, and was cut off", .0.as_secs())]
    TimedOut(Duration),
}

/// `None` when the program is not installed.
pub async fn ask(mut command: Command, limit: Duration) -> Option<Answer> {
    let mut answer = Answer::default();
    let mut tree = match Tree::spawn(command.stdin(Stdio::null())) {
        Ok(tree) => tree,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
        Err(error) => return Some(Answer { failure: Some(Failure::NotStarted(error)), ..answer }),
    };
    let (stdout, stderr) = (tree.child.stdout.take()?, tree.child.stderr.take()?);
    let work = async {
        tokio::join!(collect(stdout, &mut answer.stdout), collect(stderr, &mut answer.stderr), tree.child.wait()).2
    };
    answer.failure = match timeout(limit, work).await {
        Ok(Ok(status)) if status.success() => None,
        Ok(Ok(status)) => {
            let said = [&answer.stderr, &answer.stdout].map(|bytes| String::from_utf8_lossy(bytes));
            let last = said.iter().find_map(|text| text.trim().lines().next_back()).map(|line| format!(": {line}"));
            Some(Failure::Exited {
                code: exit_code(status),
                last_words: crate::model::text::shorten(&last.unwrap_or_default(), 200),
            })
        }
        Ok(Err(error)) => Some(Failure::Lost(error)),
        Err(_) => {
            tree.stop(false).await;
            Some(Failure::TimedOut(limit))
        }
    };
    Some(answer)
}

async fn collect(pipe: impl AsyncRead + Unpin, into: &mut Vec<u8>) {
    _ = pipe.take(4 << 20).read_to_end(into).await;
}
