//! Which commit's settings file is the repository's policy: that of the default branch's tip.

use crate::formats::bundle::{SettingsFile, Upload};
use crate::model::Sha;
use crate::model::clock::believed_date;
use crate::store::{Repo, StoredRun, Write};
use anyhow::Result;

/// Lets the runs of an upload from the default branch set the policy. Returns whether it is another.
pub async fn offer_policy(write: &mut Write, repo: &Repo, runs: &[StoredRun], upload: &Upload) -> Result<bool> {
    let mut is_new = false;
    for stored in runs {
        let text = match &upload.settings_file {
            SettingsFile::Text(text) if upload.settings.policy.is_ok() => text,
            // A job with no checkout never has the file, so its absence alone says nothing.
            SettingsFile::NotInBundle if write.shows_settings_deleted(stored.run.id).await? => "",
            _ => continue,
        };
        let rank = rank(write, stored).await?;
        is_new |= write.offer_policy(repo.id, stored.run.id, text, rank).await?;
    }
    Ok(is_new)
}

/// A commit's date, moved as far as it takes to agree with ancestry and with the order of pushes.
async fn rank(write: &mut Write, StoredRun { repo, lane, run, .. }: &StoredRun) -> Result<i64> {
    let date = believed_date(run.committed, run.time).unwrap_or(run.time).as_microsecond();
    let (held, own_rank) = write.policy_ranks(*repo, &run.commit).await?;
    let Some((held, held_rank)) = held else { return Ok(date) };
    if let Some(own_rank) = own_rank {
        let earlier = write.runs_beside(*repo, *lane, run).await?;
        let is_pushed_again = earlier.iter().any(|other| other.run.id != run.id && run.is_new_push_of(&other.run));
        return Ok(if is_pushed_again && held != run.commit { held_rank + 1 } else { own_rank });
    }
    let (own, other) = (write.line_of(*repo, &run.commit).await?, write.line_of(*repo, &held).await?);
    let is_shared = |commit: &Sha| other.contains(commit);
    Ok(match own.iter().position(is_shared) {
        Some(0) => date.min(held_rank - 1),
        Some(distance) if own[distance] == held || !run.is_backfill => date.max(held_rank + 1),
        _ => date,
    })
}
