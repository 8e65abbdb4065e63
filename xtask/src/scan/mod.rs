//! Finds kernels and named enums in Rust source, without compiling it.
//!
//! What a scan lists is what the compiler builds. Where the source alone cannot tell, the scan
//! fails with the file and the line.

mod condition;
pub mod enums;
pub mod exports;
pub mod kernels;
mod mask;
mod outline;
mod scope;
mod source;
mod tree;

use anyhow::{Result, ensure};
use regex::Regex;

pub use self::condition::Condition;
pub use self::tree::{Tree, Whose};

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Fails with all `problems`, one a line, if there are any.
pub fn report(problems: &[String]) -> Result<()> {
    ensure!(problems.is_empty(), "{}", problems.join("\nerror: "));
    Ok(())
}
