//! What a failure says, and how two are compared.

mod claim;
pub mod device_error;
pub mod digest_memo;
mod dumps;
pub mod extent;
pub mod failure;
pub mod likeness;
mod marks;
mod mask;
pub mod noise;
pub mod numbers;
pub mod parts;
mod reported;
pub mod signature;
#[cfg(test)]
mod tests;
