//! Tests of all that lies between a kernel and its launches. They need no GPU.

mod free_sizes;
mod shaders;
