//! Between the runtime's maps and ONNX Runtime's, which are in the order of their keys.

use opweave::{DataType, Map, Maps, Tensor};

use crate::boundary::{Result, require};

/// A copy on the host.
pub fn sorted(keys: &Tensor, values: &Tensor) -> Result<Map> {
    let given = Map::new(keys.to_host()?, values.to_host()?)?;
    let order = order_of(given.keys())?;
    Ok(Map::new(select(given.keys(), &order, 0)?, select(given.values(), &order, 0)?)?)
}

pub fn split(maps: &Maps) -> Result<Vec<Map>> {
    let (keys, values) = (maps.keys().to_host()?, maps.values().to_host()?);
    let order = order_of(&keys)?;
    let sorted_keys = select(&keys, &order, 0)?;
    let row = |row| Ok(Map::new(sorted_keys.clone(), select(&values, &order, row * keys.len())?)?);
    (0..values.shape()[0]).map(row).collect()
}

/// There is at least one map, and all have the same types.
pub fn join(maps: &[&Map]) -> Result<Maps> {
    let (keys, dtype) = (maps[0].keys(), maps[0].values().dtype());
    let has_keys = |map: &&Map| {
        map.keys().as_bytes().ok() == keys.as_bytes().ok()
            && map.keys().as_strings().ok() == keys.as_strings().ok()
    };
    require!(maps.iter().all(has_keys), "the maps of a sequence must have the same keys");
    let (shape, rows) = ([maps.len(), keys.len()], maps.iter().map(|map| map.values()));
    let values = if dtype == DataType::String {
        let rows = rows.map(Tensor::as_strings).collect::<Result<Vec<_>, _>>()?;
        Tensor::from_strings(shape, rows.concat())
    } else {
        let rows = rows.map(Tensor::as_bytes).collect::<Result<Vec<_>, _>>()?;
        Tensor::from_bytes(dtype, shape, rows.concat())
    };
    Ok(Maps::new(keys.clone(), values?)?)
}

/// The positions of the keys in ascending order. Of equal keys the first counts.
fn order_of(keys: &Tensor) -> Result<Vec<usize>> {
    fn ascending<T: Ord>(keys: &[T]) -> Vec<usize> {
        let mut order: Vec<_> = (0..keys.len()).collect();
        order.sort_by_key(|&position| &keys[position]);
        order.dedup_by_key(|position| &keys[*position]);
        order
    }
    Ok(match keys.dtype() {
        DataType::String => ascending(keys.as_strings()?),
        _ => ascending(keys.as_slice::<i64>()?),
    })
}

/// The vector of the elements at `positions`, which count from `first`.
fn select(tensor: &Tensor, positions: &[usize], first: usize) -> Result<Tensor> {
    let (dtype, shape) = (tensor.dtype(), [positions.len()]);
    let positions = positions.iter().map(|position| first + position);
    if let Ok(strings) = tensor.as_strings() {
        return Ok(Tensor::from_strings(shape, positions.map(|at| strings[at].clone()).collect())?);
    }
    let (bytes, bits) = (tensor.as_bytes()?, dtype.bits().unwrap_or_default());
    require!(bits % 8 == 0, "the values of a map cannot be {dtype}");
    let chosen = positions.flat_map(|at| &bytes[at * bits / 8..][..bits / 8]);
    Ok(Tensor::from_bytes(dtype, shape, chosen.copied().collect::<Vec<_>>())?)
}
