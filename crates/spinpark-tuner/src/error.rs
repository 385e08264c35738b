//! Why a tuner did not start.

use std::net::SocketAddr;
use std::{fmt, io};

use spinpark_core::control::InvalidEnvMode;

use crate::config::ConfigError;

/// Why a [`Tuner`](crate::Tuner) did not start. It displays as one line that names the cause.
///
/// ```standalone_crate
/// # use spinpark_tuner as spinpark;
/// use spinpark::{Tuner, TunerError};
///
/// let error = Tuner::builder().config_file("no/such/file.toml").start().unwrap_err();
/// assert!(matches!(error, TunerError::Config(_)));
/// ```
#[non_exhaustive]
pub enum TunerError {
    /// Another tuner is running in this process.
    AlreadyRunning,
    /// `SPINPARK_MODE` is set to something that is no mode.
    EnvMode(InvalidEnvMode),
    /// The config file is missing, unreadable or invalid.
    Config(ConfigError),
    /// The address for the metrics cannot be listened on.
    Listen(SocketAddr, io::Error),
    /// A thread cannot be started.
    Spawn(io::Error),
}

impl fmt::Display for TunerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadyRunning => f.write_str("a tuner is already running in this process"),
            Self::EnvMode(error) => error.fmt(f),
            Self::Config(error) => error.fmt(f),
            Self::Listen(address, error) => write!(f, "cannot listen on {address}: {error}"),
            Self::Spawn(error) => write!(f, "cannot start the tuner's thread: {error}"),
        }
    }
}

/// The same line as `Display`, because this is the form that `main` and `unwrap` print.
impl fmt::Debug for TunerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for TunerError {}

impl From<TunerError> for io::Error {
    fn from(error: TunerError) -> Self {
        let kind = match &error {
            TunerError::AlreadyRunning => io::ErrorKind::AlreadyExists,
            TunerError::EnvMode(_) | TunerError::Config(_) => io::ErrorKind::InvalidInput,
            TunerError::Listen(_, cause) | TunerError::Spawn(cause) => cause.kind(),
        };
        io::Error::new(kind, error)
    }
}
