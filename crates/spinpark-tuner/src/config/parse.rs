//! From TOML text to a [`Config`], keeping each key's place so that a fault can name its line.

use spinpark_core::{Kind, Mode};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::error::quote;
use super::{Action, Config, ConfigError, Limits, Pattern, Rule, units};

type Key<'a> = Spanned<DeString<'a>>;
type Value<'a> = Spanned<DeValue<'a>>;

/// The keys of one table, and how to tell a person where that table is.
struct Section {
    keys: &'static [&'static str],
    place: &'static str,
    /// Words that people use for a key, each with that key.
    synonyms: &'static [(&'static str, &'static str)],
}

const TOP: Section = Section {
    keys: &["mode", "limits", "site"],
    place: "at the top of the file, above the first table",
    synonyms: &[("rule", "site"), ("rules", "site")],
};
const LIMITS: Section = Section {
    keys: &["max_spin", "max_waste"],
    place: "under [limits]",
    synonyms: &[("budget", "max_spin")],
};
const SITE: Section = Section {
    keys: &["match", "kind", "spin", "mode"],
    place: "under a [[site]]",
    synonyms: &[
        ("budget", "spin"),
        ("site", "match"),
        ("file", "match"),
        ("path", "match"),
    ],
};

/// A cause, and the offset in the text at which it lies.
struct Fault(usize, String);

impl Fault {
    fn at<T>(place: &Spanned<T>, cause: impl Into<String>) -> Self {
        Self(place.span().start, cause.into())
    }
}

pub(super) fn config(text: &str) -> Result<Config, ConfigError> {
    // Text pasted from a web page or a chat has spaces that look right, and that TOML refuses.
    let text = &text
        .replace(is_odd_space, " ")
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    DeTable::parse(text)
        .map_err(|error| syntax(text, &error))
        .and_then(|table| top(table.get_ref()))
        .map_err(|Fault(offset, cause)| {
            let newlines = text.bytes().take(offset).filter(|&byte| byte == b'\n');
            ConfigError::new(Some(newlines.count() + 1), cause)
        })
}

/// A no-break space or the like. It reads as a plain one, unless it is written as an escape.
pub(super) fn is_odd_space(c: char) -> bool {
    c.is_whitespace() && !c.is_ascii()
}

fn syntax(text: &str, error: &toml::de::Error) -> Fault {
    let offset = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let hint = if line.contains(['\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}']) {
        "; retype the curly quotes as straight ones"
    } else {
        ""
    };
    let (message, line) = (error.message(), quote(line.trim_ascii()));
    Fault(offset, format!("{message}, in {line}{hint}"))
}

fn top(table: &DeTable<'_>) -> Result<Config, Fault> {
    let mut config = Config::default();
    for (key, value) in table {
        match (key.get_ref().as_ref(), value.get_ref()) {
            ("mode", _) => config.mode = setting(key, value, mode)?,
            ("limits", DeValue::Table(table)) => config.limits = limits(table)?,
            ("limits", _) => return Err(Fault::at(key, "`limits` is a table: write [limits]")),
            ("site", DeValue::Array(rules)) => {
                config.rules = rules.iter().map(rule).collect::<Result<_, _>>()?;
            }
            ("site", _) => return Err(Fault::at(key, RULE_HEADER)),
            _ => return Err(unknown_key(key, &TOP)),
        }
    }
    Ok(config)
}

fn limits(table: &DeTable<'_>) -> Result<Limits, Fault> {
    let mut limits = Limits::default();
    for (key, value) in table {
        match key.get_ref().as_ref() {
            "max_spin" => limits.max_spin = setting(key, value, units::spin)?,
            "max_waste" => limits.max_waste_percent = setting(key, value, units::percent)?,
            _ => return Err(unknown_key(key, &LIMITS)),
        }
    }
    Ok(limits)
}

const RULE_HEADER: &str = "each rule starts with [[site]], in double brackets";

