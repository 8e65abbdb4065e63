//! A lost device and a lack of memory are errors, after which the next request works.

#![cfg(feature = "wgpu-31")]

use opweave::{Device, ErrorKind, Limits, Model, Result, RunOptions, Session, Tensor, wgpu_31};

fn model() -> Result<Model> {
    Model::from_bytes(include_bytes!("../examples/demo/digits.onnx"))
}

fn image() -> Result<Tensor> {
    Tensor::from_vec([1, 1, 16, 16], vec![0.5_f32; 256])
}

fn run(session: &Session) -> Result<Vec<f32>> {
    let outputs = session.run([("image", image()?)])?;
    Ok(outputs.tensor(session.outputs()[0].name())?.as_slice()?.to_vec())
}

fn lose(device: &Device) {
    wgpu_31::handles(device).0.destroy();
}

#[track_caller]
fn assert_lost<T>(result: Result<T>) {
    let Err(error) = result else { panic!("it worked on a lost device") };
    assert_eq!(error.kind(), ErrorKind::Device);
    assert!(error.to_string().contains("the GPU was lost"), "{error}");
}

/// The only test here that uses the shared device.
#[test]
fn a_new_session_works_after_the_shared_device_is_lost() -> Result<()> {
    let first = Session::builder().build(model()?)?;
    let wanted = run(&first)?;
    lose(first.device());
    // Before any run has noticed.
    let second = Session::builder().build(model()?)?;
    assert_eq!(run(&second)?, wanted);
    assert_lost(run(&first));
    Ok(())
}

#[test]
fn a_providers_device_is_shared_and_replaced_once_it_is_lost() -> Result<()> {
    let options = opweave::ort::ProviderOptions::parse([("tier", "baseline")])?;
    let first = options.open()?;
    assert_eq!(options.open()?, first);
    lose(&first);
    run(&Session::builder().device(options.open()?).build(model()?)?).map(drop)
}

#[test]
fn whatever_first_meets_a_lost_device_says_so() -> Result<()> {
    /// Given a session that has run, one that has not, and a tensor on the device.
    type Attempt = fn(&Session, &Session, &Tensor) -> Result<()>;

    let attempts: [Attempt; 5] = [
        |warm, _, _| run(warm).map(drop),
        |_, cold, _| run(cold).map(drop),
        |warm, _, _| image()?.to_device(warm.device()).map(drop),
        |_, _, held| held.to_host().map(drop),
        |warm, _, held| {
            let options = RunOptions::new();
            pollster::block_on(warm.run_async([("image", held.clone())], &options)).map(drop)
        },
    ];
    for attempt in attempts {
        let device = Device::builder().open()?;
        let builder = Session::builder().device(device.clone());
        let warm = builder.clone().build(model()?)?;
        let cold = builder.optimize(false).build(model()?)?;
        let held = image()?.to_device(&device)?;
        run(&warm)?;
        lose(&device);
        assert_lost(attempt(&warm, &cold, &held));
        assert_lost(attempt(&warm, &cold, &held));
    }
    Ok(())
}

#[test]
fn a_session_never_takes_more_than_its_limit_and_gives_all_back() -> Result<()> {
    let device = Device::builder().open()?;
    let allocated = || device.statistics().allocated_bytes();
    let builder = Session::builder().device(device.clone());
    let unlimited = builder.clone().build(model()?)?;
    let (wanted, needed) = (run(&unlimited)?, allocated());
    drop(unlimited);

    for limit in [0, needed / 4, needed / 2, needed - 1, needed] {
        assert_eq!(allocated(), 0);
        let session = builder.clone().limits(Limits::new().gpu_bytes(limit)).build(model()?)?;
        match run(&session) {
            Ok(answer) => assert_eq!((answer, limit), (wanted.clone(), needed)),
            Err(error) => assert!(error.kind() == ErrorKind::OutOfMemory && limit < needed),
        }
        assert!(allocated() <= limit);
    }
    Ok(())
}
