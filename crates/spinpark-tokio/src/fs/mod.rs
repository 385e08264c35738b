//! `tokio::fs` on spinpark's blocking pool.
//!
//! Choose it where a task makes many short calls, such as a walk over cached files: each is a job
//! for [`spawn_blocking`](crate::task::spawn_blocking), and the calling line is its site. Results
//! and errors are tokio's, and as there, a call starts when it is first polled and runs to its end
//! even if its future is dropped.
//!
//! [`File`], [`OpenOptions`], [`DirBuilder`] and [`FileTimes`] are tokio's own, and are no faster.
//!
//! ```
//! # use spinpark_tokio::fs;
//! # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("greeting");
//! fs::write(&path, "hello").await?;
//! assert_eq!(fs::metadata(&path).await?.len(), 5);
//! # Ok::<(), std::io::Error>(()) })?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod read_dir;

use std::fs::{Metadata, Permissions};
use std::io;
use std::panic::Location;
use std::path::{Path, PathBuf};

pub use read_dir::{DirEntry, ReadDir, read_dir};
pub use tokio::fs::{DirBuilder, File, FileTimes, OpenOptions};

use crate::task::spawn_blocking_at;

/// Runs `call` on the pool once it is polled. Like its callers it is no `async fn`, which would
/// lose the caller's line.
#[track_caller]
fn offload<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let location = Location::caller();
    async move {
        let joined = spawn_blocking_at(location, call).await;
        joined.unwrap_or_else(|_| Err(io::Error::other("background task failed")))
    }
}

/// Defines a function for each of std's that takes only paths.
macro_rules! path_functions {
    ($($(#[$attribute:meta])* $name:ident($($path:ident),+) -> $output:ty = $std:path;)*) => {$(
        $(#[$attribute])*
        #[doc = concat!("\n\nSee [`", stringify!($std), "`] for the details and errors.")]
        #[track_caller]
        pub fn $name($($path: impl AsRef<Path>),+) -> impl Future<Output = io::Result<$output>> {
            $(let $path = $path.as_ref().to_owned();)+
            offload(move || $std($($path),+))
        }
    )*};
}

path_functions! {
    /// The absolute form of a path, with every link resolved.
    canonicalize(path) -> PathBuf = std::fs::canonicalize;
    /// Copies a file's contents and permissions over `to`, and returns the number of bytes.
    copy(from, to) -> u64 = std::fs::copy;
    /// Creates an empty directory in one that exists.
    create_dir(path) -> () = std::fs::create_dir;
    /// Creates a directory and any of its parents that are missing.
    create_dir_all(path) -> () = std::fs::create_dir_all;
    /// Gives the file `original` the second name `link`.
    hard_link(original, link) -> () = std::fs::hard_link;
    /// The metadata of a file or directory, following links.
    metadata(path) -> Metadata = std::fs::metadata;
    /// The contents of a file.
    read(path) -> Vec<u8> = std::fs::read;
    /// The path that a symbolic link holds.
    read_link(path) -> PathBuf = std::fs::read_link;
    /// The contents of a UTF-8 file.
    read_to_string(path) -> String = std::fs::read_to_string;
    /// Removes an empty directory.
    remove_dir(path) -> () = std::fs::remove_dir;
    /// Removes a directory and all that is in it.
    remove_dir_all(path) -> () = std::fs::remove_dir_all;
    /// Removes a file.
    remove_file(path) -> () = std::fs::remove_file;
    /// Renames a file or directory, replacing `to`.
    rename(from, to) -> () = std::fs::rename;
    /// Creates `link` as a symbolic link to `original`.
    #[cfg(unix)]
    symlink(original, link) -> () = std::os::unix::fs::symlink;
    /// Creates `link` as a symbolic link to the directory `original`.
    #[cfg(windows)]
    symlink_dir(original, link) -> () = std::os::windows::fs::symlink_dir;
    /// Creates `link` as a symbolic link to the file `original`.
    #[cfg(windows)]
    symlink_file(original, link) -> () = std::os::windows::fs::symlink_file;
    /// The metadata of a file, a directory or a link itself.
    symlink_metadata(path) -> Metadata = std::fs::symlink_metadata;
    /// Whether the path leads to anything; an error if that cannot be told.
    try_exists(path) -> bool = std::fs::exists;
}

/// Changes the permissions of a file or directory.
///
/// See [`std::fs::set_permissions`] for the details and errors.
#[track_caller]
pub fn set_permissions(
    path: impl AsRef<Path>,
    perm: Permissions,
) -> impl Future<Output = io::Result<()>> {
    let path = path.as_ref().to_owned();
    offload(move || std::fs::set_permissions(path, perm))
}

/// Creates or replaces a file with `contents`. A `Vec<u8>` or a `String` is moved to the pool, and
/// anything else is copied.
///
/// See [`std::fs::write`] for the details and errors.
#[track_caller]
pub fn write(
    path: impl AsRef<Path>,
    contents: impl AsRef<[u8]>,
) -> impl Future<Output = io::Result<()>> {
    let path = path.as_ref().to_owned();
    let contents = into_bytes(contents);
    offload(move || std::fs::write(path, contents))
}

fn into_bytes(contents: impl AsRef<[u8]>) -> Vec<u8> {
    castaway::match_type!(contents, {
        Vec<u8> as bytes => bytes,
        String as text => text.into_bytes(),
        other => other.as_ref().to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn owned_contents_are_not_copied() {
        let (bytes, text) = (vec![1_u8, 2], String::from("ab"));
        let addresses = (bytes.as_ptr(), text.as_ptr());
        let moved = (into_bytes(bytes), into_bytes(text));
        assert_eq!((moved.0.as_ptr(), moved.1.as_ptr()), addresses);
    }
}
