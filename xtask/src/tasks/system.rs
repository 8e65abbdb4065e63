//! Installs software with the system's package manager.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::process::Run;

/// Something that a task needs, and how each package manager installs it.
pub struct Software {
    name: &'static str,
    /// For each package manager, the arguments of each call.
    recipes: &'static [(&'static str, &'static [&'static str])],
}

pub const SOFTWARE_DRIVER: Software = Software {
    name: "Mesa's software Vulkan driver (lavapipe) and the Vulkan loader",
    recipes: &[
        ("apt-get", &["update", "install -y libvulkan1 mesa-vulkan-drivers"]),
        ("dnf", &["install -y vulkan-loader mesa-vulkan-drivers"]),
        ("pacman", &["-S --needed --noconfirm vulkan-icd-loader vulkan-swrast"]),
        ("zypper", &["install -y libvulkan1 libvulkan_lvp"]),
        ("apk", &["add vulkan-loader mesa-vulkan-swrast"]),
    ],
};

pub const PYTHON: Software = Software {
    name: "Python 3.11 or later",
    recipes: &[
        ("apt-get", &["update", "install -y python3 python3-venv"]),
        ("dnf", &["install -y python3"]),
        ("pacman", &["-S --needed --noconfirm python"]),
        ("zypper", &["install -y python3"]),
        ("apk", &["add python3"]),
    ],
};

pub const NODE: Software = Software {
    name: "Node.js with npm",
    recipes: &[
        ("apt-get", &["update", "install -y --no-install-recommends nodejs npm"]),
        ("dnf", &["install -y nodejs npm"]),
        ("pacman", &["-S --needed --noconfirm nodejs npm"]),
        ("zypper", &["install -y nodejs npm"]),
        ("apk", &["add nodejs npm"]),
    ],
};

pub const CHROMIUM: Software = Software {
    name: "Chromium or Chrome",
    recipes: &[
        ("apt-get", &["update", "install -y --no-install-recommends chromium"]),
        ("dnf", &["install -y chromium"]),
        ("pacman", &["-S --needed --noconfirm chromium"]),
        ("zypper", &["install -y chromium"]),
        ("apk", &["add chromium chromium-swiftshader"]),
    ],
};

/// Installs `software` if that takes no password. Otherwise the error gives the command to run.
pub fn install(software: &Software) -> Result<()> {
    let name = software.name;
    let recipe = software.recipes.iter().find(|(manager, _)| find(manager).is_some());
    let (manager, calls) = recipe.with_context(|| format!("install {name}, then try again"))?;

    let is_root = Command::new("id").arg("-u").read().is_ok_and(|user| user.trim() == "0");
    let prefix = if is_root { "" } else { "sudo " };
    let lines: Vec<_> = calls.iter().map(|call| format!("{prefix}{manager} {call}")).collect();
    let script = lines.join(" && ");
    if !is_root && !Command::new("sudo").args(["-n", "true"]).succeeds() {
        bail!("only root may install {name}; run this, then try again:\n\n    {script}");
    }
    eprintln!("Running `{script}`");
    Command::new("/bin/sh").args(["-c", &script]).env("DEBIAN_FRONTEND", "noninteractive").run()
}

/// Where the `PATH` has a file of this name. An absolute name is just checked.
pub fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}
