//! Input files as people save them.

use std::io::{Cursor, Write};

use opweave::DataType;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::onnx::{
    add, echo, floats, graph, model, optional_input, sequence, sequence_input, tensor,
};
use crate::scratch::{Scratch, assert_holds, npy, npy_with_header};

const RUN: &str = "run model.onnx -i x.npy -o out";
const VALUES: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

fn echoing(dtype: DataType, dims: &[&str], file: impl AsRef<[u8]>) -> Scratch {
    let scratch = Scratch::with_model(echo(dtype, dims));
    scratch.write("x.npy", file);
    scratch
}

fn npz(method: CompressionMethod, arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let options = SimpleFileOptions::default().compression_method(method).large_file(true);
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in arrays {
        archive.start_file(format!("{name}.npy"), options).unwrap();
        archive.write_all(array).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn every_version_order_and_container_gives_the_same_tensor() {
    let header = |order| format!("{{'descr': '<f4', 'fortran_order': {order}, 'shape': (2, 3)}}\n");
    let plain = npy("<f4", "(2, 3)", floats(&VALUES));
    let scratch = Scratch::with_model(echo(DataType::Float32, &["2", "3"]));
    for (name, file) in [
        ("1.npy", plain.clone()),
        ("2.npy", npy_with_header(2, &header("False"), floats(&VALUES))),
        ("3.npy", npy_with_header(3, &header("False"), floats(&VALUES))),
        ("fortran.npy", npy_with_header(1, &header("True"), floats(&[1., 4., 2., 5., 3., 6.]))),
        ("big-endian.npy", npy(">f4", "(2, 3)", VALUES.map(f32::to_be_bytes).concat())),
        ("unnamed.npz", npz(CompressionMethod::Stored, &[("arr_0", &plain)])),
        ("lr=0.1/x.npy", plain.clone()),
        ("ARCHIVE.NPZ", npz(CompressionMethod::Stored, &[("x", &plain)])),
        ("TENSOR.PB", tensor("", DataType::Float32, &[2, 3], &floats(&VALUES)).0),
        ("tensor.pb", tensor("x", DataType::Float32, &[2, 3], &floats(&VALUES)).0),
    ] {
        scratch.write(name, file);
        scratch.succeeds(&format!("run model.onnx -i {name} -o out"));
        assert_eq!(scratch.load::<f32>("out/x.npy"), (vec![2, 3], VALUES.to_vec()), "{name}");
    }
}

#[test]
fn scalars_empty_arrays_and_strings() {
    let scratch = echoing(DataType::Int64, &[], npy("<i8", "()", i64::MIN.to_le_bytes()));
    scratch.succeeds(RUN);
    assert_eq!(scratch.load::<i64>("out/x.npy"), (vec![], vec![i64::MIN]));

    let scratch = echoing(DataType::Float32, &["n", "2"], npy("<f4", "(0, 2)", []));
    scratch.succeeds(RUN);
    assert_eq!(scratch.load::<f32>("out/x.npy"), (vec![0, 2], vec![]));

    let units = ['é', '€', 'a', '\0'].map(|character| u32::from(character).to_le_bytes());
    let scratch = echoing(DataType::String, &["2"], npy("<U2", "(2,)", units.concat()));
    scratch.succeeds(RUN);
    assert_eq!(scratch.load::<String>("out/x.npy").1, ["é€", "a"]);
}

#[test]
fn an_archive_gives_each_array_to_the_input_of_its_name() {
    let scratch = Scratch::with_model(add());
    let [a, b] = [&VALUES[..3], &VALUES[3..]].map(|row| npy("<f4", "(1, 3)", floats(row)));
    scratch.write("all.npz", npz(CompressionMethod::Deflated, &[("b", &b), ("a", &a)]));
    for inputs in ["-i all.npz", "-i a=all.npz -i b=all.npz"] {
        let printed = scratch.succeeds(&format!("run model.onnx {inputs}"));
        assert_holds(&printed.stdout, "[5.0, 7.0, 9.0]");
    }
}

#[test]
fn spare_arrays_are_ignored_and_a_batch_axis_is_added() {
    let scratch = Scratch::with_model(echo(DataType::Float32, &["batch", "6"]));
    let row = npy("<f4", "(6,)", floats(&VALUES));
    scratch.write("all.npz", npz(CompressionMethod::Stored, &[("labels", b"unread"), ("x", &row)]));
    let notices = scratch.succeeds("run model.onnx -i all.npz -o out").stderr;
    assert_holds(&notices, r#"ignored each array that is no input: "labels""#);
    assert_holds(&notices, "from float32[6] to float32[1, 6]: added a batch axis");
    assert_eq!(scratch.load::<f32>("out/x.npy"), (vec![1, 6], VALUES.to_vec()));
}

#[test]
fn default_types_are_converted_with_a_notice() {
    let scratch = echoing(DataType::Float32, &[], npy("<f8", "()", 0.1_f64.to_le_bytes()));
    assert_holds(&scratch.succeeds(RUN).stderr, r#"converted input "x" from float64 to float32"#);
    assert_eq!(scratch.load::<f32>("out/x.npy").1, [0.1]);

    let scratch = echoing(DataType::Int64, &[], npy("<i4", "()", (-7_i32).to_le_bytes()));
    assert_holds(&scratch.succeeds(RUN).stderr, "from int32 to int64");
    assert_eq!(scratch.load::<i64>("out/x.npy").1, [-7]);
}

#[test]
fn a_conversion_never_changes_an_integer() {
    for (dtype, file, value) in [
        (DataType::Int64, npy("<f8", "()", 1.5_f64.to_le_bytes()), "1.5"),
        (DataType::Float32, npy("<i4", "()", 16_777_217_i32.to_le_bytes()), "16777217"),
        (DataType::Int32, npy("<i8", "()", (1_i64 << 32).to_le_bytes()), "4294967296"),
    ] {
        echoing(dtype, &[], file).fails(RUN, &format!("would change {value}"));
    }
}

#[test]
fn a_conversion_rounds_a_float_but_keeps_it_in_range() {
    let scalar = |value: f64| npy("<f8", "()", value.to_le_bytes());
    for (dtype, value, change) in [
        (DataType::Float16, 70000.0, "70000.0 to inf"),
        (DataType::Float32, -1e39, "-1e39 to -inf"),
        (DataType::Float8E4M3Fn, 500.0, "500.0 to NaN"),
        (DataType::Float8E4M3Fn, f64::INFINITY, "inf to NaN"),
        (DataType::Float4E2M1, 100.0, "100.0 to 6.0"),
        (DataType::Float8E8M0, -2.0, "-2.0 to 2.0"),
    ] {
        echoing(dtype, &[], scalar(value)).fails(RUN, &format!("would change {change}"));
    }
    let values = [65505.0, f64::NEG_INFINITY, f64::NAN, 1e-30].map(f64::to_le_bytes);
    let scratch = echoing(DataType::Float16, &["4"], npy("<f8", "(4,)", values.concat()));
    assert_holds(&scratch.succeeds("run model.onnx -i x.npy").stdout, "[65504.0, -inf, NaN, 0.0]");
}

#[test]
fn optionals_and_sequences_are_converted_and_never_read_as_empty() {
    let double = tensor("x", DataType::Float64, &[], &0.5_f64.to_le_bytes());
    let echo = |input| Scratch::with_model(model(graph(&[], &[input], &["x"])));

    let scratch = echo(optional_input("x", DataType::Float32, &[]));
    scratch.write("x.pb", &double);
    assert_eq!(scratch.succeeds("run model.onnx -i x.pb").stdout, "x  float32[]  [0.5]\n");

    let scratch = echo(sequence_input("x", DataType::Float32, &[]));
    scratch.write("x.pb", &double);
    scratch.fails("run model.onnx -i x.pb", "got a single tensor");
    scratch.write("x.pb", sequence("x", &[double]));
    assert_eq!(scratch.succeeds("run model.onnx -i x.pb").stdout, "x.0  float32[]  [0.5]\n");
}

#[test]
fn a_float_is_printed_with_the_digits_of_its_type() {
    let values = [1_073_741_824.0, 0.1, f32::MAX];
    let doubles = values.map(|value| f64::from(value).to_le_bytes()).concat();
    for (dtype, code, data, text) in [
        (DataType::Float32, "<f4", floats(&values), "[1073741824.0, 0.1, 3.4028235e38]"),
        (DataType::Float64, "<f8", doubles, "[1073741824.0, 0.10000000149011612, 3.402823466"),
    ] {
        let scratch = echoing(dtype, &["3"], npy(code, "(3,)", data));
        assert_holds(&scratch.succeeds("run model.onnx -i x.npy").stdout, text);
    }
}

#[test]
fn a_damaged_file_is_named_with_its_fault() {
    let whole = npy("<f4", "(6,)", floats(&VALUES));
    for (file, cause) in [
        (vec![], "x.npy: the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1".to_vec(), "x.npy is a Git LFS pointer"),
        (b"1, 2, 3".to_vec(), "not a NumPy .npy or .npz file"),
        (whole[..20].to_vec(), "ends inside its header"),
        (whole[..whole.len() - 1].to_vec(), "takes 24 bytes, but it holds 23"),
        (npy("<f4", "(9999999999, 9999999999)", []), "is too large"),
        (npy("<f4", "(0, 9999999999, 9999999999)", []), "is too large"),
        (npy("<f4", &"{".repeat(40), []), "it opens 41 brackets"),
        (npy("|O", "(1,)", []), "pickled Python objects"),
        (npy("<M8[s]", "(1,)", [0; 8]), "ONNX has no type for NumPy's"),
        (npz(CompressionMethod::Stored, &[("x", &whole)])[..40].to_vec(), "truncated or damaged"),
    ] {
        echoing(DataType::Float32, &["n"], file).fails(RUN, cause);
    }
}
