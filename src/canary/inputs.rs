//! Seeded inputs. Only exact arithmetic makes them, so every host makes the same ones.

use super::number::{Type, power_of_two};

/// How many inputs a check has: as many as f16 has values.
pub const COUNT: usize = 1 << 16;

/// SplitMix64. A library's generator could change its sequence, and every measurement with it.
pub struct Random(u64);

impl Random {
    /// Each test has its own sequence, so adding or leaving out one does not change the others.
    pub fn new(seed: u64, test: &str) -> Self {
        test.bytes().fold(Self(seed), |mut random, byte| Self(random.bits() ^ u64::from(byte)))
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// From `low` to `high`, both included.
    pub fn integer(&mut self, low: i64, high: i64) -> f64 {
        (low + (self.bits() % (high - low + 1) as u64) as i64) as f64
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.bits() >> 11) as f64 * power_of_two(-53)
    }

    /// Of either sign, with each exponent from `low` to `high` as likely as the next.
    pub fn scaled(&mut self, low: i64, high: i64) -> f64 {
        let magnitude = self.between(1.0, 2.0) * power_of_two(self.integer(low, high) as i32);
        if self.bits() & 1 == 0 { magnitude } else { -magnitude }
    }
}

pub fn column(value: impl FnMut(usize) -> f64) -> Vec<f64> {
    (0..COUNT).map(value).collect()
}

/// The values at which implementations take another path.
pub fn edges(ty: Type) -> Vec<f64> {
    let (tiny, normal, step) = (ty.ulp(0.0), ty.smallest_normal(), ty.ulp(1.0));
    let small = [0.0, tiny, normal / 2.0, normal - tiny, normal];
    let others = [0.5, 1.0 - step / 2.0, 1.0, 1.0 + step, 2.0, 3.0, ty.largest(), f64::INFINITY];
    small.into_iter().chain(others).flat_map(|value| [value, -value]).chain([f64::NAN]).collect()
}

/// One column for each argument of a function, given the range in which each is most used. One f16
/// argument takes every value. Otherwise every combination of edges comes first, and the rest is
/// drawn in equal parts from all bit patterns, from magnitudes around one, and from the ranges.
pub fn arguments(ty: Type, ranges: &[(f64, f64)], random: &mut Random) -> Vec<Vec<f64>> {
    if ty == Type::F16 && ranges.len() == 1 {
        return vec![column(|bits| ty.decode(bits as u64))];
    }
    let edges = edges(ty);
    let combinations = edges.len().pow(ranges.len() as u32);
    let argument = |(position, &(low, high)): (u32, &(f64, f64))| {
        column(|row| match row % 3 {
            _ if row < combinations => edges[row / edges.len().pow(position) % edges.len()],
            0 => ty.decode(random.bits()),
            1 => ty.nearest(random.scaled(-14, 6)),
            _ => ty.nearest(random.between(low, high)),
        })
    };
    (0..).zip(ranges).map(argument).collect()
}

#[cfg(test)]
mod tests {
    use super::super::number::identical;
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn the_sequence_is_splitmix64s_and_depends_on_seed_and_test() {
        assert_eq!(Random(0).bits(), 0xe220_a839_7b1d_cdaf);
        let firsts = [(1, "a"), (2, "a"), (1, "b")].map(|(seed, test)| Random::new(seed, test).bits());
        assert_eq!(HashSet::from(firsts).len(), 3);
    }

    #[test]
    fn f16_is_exhaustive() {
        let x = &arguments(Type::F16, &[(0.0, 1.0)], &mut Random(1))[0];
        let numbers: HashSet<u64> = x.iter().filter(|x| !x.is_nan()).map(|x| x.to_bits()).collect();
        assert_eq!(numbers.len(), 65536 - 2046);
    }

    #[test]
    fn two_arguments_meet_in_every_pair_of_edges_and_fit_their_type() {
        let columns = arguments(Type::F32, &[(0.0, 1.0), (-5.0, 5.0)], &mut Random(1));
        let pairs: HashSet<_> = columns[0].iter().zip(&columns[1]).map(|(x, y)| (x.to_bits(), y.to_bits())).collect();
        for (x, y) in [(-0.0, f64::INFINITY), (f64::NAN, 0.0), (power_of_two(-149), -1.0_f64)] {
            assert!(pairs.contains(&(x.to_bits(), y.to_bits())), "{x} {y}");
        }
        assert!(columns.concat().iter().all(|x| identical(*x, (*x as f32).into())));
    }
}
