//! A hidden line in each issue says what it is about, so that a server which has lost its record knows it again.

use crate::model::{Issue, Symptom};
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;

const OPENING: &str = "<!-- about ";
/// The least digests are kept, so two large issues about the same tests keep the same ones.
const MOST: usize = 60;

/// Digests of failures and outages. They leave out runs and commits, which a restored server sees otherwise.
#[derive(Default)]
pub struct Subjects(BTreeSet<String>);

impl Subjects {
    pub fn of(issue: &Issue) -> Self {
        let mut all = Vec::new();
        for finding in issue.findings_to_tell() {
            let (lane, branch) = (&finding.onset.lane, finding.onset.branch.as_str());
            let failure = [branch, &finding.name, &finding.kind.to_string(), &finding.signature].join("\n");
            // The first lane to report after a restore need not be one that the issue had.
            all.extend([format!("{}\n{failure}", lane.suite), format!("{lane}\n{failure}")]);
        }
        for outage in &issue.outages {
            all.push(format!("{}\n{}\n{}", outage.lane, outage.branch, outage.symptom == Symptom::Silence));
        }
        let digests = BTreeSet::from_iter(all.iter().map(|subject| hex::encode(&Sha256::digest(subject)[..6])));
        Self(digests.into_iter().take(MOST).collect())
    }

    /// `None` unless the body's second line has them: any later one may be a test's own text.
    pub fn in_body(body: &str) -> Option<Self> {
        let digests = body.lines().nth(1)?.strip_prefix(OPENING)?.strip_suffix(" -->")?;
        Some(Self(digests.split_whitespace().map(str::to_owned).collect()))
    }

    pub fn line(&self) -> String {
        format!("{OPENING}{} -->", Vec::from_iter(self.0.iter().map(String::as_str)).join(" "))
    }

    pub fn shared_with(&self, other: &Self) -> usize {
        self.0.intersection(&other.0).count()
    }
}
