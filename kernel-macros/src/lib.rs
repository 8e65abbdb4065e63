//! The `#[kernel]` attribute of opweave. Use it through that crate, as `opweave::kernel`.

mod expand;
mod signature;

use proc_macro::TokenStream;

/// Declares a function to be the kernel of an operator.
///
/// The function stays callable. Beside it appears a type of the same name, whose constant `KERNEL`
/// is what a session registers: `relu::KERNEL`.
///
/// # Keys
///
/// Values are literals, so that `opweave-xtask gen-docs` can read them without compiling.
///
/// | Key | Meaning |
/// |---|---|
/// | `domain = "ai.onnx"` | Required. The operator's domain. |
/// | `since = 13` | Required. The first opset version. |
/// | `until = 17` | The last version. Without it, the range ends before the operator's next `since`. |
/// | `op = "LSTM"` | The operator's name. Without it, the function's name in PascalCase. |
/// | `types = [floats, i64]` | The element types of the first input that is not `Host`. Without it, any. |
/// | `pure = false` | Equal inputs may give different outputs, so nodes are neither merged nor computed at load. |
/// | `note = "..."` | The comment in the table of operators. |
///
/// # Parameters
///
/// The first is `&mut Context`. The others are the node's inputs in order, and its attributes:
///
/// | Parameter | Meaning |
/// |---|---|
/// | `x: Tensor` | A required input. |
/// | `bias: Option<Tensor>` | An optional input. |
/// | `rest: &[Tensor]` | All remaining inputs. |
/// | `shape: Host<Shape>` | An input whose value is needed while planning. |
/// | `#[attr] axis: i64` | A required attribute, or with `Option` an optional one. |
/// | `#[attr(default = 1.0)] alpha: f32` | An attribute with a default. |
/// | `#[attr(name = "transA")] transpose: bool` | An attribute under another name. |
/// | `#[attr] _momentum: Option<f32>` | The attribute `momentum`, accepted and ignored. |
///
/// `Host` holds `i64`, `f32`, `f64`, `bool`, a `Vec` of one of those, or a `Shape`. An attribute is
/// `f32`, `i64`, `usize`, `bool`, `&str`, `&[f32]`, `&[i64]`, `&[String]`, `&Tensor` or `DataType`.
/// A node with an attribute that its kernel does not declare is an error at load.
///
/// # Types
///
/// | Name | Stands for |
/// |---|---|
/// | `numbers` | `floats` and `integers` |
/// | `floats` | `f16`, `bf16`, `f32`, `f64` |
/// | `integers` | `signed` and `unsigned` |
/// | `signed` | `i8`, `i16`, `i32`, `i64` |
/// | `unsigned` | `u8`, `u16`, `u32`, `u64` |
///
/// No group holds `bool`, `string`, `i4`, `u4`, `i2`, `u2`, `f8e4m3fn`, `f8e4m3fnuz`, `f8e5m2`,
/// `f8e5m2fnuz`, `f8e8m0`, `f6e2m3`, `f6e3m2`, `f4e2m1`, `complex64` or `complex128`.
///
/// # Outputs
///
/// The function returns a `Result` of a `Tensor`, of a `Vec<Tensor>`, or of a tuple of up to five
/// that are each `Tensor` or `Option<Tensor>`.
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::kernel(arguments.into(), item.into()).into()
}

/// Marks an enum for `cargo xtask gen-debug`, which writes its names and numbers. Expands to nothing.
///
/// | On the enum | Meaning |
/// |---|---|
/// | `#[named(case = "lowercase")]` | Or `snake_case`, `SCREAMING_SNAKE_CASE`, or the default `kebab-case`. |
/// | `#[named(strip_prefix = "Level")]` | Left off the start of each variant's name. |
/// | `#[named(skip)]` | Nothing is generated. |
///
/// | On a variant | Meaning |
/// |---|---|
/// | `#[named(rename = "f32")]` | The name, exactly. |
/// | `#[named(sentinel)]` | Has a name and a number, but is not parsed from its name, nor in `ALL`. |
#[doc(hidden)]
#[proc_macro_derive(Named, attributes(named))]
pub fn derive_named(_: TokenStream) -> TokenStream {
    TokenStream::new()
}
