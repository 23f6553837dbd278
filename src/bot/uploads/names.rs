//! Gives a run's tests their ids, and keeps a suite whose names change with each run from growing for ever.

use crate::model::{Case, Cases, EventKey, Lane, LaneId, Nesting, Run, Warning};
use crate::store::{Ids, Names, Repo, Write};
use anyhow::Result;
use tokio::task::block_in_place;

/// A suite may have so many names, and `TIMES` those of its lanes' largest runs.
const SPARE: usize = 50_000;
const TIMES: usize = 4;

pub struct Numbering {
    pub names: Names,
    pub ids: Ids,
    pub warning: Option<Warning>,
}

/// `run` has only the part that `cases` are of. It is incomplete if some of them get no id.
pub async fn number_tests(
    write: &mut Write,
    repo: &Repo,
    (id, lane): (LaneId, &Lane),
    run: &mut Run,
    cases: &mut Cases,
) -> Result<Numbering> {
    let mut names = write.names(repo.id, &lane.suite).await?;
    let mut ids = block_in_place(|| names.look_up(cases))?;
    let shards = run.parts.first().map_or(1, |part| part.shard.total as usize);
    let most = SPARE + TIMES * write.note_size(repo.id, id, &lane.suite, cases.len() * shards).await?;
    let (new, total) = (ids.new_names(), ids.known_names + ids.new_names());
    let mut is_admitted = new == 0 || total <= most;
    // Names that come again at another commit have no seed in them, so a full list still takes real tests.
    if !is_admitted {
        let digest = block_in_place(|| ids.digest_of_new(cases));
        let is_first_here =
            write.record_event(repo.id, &EventKey::NamesOffered(digest, Some(run.commit.clone()))).await?;
        is_admitted = !write.record_event(repo.id, &EventKey::NamesOffered(digest, None)).await? && is_first_here;
    }
    let warning = (new > 0 && total > most / 2).then_some(Warning::GrowingNames { new, total });
    if is_admitted {
        block_in_place(|| names.add_new(cases, &mut ids))?;
    } else {
        let problem = format!(
            "{new} tests were left out, since their suite has too many names; mask what changes in them with [[read.rename]]"
        );
        run.parts.iter_mut().for_each(|part| part.problems.push(problem.clone()));
    }
    run.harness_case = cases.find(Case::HARNESS).and_then(|row| ids.get(row));
    let ids_of = |inner: &Cases| anyhow::Ok(names.look_up(inner)?.iter().collect());
    run.nesting.outer_tests = block_in_place(|| Nesting::outer_tests_of(cases, ids_of))?;
    cases.forget_ids();
    Ok(Numbering { names, ids, warning })
}
