mod model;
mod formats;
