//! Says where GPUs were looked for, and what would make one appear on this system.

#[cfg(target_os = "linux")]
mod linux;

use std::env;

/// Each of these can hide an adapter.
const FILTERS: [&str; 5] = [
    "WGPU_BACKEND",
    "VK_ICD_FILENAMES",
    "VK_DRIVER_FILES",
    "VK_LOADER_DRIVERS_SELECT",
    "VK_LOADER_DRIVERS_DISABLE",
];

/// A sentence, and a list of steps with a line for each.
pub(super) fn describe() -> String {
    let filters = FILTERS.iter().filter_map(|name| {
        Some(format!("Unset {name}, which is {:?} and limits the search.", env::var_os(name)?))
    });
    let (interfaces, steps) = for_this_system();
    let steps: String = filters.chain(steps).map(|step| format!("\n  - {step}")).collect();
    format!("opweave looked for {interfaces}.{steps}")
}

#[cfg(target_os = "linux")]
fn for_this_system() -> (&'static str, Vec<String>) {
    ("Vulkan drivers, through libvulkan.so.1", linux::System::read().steps())
}

#[cfg(not(target_os = "linux"))]
fn for_this_system() -> (&'static str, Vec<String>) {
    let (interfaces, steps): (_, &[&str]) = if cfg!(windows) {
        let steps = &[
            "Install the current driver from the GPU's maker: NVIDIA, AMD or Intel.",
            "An NVIDIA data-centre GPU must be in the mode WDDM, not TCC: see `nvidia-smi`.",
            "Without a GPU, Windows 10 and later have a slow software adapter for DirectX 12.",
        ];
        ("Vulkan and DirectX 12 drivers", steps)
    } else if cfg!(target_vendor = "apple") {
        let steps =
            &["Metal is part of the system, but a sandbox or a virtual machine may hide the GPU. \
             Run outside it: there is no software driver."];
        ("Metal devices", steps)
    } else {
        ("Vulkan drivers", &["Install the Vulkan loader, and a Vulkan driver for the GPU."])
    };
    (interfaces, steps.iter().map(|&step| step.to_owned()).collect())
}
