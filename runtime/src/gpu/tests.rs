//! What a device keeps.

use opweave_kernels::Result;

use super::device::Device;
use super::pipeline_cache::PipelineCache;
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
