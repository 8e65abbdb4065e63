//! Everything that the command prints. Results go to standard output, the rest to standard error.

use std::env;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;

const SPINNER: &str = "{spinner} {prefix} {elapsed}";
const BAR: &str = "{spinner} {prefix} {bar:30} {percent}% {wide_msg}";

/// Prints a command's result, for a person or for a program.
pub fn report(report: &(impl Display + Serialize), json: bool) -> Result<()> {
    match json {
        true => print(format_args!("{}\n", serde_json::to_string_pretty(report)?)),
        false => print(report),
    }
}

/// Writes to standard output.
pub fn print(text: impl Display) -> Result<()> {
    check_printed(write_escaped(io::stdout().lock(), text))
}

/// Writes a file's contents to standard output, with escapes only for a terminal.
pub fn print_data(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.is_terminal() {
        true => print(text),
        false => check_printed(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())),
    }
}

/// Like [`print_data`], and a terminal gets tabs too. Tells whether anybody still reads.
pub fn print_prose(text: &str) -> Result<bool> {
    let mut stdout = io::stdout().lock();
    let escape = |character: char| match character {
        '\n' | '\t' => character.into(),
        '\r' => String::new(),
        other => one_line(other),
    };
    let text =
        if stdout.is_terminal() { text.chars().map(escape).collect() } else { text.to_owned() };
    let result = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
    let is_read = result.is_ok();
    check_printed(result).map(|()| is_read)
}

/// A reader that has left, such as `head`, is no failure.
fn check_printed(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes to standard error what is not part of the result.
pub fn aside(text: impl Display) {
    write_escaped(io::stderr().lock(), text).ok();
}

/// Tells of something that the command did unasked.
pub fn notice(text: impl Display) {
    write_escaped(io::stderr().lock(), format_args!("note: {text}\n")).ok();
}

/// Tells why the command failed.
pub fn error(error: &anyhow::Error) {
    write_escaped(io::stderr().lock(), format_args!("error: {}\n", describe(error))).ok();
}

/// The error with its causes. The message of one from the runtime already states its own.
pub fn describe(error: &anyhow::Error) -> String {
    let last = error.chain().position(|cause| cause.is::<opweave::Error>());
    let causes = error.chain().take(last.map_or(usize::MAX, |last| last + 1));
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn write_escaped(mut stream: impl Write, text: impl Display) -> io::Result<()> {
    let lines: Vec<String> = text.to_string().split('\n').map(one_line).collect();
    stream.write_all(lines.join("\n").as_bytes())?;
    stream.flush()
}

/// Spells out line breaks and all other control characters, in a way that is also valid in JSON.
pub fn one_line(text: impl Display) -> String {
    let mut line = String::new();
    for character in text.to_string().chars() {
        match is_control(character) {
            true => line.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => line.push(character),
        }
    }
    line
}

/// Whether a terminal acts on this character, be it only by reversing the text that follows.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes rows of one line each, with their columns aligned. An empty column takes no room.
pub fn table<const COLUMNS: usize>(
    f: &mut fmt::Formatter,
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> fmt::Result {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(one_line)).collect();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        // A single huge cell must not push all the other rows off the screen.
        const WIDEST: usize = 60;
        rows.iter().map(|row| row[column].chars().count().min(WIDEST)).max().unwrap_or(0)
    });
    for row in &rows {
        let cells = row.iter().zip(widths).filter(|&(_, width)| width > 0);
        let cells = cells.map(|(cell, width)| format!("{cell:width$}  "));
        writeln!(f, "{}", cells.collect::<String>().trim_end())?;
    }
    Ok(())
}

/// Shows a spinner on a terminal while `work` runs.
pub fn with_spinner<T>(activity: &'static str, work: impl FnOnce() -> T) -> T {
    let _spinner = spinner(activity);
    work()
}

/// A spinner that shows on a terminal until it is dropped.
pub fn spinner(activity: &'static str) -> ProgressBar {
    progress(activity, None, SPINNER)
}

/// Makes a spinner of `bar`.
pub fn show_activity(bar: &ProgressBar, activity: &'static str) {
    bar.set_style(style(SPINNER));
    bar.set_prefix(activity);
}

/// Makes a bar of `spinner`.
pub fn show_share(spinner: &ProgressBar, activity: &'static str, done: u64, total: u64) {
    spinner.set_style(style(BAR));
    spinner.set_prefix(activity);
    spinner.set_length(total);
    spinner.set_position(done);
}

/// A bar that shows on a terminal until it is dropped.
pub fn progress_bar(activity: &'static str, length: u64) -> ProgressBar {
    progress(activity, Some(length), BAR)
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is a valid literal")
}

fn progress(activity: &'static str, length: Option<u64>, template: &str) -> ProgressBar {
    // Log lines would land in the middle of the bar.
    let target = match env::var_os("OPWEAVE_LOG") {
        Some(_) => ProgressDrawTarget::hidden(),
        None => ProgressDrawTarget::stderr(),
    };
    let bar = ProgressBar::with_draw_target(length, target)
        .with_style(style(template))
        .with_prefix(activity);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
