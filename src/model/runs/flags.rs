//! What a user can say about a run: the same words as flags and in an upload's URL.

use crate::model::{Invalid, Manifest, Sha, Shard};
use jiff::Timestamp;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "The run")]
pub struct Flags {
    /// The test suite's name
    #[arg(long)]
    pub suite: Option<String>,
    /// The device's name, with no version in it, such as h100
    #[arg(long)]
    pub device: Option<String>,
    /// Keeps a backend, OS or build apart from others on the device
    #[arg(long)]
    pub variant: Option<String>,
    /// The tested commit; on a PR, its head
    #[arg(long, value_name = "SHA")]
    pub commit: Option<Sha>,
    /// The commit's first parent
    #[arg(long, value_name = "SHA")]
    pub parent: Option<Sha>,
    /// The branch that the commit is on
    #[arg(long)]
    pub branch: Option<String>,
    /// Trunk code run again as evidence; it opens no issue
    #[arg(long)]
    pub control: bool,
    /// The PR's number
    #[arg(long, value_name = "N")]
    pub pr: Option<u64>,
    /// The trunk commit that the PR was tested on
    #[arg(long, value_name = "SHA")]
    pub base: Option<Sha>,
    /// The branch that the PR is to be merged into
    #[arg(long, value_name = "BRANCH")]
    pub target: Option<String>,
    /// A file that the PR changes; repeat it for each
    #[arg(long, value_name = "PATH")]
    pub changed: Vec<String>,
    /// What started the workflow, such as push or schedule
    #[arg(long)]
    pub event: Option<String>,
    /// Part of the environment, such as toolkit=13.0; repeat it for each
    #[arg(long, value_name = "KEY=VALUE")]
    pub env: Vec<String>,
    /// Which attempt of the job this is
    #[arg(long, value_name = "N")]
    pub attempt: Option<u32>,
    /// Which part of the suite this is, from 1/N to N/N
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// When the run began, such as 2026-12-25T17:10:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub started: Option<Timestamp>,
    /// The Actions workflow run
    #[arg(long, value_name = "ID")]
    pub workflow_run: Option<u64>,
    /// The Actions job, for /retest
    #[arg(long, value_name = "ID")]
    pub job: Option<u64>,
    /// The server's request that this run answers
    #[arg(long, value_name = "ID")]
    pub request: Option<u64>,
    /// The machine's name
    #[arg(long, value_name = "NAME")]
    pub runner: Option<String>,
    /// Only some tests were asked for, so the others are not lost
    #[arg(long)]
    pub filtered: bool,
    /// Old history: issues wait for the lane's next run without this flag, and mention nobody
    #[arg(long)]
    pub backfill: bool,
    /// The reports' format, if it is not to be recognised from their content
    #[arg(long)]
    pub format: Option<String>,
}

fn time(text: &str) -> Result<Timestamp, Invalid> {
    let parsed = text.parse().map_or_else(|_| text.parse().ok(), |seconds| Timestamp::from_second(seconds).ok());
    parsed.ok_or_else(|| {
        Invalid("write a time with its zone, such as 2026-12-25T17:10:00Z, or seconds since 1970".to_owned())
    })
}

impl Flags {
    /// Flags win over what a manifest says.
    pub fn apply(&self, manifest: &mut Manifest) -> Result<(), Invalid> {
        if self.commit.is_some() && self.commit != manifest.commit {
            (manifest.committed, manifest.ancestors) = (None, Vec::new());
        }
        if self.base.is_some() && self.base != manifest.base {
            (manifest.base_committed, manifest.base_ancestors) = (None, Vec::new());
        }
        if self.branch.is_some() && self.branch != manifest.branch {
            (manifest.pr, manifest.base) = (None, None);
        }
        if self.pr.is_some() {
            manifest.branch = None;
        }
        macro_rules! given {
            ($($field:ident),*) => {$(
                manifest.$field = self.$field.clone().or(manifest.$field.take());
            )*};
        }
        given!(
            suite,
            device,
            variant,
            commit,
            branch,
            pr,
            base,
            target,
            event,
            attempt,
            shard,
            started,
            workflow_run,
            job,
            request,
            runner,
            format
        );
        if self.parent.is_some() && self.parent.as_ref() != manifest.ancestors.first() {
            manifest.ancestors = self.parent.iter().cloned().collect();
        }
        manifest.control |= self.control;
        manifest.filtered |= self.filtered;
        manifest.backfill |= self.backfill;
        manifest.changed.extend(self.changed.iter().cloned());
        self.env.iter().try_for_each(|pair| manifest.environment.assign(pair))
    }
}
