//! Runs ONNX models on any GPU through wgpu.
//!
//! ```no_run
//! use opweave::{Session, Tensor};
//!
//! # fn main() -> opweave::Result<()> {
//! let session = Session::open("resnet50.onnx")?;
//! let image = Tensor::from_vec([1, 3, 224, 224], vec![0.5_f32; 3 * 224 * 224])?;
//! let outputs = session.run([("pixel_values", image)])?;
//! let logits: &[f32] = outputs.tensor("logits")?.as_slice()?;
//! # Ok(())
//! # }
//! ```
//!
//! A [`Session`] is a [`Model`] on a [`Device`]. To add an operator, see the module [`kernel`](mod@kernel).
//!
//! | Feature | What it adds |
//! |---|---|
//! | `image-decoder` (default) | The operator ImageDecoder, with a decoder for each of its formats |
//! | `logger` (default) | [`log_to_stderr`] and the variable `OPWEAVE_LOG` |
//! | `ndarray` | `Tensor::from_ndarray` and `Tensor::as_ndarray`, for ndarray 0.17 |
//! | `wgpu-31` | The module `wgpu_31`, which shares a device and buffers with your own code |

#![cfg_attr(doctest, doc = include_str!("../../docs/rust.md"))]
#![cfg_attr(
    target_family = "wasm",
    allow(clippy::arc_with_non_send_sync, reason = "everywhere else these types are `Send`")
)]

extern crate self as opweave;

#[cfg(not(target_family = "wasm"))]
pub mod check;
mod execute;
#[cfg(fuzzing)]
pub mod fuzzing;
mod generated;
mod gpu;
mod graph;
#[cfg(not(target_family = "wasm"))]
mod harness;
#[cfg(feature = "logger")]
mod log;
mod model;
mod onnx;
#[cfg(not(target_family = "wasm"))]
pub mod ort;
mod plan;
mod rewrite;
mod session;
mod source;
mod tensor;
#[cfg(not(target_family = "wasm"))]
mod tune;
#[cfg(feature = "wgpu-31")]
pub mod wgpu_31;

pub use half::{bf16, f16};
#[doc(hidden)]
pub use opweave_kernels::__private;
pub use opweave_kernels::{DataLocation, DataType, Element, LogLevel, Tier};
pub use opweave_kernels::{Error, ErrorKind, Limit, Result, UnknownName};
pub use opweave_macros::kernel;

pub use self::execute::{Phase, RunReport};
pub use self::gpu::{Adapter, AdapterKind, Device, DeviceBuilder, Statistics};
pub use self::graph::{Dim, Limits, Metadata, ValueInfo, ValueType};
#[cfg(feature = "logger")]
pub use self::log::log_to_stderr;
pub use self::model::{Model, UnsupportedOperator};
pub use self::plan::StepReport;
#[cfg(not(target_family = "wasm"))]
pub use self::session::Verdict;
pub use self::session::{Outputs, RunOptions, Session, SessionBuilder};
pub use self::source::ModelSource;
#[cfg(not(target_family = "wasm"))]
pub use self::source::SaveOptions;
#[cfg(not(target_family = "wasm"))]
pub use self::tensor::Download;
pub use self::tensor::{Map, Maps, Tensor, Value};
#[cfg(not(target_family = "wasm"))]
pub use self::tune::{Profile, TuneReport};

/// What a function marked [`#[kernel]`](macro@crate::kernel) is written with.
///
/// ```
/// use opweave::kernel::{Context, Result, Tensor};
///
/// #[opweave::kernel(domain = "com.example", since = 1, types = [floats])]
/// fn snake(cx: &mut Context, x: Tensor, #[attr(default = 1.0)] alpha: f32) -> Result<Tensor> {
///     let x = x.expr();
///     cx.map(&x + (&x * alpha).sin().square() / alpha)
/// }
///
/// let builder = opweave::Session::builder().kernel(snake::KERNEL);
/// ```
pub mod kernel {
    pub use opweave_kernels::registry::{Arity, Attribute};
    pub use opweave_kernels::{Constant, Context, Dispatch, Template, Uniform};
    pub use opweave_kernels::{DataType, Expr, Host, Kernel, Result, Shape, Tensor};
    pub use opweave_kernels::{KernelBuilder, intern, intern_template};
    pub use opweave_kernels::{bail, ensure, error};

    #[cfg(not(target_family = "wasm"))]
    pub use crate::harness::{Array, Harness, IntoArrays};
}
