//! The one error type of the workspace.

use std::fmt::{self, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

/// The result of anything in opweave that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its message states the cause with the values involved.
///
/// The message is complete, and meant for people. A program asks for the [kind](Self::kind), the
/// [node](Self::node) and the [limit](Self::limit). Where the system or a parser failed first,
/// [`source`](std::error::Error::source) gives its error, such as an [`std::io::Error`].
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    node: Option<Box<str>>,
    limit: Option<Limit>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The class of an [`Error`], for callers that react to some failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A model or its data file does not exist.
    NoSuchFile,
    /// A file exists but cannot be read, or cannot be written.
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

/// One of the limits that a model is read and run under, named like its method of `Limits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// The depth of graphs and function calls.
    Nesting,
    /// The number of nodes.
    Nodes,
    /// The axes of a tensor.
    Rank,
    /// The size of a tensor.
    TensorBytes,
    /// The GPU memory of a session.
    GpuBytes,
    /// The elements that the host works on for one node.
    HostElements,
}

impl Error {
    /// An error of this kind with this message.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            node: None,
            limit: None,
            source: None,
        }))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The node that failed: its name, or else that of its first output.
    ///
    /// Within a subgraph it is the inner node, and of several that share a shader the first.
    pub fn node(&self) -> Option<&str> {
        self.0.node.as_deref()
    }

    /// The limit that was exceeded. Those of the device, and of its memory, are none of these.
    pub fn limit(&self) -> Option<Limit> {
        self.0.limit
    }

    /// Puts the place where the error arose before its message, and keeps all else.
    #[must_use]
    pub fn within(mut self, place: impl Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// Gives the error its [`source`](std::error::Error::source). The message stays as it is.
    #[must_use]
    pub fn caused_by(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// Gives the error its [`node`](Self::node), unless it has one. The message stays as it is.
    #[doc(hidden)]
    #[must_use]
    pub fn of_node(mut self, name: &str) -> Self {
        self.0.node.get_or_insert_with(|| name.into());
        self
    }

    /// The error for exceeding `limit`, which also decides its kind.
    #[doc(hidden)]
    #[cold]
    pub fn exceeding(limit: Limit, message: String) -> Self {
        let kind = match limit {
            Limit::Nesting | Limit::Nodes => ErrorKind::InvalidModel,
            Limit::Rank => ErrorKind::Unsupported,
            Limit::TensorBytes | Limit::GpuBytes | Limit::HostElements => ErrorKind::OutOfMemory,
        };
        let mut error = Self::new(kind, message);
        error.0.limit = Some(limit);
        error
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

// The source is only ever read, so a panic cannot leave it half changed.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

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
