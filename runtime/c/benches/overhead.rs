//! What the C interface adds to a run, beside the same run called from Rust.
//!
//! ```sh
//! cargo build --release --package opweave-c && cargo bench --package opweave-c
//! ```
//!
//! Each call makes its input over the caller's memory, runs, reads the output and frees both. The
//! two take turns, so that the machine's drift reaches both alike.

#[allow(dead_code, reason = "the runtime's tests use the rest")]
#[path = "../../tests/support/onnx.rs"]
mod onnx;

use std::error::Error;
use std::hint::black_box;
use std::ptr::{null, null_mut};
use std::time::Instant;

use libloading::Library;
use opweave::{DataType, Model, Session, Tensor};
use ort_sys::ONNXTensorElementDataType::ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT as FLOAT;
use ort_sys::{OrtAllocatorType, OrtApi, OrtApiBase, OrtLoggingLevel, OrtMemType};

const BUDGET_MICROSECONDS: f64 = 10.0;
const WARMUP_RUNS: usize = 200;
const RUNS: usize = 5000;
/// Shape reads no element, so its time would show any copy of the input.
const CASES: [(&str, usize); 3] = [("Relu", 4), ("Shape", 4), ("Shape", 1 << 24)];

fn main() -> Result<(), Box<dyn Error>> {
    let program = std::env::current_exe()?;
    let path = program.with_file_name(libloading::library_filename("onnxruntime"));
    // SAFETY: it is this package's library, and the symbol has this type.
    let (_library, api) = unsafe {
        let library = Library::new(path)?;
        let base = library.get::<extern "system" fn() -> *const OrtApiBase>(b"OrtGetApiBase")?();
        (library, &*((*base).GetApi)(ort_sys::ORT_API_VERSION))
    };

    println!("Medians of {RUNS} runs on {}, in microseconds", opweave::Device::shared()?.adapter());
    println!("{:8}{:>10}{:>10}{:>10}{:>10}", "operator", "elements", "Rust", "C", "added");
    let mut most_added = 0.0_f64;
    for (operator, len) in CASES {
        let inputs = [onnx::input("x", DataType::Float32, &["n"])];
        let model = onnx::model(onnx::graph(&[onnx::node(operator, &["x"], "y")], &inputs, &["y"]));
        let bytes: &[u8] = vec![0; 4 * len].leak();
        let [rust, c, added] = race(from_rust(&model.0, bytes)?, from_c(api, &model.0, bytes));
        println!("{operator:8}{len:10}{rust:10.1}{c:10.1}{added:10.1}");
        most_added = most_added.max(added);
    }
    if most_added > BUDGET_MICROSECONDS {
        return Err(format!("C adds more than {BUDGET_MICROSECONDS} microseconds").into());
    }
    Ok(())
}

fn from_rust(model: &[u8], bytes: &'static [u8]) -> opweave::Result<impl Fn() + use<>> {
    let session = Session::builder().build(Model::from_bytes(model)?)?;
    Ok(move || {
        let x = Tensor::from_bytes(DataType::Float32, [bytes.len() / 4], bytes).unwrap();
        black_box(session.run([("x", x)]).unwrap().tensor("y").unwrap().as_bytes().unwrap());
    })
}

fn from_c(api: &'static OrtApi, model: &[u8], bytes: &'static [u8]) -> impl Fn() + use<> {
    macro_rules! call {
        ($function:ident($($argument:expr),*)) => {
            // SAFETY: the arguments are as ONNX Runtime documents them.
            assert!(unsafe { (api.$function)($($argument),*) }.0.is_null())
        };
    }
    let (mut env, mut session, mut host) = (null_mut(), null_mut(), null_mut());
    call!(CreateEnv(OrtLoggingLevel::ORT_LOGGING_LEVEL_ERROR, c"".as_ptr(), &mut env));
    call!(CreateSessionFromArray(env, model.as_ptr().cast(), model.len(), null(), &mut session));
    let (allocator, memory) = (OrtAllocatorType::OrtArenaAllocator, OrtMemType::OrtMemTypeDefault);
    call!(CreateCpuMemoryInfo(allocator, memory, &mut host));
    move || {
        let (data, len) = (bytes.as_ptr().cast_mut().cast(), bytes.len() as i64 / 4);
        let (mut x, mut y, mut elements) = (null_mut(), null_mut(), null_mut());
        call!(CreateTensorWithDataAsOrtValue(host, data, bytes.len(), &len, 1, FLOAT, &mut x));
        call!(Run(session, null(), &c"x".as_ptr(), &x.cast_const(), 1, &c"y".as_ptr(), 1, &mut y));
        call!(GetTensorMutableData(y, &mut elements));
        for value in [x, y] {
            // SAFETY: it is not used again.
            unsafe { (api.ReleaseValue)(value) };
        }
    }
}

/// The median microseconds of each call, and of their difference.
fn race(rust: impl Fn(), c: impl Fn()) -> [f64; 3] {
    let time = |call: &dyn Fn()| {
        let start = Instant::now();
        call();
        1e6 * start.elapsed().as_secs_f64()
    };
    let round = |_| {
        let (rust, c) = (time(&rust), time(&c));
        [rust, c, c - rust]
    };
    let rounds: Vec<_> = (0..WARMUP_RUNS + RUNS).map(round).collect();
    std::array::from_fn(|column| {
        let mut times: Vec<_> = rounds[WARMUP_RUNS..].iter().map(|round| round[column]).collect();
        *times.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1
    })
}
