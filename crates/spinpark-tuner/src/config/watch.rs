//! Follows the config file by reading its path again and again. Unlike a watch on the file, that
//! sees a rename over it and the swap of a symlink above it.

use std::path::PathBuf;
use std::time::SystemTime;
use std::{fs, io};

use super::{Config, ConfigError};

/// The file's bytes, or why there are none.
type Content = Result<Vec<u8>, ConfigError>;

/// Ticks between reads of a file whose size and time have not changed, for each 64 KiB of it.
/// Some file systems keep time too coarsely to show every edit.
const TICKS_PER_READ: usize = 4;

pub(crate) struct Watch {
    path: PathBuf,
    /// The content that was last reported.
    reported: Content,
    /// What the previous poll found.
    seen: (Option<Stamp>, Content),
    polls_since_read: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    modified: Option<SystemTime>,
    bytes: u64,
    is_file: bool,
}

impl Watch {
    /// Reads the file for the first time.
    pub fn open(given: PathBuf) -> Result<(Self, Config), ConfigError> {
        // The service may change its working folder later. Symlinks stay unresolved.
        let path = std::path::absolute(&given).unwrap_or(given);
        let mut watch = Self {
            path,
            reported: Ok(Vec::new()),
            seen: (None, Ok(Vec::new())),
            polls_since_read: 0,
        };
        let stamp = watch.stamp();
        watch.reported = watch.read(stamp);
        watch.seen = (stamp, watch.reported.clone());
        let config = watch.decode()?;
        Ok((watch, config))
    }

    /// Gives each new content of the file once, when two polls running have found it untouched. An
    /// editor or a shell truncates a file before it writes it, and that moment must not apply.
    pub fn poll(&mut self) -> Option<Result<Config, ConfigError>> {
        let stamp = self.stamp();
        self.polls_since_read += 1;
        let size = stamp.map_or(0, |stamp| stamp.bytes as usize >> 16);
        let due = self.polls_since_read >= TICKS_PER_READ * (size.min(16) + 1);
        let pending = self.polls_since_read == 1 && self.seen.1 != self.reported;
        if stamp == self.seen.0 && !pending && !due {
            return None;
        }
        self.polls_since_read = 0;

        let found = (stamp, self.read(stamp));
        let settled = found == self.seen;
        self.seen = found;
        if !settled || self.seen.1 == self.reported {
            return None;
        }
        self.reported = self.seen.1.clone();
        Some(self.decode())
    }

    fn stamp(&self) -> Option<Stamp> {
        let metadata = fs::metadata(&self.path).ok()?;
        Some(Stamp {
            modified: metadata.modified().ok(),
            bytes: metadata.len(),
            is_file: metadata.is_file(),
        })
    }

    fn read(&self, stamp: Option<Stamp>) -> Content {
        // Opening a pipe would block the tuner.
        if stamp.is_some_and(|stamp| !stamp.is_file) {
            let error = io::Error::other("it is not a regular file");
            return Err(ConfigError::unreadable(error).in_file(&self.path));
        }
        super::read(&self.path)
    }

    fn decode(&self) -> Result<Config, ConfigError> {
        Config::decode(self.reported.as_ref().map_err(Clone::clone)?, &self.path)
    }
}

#[cfg(test)]
mod tests {
    use spinpark_core::Mode;

    use super::*;

    /// What `polls` polls report: a mode, or `None` for an error.
    fn reports(watch: &mut Watch, polls: usize) -> Vec<Option<Mode>> {
        let reports = (0..polls).filter_map(|_| watch.poll());
        reports.map(|it| it.ok().map(|it| it.mode)).collect()
    }

    fn watched(text: &str) -> (tempfile::TempDir, PathBuf, Watch) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("spinpark.toml");
        fs::write(&path, text).unwrap();
        let (watch, _) = Watch::open(path.clone()).unwrap();
        (folder, path, watch)
    }

    #[test]
    fn a_truncation_that_a_poll_sees_never_applies() {
        let (_folder, path, mut watch) = watched("mode = 'off'");
        fs::write(&path, "").unwrap();
        assert_eq!(reports(&mut watch, 1), []);
        fs::write(&path, "mode = 'latency'").unwrap();
        assert_eq!(reports(&mut watch, 2), [Some(Mode::Latency)]);
        fs::write(&path, "").unwrap();
        assert_eq!(reports(&mut watch, 20), [Some(Mode::Balanced)]);
    }

    #[test]
    fn each_fault_is_reported_once_and_so_is_the_repair() {
        let (_folder, path, mut watch) = watched("mode = 'off'");
        fs::write(&path, "mode = 'of'").unwrap();
        assert_eq!(reports(&mut watch, 20), [None]);
        fs::remove_file(&path).unwrap();
        assert_eq!(reports(&mut watch, 20), [None]);
        fs::write(&path, "mode = 'off'").unwrap();
        assert_eq!(reports(&mut watch, 20), [Some(Mode::Off)]);
        fs::write(&path, "mode = 'off'").unwrap();
        assert_eq!(reports(&mut watch, 20), []);
    }

    #[test]
    fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
        let (_folder, path, mut watch) = watched("mode = 'off'    ");
        let modified = fs::metadata(&path).unwrap().modified().unwrap();
        fs::write(&path, "mode = 'latency'").unwrap();
        let file = fs::File::options().write(true).open(&path).unwrap();
        file.set_modified(modified).unwrap();
        assert_eq!(reports(&mut watch, 6), [Some(Mode::Latency)]);
    }

    #[test]
    fn an_edit_applies_at_the_second_poll_whenever_it_comes() {
        for quiet_polls in 0..=TICKS_PER_READ {
            let (_folder, path, mut watch) = watched("mode = 'off'");
            assert_eq!(reports(&mut watch, quiet_polls), []);
            fs::write(&path, "mode = 'latency'").unwrap();
            assert_eq!(reports(&mut watch, 2), [Some(Mode::Latency)]);
        }
    }

    #[test]
    fn a_large_file_that_looks_the_same_is_read_less_often() {
        let (_folder, _, mut watch) = watched(&"#".repeat(2 << 16));
        let reads = (0..6 * TICKS_PER_READ).filter(|_| {
            watch.poll();
            watch.polls_since_read == 0
        });
        assert_eq!(reads.count(), 2);
    }

    #[test]
    fn a_folder_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let error = Watch::open(folder.path().into()).err().unwrap();
        assert!(error.cause().contains("not a regular file"));
    }
}
