//! Tests of the built binary, through its command line and HTTP. One binary keeps builds quick.

#[macro_use]
mod support;

mod github;

mod bot;
mod canary;
#[cfg(unix)]
mod contract;
mod dashboard;
#[cfg(unix)]
mod docs;
mod formats;
mod judging;
mod main_story;
mod mend;
mod operations;
mod replay;
mod runner;
mod secrets;
mod settings;
mod uploads;
