//! The dashboard, one file for each view.

mod compare;
mod history;
mod home;
mod matrix;
mod overview;
mod pivot;
mod posts;
mod pull;
mod result;
mod run;
mod test;
mod triage;

pub use compare::Compare;
pub use history::History;
pub use home::home;
pub use matrix::Matrix;
pub use overview::{LaneState, Overview};
pub use pivot::Pivot;
pub use posts::Posts;
pub use pull::PullPage;
pub use result::ResultPage;
pub use run::RunPage;
pub use test::TestPage;
pub use triage::Triage;
