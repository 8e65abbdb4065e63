//! Reads the variables that set a device up. An empty one counts as absent.

pub(super) fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) fn switch(name: &str) -> Option<bool> {
    const OFF: [&str; 4] = ["0", "false", "off", "no"];
    setting(name).map(|value| !OFF.iter().any(|off| value.eq_ignore_ascii_case(off)))
}
