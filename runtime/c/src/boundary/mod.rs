//! The one way from C into Rust and back.
//!
//! [`function!`] makes a C function of a Rust one. It checks and converts each argument ([`FromC`]),
//! catches a panic, and converts the result ([`IntoC`]) or the failure (`Reply`). The compiler
//! holds the Rust function against the signature that `ort-sys` declares.
//!
//! All unsafe code rests on what ONNX Runtime's documentation asks of a caller: a pointer that is
//! not null points to a live object of its type, or to as many elements as the count beside it
//! says, and no object is changed by one call while another uses it.

mod arguments;
mod arrays;
mod results;
mod shims;
mod status;
mod wire;

pub use self::arguments::{FromC, Out, RunCallback, release, stop_releasing_at_exit};
pub use self::arrays::{Array, Buffer, Names};
pub use self::results::IntoC;
pub use self::shims::{Calling, Ignored, Missing, Name, Producing, guard};
pub(crate) use self::shims::{export, function};
pub use self::status::{Result, Status};
pub(crate) use self::status::{invalid, require};
pub use self::wire::{Opaque, c_string};
