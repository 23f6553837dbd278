//! The timings of two real H200s, from `runners/recorded/speed`.

use std::collections::BTreeMap;

/// Each changed build, with the kernel that it slows.
pub const CHANGES: [(&str, &str); 5] = [
    ("longer-saxpy", "saxpy/f32"),
    ("longer-gemm", "gemm/f32"),
    ("more-steps", "newton/f32"),
    ("double-erf", "gelu/f32"),
    ("bank-conflict", "transpose/f32"),
];

pub struct Card {
    pub kernels: Vec<&'static str>,
    /// By build, each process's level of each kernel.
    pub processes: BTreeMap<&'static str, Vec<Vec<f64>>>,
}

pub fn cards() -> [Card; 2] {
    [
        include_str!("../../../../runners/recorded/speed/h200-a.csv"),
        include_str!("../../../../runners/recorded/speed/h200-b.csv"),
    ]
    .map(|text| {
        let mut rows = text.lines().map(|line| Vec::from_iter(line.split(',')));
        let mut card = Card { kernels: rows.next().unwrap()[1..].to_vec(), processes: BTreeMap::new() };
        for row in rows {
            let levels = row[1..].iter().map(|microseconds| (microseconds.parse::<f64>().unwrap() / 1e6).ln());
            card.processes.entry(row[0]).or_default().push(levels.collect());
        }
        card
    })
}

impl Card {
    /// One process of a build, drawn with replacement.
    pub fn draw(&self, build: &str, random: &mut fastrand::Rng) -> &[f64] {
        random.choice(&self.processes[build]).unwrap()
    }

    pub fn kernel(&self, name: &str) -> usize {
        self.kernels.iter().position(|own| *own == name).unwrap()
    }
}
