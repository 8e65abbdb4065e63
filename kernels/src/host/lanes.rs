//! Elements of any type in 64 bits each, so that the host works on many in one typed loop.

use super::Scalar;
use crate::types::{DataType, Kind, Result};

/// The bits of a float as an `f64`, an integer or a `bool` extended, or a string's number.
pub(crate) type Lane = i64;

pub(super) fn to_float(lane: Lane) -> f64 {
    f64::from_bits(lane as u64)
}

pub(super) fn from_float(value: f64) -> Lane {
    value.to_bits() as Lane
}

pub(super) fn update(lanes: &mut [Lane], function: impl Fn(Lane) -> Lane) {
    for lane in lanes {
        *lane = function(*lane);
    }
}

/// The lane of a number.
pub(crate) fn pack(value: &Scalar) -> Lane {
    match *value {
        Scalar::Float(value) => from_float(value),
        _ => value.to_i64(),
    }
}

/// The number of `dtype` in a lane.
pub(crate) fn unpack(lane: Lane, dtype: DataType) -> Scalar {
    match dtype.kind() {
        Kind::Float => Scalar::Float(to_float(lane)),
        Kind::Signed => Scalar::Signed(lane),
        Kind::Bool => Scalar::Bool(lane != 0),
        _ => Scalar::Unsigned(lane as u64),
    }
}

/// Turns the low bits of stored elements into their values.
pub(crate) fn decode(lanes: &mut [Lane], dtype: DataType) {
    let spare = dtype.bits().map_or(0, |bits| 64_usize.saturating_sub(bits));
    match dtype.kind() {
        _ if spare == 0 => {}
        Kind::Signed => update(lanes, |bits| bits << spare >> spare),
        Kind::Unsigned => update(lanes, |bits| bits & (u64::MAX >> spare) as Lane),
        _ if dtype == DataType::Float32 => {
            update(lanes, |bits| from_float(f32::from_bits(bits as u32).into()));
        }
        _ => update(lanes, |bits| pack(&Scalar::from_bits(bits as u64, dtype))),
    }
}

/// Turns values into the bits that are stored for them, and leaves anything above those.
pub(crate) fn encode(lanes: &mut [Lane], dtype: DataType) {
    if dtype == DataType::Float32 {
        update(lanes, |lane| (to_float(lane) as f32).to_bits().into());
    } else if dtype.is_narrow_float() {
        update(lanes, |lane| unpack(lane, dtype).to_bits(dtype) as Lane);
    }
}

/// Rounds floats, and wraps integers, to `dtype`.
pub(super) fn fit(lanes: &mut [Lane], dtype: DataType) {
    encode(lanes, dtype);
    decode(lanes, dtype);
}

/// Converts numbers as [`Scalar::cast`] does.
pub(crate) fn cast(lanes: &mut [Lane], from: DataType, to: DataType) -> Result<()> {
    // Such an integer is exact as an `f64`, so it is rounded only once.
    let is_short = from.bits() < Some(64);
    match (from.is_float(), to.is_float()) {
        (true, true) => {}
        (false, true) if is_short => update(lanes, |lane| from_float(lane as f64)),
        (false, false) if to.is_integer() => {}
        _ => {
            for lane in lanes.iter_mut() {
                *lane = pack(&unpack(*lane, from).cast(to)?);
            }
            return Ok(());
        }
    }
    fit(lanes, to);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_are_cast_and_stored_as_scalars_are() {
        let samples = [0.0, -0.0, 1.0, -1.5, 0.1, 7.0, 300.0, -70_000.5, 3e9, 1e19, f64::INFINITY];
        let integers = [i64::MIN, i64::MAX, (1 << 53) + (1 << 29) + 1, -1].map(Scalar::Signed);
        let samples: Vec<_> = samples.map(Scalar::Float).into_iter().chain(integers).collect();
        let types = || {
            let is_number = |dtype: &DataType| dtype.is_computable() && dtype.bits().is_some();
            DataType::ALL.iter().copied().filter(is_number)
        };
        for (from, to) in types().flat_map(|from| types().map(move |to| (from, to))) {
            for value in samples.iter().map(|sample| sample.cast(from).unwrap()) {
                let mut lanes = [value.to_bits(from) as Lane];
                decode(&mut lanes, from);
                cast(&mut lanes, from, to).unwrap();
                let wanted = value.cast(to).unwrap();
                assert_eq!(lanes, [pack(&wanted)], "{value} from {from} to {to}");
            }
        }
    }
}
