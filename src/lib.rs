mod model;
mod formats;
mod judge;
