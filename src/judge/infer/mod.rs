//! Infer: does this code, in this environment, have this failure? Only this step knows of ancestry, chance, attempts,
//! trials and who may testify.

pub mod belief;
mod chance;
mod culprit;
pub mod flakiness;
mod inference;
mod neighbours;
pub mod odds;
mod presence;
mod runner;
mod testimony;

pub use culprit::Range;
pub use inference::Inference;
pub use presence::{Basis, Citation, Inferred, Lately, Missing, Presence};
pub use runner::RunnerEvidence;
