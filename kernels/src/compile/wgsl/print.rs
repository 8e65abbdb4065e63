//! Spells a formula's instructions in WGSL.
//!
//! What WGSL lacks or leaves undefined is a call of `operation_type` in `templates/wgsl/library`.

use std::collections::BTreeSet;

use crate::compile::shader::Shader;
use crate::compile::uniforms::Word;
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
        DataType::Float64 => "f64",
        DataType::Bool => "bool",
        _ => "f32",
    }
}

fn is_wide(dtype: DataType) -> bool {
    dtype.bits() == Some(64)
}

/// Brings a 32-bit result back into the range of a narrower integer type.
fn wrap(dtype: DataType, value: String) -> String {
    match dtype.bits() {
        Some(bits @ ..32) if dtype.is_integer() => format!("extractBits({value}, 0u, {bits}u)"),
        _ => value,
    }
}

/// Spells values, and collects the items of the library that they need.
#[derive(Default)]
pub(super) struct Printer {
    pub imports: BTreeSet<String>,
}

impl Printer {
    /// The body of the function that computes the value of a port from `argumentN` and `leafN`.
    ///
    /// A leaf's parameter is its value, or its place if it is gathered or an index.
    pub fn body(&mut self, shader: &Shader, port: usize) -> Vec<String> {
        let form = &shader.ports[port];
        let mut lines = Vec::new();
        for (register, &Instruction { dtype, action }) in form.instructions.iter().enumerate() {
            let buffer = |leaf: u16| form.leaves[usize::from(leaf)].buffer;
            let value = match action {
                Action::Argument(position) => format!("argument{position}"),
                Action::Literal(position) => literal(shader, port, position.into(), dtype),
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
                    let from = form.instructions[usize::from(operands[0])].dtype;
                    self.apply(op, from, dtype, &operands.map(|register| format!("v{register}")))
                }
            };
            lines.push(format!("let v{register} = {value};"));
        }
        lines.push(format!("return v{};", form.result));
        lines
    }

    /// The value of an element of less than 32 bits, from those `bits`.
    pub fn decode(&mut self, dtype: DataType, bits: &str) -> String {
        match (dtype, dtype.kind()) {
            (DataType::Float16, _) => format!("unpack2x16float({bits}).x"),
            (DataType::Bfloat16, _) => format!("bitcast<f32>({bits} << 16u)"),
            (_, Kind::Float) => self.convert_float("decode", dtype, bits),
            (_, Kind::Signed) => wrap(dtype, format!("i32({bits})")),
            (_, Kind::Bool) => format!("{bits} != 0u"),
            _ => bits.into(),
        }
    }

    /// The bits of an element of less than 32 bits. Those above its width may be set.
    pub fn encode(&mut self, dtype: DataType, value: &str) -> String {
        match dtype.kind() {
            Kind::Float => self.convert_float("encode", dtype, value),
            _ => format!("u32({value})"),
        }
    }

    /// A call of a function of the library.
    fn call(&mut self, function: impl Into<String>, arguments: &str) -> String {
        let function = function.into();
        let call = format!("{function}({arguments})");
        self.imports.insert(function);
        call
    }

    fn convert_float(&mut self, direction: &str, dtype: DataType, operand: &str) -> String {
        let Some(Format { exponent_bits, mantissa_bits, bias, specials }) = Format::of(dtype)
        else {
            return self.call(format!("{direction}_power_of_two"), operand);
        };
        let fields = format!("{exponent_bits}, {mantissa_bits}, {bias}, {}", specials as u32);
        let format = self.call("FloatFormat", &fields);
        self.call(format!("{direction}_float"), &format!("{operand}, {format}"))
    }

    fn apply(&mut self, op: Op, from: DataType, to: DataType, operands: &[String; 3]) -> String {
        let [a, b, c] = operands;
        let (is_float, is_wide) = (from.is_float(), is_wide(from));
        let (name, arguments) =
            (format!("{op:?}").to_lowercase(), operands[..op.arity()].join(", "));
        let value = match op {
            Op::Cast => return self.cast(from, to, a),
            Op::BitCast => return self.bit_cast(from, to, a),
            Op::Narrow | Op::Observe => return a.clone(),
            Op::Select => return format!("select({c}, {b}, {a})"),
            _ if from == DataType::Float64 => {
                let operands: Vec<_> = operands[..op.arity()]
                    .iter()
                    .map(|it| self.call("from_words_f64", it))
                    .collect();
                let result = self.call(format!("{name}_f64"), &operands.join(", "));
                if to == from { self.call("to_words_f64", &result) } else { result }
            }
            Op::IsNan => self.call("is_nan", a),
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
            Op::Neg | Op::Add | Op::Sub | Op::Mul | Op::Shl if is_wide => {
                self.call(format!("{name}_u64"), &arguments)
            }
            _ if is_wide => self.call(format!("{name}_{}", suffix(from)), &arguments),
            Op::Neg if is_float => format!("-{a}"),
            Op::Neg => format!("0 - {a}"),
            Op::Add => format!("{a} + {b}"),
            // A compiler takes these for 0 and 1, which they are not for infinity and NaN.
            Op::Sub if is_float && a == b => format!("{a} - {}", self.call("opaque", b)),
            Op::Div if is_float && a == b => {
                let divisor = self.call("opaque", b);
                self.call("div_f32", &format!("{a}, {divisor}"))
            }
            Op::Sub => format!("{a} - {b}"),
            Op::Mul => format!("{a} * {b}"),
            Op::Equal if !is_float => format!("{a} == {b}"),
            Op::Less if !is_float => format!("{a} < {b}"),
            Op::LessEqual if !is_float => format!("{a} <= {b}"),
            Op::Min | Op::Max if !is_float => format!("{name}({arguments})"),
            Op::Abs | Op::Floor | Op::Ceil | Op::Round => format!("{name}({a})"),
            _ => self.call(format!("{name}_{}", suffix(from)), &arguments),
        };
        wrap(to, value)
    }

    fn cast(&mut self, from: DataType, to: DataType, value: &str) -> String {
        let (source, target) = (suffix(from), suffix(to));
        let converted = match (source, target) {
            _ if source == target => value.into(),
            ("f64", _) => self.cast_from_f64(to, value),
            (_, "f64") => self.cast_to_f64(from, value),
            _ if is_wide(from) && is_wide(to) => value.into(),
            ("f32", "bool") => format!("!{}", self.call("equal_f32", &format!("{value}, 0.0"))),
            (_, "bool") if is_wide(from) => format!("any({value} != vec2u())"),
            (_, "f32") if is_wide(from) => self.call(format!("f32_from_{source}"), value),
            _ if is_wide(from) => format!("{target}({value}.x)"),
            ("f32", "i64" | "u64") => self.call(format!("{target}_from_f32"), value),
            ("i32", "i64" | "u64") => self.call("i64_from_i32", value),
            (_, "i64" | "u64") => format!("vec2u(u32({value}), 0u)"),
            ("f32", "u32") => self.call("u64_from_f32", value) + ".x",
            _ => format!("{target}({value})"),
        };
        if to.is_narrow_float() {
            let bits = self.encode(to, &converted);
            return self.decode(to, &bits);
        }
        wrap(to, converted)
    }

    fn cast_from_f64(&mut self, to: DataType, words: &str) -> String {
        let value = self.call("from_words_f64", words);
        match to.kind() {
            Kind::Bool => format!("!{}", self.call("is_zero_f64", &value)),
            Kind::Float if to.is_narrow_float() => self.call("sticky_f32_from_f64", &value),
            Kind::Float => self.call("f32_from_f64", &value),
            kind => {
                let arguments = format!("{value}, {}", kind == Kind::Signed);
                let words = self.call("integer_from_f64", &arguments);
                if is_wide(to) { words } else { format!("{}({words}.x)", suffix(to)) }
            }
        }
    }

    fn cast_to_f64(&mut self, from: DataType, value: &str) -> String {
        let converted = match suffix(from) {
            "f32" => self.call("f64_from_f32", value),
            "i64" => self.call("f64_from_signed", value),
            "u64" => self.call("f64_from_unsigned", value),
            _ => format!("f64({value})"),
        };
        self.call("to_words_f64", &converted)
    }

    fn bit_cast(&mut self, from: DataType, to: DataType, value: &str) -> String {
        match from.bits() {
            Some(width @ ..32) => {
                let bits = format!("extractBits({}, 0u, {width}u)", self.encode(from, value));
                self.decode(to, &bits)
            }
            _ => format!("bitcast<{}>({value})", value_type(to)),
        }
    }
}

