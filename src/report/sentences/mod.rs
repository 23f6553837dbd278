//! The wording of the judge's decisions, as `Display`. Nothing is stored or compared by it, so any sentence can be
//! reworded. Sentences quote names and values from uploads, and are as untrusted as those.

mod reason;
mod remark;
mod request;
mod state;
