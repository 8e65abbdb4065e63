//! Runs of one session overlap, and none depends on another to end.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use opweave::DataType::{Bool, Float32, Int64};
use opweave::{Device, ErrorKind, Limits, Model, Phase, Result, RunOptions, Session, Tensor};

use crate::models::{floats, open, rows};
use crate::onnx::{graph, input, model, node};

/// Far longer than any wait here should be.
const PATIENCE: Duration = Duration::from_secs(60);

/// Negates `x` so many `times`.
fn looping() -> Result<Session> {
    let state = [input("i", Int64, &[]), input("on", Bool, &[]), input("s", Float32, &["n", "3"])];
    let body = graph(&[node("Neg", &["s"], "next")], &state, &["on", "next"]);
    let repeat = node("Loop", &["times", "", "x"], "y").with_graph("body", &body);
    let inputs = [input("times", Int64, &[]), input("x", Float32, &["n", "3"])];
    open(model(graph(&[repeat], &inputs, &["y"])))
}

/// Negates `0` in so many dispatches, which are enough for a run to pause between its batches.
fn long_job(limits: Limits) -> Result<Arc<Session>> {
    let negate = |at: usize| node("Neg", &[&at.to_string()], &(at + 1).to_string());
    let nodes: Vec<_> = (0..DISPATCHES).map(negate).collect();
    let x = input("0", Float32, &["n", "3"]);
    let model = Model::from_bytes(model(graph(&nodes, &[x], &[&DISPATCHES.to_string()])).0)?;
    let builder = Session::builder().device(Device::builder().open()?).limits(limits);
    let session = builder.optimize(false).build(model)?;
    run_long(&session, &RunOptions::new())?;
    Ok(Arc::new(session))
}

const DISPATCHES: usize = 3 * 2048 + 1;

fn run_long(session: &Session, options: &RunOptions) -> Result<()> {
    let outputs = session.run_with([("0", rows(1, 2.0))], options)?;
    assert_eq!(floats(&outputs, &DISPATCHES.to_string()), [-2.0; 3]);
    Ok(())
}

/// Calls `pause` once, while a replay of the long job has its workspace.
fn in_mid_job(pause: impl Fn() + Send + Sync + 'static) -> RunOptions {
    let asked = AtomicUsize::new(0);
    RunOptions::new().cancel_when(move || {
        if asked.fetch_add(1, SeqCst) == 1 {
            pause();
        }
        false
    })
}

/// A limit on memory that one workspace of the long job meets, and two do not.
fn room_for_one() -> Result<Limits> {
    let needed = long_job(Limits::new())?.device().statistics().allocated_bytes();
    Ok(Limits::new().gpu_bytes(needed * 3 / 2))
}

#[test]
fn a_short_run_ends_while_an_endless_loop_goes_on() -> Result<()> {
    let session = looping()?;
    let run = |times: i64, options: &RunOptions| {
        session
            .run_with([("times", Tensor::from_vec([], vec![times])?), ("x", rows(1, 2.0))], options)
    };
    let (has_begun, stops) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
    let endless = RunOptions::new().deadline(Instant::now() + PATIENCE).cancel_when({
        let (has_begun, stops) = (has_begun.clone(), stops.clone());
        move || {
            has_begun.store(true, SeqCst);
            stops.load(SeqCst)
        }
    });
    thread::scope(|scope| {
        let long = scope.spawn(|| run(i64::MAX, &endless));
        while !has_begun.load(SeqCst) {
            thread::yield_now();
        }
        assert_eq!(floats(&run(3, &RunOptions::new())?, "y"), [-2.0; 3]);
        assert!(!long.is_finished());
        stops.store(true, SeqCst);
        assert_eq!(long.join().unwrap().unwrap_err().to_string(), "the run was cancelled");
        Ok(())
    })
}

#[test]
fn a_long_job_is_never_in_flight_whole_and_can_be_cancelled_midway() -> Result<()> {
    let session = long_job(Limits::new())?;
    let (_, report) = session.measure([("0", rows(1, 2.0))], &RunOptions::new())?;
    let phases: Vec<_> = report.phases().map(|(phase, _)| phase).collect();
    use Phase::{Encode, Readback, Upload, Wait};
    assert_eq!(phases, [Upload, Encode, Wait, Encode, Wait, Readback]);

    let asked = AtomicUsize::new(0);
    let midway = RunOptions::new().cancel_when(move || asked.fetch_add(1, SeqCst) == 1);
    assert_eq!(run_long(&session, &midway).unwrap_err().kind(), ErrorKind::Cancelled);
    run_long(&session, &RunOptions::new())
}

/// As a signal handler does in Python.
#[test]
fn a_run_may_start_within_another() -> Result<()> {
    let (session, has_run) = (long_job(Limits::new())?, Arc::new(AtomicBool::new(false)));
    let options = in_mid_job({
        let (session, has_run) = (session.clone(), has_run.clone());
        move || has_run.store(run_long(&session, &RunOptions::new()).is_ok(), SeqCst)
    });
    run_long(&session, &options)?;
    assert!(has_run.load(SeqCst));
    Ok(())
}

#[test]
fn runs_take_turns_where_only_one_fits_and_a_waiting_one_can_be_cancelled() -> Result<()> {
    let (session, meeting) = (long_job(room_for_one()?)?, Arc::new(Barrier::new(2)));
    let held_up = in_mid_job({
        let meeting = meeting.clone();
        move || (0..2).for_each(|_| _ = meeting.wait())
    });
    thread::scope(|scope| {
        let first = scope.spawn(|| run_long(&session, &held_up));
        meeting.wait();
        let patient = scope.spawn(|| run_long(&session, &RunOptions::new()));
        let soon = RunOptions::new().deadline(Instant::now() + Duration::from_millis(300));
        let cancelled = run_long(&session, &soon).map_err(|error| error.kind());
        let has_waited = !patient.is_finished();
        meeting.wait();
        assert_eq!((cancelled, has_waited), (Err(ErrorKind::Cancelled), true));
        first.join().unwrap().and(patient.join().unwrap())
    })
}

#[test]
fn a_run_may_start_within_one_that_waits_for_its_turn() -> Result<()> {
    let (session, meeting) = (long_job(room_for_one()?)?, Arc::new(Barrier::new(2)));
    let held_up = in_mid_job({
        let meeting = meeting.clone();
        move || (0..2).for_each(|_| _ = meeting.wait())
    });
    let has_run = Arc::new(AtomicBool::new(false));
    // Its second question comes from the queue, since the first run has the only room.
    let waiting = in_mid_job({
        let (session, meeting, has_run) = (session.clone(), meeting.clone(), has_run.clone());
        move || {
            meeting.wait();
            let inner = RunOptions::new().deadline(Instant::now() + PATIENCE);
            let kind = run_long(&session, &inner).map_err(|error| error.kind());
            has_run.store(kind != Err(ErrorKind::Cancelled), SeqCst);
        }
    });
    thread::scope(|scope| {
        let first = scope.spawn(|| run_long(&session, &held_up));
        meeting.wait();
        run_long(&session, &waiting)?;
        assert!(has_run.load(SeqCst));
        first.join().unwrap()
    })
}
