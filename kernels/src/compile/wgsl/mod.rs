//! From the structure of a dispatch to WGSL.

mod library;
mod link;
mod print;
mod render;
