//! The interface for async programs.

use std::pin::pin;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use opweave::DataType::Float32;
use opweave::{Device, Error, Model, Outputs, Result, RunOptions, Session, Tensor, Value};

use crate::models::{floats, open, rows, sum_and_product};
use crate::onnx::{graph, input, model, node};

/// Compiles only if an executor may move the future to another thread.
fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    pollster::block_on(future)
}

const _: () = {
    const fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Session, Model, Device, Tensor, Value, Outputs, RunOptions, Error)>();
};

#[test]
fn every_step_has_a_future_that_is_send() -> Result<()> {
    block_on(async {
        let device = Device::builder().open_async().await?;
        let model = Model::from_bytes(sum_and_product().0)?;
        let session = Session::builder().device(device).build_async(model).await?;
        let options = RunOptions::new().keep_on_device("sum");
        let outputs = session.run_async([("x", rows(1, 2.0))], &options).await?;
        assert_eq!(floats(&outputs, "product"), [2.0, 4.0, 6.0]);
        let sum = outputs.tensor("sum")?.to_host_async().await?;
        assert_eq!(sum.as_slice::<f32>()?, [3.0, 4.0, 5.0]);
        Ok(())
    })
}

#[test]
fn a_dropped_future_leaves_the_session_usable() -> Result<()> {
    // Large enough that the GPU is still at work when the first poll returns.
    const SIZE: usize = 256;
    let x = input("x", Float32, &["size", "size"]);
    let session = open(model(graph(&[node("MatMul", &["x", "x"], "y")], &[x], &["y"])))?;
    let full = |value: f32| Tensor::from_vec([SIZE, SIZE], vec![value; SIZE * SIZE]);
    let options = RunOptions::new();

    let mut dropped = 0;
    for polls in [1, 0, 1, 2, 3] {
        {
            let mut future = pin!(session.run_async([("x", full(7.0)?)], &options));
            let mut context = Context::from_waker(Waker::noop());
            let is_pending = (0..polls).all(|poll| {
                thread::sleep(Duration::from_millis(poll));
                future.as_mut().poll(&mut context).is_pending()
            });
            dropped += usize::from(polls > 0 && is_pending);
        }
        let outputs = block_on(session.run_async([("x", full(1.0)?)], &options))?;
        assert!(floats(&outputs, "y").iter().all(|&y| y == SIZE as f32));
        let outputs = session.run([("x", full(2.0)?)])?;
        assert!(floats(&outputs, "y").iter().all(|&y| y == 4.0 * SIZE as f32));
    }
    assert!(dropped > 0, "no run was dropped in flight");
    Ok(())
}
