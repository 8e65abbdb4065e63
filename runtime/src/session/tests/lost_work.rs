//! Work that the GPU drops in silence is an error, and never an answer.

use std::sync::atomic::{AtomicUsize, Ordering};

use opweave_kernels::{ErrorKind, Result};

use crate::gpu::Device;
use crate::plan::tests::chain_model;
use crate::session::{RunOptions, Session};
use crate::tensor::Tensor;

/// Enough dispatches for five batches.
const LENGTH: usize = 9001;

fn session(length: usize) -> Result<Session> {
    let model = chain_model("Neg", length);
    Session::builder().device(Device::builder().open()?).optimize(false).build(model)
}

fn row(value: f32) -> [(&'static str, Tensor); 1] {
    [("x", Tensor::from_vec([1, 8], vec![value; 8]).unwrap())]
}

#[track_caller]
fn assert_unfinished<T>(result: Result<T>) {
    let Err(error) = result else { panic!("work was lost, and nobody noticed") };
    assert_eq!(error.kind(), ErrorKind::Device);
    assert!(error.to_string().contains("did not finish its work"), "{error}");
}

#[test]
fn a_submission_that_is_lost_in_the_middle_of_a_long_job() -> Result<()> {
    let session = session(LENGTH)?;
    assert_eq!(session.run(row(1.0))?.tensor("y")?.as_slice::<f32>()?, [-1.0; 8]);

    // A replayed run asks once before it starts, and then between its batches.
    let (device, asked) = (session.device().clone(), AtomicUsize::new(0));
    let options = RunOptions::new().cancel_when(move || {
        if asked.fetch_add(1, Ordering::Relaxed) == 1 {
            device.gpu().lose_next_submission();
        }
        false
    });
    assert_unfinished(session.run_with(row(2.0), &options));
    assert_unfinished(session.run(row(2.0)));
    Ok(())
}

#[test]
fn a_value_that_stayed_on_the_device_reaches_nobody() -> Result<()> {
    type Reader = fn(&Session, &Tensor) -> Result<()>;

    let readers: [Reader; 4] = [
        |_, y| y.to_host().map(drop),
        |_, y| pollster::block_on(y.to_host_async()).map(drop),
        |session, y| session.run([("x", y)]).map(drop),
        |session, _| session.device().synchronize(),
    ];
    for read in readers {
        let (session, options) = (session(1)?, RunOptions::new().keep_on_device("y"));
        read(&session, session.run_with(row(1.0), &options)?.tensor("y")?)?;
        session.device().gpu().lose_next_submission();
        assert_unfinished(read(&session, session.run_with(row(2.0), &options)?.tensor("y")?));
    }
    Ok(())
}
