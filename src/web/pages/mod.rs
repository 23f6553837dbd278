//! The dashboard, one module for each view.

mod causes;
mod compare;
mod device;
mod history;
mod home;
mod lanes;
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
pub use device::Device;
pub use history::History;
pub use home::home;
pub use lanes::LaneState;
pub use matrix::Matrix;
pub use overview::Overview;
pub use pivot::Pivot;
pub use posts::Posts;
pub use pull::PullPage;
pub use result::ResultPage;
pub use run::RunPage;
pub use test::TestPage;
pub use triage::Triage;
