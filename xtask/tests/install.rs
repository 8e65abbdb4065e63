//! `demo` on a made-up machine without a driver, all of whose programs are scripts.

#![cfg(unix)]

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::pty::{self, OpenptFlags};

const UPDATE: &str = "apt-get update";
const INSTALL: &str = "apt-get install -y --no-install-recommends libvulkan1 mesa-vulkan-drivers";

#[derive(Clone, Copy)]
struct Machine {
    user: u32,
    has_apt_get: bool,
    /// What is typed, if there is a terminal.
    answer: Option<&'static str>,
}

const DEBIAN: Machine = Machine { user: 1000, has_apt_get: true, answer: None };

struct Outcome {
    /// The programs that ran, less those that only report.
    calls: Vec<String>,
    stderr: String,
}

fn demo(machine: Machine) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    fs::create_dir_all(root.join("kernels/src/ops")).unwrap();
    let artifacts = ["opweave", "demo"].map(|name| artifact(&root.join(name)));
    script(root, "cargo", &format!("echo '{}'", artifacts.join("\n")));
    script(root, "opweave", "test -e driver");
    script(root, "demo", "echo demo >> calls");
    script(root, "id", &format!("echo {}", machine.user));
    script(root, "sudo", "printf 'sudo ' >> calls; \"$@\"");
    if machine.has_apt_get {
        script(root, "apt-get", "echo apt-get \"$@\" >> calls; : > driver");
    }

    let mut xtask = Command::new(env!("CARGO_BIN_EXE_opweave-xtask"));
    xtask.arg("demo").current_dir(root).env("PATH", root).env("CARGO", root.join("cargo"));
    let stderr = match machine.answer {
        Some(answer) => run_on_terminal(xtask, answer),
        None => String::from_utf8(xtask.stdin(Stdio::null()).output().unwrap().stderr).unwrap(),
    };
    let calls = fs::read_to_string(root.join("calls")).unwrap_or_default();
    Outcome { calls: calls.lines().map(String::from).collect(), stderr }
}

/// What cargo prints when it has built a program.
fn artifact(executable: &Path) -> String {
    let target = serde_json::json!({ "name": "any", "kind": ["bin"], "src_path": "main.rs" });
    let profile = serde_json::json!({
        "opt_level": "0", "debug_assertions": true, "overflow_checks": true, "test": false,
    });
    let message = serde_json::json!({
        "reason": "compiler-artifact", "package_id": "any", "target": target, "profile": profile,
        "features": [], "filenames": [], "executable": executable, "fresh": true,
    });
    message.to_string()
}

fn script(folder: &Path, name: &str, body: &str) {
    fs::write(folder.join(name), format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// All that the terminal shows.
fn run_on_terminal(mut command: Command, typed: &str) -> String {
    let mut user = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
    pty::grantpt(&user).and_then(|()| pty::unlockpt(&user)).unwrap();
    let name = pty::ptsname(&user, []).unwrap().into_string().unwrap();
    let terminal = File::options().read(true).write(true).open(name).unwrap();
    user.write_all(typed.as_bytes()).unwrap();
    command.stdin(terminal.try_clone().unwrap()).stderr(terminal).status().unwrap();
    drop(command);
    let mut shown = String::new();
    // Linux ends with an error once the other side is closed.
    drop(user.read_to_string(&mut shown));
    shown
}

/// One test, since a script cannot run while another thread's child has inherited it for writing.
#[test]
fn software_is_installed_by_root_or_with_consent() {
    assert_eq!(demo(Machine { user: 0, ..DEBIAN }).calls, [UPDATE, INSTALL, "demo"]);

    let agreed = demo(Machine { answer: Some("Y\n"), ..DEBIAN });
    assert_eq!(agreed.calls, [&format!("sudo {UPDATE}"), &format!("sudo {INSTALL}"), "demo"]);
    assert!(agreed.stderr.contains(&format!("sudo {INSTALL}`? [y/N]")), "{}", agreed.stderr);

    for answer in [None, Some("\n"), Some("no\n")] {
        let Outcome { calls, stderr } = demo(Machine { answer, ..DEBIAN });
        assert!(calls.is_empty(), "{calls:?}");
        assert!(stderr.contains(&format!("    sudo {UPDATE} && sudo {INSTALL}")), "{stderr}");
    }

    let Outcome { calls, stderr } = demo(Machine { user: 0, has_apt_get: false, ..DEBIAN });
    assert!(calls.is_empty(), "{calls:?}");
    assert!(stderr.contains("error: install Mesa's software Vulkan driver"), "{stderr}");
}