fn literal(shader: &Shader, port: usize, literal: usize, dtype: DataType) -> String {
    let field = |is_high| {
        format!("uniforms.{}", Word::Literal { port, literal, dtype, is_high }.name(shader))
    };
    match dtype {
        DataType::Bool => format!("{} != 0u", field(false)),
        _ if is_wide(dtype) => format!("vec2u({}, {})", field(false), field(true)),
        _ => field(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::DataType::{Bfloat16, Bool, Float32, Int8, Int32, Int64, Uint32, Uint64};

    #[test]
    fn an_operation_is_spelled_for_its_types_and_imports_what_it_calls() {
        let cases: [(Op, DataType, DataType, &str, &[&str]); 14] = [
            (Op::Add, Float32, Float32, "a + b", &[]),
            (Op::Add, Int8, Int8, "extractBits(a + b, 0u, 8u)", &[]),
            (Op::Add, Int64, Int64, "add_u64(a, b)", &["add_u64"]),
            (Op::Div, Int64, Int64, "div_i64(a, b)", &["div_i64"]),
            (Op::Max, Int32, Int32, "max(a, b)", &[]),
            (Op::Max, Float32, Float32, "max_f32(a, b)", &["max_f32"]),
            (Op::Max, Bool, Bool, "a | b", &[]),
            (Op::Abs, Uint64, Uint64, "a", &[]),
            (Op::Equal, Uint64, Bool, "all(a == b)", &[]),
            (Op::Select, Bool, Float32, "select(c, b, a)", &[]),
            (Op::Cast, Float32, Bool, "!equal_f32(a, 0.0)", &["equal_f32"]),
            (Op::Cast, Uint32, Int64, "vec2u(u32(a), 0u)", &[]),
            (Op::BitCast, Float32, Uint32, "bitcast<u32>(a)", &[]),
            (
                Op::Cast,
                Float32,
                Bfloat16,
                "bitcast<f32>(encode_float(a, FloatFormat(8, 7, 127, 0)) << 16u)",
                &["FloatFormat", "encode_float"],
            ),
        ];
        for (op, from, to, text, imports) in cases {
            let mut printer = Printer::default();
            assert_eq!(printer.apply(op, from, to, &["a", "b", "c"].map(String::from)), text);
            assert_eq!(Vec::from_iter(printer.imports), imports, "of {text}");
        }
    }
}
