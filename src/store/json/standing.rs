//! How a finding or an outage stands.

use crate::model::{EnvironmentChange, Reason, RunId, Standing, Withdrawal};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum StandingJson {
    Open,
    Disabled,
    Fixed(Vec<EnvironmentChange>),
    Accepted,
    Disproved(String),
    RunDeleted(RunId),
    LaneRetired,
    EnvironmentRetired,
}

impl From<Standing> for StandingJson {
    fn from(standing: Standing) -> Self {
        match standing {
            Standing::Open => Self::Open,
            Standing::Disabled => Self::Disabled,
            Standing::Accepted => Self::Accepted,
            Standing::Fixed(changes) => Self::Fixed(changes),
            Standing::Disproved(reason) => Self::Disproved(reason.to_string()),
            Standing::Withdrawn(Withdrawal::RunDeleted(run)) => Self::RunDeleted(run),
            Standing::Withdrawn(Withdrawal::LaneRetired) => Self::LaneRetired,
            Standing::Withdrawn(Withdrawal::EnvironmentRetired) => Self::EnvironmentRetired,
        }
    }
}

impl From<StandingJson> for Standing {
    fn from(json: StandingJson) -> Self {
        match json {
            StandingJson::Open => Self::Open,
            StandingJson::Disabled => Self::Disabled,
            StandingJson::Accepted => Self::Accepted,
            StandingJson::Fixed(changes) => Self::Fixed(changes),
            StandingJson::Disproved(sentence) => Self::Disproved(Box::new(Reason::Recorded(sentence))),
            StandingJson::RunDeleted(run) => Self::Withdrawn(Withdrawal::RunDeleted(run)),
            StandingJson::LaneRetired => Self::Withdrawn(Withdrawal::LaneRetired),
            StandingJson::EnvironmentRetired => Self::Withdrawn(Withdrawal::EnvironmentRetired),
        }
    }
}
