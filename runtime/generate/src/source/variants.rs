//! Chooses among the exports that a folder or a repository has.

use opweave::Result;
use opweave::kernel::{bail, ensure};

/// How exporters name a decoder, the better first. What follows tells its precision.
const STEMS: [&str; 3] = ["decoder_model_merged", "model", "text"];
const EMBEDDER_STEMS: [&str; 2] = ["embed_tokens", "embedding"];
/// `q4` computes in `float32`, where no model overflows.
const PRECISIONS: [&str; 4] = ["q4", "q4f16", "fp16", "fp32"];
/// onnxruntime-genai has a folder for each provider. Those for NPUs hold compiled graphs.
const PROVIDERS: [&str; 5] = ["webgpu", "gpu", "cuda", "directml", "cpu"];

struct Export<'a> {
    path: &'a str,
    folder: &'a str,
    /// The place of the stem that its name starts with, if any.
    stem: Option<usize>,
    precision: &'a str,
}

/// The model to run among the relative paths of `listing`.
pub fn choose<'a>(listing: &'a [String], variant: Option<&str>) -> Result<&'a str> {
    let mut exports: Vec<_> = listing.iter().filter_map(|path| Export::at(path, &STEMS)).collect();
    ensure!(
        !exports.is_empty(),
        NoSuchFile,
        "it has no .onnx file. Export it first, as with \
         `optimum-cli export onnx --task text-generation-with-past --model MODEL FOLDER`"
    );
    ensure!(
        !exports.iter().any(|export| export.path.rsplit('/').next() == Some("encoder_model.onnx")),
        Unsupported,
        "it is no text generator on its own: its decoder needs what its encoder makes"
    );
    exports.sort_by_key(Export::rank);
    let paths =
        |exports: &[Export]| exports.iter().map(|it| it.path).collect::<Vec<_>>().join(", ");

    let Some(variant) = variant else {
        let is_clear = exports[0].stem.is_some() || exports.len() == 1;
        ensure!(is_clear, InvalidInput, "choose a variant: one of {}", paths(&exports));
        return Ok(exports[0].path);
    };
    match exports.iter().find(|export| export.is_called(variant)) {
        Some(export) => Ok(export.path),
        None => bail!(NoSuchFile, "it has no variant {variant:?}, only {}", paths(&exports)),
    }
}

/// The embedding that has been exported apart from the decoder at `model`, if any.
pub fn embedder<'a>(listing: &'a [String], model: &str) -> Option<&'a str> {
    let model = Export::at(model, &STEMS)?;
    let exports = listing.iter().filter_map(|path| Export::at(path, &EMBEDDER_STEMS));
    let beside = exports.filter(|it| it.stem.is_some() && it.folder == model.folder);
    beside.min_by_key(|it| (it.precision != model.precision, it.rank())).map(|it| it.path)
}

impl<'a> Export<'a> {
    fn at(path: &'a str, stems: &[&str]) -> Option<Self> {
        let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
        let name = file.strip_suffix(".onnx")?;
        let stem = stems.iter().position(|stem| name.starts_with(stem));
        let precision = match stem.map(|stem| name[stems[stem].len()..].trim_start_matches('_')) {
            Some("") => "fp32",
            Some(ending) => ending,
            None => name,
        };
        Some(Self { path, folder, stem, precision })
    }

    fn rank(&self) -> (usize, usize, usize, &'a str) {
        let precision = PRECISIONS.iter().position(|&it| it == self.precision);
        let provider = PROVIDERS.iter().position(|it| self.folder.contains(it));
        let last = usize::MAX;
        (self.stem.unwrap_or(last), precision.unwrap_or(last), provider.unwrap_or(last), self.path)
    }

    fn is_called(&self, variant: &str) -> bool {
        [self.path, self.folder, self.precision].contains(&variant.trim_end_matches('/'))
            || self.folder.split('/').any(|folder| folder == variant)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JS: &str =
        "onnx/model.onnx onnx/model_bnb4.onnx onnx/model_q4.onnx onnx/model_q4f16.onnx";
    const OLD: &str = "decoder_model.onnx decoder_model_merged.onnx decoder_with_past_model.onnx";
    const GENAI: &str = "cpu_and_mobile/int4/model.onnx gpu/gpu-int4/model.onnx npu/a/model.onnx";

    #[test]
    fn the_layouts_of_exporters() {
        for (listing, variant, expected) in [
            (JS, None, Ok("onnx/model_q4.onnx")),
            (JS, Some("fp32"), Ok("onnx/model.onnx")),
            (JS, Some("onnx/model_bnb4.onnx"), Ok("onnx/model_bnb4.onnx")),
            (JS, Some("q8"), Err("no variant \"q8\", only onnx/model_q4.onnx, ")),
            (OLD, None, Ok("decoder_model_merged.onnx")),
            (GENAI, None, Ok("gpu/gpu-int4/model.onnx")),
            (GENAI, Some("cpu_and_mobile"), Ok("cpu_and_mobile/int4/model.onnx")),
            ("phi3.onnx phi3.onnx.data", None, Ok("phi3.onnx")),
            ("a.onnx b.onnx", None, Err("one of a.onnx, b.onnx")),
            ("encoder_model.onnx decoder_model_merged.onnx", None, Err("its encoder")),
            ("model.safetensors", None, Err("no .onnx file")),
        ] {
            let listing: Vec<_> = listing.split(' ').map(String::from).collect();
            match (choose(&listing, variant), expected) {
                (Ok(found), Ok(expected)) => assert_eq!(found, expected),
                (Err(error), Err(part)) => assert!(error.to_string().contains(part), "{error}"),
                (found, _) => panic!("{listing:?} with {variant:?} gives {found:?}"),
            }
        }
    }
}
