//! Lets Ctrl-C end an answer, and the process only between answers.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use opweave_generate::Settings;
use signal_hook::consts::SIGINT;
use signal_hook::{flag, low_level};

pub struct Interrupt {
    is_idle: Arc<AtomicBool>,
    is_pressed: Arc<AtomicBool>,
}

impl Interrupt {
    pub fn install() -> io::Result<Self> {
        let (is_idle, is_pressed) = (Arc::new(AtomicBool::new(true)), Arc::default());
        flag::register(SIGINT, Arc::clone(&is_pressed))?;
        flag::register_conditional_default(SIGINT, is_idle.clone())?;
        Ok(Self { is_idle, is_pressed })
    }

    /// Calls `answer` with `settings` that Ctrl-C cancels.
    pub fn during<T>(&self, settings: Settings, answer: impl FnOnce(&Settings) -> T) -> T {
        self.is_pressed.store(false, SeqCst);
        self.is_idle.store(false, SeqCst);
        let is_pressed = self.is_pressed.clone();
        let outcome = answer(&settings.cancel_when(move || is_pressed.load(SeqCst)));
        self.is_idle.store(true, SeqCst);
        outcome
    }

    /// Ends the process as Ctrl-C would have, if it was pressed during the last answer.
    pub fn pass_on(&self) -> io::Result<()> {
        match self.is_pressed.load(SeqCst) {
            true => low_level::emulate_default_handler(SIGINT),
            false => Ok(()),
        }
    }
}
