//! What onnxruntime-genai's builder writes beside a model.

use super::json;
use super::sources::Sources;

/// The size of an attention head, which such a model leaves free.
pub fn head_size(sources: &mut Sources) -> Option<usize> {
    let (_, bytes) = sources.read_beside_model("genai_config.json").ok()??;
    json::parse(&bytes).ok()?["model"]["decoder"]["head_size"].as_u64()?.try_into().ok()
}
