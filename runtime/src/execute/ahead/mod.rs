//! Works ahead of a session's runs, on spare threads. It takes no memory for tensors or weights.
//!
//! [`Ahead`] compiles the shaders of sizes near those that a session has been run at, and leaves its
//! plans as they are. A [`Forerunner`] makes the plans that one run is about to need.

mod chain;
mod exit;
mod outlook;
mod traffic;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_lock::RwLock;
use opweave_kernels::Shader;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

pub(super) use self::chain::Forerunner;
use self::outlook::Outlook;
use self::traffic::{Change, Traffic};
use super::feed::Feed;
use crate::gpu::{Device, Pipeline, fill_spare_threads};
use crate::plan::{Interrupt, Planner};

/// What a session may spend on guesses in all its life.
const MAX_TRACES: usize = 1024;
const MAX_SHADERS: usize = 256;

pub(crate) struct Ahead {
    shared: Arc<Shared>,
    /// Each worker reads it for as long as it lives.
    workers: Arc<RwLock<()>>,
}

struct Shared {
    device: Device,
    has_ended: AtomicBool,
    /// The only lock that runs take. Nobody holds it for long.
    orders: Mutex<Orders>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Orders {
    traffic: Traffic,
    /// `None` once all of it has been taken on.
    outlook: Option<Arc<Outlook>>,
    is_decoding: bool,
}

#[derive(Default)]
struct Progress {
    /// The sizes and the shaders that some worker has taken on.
    sizes: FxHashSet<Vec<usize>>,
    shaders: FxHashSet<Shader>,
    /// The device would free them, if nobody held them.
    pipelines: Vec<Arc<Pipeline>>,
}

impl Ahead {
    pub(super) fn new(device: Device) -> Self {
        let (has_ended, orders, progress, workers) = Default::default();
        Self { shared: Arc::new(Shared { device, has_ended, orders, progress }), workers }
    }

    /// Learns from a run that has succeeded, and puts spare threads to work if there is any.
    pub(super) fn note(&self, planner: &Arc<Planner>, feed: &Feed) {
        if self.shared.has_ended() || !self.shared.orders.lock().note(planner, feed) {
            return;
        }
        exit::wait_for_workers_at_exit();
        fill_spare_threads(|| {
            let (shared, alive) = (self.shared.clone(), self.workers.try_read_arc());
            move || {
                exit::postponed(move || shared.work());
                drop(alive);
            }
        });
    }

    /// Each worker stops after the shader that it is compiling, and none starts again.
    pub fn end(&self) {
        self.shared.has_ended.store(true, Ordering::Relaxed);
    }

    /// Returns when no worker is left.
    pub fn wait(&self) {
        drop(self.workers.write_blocking());
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        self.end();
        if !exit::is_forked() {
            self.wait();
        }
    }
}

impl Orders {
    /// Tells whether there is work.
    fn note(&mut self, planner: &Arc<Planner>, feed: &Feed) -> bool {
        match self.traffic.note(&feed.signature.tensors) {
            Change::None => {}
            Change::Token => self.is_decoding = true,
            Change::Within => self.is_decoding = false,
            Change::Wider => {
                self.is_decoding = false;
                self.outlook = Some(Arc::new(Outlook::new(planner, feed, self.traffic.clone())));
            }
        }
        self.current().is_some()
    }

    fn current(&self) -> Option<&Arc<Outlook>> {
        self.outlook.as_ref().filter(|_| !self.is_decoding)
    }
}

impl Shared {
    fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed) || exit::has_begun()
    }

    fn work(self: Arc<Self>) {
        let this = self.clone();
        let interrupt =
            Interrupt { condition: Some(Arc::new(move || this.has_ended())), deadline: None };
        while let Some((outlook, sizes)) = self.take_sizes() {
            // A model may refuse these sizes, and a run will tell of a shader that does not compile.
            let Ok(outline) = outlook.trace(&sizes, &interrupt) else { continue };
            for (shader, _) in &outline.shaders {
                if self.take_shader(shader) {
                    let compiled = pollster::block_on(self.device.pipelines(&[shader]));
                    self.progress.lock().pipelines.extend(compiled.into_iter().flatten());
                }
            }
        }
    }

    /// The likeliest that nobody has traced yet.
    fn take_sizes(&self) -> Option<(Arc<Outlook>, Vec<usize>)> {
        while !self.has_ended() {
            let outlook = self.orders.lock().current()?.clone();
            let Some(sizes) = outlook.next_sizes() else {
                self.orders.lock().outlook.take_if(|own| Arc::ptr_eq(own, &outlook));
                continue;
            };
            let mut progress = self.progress.lock();
            if progress.sizes.len() >= MAX_TRACES || progress.shaders.len() >= MAX_SHADERS {
                self.has_ended.store(true, Ordering::Relaxed);
            } else if progress.sizes.insert(sizes.clone()) {
                return Some((outlook, sizes));
            }
        }
        None
    }

    fn take_shader(&self, shader: &Shader) -> bool {
        let shaders = &mut self.progress.lock().shaders;
        !self.has_ended() && !shaders.contains(shader) && shaders.insert(shader.clone())
    }
}
