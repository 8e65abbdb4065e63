//! SmolLM2-135M-Instruct from the Hugging Face hub, as an ONNX model in `float32`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use safetensors::{Dtype, SafeTensors};
use tempfile::NamedTempFile;

use crate::hub;

const REPOSITORY: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
/// Written by `smollm2.py`. Its weights are in the file [`WEIGHTS`], in the order of their names.
const GRAPH: &[u8] = include_bytes!("smollm2.onnx");
const WEIGHTS: &str = "weights.f32";
/// What the generator reads beside a model.
const COMPANIONS: [&str; 3] = ["config.json", "tokenizer.json", "tokenizer_config.json"];

/// The path of the model. The first call downloads 270 MB and writes 540 MB.
pub fn fetch_model() -> Result<PathBuf> {
    COMPANIONS.iter().try_for_each(|name| hub::fetch(REPOSITORY, name).map(drop))?;
    let checkpoint = hub::fetch(REPOSITORY, "model.safetensors")?;
    let [weights, model] = [WEIGHTS, "fused.onnx"].map(|name| checkpoint.with_file_name(name));
    if !weights.exists() {
        widen(&checkpoint, &weights).with_context(|| checkpoint.display().to_string())?;
    }
    fs::write(&model, GRAPH)?;
    Ok(model)
}

/// Writes a safetensors file's `bfloat16` tensors as `float32`, of which they are the upper half.
fn widen(checkpoint: &Path, destination: &Path) -> Result<()> {
    let contents = fs::read(checkpoint)?;
    let checkpoint = SafeTensors::deserialize(&contents)?;

    let mut partial = NamedTempFile::new_in(destination.parent().context("no folder")?)?;
    for (name, tensor) in BTreeMap::from_iter(checkpoint.iter()) {
        ensure!(tensor.dtype() == Dtype::BF16, "{name} is not bfloat16");
        let (halves, _) = tensor.data().as_chunks();
        let floats: Vec<_> = halves.iter().map(|&[low, high]| [0, 0, low, high]).collect();
        partial.write_all(floats.as_flattened())?;
    }
    partial.persist(destination)?;
    Ok(())
}
