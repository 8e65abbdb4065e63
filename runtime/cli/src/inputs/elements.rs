//! From the texts of a table, of JSON or of a literal to a tensor.

use anyhow::{Context, Result, bail, ensure};
use opweave::{DataType, Tensor};
use serde_json::Value as Json;

use super::convert::cast_harmlessly;
use crate::words::excerpt;

/// Collects elements of one type. A float is rounded, and any other change is refused.
pub struct Elements {
    dtype: DataType,
    values: Values,
    missing: usize,
}

enum Values {
    Floats(Vec<f64>),
    Integers(Vec<i128>),
    Strings(Vec<String>),
}

impl Elements {
    pub fn new(dtype: DataType) -> Result<Self> {
        let values = match dtype {
            DataType::String => Values::Strings(Vec::new()),
            _ if dtype.is_float() => Values::Floats(Vec::new()),
            _ if dtype.is_integer() || dtype == DataType::Bool => Values::Integers(Vec::new()),
            _ => bail!("text cannot give {dtype}; use a .npy file"),
        };
        Ok(Self { dtype, values, missing: 0 })
    }

    pub fn push(&mut self, text: &str) -> Result<()> {
        let dtype = self.dtype;
        match &mut self.values {
            Values::Strings(strings) => strings.push(text.to_owned()),
            Values::Floats(floats) if is_missing(text) => {
                self.missing += 1;
                floats.push(f64::NAN);
            }
            Values::Floats(floats) => {
                floats
                    .push(float(text).with_context(|| format!("{} is no number", excerpt(text)))?);
            }
            Values::Integers(_) if is_missing(text) => {
                bail!("the value is missing, which {dtype} has no way to say")
            }
            Values::Integers(integers) => {
                integers.push(
                    integer(text).with_context(|| format!("{} is no {dtype}", excerpt(text)))?,
                );
            }
        }
        Ok(())
    }

    pub fn push_json(&mut self, json: &Json) -> Result<()> {
        match json {
            Json::String(text) => self.push(text),
            Json::Array(_) | Json::Object(_) => {
                bail!("expected one {}, got {}", self.dtype, excerpt(&json.to_string()))
            }
            _ => {
                ensure!(self.dtype != DataType::String, "{json} is no string");
                self.push(&json.to_string())
            }
        }
    }

    /// How many values were missing, and have become NaN.
    pub fn missing(&self) -> usize {
        self.missing
    }

    pub fn finish(self, shape: &[usize]) -> Result<Tensor> {
        fn all<T: TryFrom<i128>>(integers: &[i128]) -> Option<Vec<T>> {
            integers.iter().map(|&integer| integer.try_into().ok()).collect()
        }
        let wide = match self.values {
            Values::Strings(strings) => return Ok(Tensor::from_strings(shape, strings)?),
            Values::Floats(floats) => Tensor::from_vec(shape, floats)?,
            Values::Integers(integers) => match (all::<i64>(&integers), all::<u64>(&integers)) {
                (Some(signed), _) => Tensor::from_vec(shape, signed)?,
                (_, Some(unsigned)) => Tensor::from_vec(shape, unsigned)?,
                _ => bail!("an integer lies outside the range of {}", self.dtype),
            },
        };
        cast_harmlessly(&wide, self.dtype)
    }
}

pub fn is_number(text: &str) -> bool {
    float(text).is_some()
}

/// What pandas, R, spreadsheets and JSON write for a value that is not known.
pub fn is_missing(text: &str) -> bool {
    ["", "NA", "N/A", "#N/A", "null"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn float(text: &str) -> Option<f64> {
    match text.parse::<f64>() {
        // Digits that overflow are not a way to spell infinity.
        Ok(float) => (float.is_finite() || !text.contains(char::is_numeric)).then_some(float),
        Err(_) if text.eq_ignore_ascii_case("true") => Some(1.0),
        Err(_) => text.eq_ignore_ascii_case("false").then_some(0.0),
    }
}

/// Also `12.0` and `1.2e1`, as far as a float holds every integer.
fn integer(text: &str) -> Option<i128> {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let is_whole = |float: &f64| float.fract() == 0.0 && float.abs() < EXACT;
    text.parse().ok().or_else(|| float(text).filter(is_whole).map(|float| float as i128))
}
