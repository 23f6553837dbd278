//! `kernelwatch lane`

use super::options::{Target, print_json};
use crate::bot::{Bot, Setup};
use crate::model::text::count;
use crate::model::{self, RepoName};
use crate::store::{Store, StoredLane};
use anstream::println;
use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

/// Lists, accepts, retires and renames a repository's lanes
#[derive(clap::Subcommand)]
pub enum Lane {
    /// Lists the lanes, with their runs
    #[command(after_help = "Example:\n  kernelwatch lane list acme/kernels")]
    List {
        #[command(flatten)]
        target: Target,
        /// Prints JSON
        #[arg(long)]
        json: bool,
    },
    /// Takes the count of tests in a lane's latest run as its usual one, after the suite has shrunk on purpose
    #[command(after_help = "Example:\n  kernelwatch lane accept acme/kernels backend-ops/h100")]
    Accept {
        #[command(flatten)]
        target: Target,
        /// SUITE/DEVICE, or SUITE/DEVICE/VARIANT
        lane: String,
        /// A tracked branch other than the default one
        #[arg(long)]
        branch: Option<String>,
    },
    /// Leaves a lane out of overviews and issues until it runs on trunk again; its runs stay
    #[command(after_help = "Example:\n  kernelwatch lane retire acme/kernels backend-ops/v100")]
    Retire {
        #[command(flatten)]
        target: Target,
        /// SUITE/DEVICE, or SUITE/DEVICE/VARIANT
        lane: String,
        /// Brings it back
        #[arg(long)]
        undo: bool,
    },
    /// Renames a lane, or a suite with all its lanes, and keeps its history and issues
    #[command(after_help = "Examples:
  kernelwatch lane rename acme/kernels backend-ops/gpu0 backend-ops/h100/cuda
  kernelwatch lane rename acme/kernels ops backend-ops")]
    Rename {
        #[command(flatten)]
        target: Target,
        /// SUITE, SUITE/DEVICE or SUITE/DEVICE/VARIANT
        from: String,
        /// The new name
        to: String,
        /// Joins its history to that of a lane that has the new name already; this cannot be undone
        #[arg(long)]
        merge: bool,
    },
}

fn find<'a>(lanes: &'a [StoredLane], name: &str, repo: &RepoName) -> Result<&'a StoredLane> {
    let found = lanes.iter().find(|stored| stored.lane.to_string() == name);
    found.with_context(|| format!("there is no lane {name}; `kernelwatch lane list {repo}` shows them"))
}

/// Each lane that moves, with its new name.
fn moves(
    lanes: &[StoredLane],
    [from, to]: [&str; 2],
    merge: bool,
    repo: &RepoName,
) -> Result<Vec<(StoredLane, model::Lane)>> {
    ensure!(from != to, "that is its name already");
    if !from.contains('/') && !to.contains('/') {
        ensure!(
            lanes.iter().all(|stored| stored.lane.suite != to.trim()),
            "there is a suite {to} already, and suites cannot be merged"
        );
        let renamed = |stored: &StoredLane| {
            Ok((stored.clone(), model::Lane::new(to, &stored.lane.device, &stored.lane.variant)?))
        };
        let moves: Vec<_> =
            lanes.iter().filter(|stored| stored.lane.suite == from).map(renamed).collect::<Result<_>>()?;
        ensure!(!moves.is_empty(), "there is no suite {from}; `kernelwatch lane list {repo}` shows the lanes");
        return Ok(moves);
    }
    let from = find(lanes, from, repo)?;
    let to = match to.split('/').collect::<Vec<&str>>()[..] {
        [suite, device] => model::Lane::new(suite, device, "")?,
        [suite, device, variant] => model::Lane::new(suite, device, variant)?,
        _ => bail!("write the new name as SUITE/DEVICE or SUITE/DEVICE/VARIANT"),
    };
    ensure!(from.lane != to, "that is its name already");
    ensure!(
        from.lane.suite == to.suite,
        "a lane stays in its suite; to rename the whole suite, give the two suites' names alone"
    );
    ensure!(
        merge || lanes.iter().all(|stored| stored.lane != to),
        "there is a lane {to} already; --merge joins their histories"
    );
    Ok(vec![(from.clone(), to)])
}

async fn list(store: &Store, lanes: &[StoredLane], json: bool) -> Result<()> {
    let mut listed = Vec::new();
    for StoredLane { id, lane, retired, .. } in lanes {
        let (runs, last) = store.activity(*id).await?;
        if json {
            listed.push(json!({"lane": lane.to_string(), "runs": runs, "last_upload": last, "retired": retired}));
        } else {
            let last = last.map(|last| last.strftime(", the last on %Y-%m-%d").to_string()).unwrap_or_default();
            println!("{lane}  {}{last}{}", count(runs as usize, "run"), if *retired { ", retired" } else { "" });
        }
    }
    if json { print_json(&listed) } else { Ok(()) }
}

impl Lane {
    pub async fn run(self) -> Result<()> {
        let (Self::List { target, .. }
        | Self::Accept { target, .. }
        | Self::Retire { target, .. }
        | Self::Rename { target, .. }) = &self;
        let (store, repo) = target.open().await?;
        let (lanes, bot) = (store.lanes(repo.id).await?, Bot::new(store, Setup::default()));
        match self {
            Self::List { json, .. } => list(&bot.store, &lanes, json).await?,
            Self::Accept { lane, branch, .. } => {
                let lane = find(&lanes, &lane, &repo.name)?;
                let run =
                    bot.upkeep().accept_lane(&repo, lane, branch.as_deref().unwrap_or(&repo.default_branch)).await?;
                println!("Run {} ({}) is now what is usual on {}.", run.id, run.counts, lane.lane);
            }
            Self::Retire { lane, undo, .. } => {
                let lane = find(&lanes, &lane, &repo.name)?;
                bot.upkeep().retire(&repo, lane, !undo).await?;
                println!("{} is {}.", lane.lane, if undo { "back" } else { "retired" });
                if !undo && repo.policy.required_lanes.iter().any(|pattern| lane.lane.matches(pattern)) {
                    println!("It is among the settings' required_lanes; take it out, or PRs may wait for it.");
                }
            }
            Self::Rename { from, to, merge, .. } => {
                let moves = moves(&lanes, [&from, &to], merge, &repo.name)?;
                bot.upkeep().rename(&repo, &moves).await?;
                moves.iter().for_each(|(from, to)| println!("{} is now {to}.", from.lane));
                println!(
                    "Use the new name in workflows too, and in the settings: required_lanes, advisory_lanes and expectations."
                );
            }
        }
        bot.store.close().await;
        Ok(())
    }
}
