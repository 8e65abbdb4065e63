//! Finds the node at which a model goes wrong.
//!
//! ```no_run
//! use opweave::check::Check;
//!
//! # fn main() -> opweave::Result<()> {
//! # let image = opweave::Tensor::from_slice([1], &[0.0_f32])?;
//! let session = opweave::Session::open("model.onnx")?;
//! let report = Check::new().run(&session, [("image", image)])?;
//! println!("{report}");
//! # Ok(())
//! # }
//! ```
//!
//! The session's graph is run one node at a time, after its rewrites, beside a [`Reference`] that
//! follows the model as it was written. The reference computes each node twice: from its own values,
//! which gives the whole error so far, and from the session's, which gives the node's own share.

mod elements;
mod reference;
mod report;
mod runner;
mod settings;
mod store;
mod subject;
mod text;
mod walk;

pub use self::reference::{External, Reference};
pub use self::report::{Cause, Finding, OutputReport, Report, ValueReport};
pub use self::settings::Check;
