//! Where a model's weights come from, and that they stay as they were read.

use std::path::Path;
use std::{fs, io};

use opweave::DataType::Float32;
use opweave::{Limits, Model, Result, Session, Tensor};

use crate::models::{assert_invalid, floats};
use crate::onnx::{self, Message, external_tensor, graph, model, tensor};

const NO_INPUTS: [(&str, Tensor); 0] = [];

/// A model whose outputs `w0`, `w1` and so on are its weights.
fn of_weights(weights: impl IntoIterator<Item = Message>) -> Message {
    let weights: Vec<_> = weights.into_iter().collect();
    let names: Vec<_> = (0..weights.len()).map(|position| format!("w{position}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    model(weights.into_iter().fold(graph(&[], &[], &names), Message::with_weight))
}

fn weights(model: Model) -> Result<Vec<Vec<f32>>> {
    let outputs = Session::builder().build(model)?.run(NO_INPUTS)?;
    Ok(outputs.iter().map(|(name, _)| floats(&outputs, name)).collect())
}

#[test]
fn the_files_may_be_rewritten_truncated_or_deleted() -> Result<()> {
    let edits: [fn(&Path) -> io::Result<()>; 3] = [
        |path| fs::write(path, vec![0; fs::metadata(path)?.len() as usize]),
        |path| fs::write(path, ""),
        |path| fs::remove_file(path),
    ];
    for count in [1, 17 << 20] {
        let data = 2_f32.to_le_bytes().repeat(count);
        let inline = tensor("w0", Float32, &[count as i64], &data);
        let model = of_weights([inline, external_tensor("w1", &[count as i64], "data.bin")]);
        for edit in edits {
            let folder = tempfile::tempdir().unwrap();
            let paths = ["model.onnx", "data.bin"].map(|name| folder.path().join(name));
            fs::write(&paths[0], &model).unwrap();
            fs::write(&paths[1], &data).unwrap();
            let session = Session::open(&paths[0])?;
            paths.iter().for_each(|path| edit(path).unwrap());

            let outputs = session.run(NO_INPUTS)?;
            for name in ["w0", "w1"] {
                assert!(outputs.tensor(name)?.as_bytes()? == data, "{name} has changed");
            }
        }
    }
    Ok(())
}

#[test]
fn parts_of_several_files_may_overlap_and_come_in_any_order() -> Result<()> {
    let places =
        [("b", 8, 2), ("a", 12, 3), ("./a", 0, 2), ("a", 16, 1), ("a", 20, 3), ("b", 4, 0)];
    let tensor = |(position, &(file, offset, count)): (usize, &(&str, u64, i64))| {
        external_tensor(&format!("w{position}"), &[count], file).at_offset(offset)
    };
    let model = of_weights(places.iter().enumerate().map(tensor));
    let a = onnx::floats(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let files = [("a", a), ("b", onnx::floats(&[10.0, 11.0, 12.0, 13.0]))];
    let wanted: [&[f32]; 6] =
        [&[12.0, 13.0], &[3.0, 4.0, 5.0], &[0.0, 1.0], &[4.0], &[5.0, 6.0, 7.0], &[]];

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("model.onnx"), &model).unwrap();
    files.iter().for_each(|(name, data)| fs::write(folder.path().join(name), data).unwrap());
    assert_eq!(weights(Model::open(folder.path().join("model.onnx"))?)?, wanted);
    assert_eq!(weights(Model::from_bytes_with_data(model.0, files, Limits::new())?)?, wanted);
    Ok(())
}

/// Elsewhere a file may have no holes.
#[cfg(target_os = "linux")]
#[test]
fn nothing_is_copied_that_the_model_does_not_need() -> Result<()> {
    use std::io::{Seek, SeekFrom, Write};

    use opweave::{ErrorKind, Limit};

    const FAR: u64 = 1 << 40;
    let folder = tempfile::tempdir().unwrap();
    let [path, huge] = ["model.onnx", "huge.bin"].map(|name| folder.path().join(name));
    let mut file = fs::File::create(&huge).unwrap();
    file.write_all(b"GGUF").unwrap();
    file.seek(SeekFrom::Start(FAR)).unwrap();
    file.write_all(&onnx::floats(&[5.0])).unwrap();

    fs::write(&path, of_weights([external_tensor("w0", &[1], "huge.bin").at_offset(FAR)])).unwrap();
    assert_eq!(weights(Model::open(&path)?)?, [[5.0]]);
    fs::write(&path, of_weights([external_tensor("w0", &[1 << 38], "huge.bin")])).unwrap();
    assert_eq!(Model::open(&path).unwrap_err().limit(), Some(Limit::TensorBytes));
    assert_eq!(Model::open(&huge).unwrap_err().kind(), ErrorKind::InvalidProtobuf);
    Ok(())
}

#[test]
fn data_in_memory_must_be_there_once_and_long_enough() {
    let load = |files: &[(&str, &[u8])]| {
        let model = of_weights([external_tensor("w0", &[2], "data.bin")]);
        Model::from_bytes_with_data(model.0, files.iter().copied(), Limits::new())
    };
    let message = |files| load(files).unwrap_err().to_string();
    assert!(message(&[("other.bin", &[0; 8])]).contains(r#""data.bin"; pass it as external data"#));
    assert!(message(&[("data.bin", &[0; 7])]).contains("it has 7 bytes, and the tensor ends at 8"));
    assert_invalid(load(&[("data.bin", &[0; 8]), ("./data.bin", &[1; 8])]), "is given twice");
}
