//! Listing a directory, a batch of entries for each job.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{FileType, Metadata};
use std::future::poll_fn;
use std::io;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::offload;
use crate::task::{JoinHandle, spawn_blocking_at};

/// Enough entries to outweigh a hand-off, and few enough that the job is worth spinning for.
const BATCH: usize = 32;

/// Lists a directory.
///
/// See [`std::fs::read_dir`] for the details and errors.
#[track_caller]
pub fn read_dir(path: impl AsRef<Path>) -> impl Future<Output = io::Result<ReadDir>> {
    let path = path.as_ref().to_owned();
    offload(move || {
        let batch = Batch::read(std::fs::read_dir(path)?);
        Ok(ReadDir(State::Ready(batch)))
    })
}

/// The entries of a directory, from [`read_dir`]. Choose it as you would tokio's `ReadDir`.
///
/// ```
/// # use spinpark_tokio::fs;
/// # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
/// let mut entries = fs::read_dir(".").await?;
/// while let Some(entry) = entries.next_entry().await? {
///     println!("{:?}: {} bytes", entry.file_name(), entry.metadata().await?.len());
/// }
/// # Ok::<(), std::io::Error>(()) })?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "a listing does nothing unless it is read"]
pub struct ReadDir(State);

#[derive(Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "std's ReadDir is large on Windows"
)]
enum State {
    Ready(Batch),
    Reading(JoinHandle<Batch>),
}

#[derive(Debug, Default)]
struct Batch {
    entries: VecDeque<io::Result<DirEntry>>,
    /// `None` once the directory has been read to its end.
    rest: Option<std::fs::ReadDir>,
}

impl Batch {
    fn read(mut source: std::fs::ReadDir) -> Batch {
        let entries: VecDeque<_> = (source.by_ref().take(BATCH))
            .map(|entry| entry.map(DirEntry::new))
            .collect();
        let rest = (entries.len() == BATCH).then_some(source);
        Batch { entries, rest }
    }
}

impl ReadDir {
    /// The next entry, or `None` at the end.
    ///
    /// It is cancel safe: dropping the future loses no entry.
    #[track_caller]
    pub fn next_entry(&mut self) -> impl Future<Output = io::Result<Option<DirEntry>>> {
        let location = Location::caller();
        async move { poll_fn(|context| self.poll_at(location, context)).await }
    }

    /// Polls for the next entry. Only the waker of the latest call is woken.
    #[track_caller]
    pub fn poll_next_entry(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<DirEntry>>> {
        self.poll_at(Location::caller(), cx)
    }

    fn poll_at(
        &mut self,
        location: &'static Location<'static>,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<Option<DirEntry>>> {
        loop {
            match &mut self.0 {
                State::Ready(batch) => match batch.rest.take_if(|_| batch.entries.is_empty()) {
                    Some(rest) => {
                        self.0 = State::Reading(spawn_blocking_at(location, || Batch::read(rest)));
                    }
                    None => return Poll::Ready(batch.entries.pop_front().transpose()),
                },
                State::Reading(job) => {
                    let joined = ready!(Pin::new(job).poll(context));
                    // A job that was cancelled took the directory with it, and ends the listing.
                    self.0 = State::Ready(Batch::default());
                    self.0 = State::Ready(joined?);
                }
            }
        }
    }
}

/// One entry of a [`ReadDir`], which has an example. It has the methods of tokio's `DirEntry`.
#[derive(Debug)]
pub struct DirEntry {
    entry: Arc<std::fs::DirEntry>,
    /// Read along with the name, since most file systems list it for free.
    file_type: Option<FileType>,
}

impl DirEntry {
    fn new(entry: std::fs::DirEntry) -> DirEntry {
        DirEntry {
            file_type: entry.file_type().ok(),
            entry: Arc::new(entry),
        }
    }

    /// The path that was given to [`read_dir`], joined with the entry's name.
    pub fn path(&self) -> PathBuf {
        self.entry.path()
    }

    /// The entry's name alone.
    pub fn file_name(&self) -> OsString {
        self.entry.file_name()
    }

    /// The entry's inode number.
    #[cfg(unix)]
    pub fn ino(&self) -> u64 {
        std::os::unix::fs::DirEntryExt::ino(&*self.entry)
    }

    /// The entry's metadata. A link is not followed.
    #[track_caller]
    pub fn metadata(&self) -> impl Future<Output = io::Result<Metadata>> {
        let entry = self.entry.clone();
        offload(move || entry.metadata())
    }

    /// The entry's type. A link is not followed.
    #[track_caller]
    pub fn file_type(&self) -> impl Future<Output = io::Result<FileType>> {
        let entry = self.entry.clone();
        let ask_again = offload(move || entry.file_type());
        async move {
            match self.file_type {
                Some(known) => Ok(known),
                None => ask_again.await,
            }
        }
    }
}
