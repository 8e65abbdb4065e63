//! Memory stays flat under load, and long graphs cost in proportion to their length.
//!
//! The heap is measured by counting, which no other load on the machine disturbs.

#[path = "support/onnx.rs"]
pub mod onnx;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use opweave::DataType::Float32;
use opweave::{Device, Model, Result, Session, Tensor};

use self::onnx::{graph, model, node, tensor, unshaped_input};

struct Counting;

#[global_allocator]
static HEAP: Counting = Counting;
static ALLOCATED: AtomicUsize = AtomicUsize::new(0);
static FREED: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        FREED.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// What the queues of wgpu and of the test harness may differ by.
const HEAP_SLACK: usize = 16 << 10;

fn heap() -> usize {
    let freed = FREED.load(Relaxed);
    ALLOCATED.load(Relaxed) - freed
}

/// The tests share the heap, so they take turns.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A model that adds a weight of 1 to the float input `0`, `length` times over.
fn chain(length: usize) -> Vec<u8> {
    let add = |at: usize| node("Add", &[&at.to_string(), "one"], &(at + 1).to_string());
    let nodes: Vec<_> = (0..length).map(add).collect();
    let graph = graph(&nodes, &[unshaped_input("0", Float32)], &[&length.to_string()]);
    model(graph.with_weight(tensor("one", Float32, &[], &onnx::floats(&[1.0])))).0
}

fn open(device: &Device, model: Vec<u8>) -> Result<Session> {
    Session::builder().device(device.clone()).build(Model::from_bytes(model)?)
}

fn run(session: &Session, size: usize) -> Result<()> {
    let outputs = session.run([("0", Tensor::from_vec([size], vec![0_f32; size])?)])?;
    let name = session.outputs()[0].name();
    assert_eq!(outputs.tensor(name)?.as_slice::<f32>()?, vec![name.parse::<f32>().unwrap(); size]);
    Ok(())
}

#[test]
fn memory_is_flat_over_10_000_runs_across_500_shapes() -> Result<()> {
    let _turn = turn();
    let device = Device::builder().open()?;
    let session = open(&device, chain(2))?;
    let round = || {
        // Every other run replays its plan.
        (0..1000).try_for_each(|number| run(&session, 1 + number / 2 * 7 % 500))?;
        Result::<_>::Ok((heap(), device.statistics().allocated_bytes()))
    };
    let first = round()?;
    for _ in 1..10 {
        let (host, gpu) = round()?;
        println!("heap {} -> {host}, GPU {} -> {gpu}", first.0, first.1);
        assert!(host <= first.0 + HEAP_SLACK && gpu == first.1);
    }
    Ok(())
}

#[test]
fn memory_is_flat_over_200_sessions() -> Result<()> {
    let _turn = turn();
    let device = Device::builder().open()?;
    let sessions = |count| {
        for _ in 0..count {
            run(&open(&device, chain(2))?, 1000)?;
            assert_eq!(device.statistics().allocated_bytes(), 0);
        }
        Result::<_>::Ok(heap())
    };
    let (first, last) = (sessions(10)?, sessions(190)?);
    println!("heap {first} -> {last}");
    assert!(last <= first + HEAP_SLACK);
    Ok(())
}

#[test]
fn a_file_leaves_no_weights_on_the_heap_and_may_be_overwritten() -> Result<()> {
    const SIDE: usize = 1024;
    let _turn = turn();
    let ones = 1_f32.to_le_bytes().repeat(SIDE * SIDE);
    let nodes = [node("Transpose", &["w"], "t"), node("MatMul", &["x", "t"], "y")];
    let graph = graph(&nodes, &[unshaped_input("x", Float32)], &["y"]);
    let model = model(graph.with_weight(tensor("w", Float32, &[SIDE as i64; 2], &ones)));
    let (file, device) = (tempfile::NamedTempFile::new().unwrap(), Device::builder().open()?);
    let open_and_run = || {
        std::fs::write(&file, &model).unwrap();
        let session = Session::builder().device(device.clone()).open(&file)?;
        std::fs::write(&file, "something else").unwrap();
        let outputs = session.run([("x", Tensor::from_vec([SIDE], vec![1_f32; SIDE])?)])?;
        assert_eq!(outputs.tensor("y")?.as_slice::<f32>()?, [SIDE as f32; SIDE]);
        Result::<_>::Ok(session)
    };
    // The first compiles the shaders.
    open_and_run()?;
    let before = heap();
    let _session = open_and_run()?;
    assert!(heap() < before + model.0.len() / 16, "heap {before} -> {}", heap());
    Ok(())
}

/// `runtime/python/benches/scaling.py` measures the time.
#[test]
fn a_chain_of_100_000_nodes_needs_little_stack_and_a_linear_heap() -> Result<()> {
    let _turn = turn();
    let device = Device::builder().open()?;
    let bytes_for = |length| {
        let (model, before) = (chain(length), ALLOCATED.load(Relaxed));
        run(&open(&device, model)?, 1)?;
        Result::<_>::Ok(ALLOCATED.load(Relaxed) - before)
    };
    // The first run compiles the shaders.
    let measure = || Result::<_>::Ok([bytes_for(10_000)?, bytes_for(10_000)?, bytes_for(100_000)?]);
    let [_, short, long] = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(1 << 20);
        thread.spawn_scoped(scope, measure).unwrap().join().unwrap()
    })?;
    println!("allocated {short} and {long} bytes");
    assert!(long <= 12 * short);
    Ok(())
}

#[test]
fn opening_a_graph_that_is_50_000_nodes_wide_needs_a_linear_heap() -> Result<()> {
    let _turn = turn();
    let device = Device::builder().open()?;
    let bytes_for = |width: usize| {
        let names: Vec<_> = (0..2 * width).map(|position| position.to_string()).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let (parts, results) = names.split_at(width);
        let split = node("Split", &["x"], parts[0]).with_outputs(&parts[1..]);
        let mut nodes = vec![split.with_ints("split", &vec![1; width])];
        nodes.extend(parts.iter().zip(results).map(|(part, result)| node("Neg", &[part], result)));
        nodes.push(node("Concat", results, "y").with_int("axis", 0));
        let graph = graph(&nodes, &[onnx::input("x", Float32, &["length"])], &["y"]);

        let (model, before) = (onnx::model_of_opset(graph, 11), ALLOCATED.load(Relaxed));
        open(&device, model.0)?;
        Result::<_>::Ok(ALLOCATED.load(Relaxed) - before)
    };
    let (narrow, wide) = (bytes_for(6_250)?, bytes_for(50_000)?);
    assert!(wide <= 9 * narrow, "allocated {narrow} and {wide} bytes");
    Ok(())
}
