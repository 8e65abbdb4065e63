//! What `#[kernel]` declares, and how it calls the function.

#![allow(missing_docs)]

extern crate self as opweave;

include!("support/mod.rs");

use __private::{Arity, DataType, Parameter};
use opweave_macros::kernel;

#[kernel(domain = "ai.onnx", since = 6)]
fn leaky_relu(_: &mut Context, x: Tensor) -> Result<Tensor> {
    Ok(x)
}

#[kernel(note = "all", types = [bool, f32, floats], until = 9, op = "LSTM", since = 7, domain = "my")]
fn interleaved(
    _cx: &mut Context,
    #[attr(name = "transA")] transpose: i64,
    x: Tensor,
    #[attr(default = &[8, 9])] _pads: &[i64],
    shape: Host<i64>,
    #[attr(default = -1)] mut r#type: i64,
    axes: Option<Host<i64>>,
    bias: Option<Tensor>,
    rest: &[Tensor],
) -> Result<Vec<i64>> {
    r#type *= 2;
    let optional = axes.map(|axes| axes.0).into_iter().chain(bias.map(|bias| bias.0));
    let fixed = [transpose, _pads[0], r#type, x.0, shape.0];
    Ok(fixed.into_iter().chain(optional).chain(rest.iter().map(|tensor| tensor.0)).collect())
}

#[kernel(domain = "ai.onnx", since = 1, pure = false)]
fn r#if(cx: &mut Context, condition: Tensor) -> Result<Tensor> {
    leaky_relu(cx, condition)
}

/// Named like a local of the expansion.
#[kernel(domain = "my", since = 1)]
fn cx(_: &mut Context, outputs: Tensor) -> Result<Tensor> {
    Ok(outputs)
}

macro_rules! declare {
    ($name:ident, $since:expr, $ty:ty) => {
        #[kernel(domain = "my", since = $since)]
        fn $name(_: &mut Context, x: $ty) -> Result<Tensor> {
            Ok(Tensor(x.map_or(0, |x| x.0)))
        }
    };
}

declare!(from_macro, 3, Option<Host<i64>>);

#[test]
fn the_operator_is_named_after_the_function() {
    let kernel = leaky_relu::KERNEL;
    assert_eq!((kernel.domain, kernel.op, kernel.function), ("ai.onnx", "LeakyRelu", "leaky_relu"));
    assert_eq!((kernel.since, kernel.until, kernel.note), (6, None, ""));
    assert_eq!(kernel.types, []);
    assert_eq!((r#if::KERNEL.op, r#if::KERNEL.function), ("If", "if"));
}

#[test]
fn keys_come_in_any_order_and_groups_expand() {
    use DataType::*;
    let kernel = interleaved::KERNEL;
    assert_eq!((kernel.domain, kernel.op, kernel.note), ("my", "LSTM", "all"));
    assert_eq!((kernel.since, kernel.until), (7, Some(9)));
    assert_eq!(kernel.types, [Float16, Bfloat16, Float32, Float64, Bool]);
}

#[test]
fn the_signature_is_the_schema() {
    let expected = [
        Parameter { name: "x", arity: Arity::Required, host: false },
        Parameter { name: "shape", arity: Arity::Required, host: true },
        Parameter { name: "axes", arity: Arity::Optional, host: true },
        Parameter { name: "bias", arity: Arity::Optional, host: false },
        Parameter { name: "rest", arity: Arity::Variadic, host: false },
    ];
    assert_eq!(interleaved::KERNEL.inputs, expected);
    assert_eq!(interleaved::KERNEL.attributes, ["transA", "pads", "type"]);
}

#[test]
fn each_parameter_gets_its_own_value() {
    let call = interleaved::KERNEL.call;
    let given = [Some(vec![10]), Some(vec![20]), Some(vec![15])];
    let outputs = call(&mut Context, &[1, 2, 3, 4, 5, 6], &given);
    assert_eq!(outputs.unwrap(), [10, 20, 30, 1, 2, 3, 4, 5, 6]);

    let defaults = [Some(vec![10]), None, None];
    assert_eq!(call(&mut Context, &[1, 2], &defaults).unwrap(), [10, 8, -2, 1, 2]);
    assert_eq!(call(&mut Context, &[1], &defaults).unwrap_err(), "no input shape");
}

#[test]
fn attributes_are_checked_without_a_call() {
    let check = interleaved::KERNEL.check_attributes;
    assert_eq!(check(&[Some(vec![1]), None, None]), Ok(()));
    assert_eq!(check(&[None, None, None]).unwrap_err(), "no attribute transA");
}

#[test]
fn an_authors_names_do_not_clash_with_the_expansion() {
    assert_eq!((cx::KERNEL.call)(&mut Context, &[4], &[]).unwrap(), [4]);
}

#[test]
fn fragments_of_a_declarative_macro_are_seen_through() {
    assert_eq!(from_macro::KERNEL.since, 3);
    let expected = Parameter { name: "x", arity: Arity::Optional, host: true };
    assert_eq!(from_macro::KERNEL.inputs, [expected]);
}

#[test]
fn a_kernel_is_pure_unless_it_says_otherwise() {
    assert_eq!([leaky_relu::KERNEL.is_pure, r#if::KERNEL.is_pure], [true, false]);
}
