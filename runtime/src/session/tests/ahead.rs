//! Compiling ahead. Once the workers are done, a run waits for all that the device compiles.

use opweave_kernels::Result;

use crate::gpu::{AdapterKind, Device};
use crate::plan::tests::product_model;
use crate::session::{RunOptions, Session};
use crate::tensor::Tensor;

fn session(compiles_ahead: bool) -> Result<Session> {
    let builder = Session::builder().device(Device::builder().open()?);
    builder.compile_ahead(compiles_ahead).build(product_model())
}

fn ones(rows: usize) -> Result<[(&'static str, Tensor); 1]> {
    Ok([("x", Tensor::from_vec([rows, 8], vec![1.0_f32; 8 * rows])?)])
}

/// Runs it at each number of rows, lets the workers finish, and counts the shaders that were compiled.
fn compiled_for(session: &Session, sizes: impl IntoIterator<Item = usize>) -> Result<u64> {
    let count = || session.device().statistics().pipelines_created();
    let before = count();
    for rows in sizes {
        let outputs = session.run(ones(rows)?)?;
        assert_eq!(outputs.tensor("y")?.as_slice::<f32>()?, vec![4.0; 8 * rows]);
    }
    session.executor.ahead.iter().for_each(|ahead| ahead.wait());
    Ok(count() - before)
}

#[test]
fn after_two_sizes_no_run_near_them_waits_for_a_shader() -> Result<()> {
    let [plain, ahead] = [session(false)?, session(true)?];
    assert!(compiled_for(&plain, [3, 6])? < compiled_for(&ahead, [3, 6])?);
    let bytes = |session: &Session| session.device().statistics().allocated_bytes();
    assert_eq!(bytes(&plain), bytes(&ahead));

    ahead.executor.ahead.iter().for_each(|ahead| ahead.end());
    assert!(compiled_for(&plain, 1..=16)? > 0);
    assert_eq!(compiled_for(&ahead, 1..=16)?, 0);
    Ok(())
}

#[test]
fn one_size_or_a_growing_one_leads_to_no_guess() -> Result<()> {
    for sizes in [[6, 6, 6], [5, 6, 7]] {
        assert_eq!(compiled_for(&session(true)?, sizes)?, compiled_for(&session(false)?, sizes)?);
    }
    Ok(())
}

#[test]
fn a_warm_up_ends_the_guessing() -> Result<()> {
    let session = session(true)?;
    session.warm_up(ones(1)?, [("rows", [3, 6])], &RunOptions::new())?;
    assert_eq!(compiled_for(&session, [3, 6])?, 0);
    Ok(())
}

#[test]
fn by_default_only_hardware_compiles_ahead() -> Result<()> {
    let session = Session::builder().build(product_model())?;
    let is_software = session.device().adapter().kind() == AdapterKind::Software;
    assert_eq!(session.executor.ahead.is_none(), is_software);
    Ok(())
}
