//! Why a config file was refused.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why a config file was refused. It displays as one line: the file, the line and the cause.
///
/// ```
/// # use spinpark_tuner::config::Config;
/// let error = Config::parse("\nmood = 'off'").unwrap_err();
/// assert_eq!(error.to_string(), r#"line 2: unknown key "mood"; the nearest valid key is `mode`"#);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    path: Option<PathBuf>,
    line: Option<usize>,
    cause: String,
}

impl ConfigError {
    /// The line at fault, counted from 1, unless the fault is with the file as a whole.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// What is wrong, without the file and the line.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    pub(super) fn new(line: Option<usize>, cause: String) -> Self {
        Self {
            path: None,
            line,
            cause,
        }
    }

    pub(super) fn too_large() -> Self {
        Self::new(None, "the file is over the limit of 1 MiB".into())
    }

    pub(super) fn unreadable(error: io::Error) -> Self {
        Self::new(None, format!("cannot read the file: {error}"))
    }

    pub(super) fn in_file(mut self, path: &Path) -> Self {
        self.path = Some(path.to_owned());
        self
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.display())?;
        }
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for ConfigError {}

/// The file's own text, for a message: quoted, shortened, and harmless on a terminal.
pub(super) fn quote(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
