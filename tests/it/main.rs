//! Tests of the built binary, through its command line and HTTP. One binary keeps builds quick.

#[macro_use]
mod support;

mod github;

mod bot;
mod canary;
mod dashboard;
mod formats;
mod judging;
mod main_story;
mod operations;
mod runner;
mod uploads;
