//! The one error type of the workspace.

use std::fmt::{self, Display};

/// The result of anything in opweave that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its message states the cause with the values involved.
#[derive(Clone, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
}

/// The class of an [`Error`], for callers that react to some failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A model or its data file does not exist.
    NoSuchFile,
    /// A file exists but cannot be read.
    Io,
    /// The bytes are no ONNX message.
    InvalidProtobuf,
    /// The model breaks a rule of ONNX.
    InvalidModel,
    /// The model is valid, but uses something that opweave lacks.
    Unsupported,
    /// An argument or an input does not fit.
    InvalidInput,
    /// An operator cannot work on the values that reached it.
    Operator,
    /// No GPU adapter matches.
    NoAdapter,
    /// A tensor or a run needs more memory than there is.
    OutOfMemory,
    /// The GPU or its driver failed.
    Device,
    /// The run was cancelled, or its deadline passed.
    Cancelled,
}

impl Error {
    /// An error of this kind with this message.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into() }))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Puts the place where the error arose before its message.
    #[must_use]
    pub fn within(self, place: impl Display) -> Self {
        Self::new(self.kind(), format!("{place}: {self}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

/// Makes an [`Error`] from a format string. Its kind is `Operator`, unless another comes first.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, ::std::format!($($message)+))
    };
    ($($message:tt)+) => { $crate::error!(Operator, $($message)+) };
}

/// Returns early with the error that [`error!`] makes of the arguments.
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return ::core::result::Result::Err($crate::error!($($error)+)) };
}

/// Returns early with an error unless a condition holds: `ensure!(rank > 1, "the rank is {rank}")`.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        match $condition {
            true => {}
            false => $crate::bail!($($error)+),
        }
    };
}

pub(crate) use {bail, ensure, error};
