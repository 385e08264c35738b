//! Why a job gave no result.

use std::any::Any;
use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

type Payload = Box<dyn Any + Send + 'static>;

/// A blocking job panicked, or was cancelled before it started.
///
/// ```
/// # use spinpark_tokio::task::spawn_blocking;
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let error = spawn_blocking(|| panic!("no disk")).await.unwrap_err();
/// assert_eq!(error.into_panic().downcast_ref(), Some(&"no disk"));
/// # });
/// ```
pub struct JoinError {
    /// The mutex makes the error `Sync`; the box keeps a job's result small.
    panic: Option<Box<Mutex<Payload>>>,
}

impl JoinError {
    pub(super) fn cancelled() -> JoinError {
        JoinError { panic: None }
    }

    pub(super) fn panicked(payload: Payload) -> JoinError {
        JoinError {
            panic: Some(Box::new(Mutex::new(payload))),
        }
    }

    /// Whether the job never ran: it was aborted, the runtime shut down, or the OS refused a thread.
    pub fn is_cancelled(&self) -> bool {
        self.panic.is_none()
    }

    /// Whether the job panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// What the job panicked with, for [`std::panic::resume_unwind`].
    ///
    /// # Panics
    ///
    /// If the job was cancelled instead.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send + 'static> {
        self.try_into_panic().expect("the job did not panic")
    }

    /// What the job panicked with, or this error if it was cancelled instead.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send + 'static>, JoinError> {
        match self.panic {
            Some(payload) => Ok(payload.into_inner().unwrap_or_else(PoisonError::into_inner)),
            None => Err(self),
        }
    }

    fn message(&self) -> Option<String> {
        let payload = self
            .panic
            .as_ref()?
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let literal = || payload.downcast_ref::<&str>().map(|&text| text.to_owned());
        payload.downcast_ref::<String>().cloned().or_else(literal)
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            Some(message) => write!(f, "task panicked with message {message:?}"),
            None if self.is_panic() => f.write_str("task panicked"),
            None => f.write_str("task was cancelled"),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            Some(message) => write!(f, "JoinError::Panic({message:?}, ...)"),
            None if self.is_panic() => f.write_str("JoinError::Panic(...)"),
            None => f.write_str("JoinError::Cancelled"),
        }
    }
}

impl std::error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> io::Error {
        io::Error::other(if error.is_panic() {
            "task panicked"
        } else {
            "task was cancelled"
        })
    }
}
