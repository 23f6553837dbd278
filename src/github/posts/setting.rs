//! What an issue's text is written from.

use super::Links;
use crate::model::{Lane, Policy, RepoName, Statuses};
use std::collections::HashSet;

/// The latest trunk run of a lane, which may or may not show what an issue is about.
pub struct Witness<'a> {
    pub lane: &'a Lane,
    pub results: &'a dyn Statuses,
    /// The digests of the commits that its code is known to have.
    pub commits: &'a HashSet<u64>,
}

/// All that an issue's text depends on, beside the issue.
pub struct Setting<'a> {
    pub witnesses: &'a [Witness<'a>],
    pub repo: &'a RepoName,
    pub default_branch: &'a str,
    pub policy: &'a Policy,
    pub links: &'a Links,
    /// The server's public URL.
    pub server: &'a str,
}
