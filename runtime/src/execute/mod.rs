//! Runs plans on a device.

mod growing;
mod memory;
pub(crate) mod request;
mod run;
pub(crate) mod workspace;

pub(crate) use self::request::Request;
pub(crate) use self::run::Runner;
