//! What a device keeps.

use opweave_kernels::{DataType, HostData, Result};

use super::device::Device;
use super::pipeline_cache::PipelineCache;
use super::queue::Wait;
use crate::plan::tests::shader_of;

#[test]
fn a_cache_keeps_the_pipelines_that_are_held_and_the_latest_others() -> Result<()> {
    let device = Device::builder().open()?;
    let cache = PipelineCache::<2>::default();
    let get = |operator| {
        let found = pollster::block_on(cache.get(device.gpu(), &[&shader_of(operator)]));
        found.into_iter().next().expect("there is one for each shader")
    };
    let held = get("Neg")?;
    let ids = ["Abs", "Exp", "Floor"].map(|operator| get(operator).unwrap().id);
    cache.trim();
    assert_eq!([get("Floor")?.id, get("Exp")?.id, get("Neg")?.id], [ids[2], ids[1], held.id]);
    assert_ne!(get("Abs")?.id, ids[0]);
    Ok(())
}

/// A software driver shares the host's memory, so no other test there stages a weight.
#[test]
fn a_staged_upload_arrives_whole_though_it_goes_in_pieces() -> Result<()> {
    let device = Device::builder().open()?;
    let bytes = Vec::from_iter(0..=250).repeat(140_001);
    let data = HostData::from_bytes(DataType::Uint8, bytes.len(), bytes.into())?;
    let buffer = device.gpu().upload_staged(&data)?;
    let back = device.gpu().download(&buffer, data.dtype(), data.elements(), Wait::Block);
    assert!(pollster::block_on(back)?.bytes() == data.bytes());
    Ok(())
}

#[test]
fn shared_memory_takes_a_weight_without_staging() -> Result<()> {
    let device = Device::builder().open()?;
    device.gpu().upload(&HostData::from_bytes(DataType::Uint8, 64, vec![7; 64].into())?)?;
    let staging = u64::from(!device.adapter().shares_memory());
    assert_eq!(device.statistics().buffers_created(), 1 + staging);
    Ok(())
}
