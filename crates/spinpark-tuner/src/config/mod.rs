//! The config file: what it may say, how it is read, and its canonical form.
//!
//! ```
//! use spinpark_tuner::config::{Action, Config, Pattern, Rule};
//! use std::time::Duration;
//!
//! let typed = Config::parse("[[site]]\nmatch = 'src/cache.rs:42'\nspin = '5 µs'")?;
//! let pin = Action::Spin(Duration::from_micros(5));
//! let built = Config::from_rules([Rule::new(Pattern::literal("src/cache.rs:42"), pin)]);
//! assert_eq!(typed, built);
//! assert_eq!(Config::parse(&built.to_string())?, built);
//! # Ok::<(), spinpark_tuner::config::ConfigError>(())
//! ```

mod error;
mod parse;
mod rule;
mod units;
mod warnings;
mod watch;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use spinpark_core::{Kind, Mode, control};

pub use error::ConfigError;
pub use rule::{Action, Pattern, Rule};
pub(crate) use watch::Watch;

/// The largest config file that is read, in bytes.
pub const MAX_FILE_BYTES: usize = 1 << 20;

/// The longest spin that a config file may ask for.
pub const MAX_SPIN: Duration = control::LONGEST_SPIN;

/// The settings of one config file. Use it to check a file, or to write one.
///
/// `Display` gives the canonical form, which spells out every default and parses back to an equal
/// value. The [module](self) has an example.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// The mode of every site that no rule gives another.
    pub mode: Mode,
    /// The limits that hold for every site.
    pub limits: Limits,
    /// The `[[site]]` rules, in the file's order.
    pub rules: Vec<Rule>,
}

/// The `[limits]` table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// No wait spins for longer, pinned or not. At most [`MAX_SPIN`].
    pub max_spin: Duration,
    /// In mode `balanced`, the percentage of the process's usable CPU that may go on spins that
    /// end in a park anyway.
    pub max_waste_percent: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_spin: control::DEFAULT_MAX_SPIN,
            max_waste_percent: 2.0,
        }
    }
}

impl Config {
    /// Reads and checks the file at `path`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = path.as_ref();
        Self::decode(&read(path)?, path)
    }

    /// Checks the text of a config file.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        if text.len() > MAX_FILE_BYTES {
            return Err(ConfigError::too_large());
        }
        parse::config(text)
    }

    /// The default settings, with these rules.
    pub fn from_rules(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self {
            rules: rules.into_iter().collect(),
            ..Self::default()
        }
    }

    /// The rule in force for a site: the last one that matches. Allocates nothing.
    pub fn rule_for(&self, label: &str, kind: Kind) -> Option<&Rule> {
        self.rules.iter().rfind(|rule| rule.matches(label, kind))
    }

    /// One line for each way in which a rule is valid but cannot work as written, with its fix.
    pub fn warnings(&self) -> Vec<String> {
        warnings::of(self)
    }

    /// Checks the bytes that [`read`] found at `path`.
    fn decode(bytes: &[u8], path: &Path) -> Result<Self, ConfigError> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        parse::config(&text).map_err(|error| error.in_file(path))
    }
}

/// Reads the file at `path`, giving up as soon as it proves too large.
fn read(path: &Path) -> Result<Vec<u8>, ConfigError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::unreadable(error).in_file(path))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(ConfigError::too_large().in_file(path));
    }
    Ok(bytes)
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "mode = \"{}\"\n", self.mode.name())?;
        writeln!(f, "[limits]")?;
        writeln!(f, "max_spin = \"{}\"", units::Spin(self.limits.max_spin))?;
        writeln!(f, "max_waste = \"{}%\"", self.limits.max_waste_percent)?;
        self.rules.iter().try_for_each(|rule| write!(f, "\n{rule}"))
    }
}
