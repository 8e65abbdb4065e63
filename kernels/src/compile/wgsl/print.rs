//! Spells a formula's instructions in WGSL.
//!
//! What WGSL lacks or leaves undefined is a call of `operation_type` in `templates/wgsl/library`.

use crate::compile::shader::PortForm;
use crate::host::Op;
use crate::host::minifloat::Format;
use crate::ir::{Action, Instruction};
use crate::types::{DataType, Kind};

/// The WGSL type of a value of `dtype`.
pub(super) fn value_type(dtype: DataType) -> &'static str {
    if is_wide(dtype) { "vec2u" } else { suffix(dtype) }
}

/// The WGSL type of four values of `dtype`.
pub(super) fn quad_type(dtype: DataType) -> String {
    if is_wide(dtype) { "array<vec2u, 4>".into() } else { format!("vec4<{}>", suffix(dtype)) }
}

fn suffix(dtype: DataType) -> &'static str {
    match dtype.in_shader() {
        DataType::Int32 => "i32",
        DataType::Uint32 => "u32",
        DataType::Int64 => "i64",
        DataType::Uint64 => "u64",
        DataType::Bool => "bool",
        _ => "f32",
    }
}

fn is_wide(dtype: DataType) -> bool {
    dtype.bits() == Some(64)
}

/// The value of an element of less than 32 bits, from those `bits`.
pub(super) fn decode(dtype: DataType, bits: &str) -> String {
    match (dtype, dtype.kind()) {
        (DataType::Float16, _) => format!("unpack2x16float({bits}).x"),
        (DataType::Bfloat16, _) => format!("bitcast<f32>({bits} << 16u)"),
        (_, Kind::Float) => convert_float("decode", dtype, bits),
        (_, Kind::Signed) => wrap(dtype, format!("i32({bits})")),
        (_, Kind::Bool) => format!("{bits} != 0u"),
        _ => bits.into(),
    }
}

/// The bits of an element of less than 32 bits. Those above its width may be set.
pub(super) fn encode(dtype: DataType, value: &str) -> String {
    match dtype.kind() {
        Kind::Float => convert_float("encode", dtype, value),
        _ => format!("u32({value})"),
    }
}

fn convert_float(direction: &str, dtype: DataType, operand: &str) -> String {
    match Format::of(dtype) {
        Some(Format { exponent_bits, mantissa_bits, bias, specials }) => {
            let fields = format!("{exponent_bits}, {mantissa_bits}, {bias}, {}", specials as u32);
            format!("{direction}_float({operand}, FloatFormat({fields}))")
        }
        None => format!("{direction}_power_of_two({operand})"),
    }
}

/// Brings a 32-bit result back into the range of a narrower integer type.
fn wrap(dtype: DataType, value: String) -> String {
    match dtype.bits() {
        Some(bits @ ..32) if dtype.is_integer() => format!("extractBits({value}, 0u, {bits}u)"),
        _ => value,
    }
}

/// The body of the function that computes a port's value from `argumentN` and `leafN`.
///
/// A leaf's parameter is its value, or its place if it is gathered or an index.
pub(super) fn body(port: &PortForm) -> Vec<String> {
    let mut lines = Vec::new();
    for (register, &Instruction { dtype, action }) in port.instructions.iter().enumerate() {
        let buffer = |leaf: u16| port.leaves[usize::from(leaf)].buffer;
        let value = match action {
            Action::Argument(position) => format!("argument{position}"),
            Action::Literal(position) => literal(dtype, port.name, position),
            Action::Load { leaf } if buffer(leaf).is_some() => format!("leaf{leaf}"),
            Action::Load { leaf } => format!("i32(leaf{leaf})"),
            Action::Gather { leaf, shift } => match buffer(leaf) {
                Some(buffer) => format!("load{buffer}(leaf{leaf} + u32(v{shift}))"),
                None => format!("i32(leaf{leaf}) + v{shift}"),
            },
            Action::Apply(Op::Require, [value, condition, number]) => {
                lines.push(format!("if !v{condition} {{ atomicMax(&status, ~v{number}); }}"));
                format!("v{value}")
            }
            Action::Apply(op, operands) => {
                let from = port.instructions[usize::from(operands[0])].dtype;
                apply(op, from, dtype, &operands.map(|register| format!("v{register}")))
            }
        };
        lines.push(format!("let v{register} = {value};"));
    }
    lines.push(format!("return v{};", port.result));
    lines
}

