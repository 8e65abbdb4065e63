//! What a free size stands for, as far as its name and its place tell.

use opweave::{DataType, Dim, ValueInfo};

use crate::inputs::declared::fixed;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Batch,
    Channels,
    Height,
    Width,
    /// The slices of a volume, or the frames of a video.
    Depth,
    /// Of a sound.
    Samples,
    /// Tokens, or any other run of items.
    Sequence,
    /// The items that a decoder attends to.
    Encoded,
    /// The tokens in a language model's cache.
    Past,
    /// The past and the sequence together.
    Total,
    /// Of a key or a value in a cache.
    HeadSize,
}

impl Role {
    /// The word by which `--shape` sets a size that the model calls otherwise, or nothing.
    pub fn word(self) -> &'static str {
        match self {
            Self::Batch => "batch",
            Self::Channels => "channels",
            Self::Height => "height",
            Self::Width => "width",
            Self::Depth => "depth",
            Self::Samples => "samples",
            Self::Sequence => "sequence",
            Self::Encoded => "encoded",
            Self::Past => "past",
            Self::Total => "total",
            Self::HeadSize => "head_size",
        }
    }

    pub fn of(input: &ValueInfo, dims: &[Dim], axis: usize) -> Self {
        let input_name = input.name().to_lowercase();
        let input_has = |words: &[&str]| words.iter().any(|word| input_name.contains(word));
        let is_sound = input.dtype().is_some_and(|it| it.is_float() || it == DataType::Int16)
            && dims.len() <= 3
            && input_has(&["audio", "wav", "pcm", "input_values", "signal"])
            && !input_has(&["feat", "mel"])
            && dims.iter().all(|dim| fixed(dim).is_none_or(|size| size <= 2));
        let is_cache = input_has(&["past", "cache"]);
        let by_place = match (dims.len() - axis, axis) {
            (1, _) if is_sound => return Self::Samples,
            _ if !is_cache && let Some(role) = Self::in_image(dims, axis) => role,
            (_, 0) => Self::Batch,
            _ if is_sound => Self::Batch,
            _ if is_cache => Self::Past,
            _ => Self::Sequence,
        };
        match &dims[axis] {
            Dim::Named(name) => Self::named(&name.to_lowercase(), axis).unwrap_or(by_place),
            _ => by_place,
        }
    }

    fn named(name: &str, axis: usize) -> Option<Self> {
        let has = |word| name.contains(word);
        Some(match name {
            _ if has("batch") => Self::Batch,
            _ if has("height") || name == "h" => Self::Height,
            _ if has("width") || name == "w" => Self::Width,
            _ if has("channel") || name == "c" => Self::Channels,
            "kv_cache_dim" | "head_dim" | "head_size" => Self::HeadSize,
            _ if has("total") || (has("past") && has("+")) => Self::Total,
            _ if has("past") => Self::Past,
            _ if has("encoder") => Self::Encoded,
            // At the front, they are the rows of a table.
            _ if has("sample") && axis > 0 => Self::Samples,
            _ if has("seq") || has("token") || has("len") || has("time") => Self::Sequence,
            _ => return None,
        })
    }

    /// Four or five axes make an image or a volume, and so do three of which only colours are fixed.
    fn in_image(dims: &[Dim], axis: usize) -> Option<Self> {
        use Role::{Batch, Channels, Depth, Height, Width};
        let sizes: Vec<_> = dims.iter().map(fixed).collect();
        let roles: &[Self] = match sizes[..] {
            [Some(3), None, None] => &[Channels, Height, Width],
            [None, None, Some(3)] if is_unbatched(&dims[0]) => &[Height, Width, Channels],
            [_, None, None, Some(_)] => &[Batch, Height, Width, Channels],
            [_, _, _, _] => &[Batch, Channels, Height, Width],
            [_, None, None, None, Some(_)] => &[Batch, Depth, Height, Width, Channels],
            [_, _, Some(3), _, _] => &[Batch, Depth, Channels, Height, Width],
            [_, _, _, _, _] => &[Batch, Channels, Depth, Height, Width],
            _ => return None,
        };
        Some(roles[axis])
    }
}

/// Batches of points have three coordinates too.
fn is_unbatched(first: &Dim) -> bool {
    !matches!(first, Dim::Named(name) if name.contains("batch") || name.len() == 1)
}
