mod model;
mod formats;
mod judge;
mod store;
mod github;
mod bot;
