//! From a `--label` argument to a PromQL matcher.

const HINT: &str = "write one matcher for each --label, like job=api or job=~api.*";

/// Reads a name, one of PromQL's four operators, and a value with or without quotes. The value is
/// quoted afresh, so nothing in it can become part of the query.
pub fn parse(argument: &str) -> Result<String, &'static str> {
    let (name, rest) = argument.split_at(argument.find(['=', '!']).ok_or(HINT)?);
    let name = name.trim();
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut operators = ["=~", "!~", "!=", "="].into_iter();
    match operators.find_map(|operator| Some((operator, rest.strip_prefix(operator)?))) {
        Some((operator, value)) if is_name && !value.starts_with('=') => {
            let value = unquote(value.trim()).ok_or(HINT)?;
            // Every escape in a JSON string means the same in PromQL.
            Ok(format!(
                "{name}{operator}{}",
                serde_json::Value::from(value)
            ))
        }
        _ => Err(HINT),
    }
}

/// The value within its quotes, if it has them. `None` if they hold more than one value.
fn unquote(value: &str) -> Option<String> {
    let within = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote);
    match (within('"'), within('\'')) {
        (Some(_), _) => serde_json::from_str(value).ok(),
        (_, Some(text)) => (!text.contains('\'')).then(|| text.to_owned()),
        _ => Some(value.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matchers_are_read_as_meant_or_refused() {
        for (typed, meant) in [
            ("job=api", r#"job="api""#),
            (r#"job="api""#, r#"job="api""#),
            ("job = 'api'", r#"job="api""#),
            (r"job=~api\..*", r#"job=~"api\\..*""#),
            (r#"job!~"a|b""#, r#"job!~"a|b""#),
            ("job!=api", r#"job!="api""#),
            (r#"job="~api""#, r#"job="~api""#),
            (r#"job=a"} or {b="c"#, r#"job="a\"} or {b=\"c""#),
        ] {
            assert_eq!(parse(typed).as_deref(), Ok(meant));
        }
        for typed in [
            "api",
            "=api",
            "job==api",
            "job!api",
            "{job=api}",
            r#"a="b",c="d""#,
            "a='b',c='d'",
        ] {
            assert_eq!(parse(typed), Err(HINT), "{typed}");
        }
    }
}
