//! Lends workspaces to the runs of a session, in the order that they ask.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::ThreadId;

use event_listener::{Event, EventListener};
use opweave_kernels::Result;
use parking_lot::Mutex;

use super::workspace::{Account, PATIENCE, Workspace};
use crate::gpu::Wait;
use crate::plan::Interrupt;

/// Enough for one run to upload, one to compute and one to read back, with one to spare.
const MAX_SEATS: usize = 4;
/// For so many seats after memory has run out, one is taken at a time.
const SEATS_ALONE: u32 = 256;

#[derive(Default)]
pub(super) struct Workspaces {
    state: Mutex<State>,
    /// The bytes of all its workspaces.
    account: Account,
}

#[derive(Default)]
struct State {
    /// The most recently used is last.
    idle: Vec<Workspace>,
    /// For each seat that is taken, the thread that blocks in it.
    seated: Vec<Option<ThreadId>>,
    /// For each run that waits for a seat, what wakes it, and the thread that it blocks.
    queue: VecDeque<(Arc<Event>, Option<ThreadId>)>,
    seats_alone: u32,
    /// How often it has been [emptied](Workspaces::empty).
    generation: u64,
}

/// The right to use a workspace. That of a run which is dropped goes with it, whatever its state.
pub(super) struct Seat<'a> {
    workspaces: &'a Workspaces,
    thread: Option<ThreadId>,
    generation: u64,
}

/// A place in the queue.
struct Ticket<'a> {
    workspaces: &'a Workspaces,
    wake: Arc<Event>,
}

impl Workspaces {
    /// Waits for a seat, unless the run is interrupted first.
    pub async fn enter(&self, wait: Wait, interrupt: &Interrupt) -> Result<Seat<'_>> {
        let thread = (wait != Wait::Yield).then(|| std::thread::current().id());
        let ticket = {
            let mut state = self.state.lock();
            // A run within an interrupt's condition, as in a signal handler, would wait for itself.
            let is_nested = thread.is_some_and(|thread| state.blocks(thread));
            if is_nested || (state.queue.is_empty() && state.has_free_seat()) {
                return Ok(self.seat(&mut state, thread));
            }
            let wake = Arc::new(Event::new());
            state.queue.push_back((wake.clone(), thread));
            Ticket { workspaces: self, wake }
        };
        loop {
            let listener = ticket.wake.listen();
            if let Some(seat) = ticket.redeem(thread) {
                return Ok(seat);
            }
            ticket.pause(listener, wait, interrupt).await?;
        }
    }

    fn seat(&self, state: &mut State, thread: Option<ThreadId>) -> Seat<'_> {
        state.seated.push(thread);
        state.seats_alone = state.seats_alone.saturating_sub(1);
        Seat { workspaces: self, thread, generation: state.generation }
    }

    /// Drops the idle workspaces now, and the others when their runs are done with them.
    pub fn empty(&self) {
        let mut state = self.state.lock();
        state.generation += 1;
        let idle = std::mem::take(&mut state.idle);
        // Dropping a workspace may wait for the GPU.
        drop((state, idle));
    }

    /// Makes runs take turns in one new workspace for a while.
    pub fn narrow(&self) {
        self.state.lock().seats_alone = SEATS_ALONE;
        self.empty();
    }
}

impl State {
    fn has_free_seat(&self) -> bool {
        self.seated.len() < if self.seats_alone > 0 { 1 } else { MAX_SEATS }
    }

    fn blocks(&self, thread: ThreadId) -> bool {
        let queued = self.queue.iter().map(|(_, thread)| thread);
        self.seated.iter().chain(queued).any(|&other| other == Some(thread))
    }

    fn wake_next(&self) {
        if let Some((first, _)) = self.queue.front() {
            first.notify(1);
        }
    }
}

impl<'a> Ticket<'a> {
    fn redeem(&self, thread: Option<ThreadId>) -> Option<Seat<'a>> {
        let mut state = self.workspaces.state.lock();
        let is_first = state.queue.front().is_some_and(|(first, _)| Arc::ptr_eq(first, &self.wake));
        (is_first && state.has_free_seat()).then(|| self.workspaces.seat(&mut state, thread))
    }

    async fn pause(
        &self,
        listener: EventListener,
        wait: Wait,
        interrupt: &Interrupt,
    ) -> Result<()> {
        match wait {
            #[cfg(not(target_family = "wasm"))]
            Wait::Block => {
                use event_listener::Listener;
                const BETWEEN_CHECKS: std::time::Duration = std::time::Duration::from_millis(20);
                listener.wait_timeout(BETWEEN_CHECKS);
            }
            Wait::Yield => listener.await,
        }
        interrupt.check()
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.workspaces.state.lock();
        state.queue.retain(|(other, _)| !Arc::ptr_eq(other, &self.wake));
        state.wake_next();
    }
}

impl Seat<'_> {
    /// The most recent idle workspace that `suits`, else the most recent, else a new one.
    pub fn take(&self, suits: impl Fn(&Workspace) -> bool) -> Workspace {
        let idle = &mut self.workspaces.state.lock().idle;
        match idle.iter().rposition(suits) {
            Some(position) => idle.remove(position),
            None => idle.pop().unwrap_or_else(|| Workspace::new(self.workspaces.account.share())),
        }
    }

    /// Gives the workspace back, and drops those that recent runs have done without.
    pub fn leave(self, workspace: Workspace) {
        let mut state = self.workspaces.state.lock();
        let is_stale = |other: &mut Workspace| other.last_run() + PATIENCE < workspace.last_run();
        let mut gone: Vec<_> = state.idle.extract_if(.., is_stale).collect();
        let home = if self.generation == state.generation { &mut state.idle } else { &mut gone };
        home.push(workspace);
        drop((state, gone));
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut state = self.workspaces.state.lock();
        if let Some(position) = state.seated.iter().position(|thread| *thread == self.thread) {
            state.seated.swap_remove(position);
        }
        state.wake_next();
    }
}
