//! Starts the runs that have been asked for, each once, and follows them to their end.

mod advance;
mod dispatch;
mod progress;
mod rerun;
