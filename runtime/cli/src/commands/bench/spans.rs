//! Records the runtime's `tracing` spans, which are the phases of a run on the host. Those named
//! `memory` are no phases: they carry sizes in bytes.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Dispatch, Event, Metadata, Subscriber};

/// One stretch of work.
pub struct Span {
    pub name: &'static str,
    pub time: Range<Instant>,
    /// The time of the spans within it: planning runs the steps whose results it needs.
    nested: Duration,
}

/// A run and its phases.
pub struct Recording {
    pub time: Range<Instant>,
    pub spans: Vec<Span>,
    sizes: Sizes,
}

/// The largest value of each field.
#[derive(Default)]
struct Sizes(BTreeMap<&'static str, u64>);

impl Visit for Sizes {
    fn record_u64(&mut self, field: &Field, value: u64) {
        let most = self.0.entry(field.name()).or_default();
        *most = value.max(*most);
    }

    fn record_debug(&mut self, _: &Field, _: &dyn fmt::Debug) {}
}

impl Recording {
    /// Does `work`, and records the spans of this thread meanwhile.
    pub fn of<T>(work: impl FnOnce() -> Result<T>) -> Result<Self> {
        let logger = tracing::dispatcher::get_default(Dispatch::clone);
        let recorder = Arc::new(Recorder { logger, state: Mutex::default() });
        let _guard = tracing::subscriber::set_default(recorder.clone());
        let start = Instant::now();
        let _outcome = work()?;
        let time = start..Instant::now();
        let State { mut spans, sizes, .. } = std::mem::take(&mut *recorder.state());
        spans.retain(|span| span.name != "memory");
        Ok(Self { time, spans, sizes })
    }

    /// The most bytes that were reported under this name.
    pub fn most(&self, name: &str) -> u64 {
        self.sizes.0.get(name).copied().unwrap_or(0)
    }

    pub fn duration(&self) -> Duration {
        self.time.end - self.time.start
    }

    /// The time in the spans of this name, less that of other spans within them.
    pub fn time_in(&self, name: &str) -> Duration {
        let spans = self.spans.iter().filter(|span| span.name == name);
        spans.map(|span| (span.time.end - span.time.start).saturating_sub(span.nested)).sum()
    }
}

struct Recorder {
    /// Still decides on events, and prints them.
    logger: Dispatch,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A span's id is its position plus one.
    spans: Vec<Span>,
    open: Vec<usize>,
    sizes: Sizes,
}

impl Recorder {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Subscriber for Recorder {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata) -> bool {
        match metadata.is_span() {
            true => metadata.target().starts_with("opweave"),
            false => self.logger.enabled(metadata),
        }
    }

    fn event(&self, event: &Event) {
        self.logger.event(event);
    }

    fn new_span(&self, attributes: &Attributes) -> Id {
        let (name, now) = (attributes.metadata().name(), Instant::now());
        let State { spans, open, sizes } = &mut *self.state();
        attributes.record(sizes);
        open.push(spans.len());
        spans.push(Span { name, time: now..now, nested: Duration::ZERO });
        Id::from_u64(spans.len() as u64)
    }

    fn try_close(&self, id: Id) -> bool {
        let State { spans, open, .. } = &mut *self.state();
        let position = id.into_u64() as usize - 1;
        open.retain(|&other| other != position);
        let Some(Span { time, .. }) = spans.get_mut(position) else { return false };
        time.end = Instant::now();
        let duration = time.end - time.start;
        if let Some(&parent) = open.last() {
            spans[parent].nested += duration;
        }
        true
    }

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

#[test]
fn a_nested_span_counts_once() {
    let pause = Duration::from_millis(5);
    let recording = Recording::of(|| {
        let _plan = tracing::info_span!("plan").entered();
        tracing::info_span!("wait").in_scope(|| std::thread::sleep(pause));
        Ok(())
    });
    let recording = recording.unwrap();
    assert!(recording.time_in("wait") >= pause);
    assert!(recording.time_in("plan") + recording.time_in("wait") <= recording.duration());
}
