//! When an adapter is measured, and when what is on disk serves instead.

use std::path::Path;

use opweave_kernels::Result;
use pollster::block_on;
use tempfile::tempdir;

use super::kept::{adapt, name, speeds, store_of, write};
use super::speeds::Speeds;
use crate::gpu::Device;
use crate::plan::Settings;

const SMALL: Speeds = Speeds {
    compute_units: 7,
    operations: 1e12,
    matrix_operations: None,
    bytes: 50e9,
    dispatches: 100e3,
};

fn device(folder: &Path) -> Result<Device> {
    Device::builder().tuning(true).cache_dir(folder).open()
}

fn plant(folder: &Path, speeds: Speeds) -> Result<()> {
    let device = device(folder)?;
    write(store_of(&device)?, &name("profile", &device), &speeds)
}

#[test]
fn a_profile_on_disk_sets_a_session_up_and_nothing_is_measured() -> Result<()> {
    let folder = tempdir().unwrap();
    plant(folder.path(), SMALL)?;
    let device = device(folder.path())?;
    let Settings { capabilities, batch_work, .. } = block_on(adapt(Settings::BASELINE, &device));
    assert_eq!((capabilities.compute_units, capabilities.prices), (7, SMALL.prices()));
    assert_eq!(batch_work, SMALL.work_per_submission());
    assert_eq!(device.statistics().pipelines_created(), 0);
    Ok(())
}

#[test]
fn an_adapter_is_measured_once_where_its_profile_is_impossible_or_cannot_be_kept() -> Result<()> {
    let folder = tempdir().unwrap();
    plant(folder.path(), Speeds { compute_units: 0, ..SMALL })?;
    let file = tempfile::NamedTempFile::new().unwrap();
    for folder in [folder.path(), file.path()] {
        let device = device(folder)?;
        let store = store_of(&device)?;
        let find = || block_on(speeds(&device, store, true)).unwrap();
        assert!(find().are_possible());
        let after_the_first = device.statistics();
        assert!(find().are_possible());
        assert_eq!(device.statistics(), after_the_first);
        assert_eq!(after_the_first.allocated_bytes(), 0);
    }
    Ok(())
}