fn rule(header: &Value<'_>) -> Result<Rule, Fault> {
    let Some(table) = header.get_ref().as_table() else {
        return Err(Fault::at(header, RULE_HEADER));
    };
    let (mut glob, mut kinds, mut spin, mut own_mode) = (None, Vec::new(), None, None);
    for (key, value) in table {
        match key.get_ref().as_ref() {
            "match" => glob = Some(setting(key, value, pattern)?),
            "kind" => kinds = kind_list(key, value)?,
            "spin" => spin = Some(setting(key, value, units::spin)?),
            "mode" => own_mode = Some((key, setting(key, value, mode)?)),
            _ => return Err(unknown_key(key, &SITE)),
        }
    }
    let action = match (spin, own_mode) {
        (Some(spin), None) => Action::Spin(spin),
        (None, Some((_, mode))) => Action::Mode(mode),
        (None, None) => return Err(Fault::at(header, "this rule needs `spin` or `mode`")),
        // A kill switch appended to the file lands here, and must not pass for one site's mode.
        (Some(_), Some((key, _))) => {
            let cause = "a rule sets `spin` or `mode`, not both; the whole process's mode goes";
            return Err(Fault::at(key, format!("{cause} {}", TOP.place)));
        }
    };
    let pattern = match glob {
        Some(pattern) => pattern,
        None if !kinds.is_empty() => Pattern::new("*").expect("a star is a valid glob"),
        None => return Err(Fault::at(header, "this rule needs `match` or `kind`")),
    };
    Ok(Rule {
        pattern,
        kinds,
        action,
    })
}

fn kind_list(key: &Key<'_>, value: &Value<'_>) -> Result<Vec<Kind>, Fault> {
    let names = match value.get_ref() {
        DeValue::Array(names) => &names[..],
        _ => std::slice::from_ref(value),
    };
    let listed = names.iter().map(|name| setting(key, name, kind));
    let listed = listed.collect::<Result<Vec<Kind>, Fault>>()?;
    if listed.is_empty() {
        let cause = "`kind` is an empty list; leave it out to match every kind";
        return Err(Fault::at(key, cause));
    }
    let all = Kind::ALL.iter().copied();
    Ok(all.filter(|kind| listed.contains(kind)).collect())
}

/// Reads one value, all of which are strings, with `read`.
fn setting<T>(
    key: &Key<'_>,
    value: &Value<'_>,
    read: fn(&str) -> Result<T, String>,
) -> Result<T, Fault> {
    let not_text = || {
        format!(
            "expected text in quotes, not {}",
            value.get_ref().type_str()
        )
    };
    match value.get_ref() {
        DeValue::String(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
            Err("the text is not UTF-8; save the file as UTF-8".into())
        }
        DeValue::String(text) => read(text.trim()),
        // `read` has the better message for a number that lacks its unit.
        DeValue::Integer(number) => read(number.as_str()).and_then(|_| Err(not_text())),
        DeValue::Float(number) => read(number.as_str()).and_then(|_| Err(not_text())),
        _ => Err(not_text()),
    }
    .map_err(|cause| Fault::at(value, format!("`{}`: {cause}", key.get_ref())))
}

fn mode(text: &str) -> Result<Mode, String> {
    Mode::from_name(text).ok_or_else(|| format!("{} is not balanced, latency or off", quote(text)))
}

fn kind(text: &str) -> Result<Kind, String> {
    Kind::from_name(&text.to_lowercase()).ok_or_else(|| {
        let names = Kind::ALL.iter().map(|kind| kind.name());
        let with_word: Vec<&str> = names.clone().filter(|name| has_word(name, text)).collect();
        let hint = match with_word[..] {
            [] => format!("the nearest is `{}`", nearest(text, names)),
            _ => format!("try `{}`", with_word.join("`, `")),
        };
        format!("unknown kind {}; {hint}", quote(text))
    })
}

fn pattern(text: &str) -> Result<Pattern, String> {
    if text.is_empty() {
        return Err("an empty glob matches no site; \"*\" matches every site".into());
    }
    Pattern::new(text).map_err(|error| error.cause().to_owned())
}

fn unknown_key(key: &Key<'_>, section: &Section) -> Fault {
    let name = key.get_ref().as_ref();
    let unknown = format!("unknown key {}", quote(name));
    let synonym = section
        .synonyms
        .iter()
        .find(|(word, _)| has_word(name, word));
    let home = [TOP, LIMITS, SITE]
        .into_iter()
        .find(|section| section.keys.contains(&name));
    let cause = match (synonym, home) {
        (Some((_, meant)), _) => format!("{unknown}; try `{meant}`"),
        (None, Some(home)) => format!("{unknown} here; it goes {}", home.place),
        (None, None) => {
            let nearest = nearest(name, section.keys.iter().copied());
            format!("{unknown}; the nearest valid key is `{nearest}`")
        }
    };
    Fault::at(key, cause)
}

/// Whether `word` stands whole in a snake-case name: `lock` does in `mutex_lock`, not in `block_on`.
fn has_word(name: &str, word: &str) -> bool {
    name.split('_').any(|part| part.eq_ignore_ascii_case(word))
}

fn nearest(typed: &str, names: impl Iterator<Item = &'static str>) -> &'static str {
    let typed: String = typed.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&typed, name);
    names
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or_default()
}
