//! The config file, as people write it and get it wrong.

use std::time::Duration;

use spinpark_core::{Kind, Mode};
use spinpark_tuner::config::{Action, Config, MAX_FILE_BYTES, Pattern, Rule};

const CLEAN: &str = r#"mode = "latency"

[limits]
max_spin = "30us"
max_waste = "0.5%"

[[site]]
match = "src/*"
spin = "1500ns"

[[site]]
match = "src/db/*"
kind = ["mutex_lock", "condvar_wait"]
mode = "off"
"#;

fn load(bytes: &[u8]) -> Result<Config, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Config::load(&file).map_err(|error| error.to_string())
}

#[test]
fn the_canonical_form_is_a_fixed_point() {
    assert_eq!(Config::parse(CLEAN).unwrap().to_string(), CLEAN);
}

#[test]
fn values_at_their_limits_are_accepted_and_written_in_the_largest_whole_unit() {
    for spin in ["0us", "1ns", "1us", "1001us", "1ms", "10ms"] {
        let text = CLEAN.replace("30us", spin).replace("0.5%", "100%");
        assert_eq!(Config::parse(&text).unwrap().to_string(), text);
    }
}

#[test]
fn a_syntax_error_quotes_its_own_line_and_gives_no_needless_hint() {
    let error = Config::parse("# first\nmode = é ff\n# last").unwrap_err();
    assert!(error.cause().ends_with(r#"in "mode = é ff""#), "{error}");
}

#[test]
fn the_shipped_file_holds_the_defaults_and_its_examples_parse() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/spinpark.toml");
    assert_eq!(Config::load(path).unwrap(), Config::default());

    let mut text = std::fs::read_to_string(path).unwrap();
    for start in ["[[site]]", "match =", "kind =", "spin =", "mode ="] {
        text = text.replace(&format!("# {start}"), start);
    }
    let examples = Config::parse(&text).unwrap();
    assert_eq!((examples.rules.len(), examples.warnings()), (2, Vec::new()));
    for label in ["src/cache.rs:1", "crates/api/src/cache.rs:1"] {
        assert!(examples.rule_for(label, Kind::MutexLock).is_some());
    }
}

#[test]
fn a_hint_names_nothing_beside_the_point() {
    let cause = |text: &str| Config::parse(text).unwrap_err().cause().to_owned();
    assert!(cause("max_spin = '1us'").ends_with("it goes under [limits]"));
    assert!(!cause("[[site]]\nkind = 'lock'").contains("block_on"));
}

#[test]
fn a_rule_that_cannot_work_gets_a_warning_with_its_fix() {
    let warnings = |glob: &str, spin: &str| {
        let text = format!("[[site]]\nmatch = '{glob}'\nspin = '{spin}'");
        Config::parse(&text).unwrap().warnings()
    };
    for (glob, spin, fix) in [
        ("src/main.rs", "1us", r#"write "src/main.rs:*""#),
        ("*.rs", "1us", r#"write "*.rs:*""#),
        ("a.rs:", "1us", r#"write "a.rs:*""#),
        ("a.rs:10:5", "1us", r#"write "a.rs:*""#),
        ("a.rs:10-20", "1us", r#"write "a.rs:*""#),
        ("r2d2", "1us", r#"write "r2d2*""#),
        (r"src\a.rs:*", "1us", "write /"),
        ("./src/a.rs:*", "1us", "start with *"),
        ("/srv/app/src/*", "1us", "start with *"),
        ("src/{a,b}.rs:*", "1us", "one rule for each"),
        ("*", "51us", "raise `max_spin`"),
    ] {
        let found = warnings(glob, spin);
        assert!(
            found.len() == 1 && found[0].contains(fix),
            "{glob}: {found:?}"
        );
    }
    for glob in [
        "*",
        "src/*",
        "a.rs:7",
        "*:42",
        "*42",
        "a.rs:4?",
        "a.rs:[1-4]0",
        "(other)",
    ] {
        assert_eq!(warnings(glob, "50us"), [""; 0], "{glob}");
    }
}

#[test]
fn files_as_people_save_them_read_as_the_clean_one() {
    let clean = Config::parse(CLEAN).unwrap();
    let mut texts = vec![format!("\u{feff}{CLEAN}"), CLEAN.trim_end().to_owned()];
    let edits = [
        ("\n", "\r\n"),
        ("\n", "\r"),
        (" ", "\u{a0}"),
        ("\n", " \t\n\n  "),
        ("\"", "'"),
        ("latency", " Latency"),
        ("mutex_lock", "MUTEX_LOCK"),
        ("30us", "30 \u{b5}s"),
        ("30us", "30\u{a0}\u{3bc}s"),
        ("30us", "0.03 MS"),
        ("30us", "30_000ns"),
        ("30us", "0.00003 s"),
        ("1500ns", "1.5us"),
        ("0.5%", ".50 %"),
    ];
    texts.extend(edits.map(|(from, to)| CLEAN.replace(from, to)));
    for text in texts {
        assert_eq!(Config::parse(&text).as_ref(), Ok(&clean), "{text}");
        assert_eq!(load(text.as_bytes()).as_ref(), Ok(&clean), "{text}");
    }
    let powershell = format!("\u{feff}{CLEAN}");
    let utf16: Vec<u8> = powershell
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(load(&utf16), Ok(clean));
}

#[test]
fn a_fault_is_named_with_its_line() {
    let faults = [
        ("max_spin", "max_spn", 4, "nearest valid key is `max_spin`"),
        ("[limits]", "[limit]", 3, "nearest valid key is `limits`"),
        ("kind", "knid", 13, "nearest valid key is `kind`"),
        ("max_waste", "mode", 5, "goes at the top of the file"),
        ("\"30us\"", "30", 4, "has no unit"),
        ("30us", "30", 4, "has no unit"),
        ("\"30us\"", "30us", 4, "max_spin = 30us"),
        ("\"30us\"", "\u{201c}30us\u{201d}", 4, "curly quotes"),
        ("30us", "10.001ms", 4, "above the limit of 10ms"),
        ("30us", "99999999999999999999999s", 4, "above the limit"),
        ("30us", "-30us", 4, "is negative"),
        ("30us", "1,500us", 4, "has a comma"),
        ("30us", "30m", 4, "unknown unit \"m\""),
        ("\"0.5%\"", "0.5", 5, "has no unit"),
        ("0.5%", "101%", 5, "above the limit of 100%"),
        ("latency", "fast\\u001b[2J", 1, "\"fast\\u{1b}[2J\" is not"),
        ("\"latency\"", "false", 1, "expected text in quotes"),
        ("mutex_lock", "mutex_lok", 13, "the nearest is `mutex_lock`"),
        ("mutex_lock", "Lock", 13, "try `mutex_lock`, `"),
        ("spin = \"15", "budget = \"15", 9, "try `spin`"),
        ("max_spin", "max_budget", 4, "try `max_spin`"),
        ("match = \"src/*", "site = \"src/*", 8, "try `match`"),
        ("30us", "soon", 4, "does not start with a number"),
        ("0.5%", "5us", 5, "unknown unit \"us\"; use %"),
        ("[limits]", "limits = 1\n[other]", 3, "write [limits]"),
        ("\"mutex_lock\", \"condvar_wait\"", "", 13, "empty list"),
        ("src/*", "src/[", 8, "not a valid glob"),
        ("src/*", "", 8, "empty glob"),
        ("match = \"src/*\"", "", 7, "needs `match` or `kind`"),
        ("spin = \"1500ns\"", "", 7, "needs `spin` or `mode`"),
        ("1500ns\"\n", "1500ns\"\nmode = 'off'", 10, "not both"),
    ];
    for (from, to, line, cause) in faults {
        let error = Config::parse(&CLEAN.replace(from, to)).unwrap_err();
        assert_eq!(error.line(), Some(line), "{error}");
        assert!(error.cause().contains(cause), "{error}");
    }
    let single = Config::parse("[site]\nmatch = '*'").unwrap_err();
    assert!(single.cause().contains("double brackets"), "{single}");
    let latin1 = load(b"[limits]\nmax_spin = '30\xb5s'").unwrap_err();
    assert!(latin1.contains("line 2") && latin1.contains("UTF-8"));
    let missing = Config::load("no/such.toml").unwrap_err().to_string();
    assert!(missing.starts_with("no/such.toml: cannot read"));
}

#[test]
fn the_size_limit_is_exact_and_nesting_is_bounded() {
    assert!(load(&vec![b'#'; MAX_FILE_BYTES]).is_ok());
    let error = load(&vec![b'#'; MAX_FILE_BYTES + 1]).unwrap_err();
    assert!(error.contains("1 MiB"), "{error}");
    assert!(Config::parse(&"#".repeat(MAX_FILE_BYTES)).is_ok());
    assert!(Config::parse(&"#".repeat(MAX_FILE_BYTES + 1)).is_err());
    assert!(Config::parse(&format!("site = {}", "[".repeat(100_000))).is_err());
}

#[test]
fn the_last_rule_that_matches_site_and_kind_wins() {
    let config = Config::parse(CLEAN).unwrap();
    let action = |label, kind| config.rule_for(label, kind).map(|rule| rule.action);
    let pin = Some(Action::Spin(Duration::from_nanos(1500)));
    let off = Some(Action::Mode(Mode::Off));
    assert_eq!(action("src/db/a/b.rs:1", Kind::MutexLock), off);
    assert_eq!(action("src/db/a/b.rs:1", Kind::ChannelRecv), pin);
    assert_eq!(action("lib/src/db/b.rs:1", Kind::MutexLock), None);
}

#[test]
fn a_rule_with_a_kind_alone_is_for_every_site_of_that_kind() {
    let config = Config::parse("[[site]]\nkind = 'mutex_lock'\nmode = 'off'").unwrap();
    let rule = Rule::new(Pattern::new("*").unwrap(), Action::Mode(Mode::Off));
    assert_eq!(config.rules, [rule.for_kind(Kind::MutexLock)]);
    assert_eq!(Config::parse(&config.to_string()), Ok(config));
}

#[test]
fn a_whole_file_pattern_drops_only_a_line_number() {
    assert_eq!(Pattern::whole_file("C:/a.rs:42").as_str(), "C:/a.rs:*");
    assert_eq!(Pattern::whole_file("C:/a.rs").as_str(), "C:/a.rs");
}

#[test]
fn any_label_survives_the_trip_through_a_file() {
    let alphabet: Vec<char> = "ab/:*?[]!-\\\"'\n\r\t\0\u{1b}\u{7f}#é \u{a0}"
        .chars()
        .collect();
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let middle: String = (0..8).map(|_| rng.choice(&alphabet).unwrap()).collect();
        let label = format!("s{middle}.rs:1");
        let spin = Action::Spin(Duration::from_nanos(rng.u64(..=10_000_000)));
        let config = Config::from_rules([Rule::new(Pattern::literal(&label), spin)]);
        let read = Config::parse(&config.to_string()).unwrap();
        assert_eq!(read, config);
        assert!(read.rule_for(&label, Kind::MutexLock).is_some());
        let other = label.replace(['*', '?'], "x");
        let matched = read.rule_for(&other, Kind::MutexLock).is_some();
        assert_eq!(matched, other == label);
    }
}
