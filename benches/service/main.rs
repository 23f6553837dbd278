//! Measures the real server over HTTP. docs/performance.md has the method and the figures.
//!
//! `cargo bench` runs every part; `cargo bench -- million crowd` runs those named.

mod bad_days;
mod crowd;
mod fleet;
mod generate;
mod history;
mod ingest;
mod pages;
mod server;

use anyhow::{Result, ensure};
use server::Database;

const PARTS: [&str; 9] =
    ["fleet", "bad-days", "tenfold", "small", "million", "thousandth", "crowd", "pages", "history"];

/// Prints a figure, and whether it is within its target.
fn figure(what: &str, value: f64, unit: &str, target: Option<f64>) {
    let verdict =
        target.map(|most| format!("{} {most}", if value <= most { "met: at most" } else { "MISSED: at most" }));
    println!("  {what:58} {value:9.2} {unit:7} {}", verdict.unwrap_or_default());
}

fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

async fn uploads(database: &Database, wanted: impl Fn(&str) -> bool) -> Result<()> {
    if wanted("fleet") {
        fleet::measure(database).await?;
    }
    if wanted("bad-days") || wanted("tenfold") {
        bad_days::measure(database, wanted("tenfold")).await?;
    }
    let mut smaller = None;
    if wanted("small") {
        ingest::measure(database, 20_000, None).await?;
        smaller = Some(ingest::measure(database, 100_000, None).await?);
    }
    if wanted("million") {
        ingest::measure(database, ingest::MILLION, smaller).await?;
    }
    if wanted("crowd") { crowd::measure(database).await } else { Ok(()) }
}

async fn long_histories(database: &Database, wanted: impl Fn(&str) -> bool) -> Result<()> {
    if wanted("thousandth") {
        ingest::thousandth(database).await?;
    }
    if wanted("pages") {
        pages::measure(database).await?;
    }
    if wanted("history") { history::measure(database).await } else { Ok(()) }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    #[allow(deprecated, reason = "the provider that the product builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    sqlx::any::install_default_drivers();
    let named: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    ensure!(named.iter().all(|name| PARTS.contains(&name.as_str())), "the parts are {}", PARTS.join(", "));
    let wanted = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    println!("SQLite");
    uploads(&Database::Sqlite, wanted).await?;
    long_histories(&Database::Sqlite, wanted).await?;
    let Ok(server) = std::env::var("KERNELWATCH_TEST_POSTGRES") else {
        println!("PostgreSQL was NOT measured: KERNELWATCH_TEST_POSTGRES names no server.");
        return Ok(());
    };
    println!("PostgreSQL, without its own CPU and memory");
    // These take a quarter of an hour, and tell little of the engine.
    let wanted = |part: &str| if named.is_empty() { !["tenfold", "pages"].contains(&part) } else { wanted(part) };
    let database = Database::Postgres(server);
    uploads(&database, wanted).await?;
    long_histories(&database, wanted).await
}
