//! Which jobs of a past workflow run speak for trunk, and on which lanes.

use crate::github::actions::Job;
use crate::model::text::shorten;
use wildmatch::WildMatch;

/// A name as a part of a lane: `Test (h100, 12.4)` is `test-h100-12.4`.
pub fn lane_part(name: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || c.is_control() || r#"-/\()[]{},:;|*?"'`"#.contains(c);
    let words = Vec::from_iter(name.split(is_separator).filter(|word| word.contains(|c| c != '.')));
    if words.is_empty() { "job".to_owned() } else { shorten(&words.join("-").to_lowercase(), 150) }
}

/// With no patterns, every job is wanted. A pattern fits a job's whole name, its lane, or its name without a matrix's values.
pub fn is_wanted(job: &Job, patterns: &[String]) -> bool {
    let names = [job.name.clone(), job.family(), lane_part(&job.name)];
    let fits = |pattern: &String| names.iter().any(|name| WildMatch::new_case_insensitive(pattern).matches(name));
    patterns.is_empty() || patterns.iter().any(fits)
}

/// Whether another job would land on this one's lane in the same attempt. A failure of one would then look like a flake.
pub fn has_namesake(job: &Job, all: &[Job]) -> bool {
    let is_alongside = |other: &&Job| other.id != job.id && other.attempt() == job.attempt();
    all.iter().filter(is_alongside).any(|other| lane_part(&other.name) == lane_part(&job.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_gives_a_lane() {
        let names = ["Test (h100, 12.4)", "gpu / c++ >= 20", "../..", &"é".repeat(300)];
        let parts = names.map(lane_part);
        assert_eq!(parts[..3], ["test-h100-12.4", "gpu-c++->=-20", "job"]);
        assert!(crate::model::Lane::new("gpu", &parts[3], "").is_ok());
    }

    #[test]
    fn a_pattern_fits_a_name_a_matrix_or_a_lane() {
        let job = Job { name: "Test (h100)".to_owned(), ..Job::default() };
        let patterns = ["test", "*H100*", "test-h100", "Test (h100)", "h100", "lint"];
        assert_eq!(
            patterns.map(|pattern| is_wanted(&job, &[pattern.to_owned()])),
            [true, true, true, true, false, false]
        );
    }
}
