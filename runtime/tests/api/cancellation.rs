//! A run ends when its caller says so, and leaves the session fit for the next.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use opweave::{ErrorKind, Model, Result, RunOptions, Session, Tensor};

fn session() -> Result<Session> {
    Session::builder().build(Model::from_bytes(include_bytes!("../../examples/demo/digits.onnx"))?)
}

fn run(session: &Session, options: &RunOptions) -> Result<Vec<f32>> {
    let image = Tensor::from_vec([1, 1, 16, 16], vec![0.5_f32; 256])?;
    let outputs = session.run_with([("image", image)], options)?;
    Ok(outputs.tensor(session.outputs()[0].name())?.as_slice()?.to_vec())
}

#[test]
fn a_deadline_holds_while_planning_and_for_a_kept_plan() -> Result<()> {
    let session = session()?;
    let past = RunOptions::new().deadline(Instant::now());
    let distant = RunOptions::new().deadline(Instant::now() + Duration::from_secs(3600));
    for _ in 0..2 {
        let error = run(&session, &past).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        assert_eq!(error.to_string(), "the run was cancelled at its deadline");
        run(&session, &distant)?;
    }
    Ok(())
}

#[test]
fn cancelling_at_any_point_leaves_the_answer_unchanged() -> Result<()> {
    let (wanted, session) = (run(&session()?, &RunOptions::new())?, session()?);
    for patience in 0.. {
        let asked = AtomicUsize::new(0);
        let is_spent = move || asked.fetch_add(1, Ordering::Relaxed) >= patience;
        match run(&session, &RunOptions::new().cancel_when(is_spent)) {
            Err(error) => assert_eq!(error.kind(), ErrorKind::Cancelled),
            Ok(answer) => {
                assert!(patience > 2, "the run asked only {patience} times");
                assert_eq!(answer, wanted);
                break;
            }
        }
    }
    Ok(())
}
