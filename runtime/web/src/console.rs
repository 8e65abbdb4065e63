//! Prints the runtime's `tracing` events to the browser's console.

use std::fmt;
use std::sync::atomic::{AtomicI32, Ordering};

use opweave::LogLevel;
use tracing::field::Field;
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber, span};
use wasm_bindgen::prelude::*;

use crate::Result;

static THRESHOLD: AtomicI32 = AtomicI32::new(LogLevel::Warning as i32);

#[wasm_bindgen(js_namespace = console)]
extern "C" {
    fn error(message: &str);
    fn warn(message: &str);
    fn info(message: &str);
    fn log(message: &str);
}

/// Shows messages of at least this level.
#[wasm_bindgen(js_name = setLogLevel)]
pub fn set_log_level(level: &str) -> Result<()> {
    THRESHOLD.store(level.parse::<LogLevel>()?.number(), Ordering::Relaxed);
    Ok(())
}

pub fn install() {
    // An error means that this has been done before.
    let _ = tracing::subscriber::set_global_default(Console);
}

fn channel(metadata: &Metadata) -> (LogLevel, fn(&str)) {
    match *metadata.level() {
        Level::ERROR => (LogLevel::Error, error),
        Level::WARN => (LogLevel::Warning, warn),
        Level::INFO => (LogLevel::Info, info),
        _ => (LogLevel::Verbose, log),
    }
}

/// Takes events and no spans, at a fraction of the size of tracing-subscriber.
struct Console;

impl Subscriber for Console {
    fn register_callsite(&self, metadata: &'static Metadata) -> Interest {
        if metadata.is_span() { Interest::never() } else { Interest::sometimes() }
    }

    fn enabled(&self, metadata: &Metadata) -> bool {
        channel(metadata).0.number() >= THRESHOLD.load(Ordering::Relaxed)
    }

    fn event(&self, event: &Event) {
        let (_, print) = channel(event.metadata());
        event.record(&mut |_: &Field, text: &dyn fmt::Debug| print(&format!("opweave: {text:?}")));
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
