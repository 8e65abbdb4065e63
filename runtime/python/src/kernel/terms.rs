//! The expressions that `opweave.Expr` has recorded.

use opweave::kernel::{DataType, Expr, Result, Tensor, bail, error};
use pyo3::prelude::*;

/// An operation, the positions of its operands among the terms before it, and what else it takes.
#[derive(FromPyObject)]
pub struct Term(String, Vec<usize>, Option<Argument>);

#[derive(FromPyObject)]
enum Argument {
    Flag(bool),
    Integer(i64),
    Float(f64),
    Shape(Vec<usize>),
}

/// The expression of each term.
pub fn build(terms: &[Term], inputs: &[Option<Tensor>]) -> Result<Vec<Expr>> {
    let mut built = Vec::with_capacity(terms.len());
    for Term(operation, places, argument) in terms {
        let operands = places.iter().map(|&place| pick(&built, place));
        let expr = match (&**operation, argument, &operands.collect::<Result<Vec<_>>>()?[..]) {
            ("input", Some(Argument::Integer(position)), []) => {
                let input = inputs.get(*position as usize).and_then(Option::as_ref);
                input.ok_or_else(|| error!("an expression was kept from another call"))?.expr()
            }
            ("number", Some(Argument::Flag(number)), []) => (*number).into(),
            ("number", Some(Argument::Integer(number)), []) => (*number).into(),
            ("number", Some(Argument::Float(number)), []) => (*number).into(),
            ("cast", Some(Argument::Integer(number)), [x]) => x.cast(data_type(*number)?),
            ("broadcast", Some(Argument::Shape(shape)), [x]) => x.broadcast(shape),
            ("select", None, [condition, a, b]) => condition.select(*a, *b),
            (name, None, [x]) => unary(name, x)?,
            (name, None, [a, b]) => binary(name, a, b)?,
            (name, ..) => bail!("{name} has the wrong operands"),
        };
        built.push(expr);
    }
    Ok(built)
}

pub fn pick(built: &[Expr], place: usize) -> Result<&Expr> {
    built.get(place).ok_or_else(|| error!("there is no term {place}"))
}

pub fn data_type(number: i64) -> Result<DataType> {
    DataType::try_from(number).map_err(|unknown| error!("{unknown}"))
}

/// Calls the method of `Expr` that has the operation's name.
macro_rules! methods {
    ($name:expr, $operands:tt, $($method:ident)*) => {
        match $name {
            $(stringify!($method) => Expr::$method $operands,)*
            other => bail!("there is no operation {other}"),
        }
    };
}

fn unary(name: &str, x: &Expr) -> Result<Expr> {
    Ok(match name {
        "neg" => -x,
        "not" => !x,
        _ => methods!(name, (x),
            abs floor ceil round sqrt exp exp_m1 ln ln_1p sin cos asin acos atan tanh erf sigmoid is_nan
        ),
    })
}

fn binary(name: &str, a: &Expr, b: &Expr) -> Result<Expr> {
    Ok(match name {
        "add" => a + b,
        "sub" => a - b,
        "mul" => a * b,
        "div" => a / b,
        "rem" => a % b,
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "shl" => a << b,
        "shr" => a >> b,
        _ => methods!(name, (a, b), pow min max eq lt le),
    })
}
