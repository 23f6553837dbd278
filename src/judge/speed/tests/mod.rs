mod accuracy;
pub mod recordings;
mod statistics;
