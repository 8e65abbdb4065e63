//! What is kept of an adapter from one process to the next. Losing any of it only costs time.

mod compiled;
mod folder;
mod settings;
mod store;
#[cfg(test)]
mod tests;

pub(super) use self::compiled::Compiled;
pub(super) use self::settings::Settings;
pub(crate) use self::store::Store;
