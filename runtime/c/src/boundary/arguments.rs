//! From C's arguments to Rust's.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ort_sys::{OrtLoggingFunction, OrtStatusPtr, OrtValue, os_char};

use super::results::IntoC;
use super::status::{Result, invalid};
use super::wire::{Declared, Nullable, Opaque};

/// What a Rust function takes, where C passes a `Wire`.
pub trait FromC<Wire>: Sized {
    /// # Safety
    ///
    /// `wire` comes from a caller that keeps [the contract](super), and the result ends with its call.
    unsafe fn from_c(wire: Wire) -> Result<Self>;
}

fn non_null<T>(pointer: *const T) -> Result<NonNull<T>> {
    NonNull::new(pointer.cast_mut()).ok_or_else(|| invalid!("it is null"))
}

macro_rules! as_they_are {
    ($($wire:ty),+) => {$(
        impl FromC<Self> for $wire {
            unsafe fn from_c(wire: Self) -> Result<Self> {
                Ok(wire)
            }
        }
    )+};
}

as_they_are!(bool, c_int, i64, u32, usize, *mut c_void);

macro_rules! callbacks {
    ($($callback:ty),+) => {$(
        impl FromC<Option<Self>> for $callback {
            unsafe fn from_c(wire: Option<Self>) -> Result<Self> {
                wire.ok_or_else(|| invalid!("it is null"))
            }
        }
    )+};
}

/// What `RunAsync` calls with its user's data, the outputs, their count and the status.
pub type RunCallback = unsafe extern "C" fn(*mut c_void, *mut *mut OrtValue, usize, OrtStatusPtr);

callbacks!(OrtLoggingFunction, RunCallback);

impl<Wire: Nullable, T: FromC<Wire>> FromC<Wire> for Option<T> {
    unsafe fn from_c(wire: Wire) -> Result<Self> {
        // SAFETY: the same contract.
        (!wire.is_null()).then(|| unsafe { T::from_c(wire) }).transpose()
    }
}

impl<Raw, T: Opaque<Raw>> FromC<*const Raw> for &T {
    unsafe fn from_c(wire: *const Raw) -> Result<Self> {
        // SAFETY: every pointer to `Raw` that C has was made from a `T`.
        Ok(unsafe { non_null(wire)?.cast().as_ref() })
    }
}

impl<Raw, T: Opaque<Raw>> FromC<*mut Raw> for &T {
    unsafe fn from_c(wire: *mut Raw) -> Result<Self> {
        // SAFETY: the same contract.
        unsafe { Self::from_c(wire.cast_const()) }
    }
}

impl<Raw, T: Opaque<Raw>> FromC<*mut Raw> for &mut T {
    unsafe fn from_c(wire: *mut Raw) -> Result<Self> {
        // SAFETY: as for `&T`, and no other call uses an object that this one changes.
        Ok(unsafe { non_null(wire)?.cast().as_mut() })
    }
}

impl<Raw, T: Opaque<Raw>> FromC<*mut Raw> for Box<T> {
    unsafe fn from_c(wire: *mut Raw) -> Result<Self> {
        // SAFETY: C gives back, once, only what it was given in a `Box`.
        Ok(unsafe { Self::from_raw(non_null(wire)?.cast().as_ptr()) })
    }
}

impl FromC<*const c_char> for &CStr {
    unsafe fn from_c(wire: *const c_char) -> Result<Self> {
        // SAFETY: a string ends with a zero.
        Ok(unsafe { CStr::from_ptr(non_null(wire)?.as_ptr()) })
    }
}

impl FromC<*const c_char> for &str {
    unsafe fn from_c(wire: *const c_char) -> Result<Self> {
        // SAFETY: the same contract.
        let text = unsafe { <&CStr>::from_c(wire) }?;
        text.to_str().map_err(|_| invalid!("{text:?} is not UTF-8"))
    }
}

impl FromC<*const os_char> for PathBuf {
    #[cfg(unix)]
    unsafe fn from_c(wire: *const os_char) -> Result<Self> {
        use std::os::unix::ffi::OsStrExt;

        // SAFETY: the same contract.
        let bytes = unsafe { <&CStr>::from_c(wire) }?.to_bytes();
        Ok(std::ffi::OsStr::from_bytes(bytes).into())
    }

    #[cfg(windows)]
    unsafe fn from_c(wire: *const os_char) -> Result<Self> {
        use std::os::windows::ffi::OsStringExt;

        let start = non_null(wire)?;
        // SAFETY: a wide string ends with a zero, and nothing is read behind that.
        let units = (0..).map(|index| unsafe { start.add(index).read() });
        let units: Vec<u16> = units.take_while(|&unit| unit != 0).collect();
        Ok(std::ffi::OsString::from_wide(&units).into())
    }
}

/// Where a function with several results puts one.
pub struct Out<T>(NonNull<T>);

impl<T> FromC<*mut T> for Out<T> {
    unsafe fn from_c(wire: *mut T) -> Result<Self> {
        non_null(wire).map(Self)
    }
}

impl<T: Declared> Out<T> {
    pub fn set(self, value: impl IntoC<T::Wire>) -> Result<()> {
        let value = value.into_c()?;
        // SAFETY: it points to a `T`, which is laid out like its wire type.
        unsafe { self.0.cast().write(value) };
        Ok(())
    }
}

impl Out<usize> {
    /// For the size of a buffer, which the caller gives and gets back.
    pub fn given(&self) -> usize {
        // SAFETY: it points to a `usize`.
        unsafe { self.0.read() }
    }
}

static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Each `Release` function. Null is allowed.
pub fn release<T>(object: Option<Box<T>>) {
    if IS_EXITING.load(Relaxed) {
        std::mem::forget(object);
    }
}

/// Call this once a driver is loaded. Exit handlers run in reverse order, so a program's global
/// session would otherwise be released into a driver that has already shut down.
pub fn stop_releasing_at_exit() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn note_exit() {
        IS_EXITING.store(true, Relaxed);
    }
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| _ = atexit(note_exit));
}
