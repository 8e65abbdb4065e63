//! Installs software with apt-get, or says what to install.

use std::io::{self, IsTerminal};
use std::process::Command;

use anyhow::{Result, ensure};

use super::process::Run;

/// Something that a task needs.
pub struct Software {
    name: &'static str,
    /// What Debian and Ubuntu call it.
    packages: &'static str,
}

pub const SOFTWARE_DRIVER: Software = Software {
    name: "Mesa's software Vulkan driver (lavapipe) and the Vulkan loader",
    packages: "libvulkan1 mesa-vulkan-drivers",
};
pub const PYTHON: Software =
    Software { name: "Python 3.11 or later", packages: "python3 python3-venv" };
pub const NODE: Software = Software { name: "Node.js with npm", packages: "nodejs npm" };
pub const CHROMIUM: Software = Software { name: "Chromium or Chrome", packages: "chromium" };

/// Installs `software`: at once as root, and else through sudo if the user agrees.
pub fn install(software: &Software) -> Result<()> {
    let Software { name, packages } = software;
    ensure!(which::which("apt-get").is_ok(), "install {name}, then try again");

    let is_root = Command::new("id").arg("-u").read()?.trim() == "0";
    let apt_get = if is_root { "apt-get" } else { "sudo apt-get" };
    let script =
        format!("{apt_get} update && {apt_get} install -y --no-install-recommends {packages}");
    ensure!(
        is_root || agrees(&format!("Install {name} with `{script}`?"))?,
        "only root may install {name}; run this, then try again:\n\n    {script}"
    );
    eprintln!("Running `{script}`");
    Command::new("/bin/sh").args(["-c", &script]).env("DEBIAN_FRONTEND", "noninteractive").run()
}

/// Without a terminal there is nobody to ask, and the answer is no.
fn agrees(question: &str) -> Result<bool> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(false);
    }
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
