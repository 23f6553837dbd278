//! How long a job may spend on its failures.

use std::time::Duration;

const LEAST: Duration = Duration::from_mins(2);
const MOST: Duration = Duration::from_mins(30);
/// How many times the job's own build and suite the default is.
const FACTOR: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SettleBudget {
    Off,
    Given(Duration),
    /// By what the build and the suite took.
    Measured,
}

impl SettleBudget {
    /// `given` is `--settle`, and `ci` the variable `CI`.
    pub fn of(given: Option<Duration>, ci: Option<&str>) -> Self {
        let is_ci = ci.is_some_and(|value| !["", "0", "false"].contains(&value.to_ascii_lowercase().as_str()));
        match given {
            Some(limit) if limit.is_zero() => Self::Off,
            Some(limit) => Self::Given(limit),
            None if is_ci => Self::Measured,
            None => Self::Off,
        }
    }

    /// `None` where the job does not settle.
    pub fn after(self, build_and_suite: Duration) -> Option<Duration> {
        match self {
            Self::Off => None,
            Self::Given(limit) => Some(limit),
            Self::Measured => Some((build_and_suite * FACTOR).clamp(LEAST, MOST)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_ci_it_is_three_times_the_job_within_bounds_unless_it_is_given() {
        let minutes = |given: Option<u64>, ci, took| {
            let budget = SettleBudget::of(given.map(Duration::from_mins), ci);
            budget.after(Duration::from_mins(took)).map(|limit| limit.as_secs() / 60)
        };
        assert_eq!([0, 4, 60].map(|took| minutes(None, Some("true"), took)), [Some(2), Some(12), Some(30)]);
        assert_eq!([None, Some(""), Some("False")].map(|ci| minutes(None, ci, 4)), [None; 3]);
        assert_eq!([minutes(Some(0), Some("true"), 4), minutes(Some(90), None, 4)], [None, Some(90)]);
    }
}
