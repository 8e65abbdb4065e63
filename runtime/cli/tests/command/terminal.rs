//! What reaches a terminal or a pipe.

use std::io;

use opweave::DataType;

use crate::onnx::{from_x_to_y, graph, input, model, node, relu};
use crate::scratch::{Scratch, assert_holds, exits_with};

const ESCAPES: &str = "name\x1b[2J\x07\r\u{9b}\u{202e}";

#[test]
fn control_characters_from_a_model_are_spelt_out() {
    let output = format!("{ESCAPES}.out");
    let inputs = [input(ESCAPES, DataType::Float32, &[ESCAPES])];
    let valid = model(graph(&[node("Relu", &[ESCAPES], &output)], &inputs, &[&output]));
    let unknown = from_x_to_y(&[node(ESCAPES, &["x"], "y")]);
    for (model, arguments, code) in [
        (&valid, "inspect model.onnx --plan", 0),
        (&valid, "inspect model.onnx --json", 0),
        (&valid, "bench model.onnx --runs 1", 0),
        (&valid, "run model.onnx", 1),
        (&unknown, "inspect model.onnx", 0),
        (&unknown, "bench model.onnx", 1),
    ] {
        let scratch = Scratch::with_model(model);
        let printed = exits_with(code, scratch.command(arguments).env("OPWEAVE_LOG", "verbose"));
        let text = printed.stdout + &printed.stderr;
        assert_holds(&text, "name\\");
        assert!(!text.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']), "{text:?}");
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let closed = || io::pipe().unwrap().1;
    let scratch = Scratch::with_model(relu());
    for arguments in ["inspect model.onnx", "--help"] {
        assert_eq!(exits_with(0, scratch.command(arguments).stdout(closed())).stderr, "");
    }
    let mut logging = scratch.command("bench model.onnx --runs 1");
    exits_with(0, logging.env("OPWEAVE_LOG", "verbose").stdout(closed()).stderr(closed()));
}

#[cfg(unix)]
#[test]
fn progress_shows_on_a_terminal_only() {
    use std::fs::File;
    use std::io::Read;
    use std::process::Stdio;

    use rustix::pty::{self, OpenptFlags};

    let scratch = Scratch::with_model(relu());
    assert!(!scratch.succeeds("bench model.onnx --runs 1").stderr.contains("timing"));

    let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&screen).and_then(|()| pty::unlockpt(&screen)).unwrap();
    let path = pty::ptsname(&screen, []).unwrap().into_string().unwrap();
    let terminal = File::options().write(true).open(path).unwrap();
    let mut command = scratch.command("bench model.onnx");
    let mut child =
        command.env("TERM", "xterm").stdout(Stdio::null()).stderr(terminal).spawn().unwrap();
    drop(command);

    let mut shown = Vec::new();
    // Linux reports the end of a terminal's output as an error.
    File::from(screen).read_to_end(&mut shown).ok();
    assert!(child.wait().unwrap().success());
    assert_holds(&String::from_utf8_lossy(&shown), "timing");
}
