//! Sends the runtime's messages to an environment's logging function, or else to standard error.

use std::ffi::{CString, c_void};
use std::fmt::Debug;
use std::io::Write;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Once, Weak};

use opweave::LogLevel;
use ort_sys::OrtLoggingFunction;
use ort_sys::OrtLoggingLevel::*;
use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::boundary::c_string;

static THRESHOLD: AtomicI32 = AtomicI32::new(LogLevel::Warning as i32);
/// The environment that was given the function owns it.
static CALLBACK: Mutex<Weak<Callback>> = Mutex::new(Weak::new());

/// A program's own logging function.
pub struct Callback {
    pub function: OrtLoggingFunction,
    pub parameter: *mut c_void,
    pub log_id: CString,
}

// SAFETY: ONNX Runtime, too, calls the function with its parameter on any thread.
unsafe impl Send for Callback {}
// SAFETY: and on several at once.
unsafe impl Sync for Callback {}

/// Shows warnings, until an environment sets a level. Options may be made before one.
pub fn start() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let filter = dynamic_filter_fn(|metadata, _| is_shown(metadata));
        let subscriber = tracing_subscriber::registry().with(Forward).with(filter);
        // Nothing else can reach this library's copy of `tracing`.
        let _ = tracing::subscriber::set_global_default(subscriber);
    });
}

/// Shows messages of at least `level`, unless `OPWEAVE_LOG` names another.
///
/// Only that variable lists each dispatch, which slows every run: the crate `ort` always asks for
/// all messages, and drops most of them itself.
pub fn set_level(level: LogLevel) {
    let least = level.number().max(LogLevel::Info.number());
    let chosen = std::env::var("OPWEAVE_LOG").ok().and_then(|name| name.parse().ok());
    THRESHOLD.store(chosen.map_or(least, LogLevel::number), Relaxed);
}

/// Messages go to `callback` for as long as it lives.
pub fn send_to(callback: &Arc<Callback>) {
    *CALLBACK.lock() = Arc::downgrade(callback);
}

fn severity(metadata: &Metadata) -> ort_sys::OrtLoggingLevel {
    match *metadata.level() {
        Level::ERROR => ORT_LOGGING_LEVEL_ERROR,
        Level::WARN => ORT_LOGGING_LEVEL_WARNING,
        Level::INFO => ORT_LOGGING_LEVEL_INFO,
        _ => ORT_LOGGING_LEVEL_VERBOSE,
    }
}

fn is_shown(metadata: &Metadata) -> bool {
    let is_ours = !metadata.is_span() && metadata.target().starts_with("opweave");
    is_ours && severity(metadata) as i32 >= THRESHOLD.load(Relaxed)
}

struct Forward;

impl<S: Subscriber> Layer<S> for Forward {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut words = Vec::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            words.push(match field.name() {
                "message" => format!("{value:?}"),
                name => format!("{name}={value:?}"),
            });
        });
        let (metadata, message) = (event.metadata(), words.join(" "));
        let Some(callback) = CALLBACK.lock().upgrade() else {
            _ = writeln!(std::io::stderr(), "opweave {}: {message}", metadata.level());
            return;
        };
        let (place, message) = (c_string(metadata.target()), c_string(&message));
        // SAFETY: its environment is alive, and the strings outlive the call.
        unsafe {
            (callback.function)(
                callback.parameter,
                severity(metadata),
                c"opweave".as_ptr(),
                callback.log_id.as_ptr(),
                place.as_ptr(),
                message.as_ptr(),
            );
        }
    }
}
