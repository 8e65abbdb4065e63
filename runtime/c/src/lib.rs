//! A shared library with ONNX Runtime's C interface. `docs/c.md` is its manual.
//!
//! Each function of that interface is a plain Rust function here, which takes references and
//! returns a `Result`. The module `table` says which is which, and `boundary` turns them into C's.

mod boundary;
mod environment;
mod generated;
mod log;
mod memory;
mod options;
mod session;
mod symbols;
mod table;
mod types;
mod value;
