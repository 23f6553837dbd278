//! What a failure says, and how two are compared.

pub mod device_error;
pub mod extent;
pub mod inner_cases;
pub mod likeness;
pub mod signature;
pub mod signature_memo;
