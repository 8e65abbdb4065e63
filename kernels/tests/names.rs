//! The names, numbers and facts that ONNX, ONNX Runtime and WebNN fix.

use std::fs;

use opweave_kernels::{DataLocation, DataType, LogLevel};

fn names_where(holds: fn(DataType) -> bool) -> Vec<&'static str> {
    DataType::ALL.iter().filter(|&&dtype| holds(dtype)).map(|dtype| dtype.as_str()).collect()
}

#[test]
fn data_types_have_the_numbers_of_onnx() {
    let names: Vec<_> =
        (0..=28).map(|number| DataType::try_from(number).unwrap().as_str()).collect();
    let expected = "undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 \
        float64 uint32 uint64 complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 \
        float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 uint2 int2 float6e2m3 float6e3m2";
    assert_eq!(names.join(" "), expected);
    assert_eq!(names_where(|_| true), names[1..]);
}

#[test]
fn log_levels_and_locations_have_the_numbers_of_onnx_runtime() {
    let levels: Vec<_> =
        LogLevel::ALL.iter().map(|level| format!("{level} {}", level.number())).collect();
    assert_eq!(levels.join(", "), "verbose 0, info 1, warning 2, error 3, fatal 4");

    let places: Vec<_> =
        DataLocation::ALL.iter().map(|place| format!("{place} {}", place.number())).collect();
    let expected = "none 0, cpu 1, cpu-pinned 2, texture 3, gpu-buffer 4, ml-tensor 5";
    assert_eq!(places.join(", "), expected);
}

#[test]
fn a_name_is_short_or_prefixed_and_never_a_sentinels() {
    assert_eq!("gpu-buffer".parse(), Ok(DataLocation::GpuBuffer));
    assert_eq!("DataLocation::GpuBuffer".parse(), Ok(DataLocation::GpuBuffer));
    assert!("undefined".parse::<DataType>().is_err());
    assert!("DataType::Undefined".parse::<DataType>().is_err());
}

#[test]
fn an_error_lists_what_is_valid() {
    assert_eq!(
        "loud".parse::<LogLevel>().unwrap_err().to_string(),
        r#"unknown log level "loud"; expected one of verbose, info, warning, error, fatal"#
    );
    assert_eq!(
        LogLevel::try_from(1 << 32).unwrap_err().to_string(),
        "unknown log level 4294967296; \
         expected one of 0 (verbose), 1 (info), 2 (warning), 3 (error), 4 (fatal)"
    );
}

#[test]
fn sizes_round_up_to_whole_bytes() {
    let sizes = |dtype: DataType| [0, 1, 3, 4, 5].map(|count| dtype.size_in_bytes(count).unwrap());
    assert_eq!(sizes(DataType::Int2), [0, 1, 1, 1, 2]);
    assert_eq!(sizes(DataType::Uint4), [0, 1, 2, 2, 3]);
    assert_eq!(sizes(DataType::Float6E2M3), [0, 1, 3, 3, 4]);
    assert_eq!(sizes(DataType::Bool), [0, 1, 3, 4, 5]);
    assert_eq!(sizes(DataType::Complex128), [0, 16, 48, 64, 80]);
    assert_eq!(DataType::String.size_in_bytes(1), None);
    assert_eq!(DataType::Float32.size_in_bytes(usize::MAX), None);
}

#[test]
fn a_gpu_buffer_and_an_ml_tensor_take_these_types() {
    let on_host = names_where(|dtype| !dtype.fits_gpu_buffer());
    assert_eq!(on_host, ["string", "float64", "complex64", "complex128"]);
    assert_eq!(
        names_where(DataType::fits_ml_tensor).join(" "),
        "float32 uint8 int8 int32 int64 bool float16 uint32 uint64 uint4 int4"
    );
}

#[test]
fn the_reference_page_is_given_the_compiled_facts() {
    const FACTS: &str = "../xtask/data/data-type-facts.csv";
    let line = |dtype: &DataType| {
        let bits = dtype.bits().map_or("none".to_owned(), |bits| bits.to_string());
        let [gpu, webnn] = [dtype.fits_gpu_buffer(), dtype.fits_ml_tensor()]
            .map(|holds| if holds { "yes" } else { "no" });
        format!("{dtype},{bits},{gpu},{webnn}\n")
    };
    let compiled: String = DataType::ALL.iter().map(line).collect();
    let listed = fs::read_to_string(FACTS).unwrap();
    assert!(listed == compiled, "write this to {FACTS}, then run `cargo xtask gen`:\n{compiled}");
}
