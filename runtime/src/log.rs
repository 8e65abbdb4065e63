//! Prints the runtime's `tracing` events to standard error.

use std::sync::Once;
use std::sync::atomic::{AtomicI32, Ordering};

use opweave_kernels::LogLevel;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::prelude::*;

static THRESHOLD: AtomicI32 = AtomicI32::new(LogLevel::Warning as i32);

/// Prints messages of at least `level` to standard error. `OPWEAVE_LOG` overrides the level.
///
/// It can be called again to change the level. It has no effect in a program that has installed
/// its own `tracing` subscriber, which receives the events under the target `opweave`.
pub fn log_to_stderr(level: LogLevel) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let layer = tracing_subscriber::fmt::layer().without_time().with_target(false);
        let layer = layer.with_writer(std::io::stderr);
        let filter = dynamic_filter_fn(|metadata, _| is_shown(metadata));
        let subscriber = tracing_subscriber::registry().with(layer).with(filter);
        // An error means that the program has a subscriber of its own.
        let _ = tracing::subscriber::set_global_default(subscriber);
    });
    let chosen = std::env::var("OPWEAVE_LOG").ok().filter(|name| !name.is_empty());
    let level = chosen.map_or(Ok(level), |name| name.parse()).unwrap_or_else(|unknown| {
        tracing::warn!("OPWEAVE_LOG: {unknown}");
        level
    });
    THRESHOLD.store(level.number(), Ordering::Relaxed);
}

/// Follows `OPWEAVE_LOG` in a program that has not asked for messages itself.
pub(crate) fn follow_environment() {
    if std::env::var_os("OPWEAVE_LOG").is_some() {
        log_to_stderr(LogLevel::Warning);
    }
}

fn is_shown(metadata: &Metadata) -> bool {
    let level = match *metadata.level() {
        Level::ERROR => LogLevel::Error,
        Level::WARN => LogLevel::Warning,
        Level::INFO => LogLevel::Info,
        _ => LogLevel::Verbose,
    };
    // `tracing::enabled!` asks with a hint, which is neither a span nor an event.
    let is_ours = !metadata.is_span() && metadata.target().starts_with("opweave");
    is_ours && level.number() >= THRESHOLD.load(Ordering::Relaxed)
}
