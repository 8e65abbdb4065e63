//! Tells macOS's linker that the interpreter supplies Python's symbols at load time.

fn main() {
    pyo3_build_config::add_extension_module_link_args();
}
