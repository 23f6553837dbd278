//! What one check works with.

use super::device::Program;
use super::inputs::{COUNT, Random};
use super::number::Type;
use super::promises::Promises;
use crate::model::{Metric, Tolerance};
use anyhow::Result;

/// Outputs start as this byte, which is no NaN or zero in any type, so a result that was never
/// written is wrong.
const UNWRITTEN: u8 = 0xa5;

pub struct Bench<'a> {
    pub program: &'a dyn Program,
    pub kernel: &'a str,
    pub promises: &'a Promises,
    pub tolerances: &'a [Tolerance],
    pub random: Random,
}

pub type Input<'a> = (Type, &'a [f64]);

impl Bench<'_> {
    /// Runs one thread, with one result, for each of the `COUNT` inputs.
    pub fn map(&self, inputs: &[Input<'_>], ty: Type) -> Result<Vec<f64>> {
        self.launch(inputs, ty, COUNT, COUNT)
    }

    pub fn launch(&self, inputs: &[Input<'_>], ty: Type, results: usize, threads: usize) -> Result<Vec<f64>> {
        self.run(inputs, ty, vec![UNWRITTEN; results * ty.bytes()], threads)
    }

    /// Runs one thread for each of the `COUNT` inputs, on results that start at zero.
    pub fn accumulate(&self, inputs: &[Input<'_>], ty: Type, results: usize) -> Result<Vec<f64>> {
        self.run(inputs, ty, vec![0; results * ty.bytes()], COUNT)
    }

    fn run(&self, inputs: &[Input<'_>], ty: Type, mut output: Vec<u8>, threads: usize) -> Result<Vec<f64>> {
        let inputs: Vec<Vec<u8>> = inputs.iter().map(|(ty, values)| pack(*ty, values)).collect();
        self.program.launch(self.kernel, &inputs, &mut output, threads)?;
        Ok(unpack(ty, &output))
    }

    /// The limit that the settings give a test; the last entry wins.
    pub fn tolerance(&self, test: &str, metric: Metric) -> Option<f64> {
        self.tolerances.iter().rfind(|tolerance| tolerance.covers(test, metric)).map(|tolerance| tolerance.limit)
    }
}

pub fn pack(ty: Type, values: &[f64]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(values.len() * ty.bytes());
    values.iter().for_each(|value| bytes.extend_from_slice(&ty.encode(*value).to_le_bytes()[..ty.bytes()]));
    bytes
}

pub fn unpack(ty: Type, bytes: &[u8]) -> Vec<f64> {
    let value = |bytes: &[u8]| {
        let mut wide = [0; 8];
        wide[..bytes.len()].copy_from_slice(bytes);
        ty.decode(u64::from_le_bytes(wide))
    };
    bytes.chunks_exact(ty.bytes()).map(value).collect()
}
