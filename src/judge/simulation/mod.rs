//! A seeded world with planted causes, judged by the real rules. docs/accuracy.md has its method and its figures.

mod bisecting;
mod life;
mod score;
mod service;
mod settling;
mod world;

pub use life::Life;
use rayon::prelude::*;
use score::Score;
pub use world::Knobs;

/// Faults come in clusters, so the rates of a few projects are too far from the whole to hold against a target.
const PROJECTS: u64 = 100;

/// The published figures come from seeds that no rule was tuned on. To tune one, give `KERNELWATCH_SEEDS` a first seed.
fn seeds() -> std::ops::Range<u64> {
    let first = std::env::var("KERNELWATCH_SEEDS").map_or(4_000_000, |first| first.parse().unwrap());
    first..first + PROJECTS
}

fn play(knobs: Knobs, seeds: std::ops::Range<u64>) -> Score {
    seeds.into_par_iter().map(|seed| Score::of(&Life::play(knobs, seed))).reduce(Score::default, Score::add)
}

#[test]
fn in_a_rough_world_nothing_is_wrongly_green_and_nothing_lasts_without_an_issue() {
    let score = play(Knobs { commits: 40, ..Knobs::ROUGH }, 0..2);
    assert!(score.guilty.all > 0 && score.on_lost_device.all > 0 && score.lasting.all > 0, "{score}");
    assert_eq!((score.guilty.bad, score.on_lost_device.bad, score.lasting.bad), (0, 0, 0), "{score}");
}

#[test]
fn shuffling_the_uploads_changes_no_final_verdict() {
    let life = Life::play(Knobs { commits: 30, ..Knobs::ROUGH }, 2);
    assert_eq!(life.shuffled_endings(), life.endings());
}

#[test]
#[ignore = "takes minutes"]
fn rough_world() {
    let score = play(Knobs::ROUGH, seeds());
    println!("{score}");
    assert_eq!((score.on_lost_device.bad, score.lasting.bad, score.wrong_culprits.bad), (0, 0, 0));
    // With no repeats, a race that passes its retest looks like any flake.
    assert!(score.guilty.percent() <= 3.0 && score.not_right().percent() <= 46.0 && score.innocent.percent() <= 7.0);
    assert!(score.issues_per_cause() <= 1.2);
}

#[test]
#[ignore = "takes minutes"]
fn rough_world_with_settling() {
    let score = play(Knobs { settles: true, ..Knobs::ROUGH }, seeds());
    println!("{score}");
    assert_eq!((score.guilty.bad, score.on_lost_device.bad, score.lasting.bad), (0, 0, 0));
    assert!(score.not_right().percent() <= 5.0 && score.innocent.percent() <= 3.0);
    assert!(score.wrong_culprits.all > 100 && score.wrong_culprits.percent() <= 1.0);
}
