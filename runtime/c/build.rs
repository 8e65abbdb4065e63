//! Gives the library the name under which programs look for ONNX Runtime's.

fn main() {
    let arguments: &[&str] = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("windows") => &[],
        Ok("macos" | "ios") => &["-install_name,@rpath/libonnxruntime.dylib"],
        // Its threads outlive a `dlclose`, so its code must too.
        _ => &["-soname,libonnxruntime.so.1", "-z,nodelete"],
    };
    for argument in arguments {
        println!("cargo::rustc-cdylib-link-arg=-Wl,{argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
