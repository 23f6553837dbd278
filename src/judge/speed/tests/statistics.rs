//! Each statistic, on levels that are made for it.

use crate::judge::speed::duel::{Duel, Side, Turns};
use crate::judge::speed::ranks::{Shift, Stratum};
use crate::judge::speed::screen::Usual;
use crate::judge::speed::series::{Reading, plateaus, spread};
use crate::judge::speed::steps::stands_apart;
use crate::model::Policy;

/// Noise of about half a percent, with no two levels equal.
fn noise(nth: usize) -> f64 {
    0.007 * (nth as f64 * 2.399).sin()
}

fn noisy(levels: impl IntoIterator<Item = f64>) -> Vec<f64> {
    levels.into_iter().enumerate().map(|(nth, level)| level + noise(nth)).collect()
}

#[test]
fn the_interval_leaves_out_as_many_differences_as_the_printed_tables_do() {
    // Critical values of Mann and Whitney's U, one-sided.
    for (old, new, chance, critical) in [(8, 8, 0.005, 7), (8, 8, 0.025, 13), (5, 5, 0.005, 0), (20, 10, 0.005, 42)] {
        // Each difference is another whole number, from zero up.
        let stratum = Stratum {
            old: (0..old).map(|nth| -f64::from(nth)).collect(),
            new: (0..new).map(|nth| f64::from(nth * old)).collect(),
        };
        let expected = [critical, old * new - 1 - critical].map(f64::from);
        assert_eq!(Shift::of(&[stratum]).unwrap().interval(chance), Some(expected));
    }
}

#[test]
fn strata_add_up_without_comparing_one_card_with_another() {
    let on = |card: f64| Stratum { old: noisy([card; 3]), new: noisy([card + 0.1; 3]) };
    // Three against three come apart by chance once in 20, and twice over once in 400.
    let both = Shift::of(&[on(0.0), on(5.0)]).unwrap();
    assert!(!Shift::of(&[on(0.0)]).unwrap().is_beyond(0.049));
    assert!(both.is_beyond(0.0026) && !both.is_beyond(0.0024) && (both.size() - 0.1).abs() < 0.001);
}

#[test]
fn a_coarse_clock_confirms_nothing_by_its_ties() {
    let stratum = Stratum { old: vec![0.0, 0.0, 0.0, 0.0, 0.2, 0.0, 0.2, 0.0], new: [0.2, 0.2, 0.0, 0.2].repeat(2) };
    assert!(!Shift::of(&[stratum]).unwrap().is_beyond(0.005));
}

fn duel(sides: &str, level: impl Fn(usize, Side) -> f64) -> Duel {
    let side = |letter: char| if letter == 'n' { Side::New } else { Side::Old };
    let turns: Turns =
        sides.chars().map(side).enumerate().map(|(nth, side)| (side, level(nth, side) + noise(nth))).collect();
    Duel::of(&[turns], 1).unwrap()
}

#[test]
fn a_duel_is_confirmed_only_if_the_first_side_comes_back_and_every_turn_agrees() {
    let slower = |_, side| if side == Side::New { 0.07 } else { 0.0 };
    assert!(duel("nnnnoooooooonnnn", slower).confirms_slower() && duel("oooonnnnnnnnoooo", slower).confirms_slower());
    assert!(!duel("oooooooonnnnnnnn", slower).is_confirmed());
    // A neighbour arrives as the new code comes back, for most of its trials.
    let disturbed = duel("nnoooooooonnnnnnnnnnnnnn", |nth, _| if nth >= 10 { 0.08 } else { 0.0 });
    assert!(disturbed.shift.is_beyond(0.005) && !disturbed.is_confirmed());
    let left = duel("nnnnoooooooonnnnoonn", |nth, _| if nth < 4 || (12..16).contains(&nth) { 0.3 } else { 0.0 });
    assert!(left.is_promising() && !left.is_confirmed());
}

#[test]
fn a_change_under_two_percent_is_none_however_sure() {
    let tiny = duel(&"nnnnoooooooonnnn".repeat(3), |_, side| if side == Side::New { 0.015 } else { 0.0 });
    assert!(tiny.shift.is_beyond(1e-6) && !tiny.is_confirmed() && !tiny.is_open(0.05));
}

#[test]
fn a_step_and_a_spike_leave_the_spread_alone_and_only_the_step_ends_a_plateau() {
    let steady = noisy([0.0; 30]);
    let mut levels = noisy((0..30).map(|nth| if nth < 18 { 0.0 } else { 0.3 }));
    levels[7] += 1.0;
    let [usual, found] = [&steady, &levels].map(|levels| spread([&levels[..]]).unwrap());
    assert!(found < 1.25 * usual, "{found} against {usual}");
    let series = Vec::from_iter(
        levels.iter().enumerate().map(|(nth, level)| Reading { rig: nth % 2, level: level + (nth % 2) as f64 }),
    );
    assert_eq!(plateaus(&series, found), [0..18, 18..30]);
}

#[test]
fn three_slow_runs_are_a_step_unless_the_benchmark_has_such_spikes() {
    let is_step = |spike: f64, runs: usize| {
        stands_apart(&[Stratum { old: noisy([0.0, 0.0, spike, 0.0, 0.0, 0.0]), new: noisy(vec![0.5; runs]) }], 0.01)
    };
    assert_eq!([is_step(0.0, 2), is_step(0.1, 3), is_step(0.5, 3), is_step(0.5, 4)], [false, true, false, true]);
}

#[test]
fn the_usual_level_follows_one_fast_run_and_two_slow_ones() {
    let suspects = |latest: &[f64], level: f64| {
        Usual::of(&noisy([&[0.0; 12], latest].concat())).unwrap().suspects(level, &Policy::default())
    };
    assert!(!suspects(&[], 0.01) && suspects(&[], 0.03));
    assert!(suspects(&[-0.3], 0.0), "it undoes the base's gain");
    assert!(suspects(&[0.3], 0.3) && !suspects(&[0.3, 0.3], 0.3));
    assert!(Usual::of(&[0.0; 4]).is_none());
}
