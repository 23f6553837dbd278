//! Devices, and the environment around the code.

pub mod device;
pub mod environment;
pub mod machine;
pub mod soft_keys;
pub mod version;
