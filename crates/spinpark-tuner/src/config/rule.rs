//! A `[[site]]` rule: which sites it is for, and what it does to them.

use std::fmt;
use std::time::Duration;

use spinpark_core::{Kind, Mode};
use toml_writer::{ToTomlValue, TomlStringBuilder};

use super::error::{ConfigError, quote};
use super::parse::is_odd_space;
use super::units;

/// One `[[site]]` table. `Display` gives it in canonical form.
///
/// ```
/// use spinpark_core::{Kind, Mode};
/// use spinpark_tuner::config::{Action, Pattern, Rule};
///
/// let rule = Rule::new(Pattern::new("src/db/*")?, Action::Mode(Mode::Off)).for_kind(Kind::MutexLock);
/// assert!(rule.matches("src/db/pool/mod.rs:7", Kind::MutexLock));
/// assert!(!rule.matches("src/db/pool/mod.rs:7", Kind::CondvarWait));
/// # Ok::<(), spinpark_tuner::config::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// The site labels that the rule is for.
    pub pattern: Pattern,
    /// The kinds of wait that the rule is for; every kind if empty.
    pub kinds: Vec<Kind>,
    /// What the rule does to those sites.
    pub action: Action,
}

/// What a rule does to the sites that it matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Pins the budget. At most [`MAX_SPIN`](super::MAX_SPIN).
    Spin(Duration),
    /// Tunes the budget in this mode.
    Mode(Mode),
}

impl Rule {
    /// A rule for every kind of wait at the sites that `pattern` matches.
    pub fn new(pattern: Pattern, action: Action) -> Self {
        Self {
            pattern,
            kinds: Vec::new(),
            action,
        }
    }

    /// Narrows the rule to one kind of wait.
    pub fn for_kind(mut self, kind: Kind) -> Self {
        self.kinds = vec![kind];
        self
    }

    /// Whether the rule is for this site. Allocates nothing.
    pub fn matches(&self, label: &str, kind: Kind) -> bool {
        (self.kinds.is_empty() || self.kinds.contains(&kind)) && self.pattern.0.matches(label)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[[site]]\nmatch = ")?;
        let glob = TomlStringBuilder::new(self.pattern.as_str()).as_basic();
        for c in glob.to_toml_value().chars() {
            match is_odd_space(c) {
                true => write!(f, "\\u{:04X}", u32::from(c))?,
                false => write!(f, "{c}")?,
            }
        }
        let kinds: Vec<&str> = self.kinds.iter().map(|kind| kind.name()).collect();
        match kinds[..] {
            [] => writeln!(f)?,
            [kind] => writeln!(f, "\nkind = \"{kind}\"")?,
            _ => writeln!(f, "\nkind = {kinds:?}")?,
        }
        match self.action {
            Action::Spin(spin) => writeln!(f, "spin = \"{}\"", units::Spin(spin)),
            Action::Mode(mode) => writeln!(f, "mode = \"{}\"", mode.name()),
        }
    }
}

/// A glob on a whole site label. `*` stands for any text, `/` included, `?` for one character, and
/// `[0-4]` for one of a set. A backslash is an ordinary character.
///
/// ```
/// use spinpark_tuner::config::Pattern;
///
/// assert_eq!(Pattern::literal("src/[id].rs:7").as_str(), "src/[[]id[]].rs:7");
/// assert_eq!(Pattern::whole_file("src/cache.rs:42").as_str(), "src/cache.rs:*");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(glob::Pattern);

impl Pattern {
    /// Checks a glob.
    pub fn new(glob: &str) -> Result<Self, ConfigError> {
        glob::Pattern::new(glob).map(Self).map_err(|error| {
            let cause = format!("{} is not a valid glob: {}", quote(glob), error.msg);
            ConfigError::new(None, cause)
        })
    }

    /// The pattern that matches `label` and nothing else, whatever characters it holds.
    pub fn literal(label: &str) -> Self {
        Self::escaped(label, "")
    }

    /// The pattern that matches every line of `label`'s file, and so survives edits to that file.
    /// A label without a line is matched literally.
    pub fn whole_file(label: &str) -> Self {
        match label.rsplit_once(':') {
            Some((file, line)) if line.parse::<u32>().is_ok() => Self::escaped(file, ":*"),
            _ => Self::literal(label),
        }
    }

    /// The glob, as it is written in a file.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    fn escaped(text: &str, suffix: &str) -> Self {
        Self::new(&(glob::Pattern::escape(text) + suffix)).expect("escaped text is a valid glob")
    }
}
