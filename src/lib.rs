mod model;
mod formats;
mod judge;
mod store;
