//! What is measured of an adapter: its profile, and the candidates that have proved fastest.

mod delays;
mod kept;
mod measure;
mod profile;
mod report;
mod speeds;
mod stopwatch;
#[cfg(test)]
mod tests;
mod trials;

pub(crate) use self::kept::{adapt, keep_fastest, store_of};
pub use self::profile::Profile;
pub use self::report::TuneReport;
pub(crate) use self::trials::Trials;
