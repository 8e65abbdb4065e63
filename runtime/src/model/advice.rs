//! How to get a model that runs, for the operators that are left out on purpose.

/// Custom-op libraries define domains of their own.
const KNOWN_DOMAINS: &[&str] =
    &["ai.onnx", "ai.onnx.ml", "ai.onnx.preview", "com.microsoft", "com.ms.internal.nhwc"];

/// What to do about an operator that has no kernel.
pub(super) fn about(domain: &str, name: &str) -> Option<&'static str> {
    Some(match (domain, name) {
        ("com.microsoft", "BeamSearch" | "GreedySearch" | "Sampling" | "WhisperBeamSearch") => {
            "a search is not run within a model; export the encoder and the decoder alone, \
             as Optimum does, and generate tokens in your program"
        }
        ("com.microsoft", "PagedAttention" | "SparsePagedAttention") => {
            "paged caches are not supported; export the model with GroupQueryAttention"
        }
        ("com.microsoft", "DecoderMaskedSelfAttention") => {
            "this fused layer is not supported; export the model with MultiHeadAttention"
        }
        ("com.microsoft.nchwc", _) => {
            "ONNX Runtime laid this model out for one CPU; use the original, \
             or save it again at the level ORT_ENABLE_EXTENDED"
        }
        ("com.microsoft", "EPContext" | "Snpe") => {
            "the model holds code compiled for one execution provider; use the original"
        }
        ("ai.onnx", _) if name.ends_with("_TRT") => {
            "this is a plugin of TensorRT; export the model without plugins"
        }
        _ if is_for_training(domain, name) => {
            "training is not supported; export the model for inference"
        }
        _ if !KNOWN_DOMAINS.contains(&domain) => {
            "custom-op libraries cannot be loaded; export the model without their operators, \
             or give the session kernels of your own"
        }
        _ => return None,
    })
}

fn is_for_training(domain: &str, name: &str) -> bool {
    let words = ["Grad", "Optimizer", "Accumulator", "YieldOp"];
    domain.ends_with(".training")
        || (domain == "com.microsoft" && words.iter().any(|word| name.contains(word)))
}
