//! Tells statistics from repetitions where only their names do: on the console, and in the JSON before version 1.5.
//! A name alone is not enough, since `reduce_mean` can be a benchmark.

use super::Row;

/// Splits the name of each statistic into its benchmark's and its own.
pub fn mark(rows: &mut [Row]) {
    // The benchmark whose statistics these are, and its number of repetitions, which each of them gives.
    let mut open: Option<(String, Option<u64>)> = None;
    for at in 0..rows.len() {
        if let Some(benchmark) = benchmark_of_mean(rows, at) {
            open = Some((benchmark.to_owned(), rows[at].iterations));
        }
        let row: &mut Row = &mut rows[at];
        let Some((benchmark, repetitions)) = &open else { continue };
        match statistic_of(row, benchmark) {
            Some(statistic) if row.iterations == *repetitions => {
                (row.statistic, row.name) = (Some(statistic.to_owned()), benchmark.clone());
            }
            _ => open = None,
        }
    }
}

fn statistic_of<'r>(row: &'r Row, benchmark: &str) -> Option<&'r str> {
    row.name.strip_prefix(benchmark)?.strip_prefix('_')
}

/// The benchmark whose statistics begin at this row. The mean always comes first.
fn benchmark_of_mean(rows: &[Row], at: usize) -> Option<&str> {
    let (mean, benchmark): (&Row, &str) = (&rows[at], rows[at].name.strip_suffix("_mean")?);
    let follows_repetitions: bool = at >= 2 && rows[at - 2..at].iter().all(|row| row.name == benchmark);
    let is_deviation = |row: &Row| statistic_of(row, benchmark) == Some("stddev") && row.iterations == mean.iterations;
    let precedes_deviation: bool = rows[at + 1..].iter().take(2).any(is_deviation);
    (follows_repetitions || precedes_deviation || is_repeated(benchmark)).then_some(benchmark)
}

/// Whether a full name says that its benchmark has statistics.
pub fn is_repeated(name: &str) -> bool {
    name.split('/').filter_map(|part| part.strip_prefix("repeats:")?.parse().ok()).any(|count: u64| count > 1)
}
