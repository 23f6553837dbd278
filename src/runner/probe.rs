//! Asks the tools on this host about its devices, before the tests and again after them.

use super::process::{Answer, Failure, ask};
use super::program::shell;
use super::visible::{self, Ambiguous};
use crate::formats::probe;
use crate::model::{Backend, Device, Machine, ProbeSettings, Tool, Wanted};
use futures_util::future::join_all;
use std::time::Duration;
use tokio::process::Command;

/// Each probe's command lines. A later one is for a version that refuses the one before.
const PROBES: &[(Tool, &[&str])] = &[
    (
        Tool::NvidiaQuery,
        &[
            "nvidia-smi --query-gpu=index,name,driver_version,compute_cap,uuid --format=csv",
            "nvidia-smi --query-gpu=index,name,driver_version --format=csv",
        ],
    ),
    (Tool::Nvcc, &["nvcc --version"]),
    (Tool::Rocminfo, &["rocminfo"]),
    (Tool::Hipconfig, &["hipconfig --version"]),
    (Tool::AmdSmi, &["amd-smi static --asic --driver"]),
    (Tool::AmdSmi, &["amd-smi version"]),
    (Tool::RocmSmi, &["rocm-smi --showproductname --showdriverversion"]),
    (Tool::Clinfo, &["clinfo --raw"]),
    (Tool::SyclLs, &["sycl-ls --verbose"]),
    (Tool::Icpx, &["icpx --version"]),
    // The list of all cards has no driver.
    (Tool::XpuSmi, &["xpu-smi discovery -d 0", "xpu-smi discovery"]),
    (Tool::Vulkaninfo, &["vulkaninfo --summary"]),
];

#[derive(Default)]
pub struct Probed {
    pub machine: Machine,
    /// What each tool printed, by a name for its file.
    pub outputs: Vec<(String, Vec<u8>)>,
}

/// The probes run side by side, so the slowest decides how long it takes.
pub async fn probe(wanted: impl Fn(Tool) -> bool, limit: Duration) -> Probed {
    let asked = PROBES.iter().filter(|(tool, _)| wanted(*tool));
    let answers =
        join_all(asked.map(async |(tool, lines)| Some((tool, lines[0], first_answer(lines, limit).await?)))).await;
    let mut probed = Probed::default();
    for (tool, line, answer) in answers.into_iter().flatten() {
        let output = [answer.stdout, answer.stderr].join(&b'\n');
        let mut found = probe::read(&tool.to_string(), &output);
        if let Some(failure) = answer.failure {
            found.problems = vec![format!("{tool} {failure}")];
        }
        if *tool == Tool::NvidiaQuery && !found.devices.is_empty() {
            add_slices(&mut found, limit).await;
        }
        if let Err(ambiguous) = keep_visible(&mut found, limit).await {
            found.problems.push(ambiguous.to_string());
        }
        probed.machine.absorb(found);
        let name: Vec<&str> = line.split(' ').take_while(|word| !word.starts_with('-')).collect();
        probed.outputs.push((format!("{}.txt", name.join("-")), output));
    }
    probed
}

/// nvidia-smi's query has no column for MIG instances. Its list has them, with the cards in the same order.
async fn add_slices(found: &mut Machine, limit: Duration) {
    let listed = first_answer(&["nvidia-smi -L"], limit).await.unwrap_or_default();
    found
        .problems
        .extend(listed.failure.map(|failure| format!("MIG slices are unknown, since nvidia-smi -L {failure}")));
    for (card, listed) in found.devices.iter_mut().zip(probe::read("nvidia-smi", &listed.stdout).devices) {
        card.slices = listed.slices;
    }
}

/// Where the variables do not tell, CUDA is asked. A driver can hang, so that is done in a process of its own.
async fn keep_visible(found: &mut Machine, limit: Duration) -> Result<(), Ambiguous> {
    if visible::keep(found, |name| std::env::var(name).ok()).is_ok() {
        return Ok(());
    }
    let mut command = Command::new(std::env::current_exe().or(Err(Ambiguous))?);
    command.arg("cuda-devices");
    let answer = ask(command, limit).await.filter(|answer| answer.failure.is_none()).ok_or(Ambiguous)?;
    visible::keep_shown_by_cuda(found, &String::from_utf8_lossy(&answer.stdout))
}

async fn first_answer(lines: &[&str], limit: Duration) -> Option<Answer> {
    let mut last = None;
    for line in lines {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next()?);
        command.args(words).env("LC_ALL", "C");
        let answer = ask(command, limit).await?;
        if !matches!(answer.failure, Some(Failure::Exited { .. })) {
            return Some(answer);
        }
        last = Some(answer);
    }
    last
}

/// What is wrong with a device.
pub struct DeviceFault(pub String);

/// Fails if one of `devices`, which an earlier probe saw, has gone, or if the `health` command fails.
pub async fn check_health(devices: &[Device], health: Option<&str>, limit: Duration) -> Result<(), DeviceFault> {
    let now = probe(|tool| devices.iter().any(|device| device.tool == tool), limit).await.machine;
    let count = |among: &[Device], like: &Device| {
        among
            .iter()
            .filter(|device| (device.tool, device.backend, &device.name) == (like.tool, like.backend, &like.name))
            .count()
    };
    if let Some(gone) = devices.iter().find(|device| count(&now.devices, device) < count(devices, device)) {
        let said = now.problems.into_iter().next();
        return Err(DeviceFault(said.unwrap_or_else(|| format!("{} no longer lists {}", gone.tool, gone.name))));
    }
    let Some(command) = health else { return Ok(()) };
    let failure = ask(shell(command), limit).await.and_then(|answer| answer.failure);
    failure.map_or(Ok(()), |failure| Err(DeviceFault(format!("the health command {failure}"))))
}

/// What is known of a lane's device before the probe. Its variant, or SYCL's selector, can imply a `backend`.
pub fn wanted<'a>(
    backend: Option<Backend>,
    device: Option<&'a str>,
    variant: Option<&str>,
    settings: &ProbeSettings,
) -> Wanted<'a> {
    // A selector that starts with `!` names what is not to be used.
    let selector = std::env::var("ONEAPI_DEVICE_SELECTOR").ok().filter(|selector| !selector.contains('!'));
    let implied = variant.into_iter().chain(selector.as_deref()).find_map(Backend::named_in);
    Wanted { device, backend: backend.or(implied), toolkit: settings.toolkit }
}
