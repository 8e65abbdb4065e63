//! What a session holds on its device stays in proportion to what its runs need.

use opweave::DataType::{Float32, Int64};
use opweave::{Device, Model, Phase, Result, RunOptions, Session, Tensor};

use crate::models::{creations, floats, open_on_own_device, rows, sum_and_product};
use crate::onnx::{self, graph, input, model, node, tensor};

const MIB: u64 = 1 << 20;

fn allocated(session: &Session) -> u64 {
    session.device().statistics().allocated_bytes()
}

#[test]
fn memory_is_given_back_once_a_peak_is_long_past() -> Result<()> {
    let session = open_on_own_device(sum_and_product())?;
    let run_small = |runs| (0..runs).try_for_each(|_| session.run([("x", rows(1, 0.0))]).map(drop));
    session.run([("x", rows(1 << 20, 0.0))])?;
    run_small(50)?;
    assert!(allocated(&session) > 48 * MIB);
    run_small(60)?;
    assert!(allocated(&session) < MIB);
    Ok(())
}

#[test]
fn memory_is_given_back_at_once_on_request() -> Result<()> {
    let session = open_on_own_device(sum_and_product())?;
    session.run([("x", rows(1 << 10, 0.0))])?;
    let options = RunOptions::new().outputs(["sum"]).keep_on_device("sum");
    let kept = session.run_with([("x", rows(1, 1.0))], &options)?;
    let [pipelines, ..] = creations(&session);
    session.release_memory();
    assert_eq!(allocated(&session), 32, "only the weight and the output are left");
    assert_eq!(kept.tensor("sum")?.to_host()?.as_slice::<f32>()?, [2.0, 3.0, 4.0]);

    let (outputs, report) = session.measure([("x", rows(1 << 10, 0.0))], &RunOptions::new())?;
    assert_eq!(floats(&outputs, "sum"), [1.0, 2.0, 3.0].repeat(1 << 10));
    assert_eq!((creations(&session)[0], report.time_in(Phase::Plan).as_nanos()), (pipelines, 0));
    Ok(())
}

#[test]
fn a_report_accounts_for_all_memory_and_for_no_time_twice() -> Result<()> {
    let session = open_on_own_device(sum_and_product())?;
    let (_, report) = session.measure([("x", rows(1 << 10, 0.0))], &RunOptions::new())?;
    let parts = [report.weights_bytes(), report.pool_bytes(), report.staging_bytes()];
    assert_eq!(parts.iter().sum::<u64>(), allocated(&session));
    assert_eq!((report.weights_bytes(), report.live_bytes()), (16, 3 * (12 << 10)));

    let (phases, times): (Vec<_>, Vec<_>) = report.phases().unzip();
    assert_eq!(phases, Phase::ALL);
    let instants = times.iter().flat_map(|time| [time.start, time.end]);
    assert!(instants.chain([report.duration()]).is_sorted());
    Ok(())
}

/// `q @ table[:length].T`, whose weight is rearranged anew for every length.
#[test]
fn slices_of_a_weight_do_not_pile_up() -> Result<()> {
    const WIDTH: usize = 64;
    let table: Vec<f32> = (0..256_u16).flat_map(|row| [f32::from(row); WIDTH]).collect();
    let nodes = [
        node("Shape", &["tokens"], "length"),
        node("Slice", &["table", "zero", "length"], "front"),
        node("Transpose", &["front"], "turned"),
        node("MatMul", &["q", "turned"], "y"),
    ];
    let inputs = [input("q", Float32, &["2", "64"]), input("tokens", Float32, &["length"])];
    let graph = graph(&nodes, &inputs, &["y"])
        .with_weight(tensor("table", Float32, &[256, WIDTH as i64], &onnx::floats(&table)))
        .with_weight(tensor("zero", Int64, &[1], &[0; 8]));
    let model = Model::from_bytes(model(graph).0)?;
    let run = |session: &Session, length: usize| {
        let ones = |shape: &[usize]| Tensor::from_vec(shape, vec![1_f32; shape.iter().product()]);
        let outputs = session.run([("q", ones(&[2, WIDTH])?), ("tokens", ones(&[length])?)])?;
        let row: Vec<_> = (0..length).map(|row| (row * WIDTH) as f32).collect();
        assert_eq!(floats(&outputs, "y"), row.repeat(2));
        Result::<_>::Ok(())
    };
    let builder = Session::builder().device(Device::builder().open()?);
    let limited =
        builder.clone().limits(opweave::Limits::new().gpu_bytes(MIB / 2)).build(model.clone())?;
    for length in (132..256).step_by(4).chain([132]) {
        run(&limited, length)?;
        assert!(allocated(&limited) <= MIB / 2);
    }
    drop(limited);

    let unlimited = builder.build(model)?;
    (132..256).step_by(4).try_for_each(|length| run(&unlimited, length))?;
    unlimited.release_memory();
    assert!(allocated(&unlimited) <= 2 * 4 * table.len() as u64);
    run(&unlimited, 132)
}

#[test]
fn many_small_weights_share_a_buffer() -> Result<()> {
    const COUNT: usize = 200;
    let add = |at: usize| node("Add", &[&at.to_string(), &format!("w{at}")], &(at + 1).to_string());
    let weight =
        |at| tensor(&format!("w{at}"), Float32, &[3], &onnx::floats(&[at as f32, 1.0, 0.0]));
    let (nodes, last) = ((0..COUNT).map(add).collect::<Vec<_>>(), COUNT.to_string());
    let graph = graph(&nodes, &[input("0", Float32, &["rows", "3"])], &[&last]);
    let session =
        open_on_own_device(model((0..COUNT).map(weight).fold(graph, onnx::Message::with_weight)))?;
    let outputs = session.run([("0", rows(1, 0.0))])?;
    assert_eq!(floats(&outputs, &last), [(COUNT * (COUNT - 1) / 2) as f32, COUNT as f32, 0.0]);
    assert!(creations(&session)[1] < 10);
    Ok(())
}
