//! The dashboard, one file for each view.

mod history;
mod home;
mod overview;
mod posts;
mod run;

pub use history::History;
pub use home::home;
pub use overview::Overview;
pub use posts::Posts;
pub use run::RunPage;
