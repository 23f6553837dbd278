//! A lane's outage, inside its issue.

use super::standing::StandingJson;
use crate::model::{Lane, Outage, Problem, RunId, Sha, Shard, Symptom};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The stored form of an `Outage`.
#[derive(Serialize, Deserialize)]
pub struct OutageJson {
    lane: Lane,
    branch: String,
    symptom: SymptomJson,
    since: (RunId, Sha),
    started: Timestamp,
    standing: StandingJson,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum SymptomJson {
    /// The problem, as it was worded. It is only ever shown.
    NoCoverage(String),
    Silence,
}

impl From<Outage> for OutageJson {
    fn from(Outage { lane, branch, symptom, since, started, standing }: Outage) -> Self {
        let symptom = match symptom {
            Symptom::NoCoverage(problem) => SymptomJson::NoCoverage(problem.to_string()),
            Symptom::Silence => SymptomJson::Silence,
        };
        Self { lane, branch, symptom, since, started, standing: standing.into() }
    }
}

impl From<OutageJson> for Outage {
    fn from(OutageJson { lane, branch, symptom, since, started, standing }: OutageJson) -> Self {
        let symptom = match symptom {
            SymptomJson::NoCoverage(text) => Symptom::NoCoverage(Problem::Reported { shard: Shard::WHOLE, text }),
            SymptomJson::Silence => Symptom::Silence,
        };
        Self { lane, branch, symptom, since, started, standing: standing.into() }
    }
}
