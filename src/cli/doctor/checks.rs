//! What has been checked, and how to mend what has not held.

use crate::cli::options::print_json;
use crate::model::text::one_line;
use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
struct Check {
    subject: String,
    ok: bool,
    found: String,
    mend: Option<String>,
}

#[derive(Default)]
pub struct Checks(Vec<Check>);

impl Checks {
    pub fn good(&mut self, subject: &str, found: impl ToString) {
        self.0.push(Check { subject: subject.to_owned(), ok: true, found: found.to_string(), mend: None });
    }

    pub fn bad(&mut self, subject: &str, found: impl ToString, mend: impl ToString) {
        self.0.push(Check {
            subject: subject.to_owned(),
            ok: false,
            found: found.to_string(),
            mend: Some(mend.to_string()),
        });
    }

    /// The value, or else a failed check.
    pub fn need<T>(&mut self, subject: &str, outcome: Result<T, impl Into<anyhow::Error>>, mend: &str) -> Option<T> {
        outcome.map_err(|error| self.bad(subject, format!("{:#}", error.into()), mend)).ok()
    }

    /// Prints them, and says whether all held.
    pub fn show(&self, json: bool) -> Result<bool> {
        let ok = self.0.iter().all(|check| check.ok);
        if json {
            print_json(&serde_json::json!({"ok": ok, "checks": self.0}))?;
        }
        if !json {
            for Check { subject, ok, found, mend } in self.0.iter() {
                anstream::println!("{} {subject}: {}", if *ok { "✓" } else { "✗" }, one_line(found));
                mend.iter().for_each(|mend| anstream::println!("    {}", one_line(mend)));
            }
        }
        Ok(ok)
    }
}
