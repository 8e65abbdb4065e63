//! From the structure of a dispatch to WGSL.

mod library;
mod print;
mod render;
