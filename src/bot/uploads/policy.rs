//! Which commit's settings file is the repository's policy: that of the default branch's tip.

use crate::formats::bundle::{SettingsFile, Upload};
use crate::model::Run;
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
    let at_held = write.runs_beside(*repo, *lane, &Run { commit: held.clone(), ..run.clone() }).await?;
    let tip = at_held.first().map(|stored| &stored.run);
    let others = write.runs_beside(*repo, *lane, run).await?;
    let earlier = others.iter().map(|stored| &stored.run).filter(|other| other.id != run.id);
    if held != run.commit && tip.is_some_and(|tip| run.is_pushed_back(tip, earlier)) {
        return Ok(held_rank + 1);
    }
    if let Some(own_rank) = own_rank {
        return Ok(own_rank);
    }
    let (own, other) = (write.line_of(*repo, &run.commit).await?, write.line_of(*repo, &held).await?);
    let (before, after) = (date.min(held_rank - 1), date.max(held_rank + 1));
    Ok(match own.iter().position(|commit| other.contains(commit)) {
        Some(0) => before,
        Some(distance) if own[distance] == held => after,
        Some(_) if tip.is_some_and(|tip| tip.is_numbered_after(run) == Some(true)) => before,
        Some(_) if !run.is_backfill => after,
        None if own.len() > 1 && tip.is_some_and(|tip| run.is_of_later_push(tip)) => after,
        _ => date,
    })
}
