//! `OrtStatus`: why a call failed.

use std::any::Any;
use std::ffi::{CStr, CString, c_int};
use std::fmt::{self, Display};

use opweave::{ErrorKind, UnknownName};
use ort_sys::OrtErrorCode::{self, *};
use ort_sys::OrtStatus;

use super::wire::{Opaque, c_string};

pub type Result<T, E = Status> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Status {
    code: c_int,
    message: CString,
}

impl Opaque<OrtStatus> for Status {}

impl Status {
    pub fn new(code: OrtErrorCode, message: impl Display) -> Self {
        Self { code: code as c_int, message: c_string(&message.to_string()) }
    }

    pub fn create(code: c_int, message: Option<&CStr>) -> Self {
        Self { code, message: message.unwrap_or_default().into() }
    }

    pub fn of_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or_else(|| panic.downcast_ref().copied()).unwrap_or("unknown cause");
        Self::new(ORT_RUNTIME_EXCEPTION, format_args!("internal error in opweave: {cause}"))
    }

    /// Puts the place where it arose before the message.
    pub fn within(self, place: impl Display) -> Self {
        Self { message: c_string(&format!("{place}: {self}")), ..self }
    }

    /// A null status is a success.
    pub fn code(status: Option<&Self>) -> c_int {
        status.map_or(ORT_OK as c_int, |status| status.code)
    }

    pub fn message(status: Option<&Self>) -> &CStr {
        status.map_or(c"", |status| &status.message)
    }
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.to_string_lossy().fmt(f)
    }
}

impl From<opweave::Error> for Status {
    fn from(error: opweave::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::NoSuchFile => ORT_NO_SUCHFILE,
            ErrorKind::InvalidProtobuf => ORT_INVALID_PROTOBUF,
            ErrorKind::InvalidModel => ORT_INVALID_GRAPH,
            ErrorKind::Unsupported => ORT_NOT_IMPLEMENTED,
            ErrorKind::InvalidInput => ORT_INVALID_ARGUMENT,
            _ => ORT_FAIL,
        };
        Self::new(code, error)
    }
}

impl From<UnknownName> for Status {
    fn from(unknown: UnknownName) -> Self {
        Self::new(ORT_INVALID_ARGUMENT, unknown)
    }
}

/// Makes an `ORT_INVALID_ARGUMENT` from a format string.
macro_rules! invalid {
    ($($message:tt)+) => {
        $crate::boundary::Status::new(
            ::ort_sys::OrtErrorCode::ORT_INVALID_ARGUMENT,
            format_args!($($message)+),
        )
    };
}

/// Returns early with an `ORT_INVALID_ARGUMENT` unless a condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::boundary::invalid!($($message)+)),
        }
    };
}

pub(crate) use {invalid, require};
