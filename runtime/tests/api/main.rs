//! The public interface, as a program that runs models uses it.

mod asynchronous;
mod caches;
mod cancellation;
mod costs;
mod errors;
mod files;
mod memory;
mod models;
mod names;
#[path = "../support/onnx.rs"]
pub mod onnx;
mod plans;
mod precision;
mod queued;
mod revisions;
mod runs;
mod steps;
mod tensors;
mod threads;
mod warm_up;
