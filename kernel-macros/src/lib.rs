//! The `#[kernel]` attribute of opweave. Use it through that crate, as `opweave::kernel`.

mod expand;
mod grammar;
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
/// A node with an attribute that its kernel does not declare is an error at load.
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
