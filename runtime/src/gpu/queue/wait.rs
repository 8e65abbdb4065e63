//! The two ways to wait.

/// How a future waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wait {
    /// On the calling thread, which is quickest for a caller that blocks anyway.
    #[cfg(not(target_family = "wasm"))]
    Block,
    Yield,
}
