//! The values that a label may have.

use davit_document::{Text, quoted_list};
use davit_object::{names, schedule};

#[derive(Clone, Copy)]
pub(crate) enum Type {
    Flag,
    /// A flag that is also on when it has no value.
    Presence,
    /// A whole number within these bounds.
    Number(i64, i64),
    Size,
    Text,
    /// Text with the white space around it.
    Verbatim,
    /// Keeps line ends, but not the spaces around it.
    Pem,
    JsonObject,
    /// The name of an object in the cluster, or nothing.
    Name,
    FlagOrName,
    FlagOr(&'static str),
    ProbePath,
    UrlPath,
    Hosts,
    Gateway,
    Schedule,
    TimeZone,
    Interval,
    Choice(&'static [&'static str]),
}

/// `on` is no flag, since k8ify reads it as false.
pub(crate) fn parse_flag(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

/// `a.example.com, b.example.com/api`
pub(crate) fn hosts_and_paths(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    text.split(',')
        .map(str::trim)
        .map(|item| item.find('/').map_or((item, None), |at| (&item[..at], Some(&item[at..]))))
}

impl Type {
    /// The value in one spelling: `true` or `false`, a size in bytes. None if it is not of this type.
    pub(super) fn normal(self, written: &str) -> Option<Text> {
        let text = written.trim();
        let if_valid = |valid: bool| valid.then(|| text.into());
        let flag = parse_flag(text).map(|flag| flag.to_string().into());
        match self {
            Type::Presence if text.is_empty() => Some("true".into()),
            Type::Flag | Type::Presence => flag,
            Type::Number(low, high) => {
                text.parse().ok().filter(|n| (low..=high).contains(n)).map(|n| n.to_string().into())
            }
            Type::Size => crate::options::parse_size(text).map(|bytes| bytes.to_string().into()),
            Type::Text => Some(text.into()),
            Type::Verbatim => Some(written.into()),
            Type::Pem => Some(written.trim_matches([' ', '\t']).into()),
            Type::JsonObject => {
                serde_json::from_str::<serde_json::Value>(text).ok()?.is_object().then(|| written.into())
            }
            Type::Name => if_valid(text.is_empty() || names::is_dns_name(text)),
            Type::FlagOrName => flag.or(if_valid(names::is_dns_name(text))),
            Type::FlagOr(word) => flag.or(if_valid(text == word)),
            Type::ProbePath => if_valid(flag.is_none() && !text.contains(char::is_whitespace)),
            Type::UrlPath => if_valid(is_url_path(text)),
            Type::Hosts if parse_flag(text) == Some(false) => flag,
            Type::Hosts => if_valid(
                flag.is_none()
                    && hosts_and_paths(text).all(|(host, path)| is_host(host) && path.is_none_or(is_url_path)),
            ),
            Type::Gateway => {
                let (gateway, listener) = text.split_once(':').unwrap_or((text, "x"));
                if_valid(gateway.splitn(2, '/').chain([listener]).all(names::is_dns_name))
            }
            Type::Schedule => if_valid(schedule::is_schedule(text)),
            Type::TimeZone => schedule::time_zone(text).map(Text::from),
            Type::Interval => if_valid(is_interval(text)),
            Type::Choice(choices) => if_valid(choices.contains(&text)),
        }
    }

    /// For the manual, which explains a flag and a name once.
    pub(crate) fn briefly(self) -> String {
        match self {
            Type::Flag | Type::Presence => "flag".into(),
            Type::Name => "name".into(),
            Type::Number(1, 65535) => "port".into(),
            Type::Number(0, high) if high == i64::from(i32::MAX) => "number".into(),
            _ => self.describe().trim_start_matches("one of ").trim_start_matches("a ").into(),
        }
    }

    pub(crate) fn describe(self) -> String {
        match self {
            Type::Flag | Type::Presence => "`true` or `false`".into(),
            Type::Number(low, high) if high == i64::from(i32::MAX) => format!("a whole number from {low} up"),
            Type::Number(low, high) => format!("a whole number from {low} to {high}"),
            Type::Size => "a size such as `10Gi`".into(),
            Type::Text | Type::Verbatim => "text".into(),
            Type::Pem => "PEM text".into(),
            Type::JsonObject => "the JSON of a Docker `config.json`".into(),
            Type::Name => "a name of lower-case letters, digits, `-` and `.`".into(),
            Type::FlagOrName => "`true`, `false` or the name of a Secret".into(),
            Type::FlagOr(word) => format!("`true`, `false` or `{word}`"),
            Type::ProbePath | Type::UrlPath => "a path such as `/health`".into(),
            Type::Hosts => "a host in lower case, such as `shop.example.com`, or `false`".into(),
            Type::Gateway => "`[NAMESPACE/]NAME[:LISTENER]`".into(),
            Type::Schedule => "a cron schedule such as `0 3 * * *`".into(),
            Type::TimeZone => "a time zone such as `Europe/Zurich`".into(),
            Type::Interval => "a duration such as `30s`".into(),
            Type::Choice(choices) => {
                format!("one of {}", quoted_list(choices.iter().filter(|choice| !choice.is_empty())))
            }
        }
    }
}

pub(crate) fn is_host(text: &str) -> bool {
    text == "*"
        || (names::is_dns_name(text.strip_prefix("*.").unwrap_or(text)) && text.parse::<std::net::IpAddr>().is_err())
}

pub(crate) fn is_url_path(text: &str) -> bool {
    let is_odd = |part: &str| matches!(part, "." | "..") || part.to_lowercase().contains("%2f");
    // Traefik and nginx put a path between these in their own configuration.
    let ends_text = |c: char| c.is_whitespace() || "`\"".contains(c);
    text.starts_with('/') && !text.contains("//") && !text.contains(ends_text) && !text.split('/').any(is_odd)
}

/// As Prometheus writes one: `1m30s`. Nothing means the default.
fn is_interval(text: &str) -> bool {
    let mut units = text.split(|c: char| c.is_ascii_digit()).filter(|unit| !unit.is_empty());
    let has_ends = text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(char::is_alphabetic);
    text.is_empty() || (has_ends && units.all(|unit| ["y", "w", "d", "h", "m", "s", "ms"].contains(&unit)))
}
