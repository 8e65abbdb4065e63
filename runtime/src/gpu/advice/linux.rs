//! What keeps a Linux system from offering its GPU to Vulkan.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// A family of distributions, and how it installs the loader with Mesa's drivers.
const INSTALLERS: [(&str, &str); 6] = [
    ("debian", "apt-get install libvulkan1 mesa-vulkan-drivers"),
    ("ubuntu", "apt-get install libvulkan1 mesa-vulkan-drivers"),
    ("fedora", "dnf install vulkan-loader mesa-vulkan-drivers"),
    ("arch", "pacman -S vulkan-icd-loader vulkan-radeon vulkan-intel vulkan-swrast"),
    ("suse", "zypper install libvulkan1 libvulkan_radeon libvulkan_intel libvulkan_lvp"),
    ("alpine", "apk add vulkan-loader mesa-vulkan-ati mesa-vulkan-intel mesa-vulkan-swrast"),
];

#[derive(Default)]
pub(super) struct System {
    os_release: String,
    lacks_loader: bool,
    is_container: bool,
    is_wsl: bool,
    has_nvidia_device: bool,
    has_render_device: bool,
    /// A device that this user may not open.
    forbidden: Option<PathBuf>,
}

impl System {
    pub(super) fn read() -> Self {
        let exists = |path: &str| Path::new(path).exists();
        let devices = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
        let render_devices: Vec<_> = devices
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"renderD"))
            .map(|entry| entry.path())
            .collect();
        let is_forbidden = |path: &PathBuf| {
            let opened = fs::File::options().read(true).write(true).open(path);
            opened.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
        };
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        Self {
            os_release: fs::read_to_string("/etc/os-release").unwrap_or_default(),
            // SAFETY: wgpu loads the same library to list adapters, and nothing in it is called.
            lacks_loader: unsafe { libloading::Library::new("libvulkan.so.1") }.is_err(),
            is_container: ["/.dockerenv", "/run/.containerenv"].into_iter().any(exists)
                || env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
            is_wsl: kernel.to_lowercase().contains("microsoft"),
            has_nvidia_device: exists("/dev/nvidiactl"),
            has_render_device: !render_devices.is_empty(),
            forbidden: render_devices.into_iter().find(is_forbidden),
        }
    }

    pub(super) fn steps(&self) -> Vec<String> {
        let loader = self.lacks_loader.then(|| "Install that loader: it is missing.".to_owned());
        let access = self.forbidden.as_ref().map(|device| {
            format!("Join the group of {}, which this user may not open.", device.display())
        });
        let mesa = format!(
            "For the loader, AMD's and Intel's drivers and a slow software driver, {}",
            self.installer()
                .map_or("install Mesa with Vulkan.".into(), |it| format!("run `{it}`."))
        );
        [loader, access, self.device_step().map(str::to_owned), Some(mesa)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn device_step(&self) -> Option<&'static str> {
        Some(match self {
            Self { is_wsl: true, .. } => {
                "WSL has no Vulkan driver from the GPU's maker. Run opweave's Windows build instead."
            }
            Self { has_nvidia_device: true, is_container: true, .. } => {
                "For NVIDIA's Vulkan driver, start this container with \
                 NVIDIA_DRIVER_CAPABILITIES=all, and have libEGL.so.1 and libXext.so.6 in it."
            }
            Self { has_nvidia_device: true, .. } => {
                "Install NVIDIA's whole driver. Its compute-only packages lack libGLX_nvidia.so.0 \
                 and nvidia_icd.json, which are its Vulkan driver."
            }
            Self { has_render_device: true, .. } => return None,
            Self { is_container: true, .. } => {
                "This container has no GPU device. Start it with `--device /dev/dri`, or for NVIDIA \
                 with `--gpus all -e NVIDIA_DRIVER_CAPABILITIES=all`."
            }
            Self { .. } => {
                "There is no /dev/dri/renderD* and no /dev/nvidiactl. If the machine has a GPU, \
                 install its kernel driver."
            }
        })
    }

    fn installer(&self) -> Option<&'static str> {
        let lines = self.os_release.lines();
        let families =
            lines.filter_map(|it| it.strip_prefix("ID=").or(it.strip_prefix("ID_LIKE=")));
        let mut names = families.flat_map(|list| list.split([' ', '"', '\'']));
        names.find_map(|name| Some(INSTALLERS.iter().find(|(family, _)| *family == name)?.1))
    }
}

#[cfg(test)]
mod tests {
    use super::System;

    #[test]
    fn each_system_gets_its_own_steps_and_not_those_of_others() {
        let bare = System::default;
        let release = |text: &str| System { os_release: text.into(), ..bare() };
        let container = || System { is_container: true, ..bare() };
        let device = Some("/dev/dri/renderD128".into());
        let cases = [
            (bare(), "kernel driver", "apt-get"),
            (release("ID=linuxmint\nID_LIKE=ubuntu"), "apt-get install", "dnf"),
            (release("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\""), "dnf install", "apt-get"),
            (release("VERSION_ID=arch\nID=nixos"), "install Mesa", "pacman"),
            (System { lacks_loader: true, ..bare() }, "it is missing", "container"),
            (container(), "--device /dev/dri", "it is missing"),
            (System { has_nvidia_device: true, ..container() }, "CAPABILITIES=all", "--device"),
            (System { has_nvidia_device: true, ..bare() }, "compute-only", "container"),
            (System { is_wsl: true, ..container() }, "Windows build", "--device"),
            (System { has_render_device: true, forbidden: device, ..bare() }, "D128", "kernel"),
        ];
        for (system, wanted, unwanted) in cases {
            let steps = system.steps().join("\n");
            assert!(steps.contains(wanted) && !steps.contains(unwanted), "{wanted}: {steps}");
        }
    }
}
