//! The systems that a release runs on.

use std::fmt;

use clap::ValueEnum;

/// The oldest glibc that the Linux builds run on: that of Debian 10 and RHEL 8.
const GLIBC: &str = "2.28";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Target {
    #[value(name = "linux-x86_64", alias = "x86_64-unknown-linux-gnu")]
    LinuxX86,
    #[value(name = "linux-aarch64", alias = "aarch64-unknown-linux-gnu")]
    LinuxArm,
    #[value(name = "windows-x86_64", aliases = [MSVC, MINGW, "x86_64-pc-windows-gnu"])]
    Windows,
    #[value(name = "macos-arm64", alias = "aarch64-apple-darwin")]
    MacOs,
}

const MSVC: &str = "x86_64-pc-windows-msvc";
/// Microsoft's linker and libraries are to be had only on Windows. Zig has MinGW's.
const MINGW: &str = "x86_64-pc-windows-gnullvm";

impl Target {
    /// Rust's name for it, on the system itself.
    pub fn native_triple(self) -> &'static str {
        match self {
            Self::LinuxX86 => "x86_64-unknown-linux-gnu",
            Self::LinuxArm => "aarch64-unknown-linux-gnu",
            Self::Windows => MSVC,
            Self::MacOs => "aarch64-apple-darwin",
        }
    }

    /// What `host` compiles for it, if it can.
    pub fn triple_on(self, host: &str) -> Option<&'static str> {
        match (self, host.contains("linux")) {
            (Self::LinuxX86 | Self::LinuxArm, true) => Some(self.native_triple()),
            (Self::Windows, true) => Some(MINGW),
            _ => Some(self.native_triple()).filter(|&triple| triple == host),
        }
    }

    /// Zig's name for it, where Zig links. It can leave out what a newer glibc would add.
    pub fn zig_triple(self, host: &str) -> Option<String> {
        match self {
            _ if !host.contains("linux") => None,
            Self::LinuxX86 => Some(format!("x86_64-linux-gnu.{GLIBC}")),
            Self::LinuxArm => Some(format!("aarch64-linux-gnu.{GLIBC}")),
            Self::Windows => Some("x86_64-windows-gnu".to_owned()),
            Self::MacOs => None,
        }
    }

    /// The tag that maturin holds a wheel's symbols to.
    pub fn manylinux(self) -> Option<String> {
        matches!(self, Self::LinuxX86 | Self::LinuxArm)
            .then(|| format!("manylinux_{}", GLIBC.replace('.', "_")))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no variant is skipped").get_name())
    }
}
