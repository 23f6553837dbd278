//! `kernelwatch replay`

use super::options::{exit_code, print_json, secret, web_url};
use super::service::{LogFormat, UPLOADS, listen, serve, start_log, stop_signal};
use super::terminal::{self, BOLD, DIM};
use crate::bot::Setup;
use crate::github::{GitHub, web_root};
use crate::model::clock::days;
use crate::model::text::{count, one_line};
use crate::model::{EnvironmentChange, RepoName, Scope};
use crate::replay::history::{History, Query};
use crate::replay::play::{Played, backfill, play};
use crate::replay::summary::{IssueLine, RedRuns, Summary};
use crate::runner::console::say;
use crate::store::Store;
use crate::web::Trust;
use anyhow::{Context, Result, bail};
use futures_util::TryFutureExt;
use jiff::Timestamp;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;
use url::Url;

const TOKEN_VARIABLES: [&str; 3] = ["KERNELWATCH_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
const CAPTION: &str = "These are past runs from GitHub, judged as they came. Nothing has been posted.";

/// Judges a workflow's past runs, and shows the issues that would have been opened; it only reads from GitHub
#[derive(clap::Args)]
#[command(after_help = "Examples:
  GH_TOKEN=$(gh auth token) kernelwatch replay acme/kernels --workflow gpu.yml --serve
  kernelwatch replay acme/kernels --workflow gpu.yml --job '*cuda*' --days 90 --database sqlite://kernelwatch.db

The token comes from KERNELWATCH_GITHUB_TOKEN, GH_TOKEN or GITHUB_TOKEN. It exits with 1 if no job has tests, or if
some could not be fetched.")]
pub struct Replay {
    #[arg(value_name = "OWNER/NAME")]
    repo: RepoName,
    /// The workflow's file, such as gpu.yml
    #[arg(long, value_name = "FILE")]
    workflow: String,
    /// Reads only the jobs whose names fit; `*` stands for anything
    #[arg(long, value_name = "PATTERN")]
    job: Vec<String>,
    /// How far back to go; GitHub keeps logs for 90 days by default
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    days: u16,
    /// Also stores the history in a server's database: sqlite://FILE or postgres://USER:PASSWORD@HOST/NAME
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Then shows the dashboard, until Ctrl-C
    #[arg(long)]
    serve: bool,
    /// The dashboard's address [default: 127.0.0.1:8080, or any free port]
    #[arg(long, value_name = "ADDR", env = "KERNELWATCH_LISTEN")]
    listen: Option<String>,
    /// GitHub's API; on Enterprise Server, https://HOST/api/v3 [default: GITHUB_API_URL, or https://api.github.com]
    #[arg(long, value_name = "URL", env = "KERNELWATCH_GITHUB_API_URL", value_parser = web_url)]
    github_api_url: Option<Url>,
    /// Prints the summary as JSON
    #[arg(long)]
    json: bool,
}

impl Replay {
    pub async fn run(self) -> Result<ExitCode> {
        start_log("warn", LogFormat::Text)?;
        let mut stop = pin!(stop_signal()?);
        let (api, scratch) = (self.api()?, tempfile::tempdir()?);
        // Whatever can be refused is, before a long fetch.
        let listening = match (self.serve, &self.listen) {
            (false, _) => None,
            (true, Some(address)) => Some(listen(address).await?),
            (true, None) => Some(listen("127.0.0.1:8080").or_else(|_| listen("127.0.0.1:0")).await?),
        };
        let setup = Setup {
            public_url: listening.as_ref().map(|(_, url)| url.clone()).unwrap_or_default(),
            github_url: Some(web_root(&api)),
            ..Setup::default()
        };
        let (history, played) = tokio::select! {
            replayed = self.replay(&api, scratch.path(), setup) => replayed?,
            () = &mut stop => bail!("stopped; the same command goes on from here"),
        };
        let Played { bot, repo, outcomes, refused } = played;
        let skipped = history.skipped.iter().chain(&refused).map(Into::into).collect();
        let summary = Summary { outcomes, skipped, ..Summary::of(&bot.store, repo).await? };
        if self.json {
            print_json(&summary)?
        } else {
            self.show(&history, &summary)?
        }

        if let Some((listener, url)) = listening
            && summary.runs > 0
        {
            let mut out: Box<dyn Write> =
                if self.json { Box::new(terminal::stderr()) } else { Box::new(terminal::stdout()) };
            writeln!(out, "\nDashboard: {url}/{0}\nIssues:    {url}/{0}/posts", history.repo.full_name)?;
            if !bot.store.repo(repo).await?.public {
                let token = bot.store.add_token(repo, Scope::Read).await?;
                writeln!(out, "The repository is private, so sign in with this token: {token}")?;
            }
            writeln!(out, "Press Ctrl-C to stop.").and_then(|()| out.flush())?;
            serve(listener, bot, Trust::default(), UPLOADS, stop).await?;
        }
        Ok(exit_code(summary.runs > 0 && !history.has_gaps))
    }

    /// In a job on Enterprise Server, the job's token must not go to github.com.
    fn api(&self) -> Result<Url> {
        let of_job = std::env::var("GITHUB_API_URL").ok().filter(|url| !url.is_empty());
        match &self.github_api_url {
            Some(given) => Ok(given.clone()),
            None => of_job.as_deref().unwrap_or("https://api.github.com").parse().context("GITHUB_API_URL"),
        }
    }

    async fn replay(&self, api: &Url, scratch: &std::path::Path, mut setup: Setup) -> Result<(History, Played)> {
        let token = TOKEN_VARIABLES.into_iter().find_map(secret).context(
            "GitHub gives logs only to a token, which may be one that can only read: \
             set KERNELWATCH_GITHUB_TOKEN, GH_TOKEN or GITHUB_TOKEN, as in GH_TOKEN=$(gh auth token)",
        )?;
        let github = GitHub::with_token(api, Some(token), Duration::ZERO)?;
        let github = github.repository(&self.repo, None).context("a token reaches any repository")?;
        let kept = match &self.database {
            Some(url) => Some(Store::open(url).await?),
            None => None,
        };
        let workflow = self.workflow.rsplit(['/', '\\']).next().unwrap_or_default();
        let since = (Timestamp::now() - days(self.days)).max(Timestamp::UNIX_EPOCH);
        let history =
            History::fetch(&github, &Query { workflow, job_patterns: &self.job, since, api: api.as_str() }).await?;
        if let Some(store) = kept {
            say(&format!("{} added to the database", count(backfill(&history, store).await?, "run")));
        }
        setup.captions.push((history.repo.full_name.clone(), CAPTION));
        let played = play(&history, scratch, setup).await?;
        Ok((history, played))
    }

    fn show(&self, history: &History, summary: &Summary) -> io::Result<()> {
        let mut out = terminal::stdout();
        let (runs, lanes) = (count(summary.runs, "run"), count(summary.lanes.len(), "lane"));
        let (workflow_runs, period) = (count(history.workflow_runs, "workflow run"), count(self.days.into(), "day"));
        writeln!(out, "{runs} on {lanes}, from {workflow_runs} on {} in {period}", one_line(&history.branch))?;
        if summary.runs > 0 {
            show_findings(&mut out, summary)?;
        } else if history.workflow_runs == 0 {
            writeln!(out, "--days goes further back.")?;
        } else if summary.skipped.is_empty() {
            writeln!(out, "No job that ran has a name that fits --job.")?;
        }
        let mut skipped = BTreeMap::<(&str, &str), usize>::new();
        summary.skipped.iter().for_each(|line| *skipped.entry((&line.job, &line.why)).or_default() += 1);
        if !skipped.is_empty() {
            heading(&mut out, "Passed over", summary.skipped.len())?;
        }
        for ((job, why), times) in skipped {
            writeln!(out, "  {}: {} {DIM}({}){DIM:#}", one_line(job), one_line(why), count(times, "time"))?;
        }
        out.flush()
    }
}

fn heading(out: &mut impl Write, title: &str, entries: usize) -> io::Result<()> {
    writeln!(out, "\n{BOLD}{title}: {entries}{BOLD:#}")
}

fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

fn show_issues(out: &mut impl Write, title: &str, issues: &[IssueLine]) -> io::Result<()> {
    heading(out, title, issues.len())?;
    issues.iter().try_for_each(|issue| {
        let until = issue.closed.map_or("open".to_owned(), day);
        writeln!(out, "  {DIM}{} to {until:10}{DIM:#}  {}", day(issue.opened), one_line(&issue.title))
    })
}

fn show_findings(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    show_issues(out, "Breaks", &summary.breaks)?;
    show_issues(out, "Flakes", &summary.flakes)?;
    if !summary.outages.is_empty() {
        show_issues(out, "Lanes that stopped testing", &summary.outages)?;
    }
    if !summary.red_from_the_start.is_empty() {
        heading(out, "Lanes that were red from the start", summary.red_from_the_start.len())?;
    }
    for (lane, tests) in &summary.red_from_the_start {
        writeln!(out, "  {}: {}", one_line(lane), count(*tests, "test"))?;
    }
    heading(out, "Changes of environment", summary.environment_changes.len())?;
    for line in &summary.environment_changes {
        let (changes, lanes) = (EnvironmentChange::list(&line.changes), Vec::from_iter(line.lanes.iter().cloned()));
        writeln!(
            out,
            "  {DIM}{}{DIM:#}  {}",
            day(line.time),
            one_line(&format!("{changes}, on {}", lanes.join(", ")))
        )?;
    }
    let RedRuns { total, new_failures, nothing_new, incomplete, first } = summary.outcomes.red_runs;
    heading(out, "Red runs", total)?;
    writeln!(out, "  {nothing_new} had nothing new\n  {new_failures} had a new failure")?;
    let others = [(incomplete, "were incomplete, or needed a retest"), (first, "began a lane's history")];
    others.iter().filter(|(runs, _)| *runs > 0).try_for_each(|(runs, what)| writeln!(out, "  {runs} {what}"))?;
    show_incomplete(out, &summary.outcomes.incomplete)
}

/// The most common reasons.
fn show_incomplete(out: &mut impl Write, reasons: &BTreeMap<String, usize>) -> io::Result<()> {
    if !reasons.is_empty() {
        heading(out, "Incomplete runs", reasons.values().sum())?;
    }
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|(_, times)| std::cmp::Reverse(**times));
    reasons
        .iter()
        .take(5)
        .try_for_each(|(why, times)| writeln!(out, "  {} {DIM}({}){DIM:#}", one_line(why), count(**times, "time")))
}
