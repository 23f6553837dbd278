//! What people tell the bot to do.

pub mod accept_speed;
pub mod carry_out;
pub mod order;
pub mod patches;
pub mod quarantine;
pub mod tip;
