//! JSON, and JSON Lines.

use anyhow::{Context, Result};
use serde_json::{Deserializer, Value as Json};

use super::text;

/// Several values in a row, as in JSON Lines, make an array.
pub fn parse(bytes: &[u8]) -> Result<Json> {
    let text = text::decode(bytes)?;
    let values: Result<Vec<Json>, _> = Deserializer::from_str(&text).into_iter().collect();
    Ok(match <[Json; 1]>::try_from(values.context("this is not JSON")?) {
        Ok([only]) => only,
        Err(values) => Json::Array(values),
    })
}