fn literal(dtype: DataType, port: &str, position: u16) -> String {
    let field = format!("uniforms.{port}_literal{position}");
    match dtype {
        DataType::Bool => format!("{field} != 0u"),
        _ if is_wide(dtype) => format!("vec2u({field}, {field}_high)"),
        _ => field,
    }
}

fn apply(op: Op, from: DataType, to: DataType, operands: &[String; 3]) -> String {
    let [a, b, c] = operands;
    let (is_float, is_wide) = (from.is_float(), is_wide(from));
    let call = |function: &str| format!("{function}({})", operands[..op.arity()].join(", "));
    let name = format!("{op:?}").to_lowercase();
    let value = match op {
        Op::Cast => return cast(from, to, a),
        Op::BitCast => return bit_cast(from, to, a),
        Op::Narrow | Op::Observe => return a.clone(),
        Op::Select => return format!("select({c}, {b}, {a})"),
        Op::IsNan => call("is_nan"),
        Op::Not if from == DataType::Bool => format!("!{a}"),
        Op::Not => format!("~{a}"),
        Op::Xor if from == DataType::Bool => format!("{a} != {b}"),
        Op::Min if from == DataType::Bool => format!("{a} & {b}"),
        Op::Max if from == DataType::Bool => format!("{a} | {b}"),
        Op::And => format!("{a} & {b}"),
        Op::Or => format!("{a} | {b}"),
        Op::Xor => format!("{a} ^ {b}"),
        Op::Equal if is_wide => format!("all({a} == {b})"),
        Op::Abs if from.kind() == Kind::Unsigned => a.clone(),
        // Two's complement makes these the same for either sign.
        Op::Neg | Op::Add | Op::Sub | Op::Mul | Op::Shl if is_wide => call(&format!("{name}_u64")),
        _ if is_wide => call(&format!("{name}_{}", suffix(from))),
        Op::Neg if is_float => format!("-{a}"),
        Op::Neg => format!("0 - {a}"),
        Op::Add => format!("{a} + {b}"),
        // A compiler takes these for 0 and 1, which they are not for infinity and NaN.
        Op::Sub if is_float && a == b => format!("{a} - opaque({b})"),
        Op::Div if is_float && a == b => format!("div_f32({a}, opaque({b}))"),
        Op::Sub => format!("{a} - {b}"),
        Op::Mul => format!("{a} * {b}"),
        Op::Equal if !is_float => format!("{a} == {b}"),
        Op::Less if !is_float => format!("{a} < {b}"),
        Op::LessEqual if !is_float => format!("{a} <= {b}"),
        Op::Min | Op::Max if !is_float => call(&name),
        Op::Abs | Op::Floor | Op::Ceil | Op::Round => call(&name),
        _ => call(&format!("{name}_{}", suffix(from))),
    };
    wrap(to, value)
}

fn cast(from: DataType, to: DataType, value: &str) -> String {
    let (source, target) = (suffix(from), suffix(to));
    let converted = match (source, target) {
        _ if source == target || (is_wide(from) && is_wide(to)) => value.into(),
        ("f32", "bool") => format!("!equal_f32({value}, 0.0)"),
        (_, "bool") if is_wide(from) => format!("any({value} != vec2u())"),
        (_, "f32") if is_wide(from) => format!("f32_from_{source}({value})"),
        _ if is_wide(from) => format!("{target}({value}.x)"),
        ("f32", "i64" | "u64") => format!("{target}_from_f32({value})"),
        ("i32", "i64" | "u64") => format!("i64_from_i32({value})"),
        (_, "i64" | "u64") => format!("vec2u(u32({value}), 0u)"),
        ("f32", "u32") => format!("u64_from_f32({value}).x"),
        _ => format!("{target}({value})"),
    };
    if to.is_float() && to != DataType::Float32 {
        return decode(to, &encode(to, &converted));
    }
    wrap(to, converted)
}

fn bit_cast(from: DataType, to: DataType, value: &str) -> String {
    match from.bits() {
        Some(bits @ ..32) => {
            decode(to, &format!("extractBits({}, 0u, {bits}u)", encode(from, value)))
        }
        _ => format!("bitcast<{}>({value})", value_type(to)),
    }
}
