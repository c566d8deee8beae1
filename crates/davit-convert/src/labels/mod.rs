//! Reads and checks the labels `davit.X` and `k8ify.X`.

pub(crate) mod table;

use std::collections::{BTreeMap, HashMap};

use davit_blocks::{names, quantity};
use davit_compose::Label;
use davit_document::{Diagnostic, Located, Report, Severity, Span, Text, did_you_mean, nearest, quoted_list};

use self::table::{LABELS, Owner, PROBES, Spec, Type};
use crate::plan::Plan;

const PREFIXES: [&str; 2] = ["davit", "k8ify"];

/// Labels whose values have been checked, by their names without the prefix.
#[derive(Clone, Default)]
pub(crate) struct Labels(BTreeMap<Text, Setting>);

#[derive(Clone)]
pub(crate) struct Setting {
    /// In one spelling: `true` or `false`, a size in bytes, a choice as the table has it.
    pub(crate) value: Text,
    pub(crate) span: Span,
}

/// Whether the label is meant for davit rather than for the container.
pub(crate) fn is_setting(label: &Label) -> bool {
    own_key(&label.name.value).is_some()
}

fn own_key(name: &str) -> Option<&str> {
    name.split_once('.').filter(|(prefix, _)| PREFIXES.contains(prefix)).map(|(_, key)| key)
}

impl Labels {
    pub(crate) fn read(labels: &[Label], owner: Owner, name: &str, report: &mut Report) -> Self {
        let mut read = Labels::default();
        let about = |warning: Diagnostic| if owner == Owner::Service { warning.about(name) } else { warning };
        for label in labels {
            let Some(key) = own_key(&label.name.value) else {
                mistyped_prefix(label).into_iter().for_each(|warning| report.add(about(warning)));
                continue;
            };
            match find_spec(owner, key) {
                None => report.add(about(unknown(label, key, owner))),
                Some(spec) => read.add(key, spec, label, report),
            }
        }
        read
    }

    fn add(&mut self, key: &str, spec: &Spec, label: &Label, report: &mut Report) {
        let Some(value) = normal_value(spec.value, &label.value.value) else {
            let message = format!("`{}` must be {}", label.name.value, describe(spec.value));
            return report.add(Diagnostic::error("bad-label", message).at(label.value.span.or(label.name.span), ""));
        };
        let key = if spec.pattern == "PROBE" { format!("{key}.path").into() } else { Text::from(key) };
        let span = label.name.span;
        if let Some(other) = self.0.get(&key).filter(|other| other.value != value) {
            let error = Diagnostic::error("label-conflict", format!("two spellings of `davit.{key}` disagree"));
            report.add(error.also(other.span, "").at(span, "").help("keep one of them"));
        }
        self.0.insert(key, Setting { value, span });
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Setting> {
        self.0.get(key)
    }

    pub(crate) fn text(&self, key: &str) -> Option<&Text> {
        self.get(key).map(|setting| &setting.value)
    }

    pub(crate) fn flag(&self, key: &str) -> Option<bool> {
        self.text(key).map(|value| value == "true")
    }

    pub(crate) fn is_on(&self, key: &str) -> bool {
        self.flag(key) == Some(true)
    }

    pub(crate) fn number(&self, key: &str) -> Option<i64> {
        self.text(key)?.parse().ok()
    }

    pub(crate) fn span(&self, key: &str) -> Span {
        self.get(key).map_or(Span::NOWHERE, |setting| setting.span)
    }

    /// The labels that start with `prefix`, by the rest of their names.
    pub(crate) fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Setting)> {
        self.0.iter().filter_map(move |(key, setting)| Some((key.strip_prefix(prefix)?, setting)))
    }

    pub(crate) fn subset(&self, prefix: &str) -> Labels {
        Labels(self.under(prefix).map(|(key, setting)| (key.into(), setting.clone())).collect())
    }

    /// Takes from `other` what is not set here.
    pub(crate) fn fill_from(&mut self, other: Labels) {
        for (key, setting) in other.0 {
            self.0.entry(key).or_insert(setting);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn find_spec(owner: Owner, key: &str) -> Option<&'static Spec> {
    let parts: Vec<&str> = key.split('.').collect();
    LABELS.iter().find(|spec| spec.owner == owner && matches(&spec.pattern.split('.').collect::<Vec<_>>(), &parts))
}

fn matches(pattern: &[&str], parts: &[&str]) -> bool {
    match (pattern, parts) {
        (["TARGET", pattern @ ..], _) => (1..=parts.len()).any(|taken| matches(pattern, &parts[taken..])),
        ([expected, pattern @ ..], [part, parts @ ..]) => {
            let fits = match *expected {
                "PROBE" => PROBES.contains(part),
                _ => expected == part,
            };
            fits && matches(pattern, parts)
        }
        _ => pattern.is_empty() && parts.is_empty(),
    }
}

pub(crate) fn parse_flag(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn normal_value(expected: Type, written: &str) -> Option<Text> {
    let text = written.trim();
    let if_valid = |valid: bool| valid.then(|| text.into());
    match expected {
        Type::Flag => parse_flag(text).map(|flag| flag.to_string().into()),
        Type::Number(low, high) => text.parse().ok().filter(|n| (low..=high).contains(n)).map(|n| n.to_string().into()),
        // A bare `10` is no one's idea of ten bytes.
        Type::Size => quantity::to_bytes(text).filter(|bytes| *bytes >= 1024).map(|bytes| bytes.to_string().into()),
        Type::Text => Some(text.into()),
        Type::Name => if_valid(text.is_empty() || names::is_dns_name(text)),
        Type::UrlPath => if_valid(parse_flag(text).is_none() && !text.contains(char::is_whitespace)),
        Type::Schedule => if_valid(is_schedule(text)),
        Type::Choice(choices) => choices.iter().find(|choice| choice.eq_ignore_ascii_case(text)).map(|&c| c.into()),
    }
}

fn is_schedule(text: &str) -> bool {
    const MACROS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
    const WORDS: &str = "jan feb mar apr may jun jul aug sep oct nov dec sun mon tue wed thu fri sat";
    let is_field = |(field, (low, high)): (&str, (u32, u32))| {
        field.split(',').all(|part| {
            let (range, step) = part.split_once('/').unwrap_or((part, "1"));
            let is_value = |value: &str| {
                value.parse().is_ok_and(|number| (low..=high).contains(&number))
                    || (high <= 12 && WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(value)))
            };
            step.parse::<u32>().is_ok_and(|step| step > 0)
                && (matches!(range, "*" | "?") || range.splitn(2, '-').all(is_value))
        })
    };
    let bounds = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 6)];
    MACROS.contains(&text)
        || (text.split_whitespace().count() == 5 && text.split_whitespace().zip(bounds).all(is_field))
}

pub(crate) fn describe(expected: Type) -> String {
    match expected {
        Type::Flag => "`true` or `false`".into(),
        Type::Number(low, high) if high == i64::from(i32::MAX) => format!("a whole number from {low} up"),
        Type::Number(low, high) => format!("a whole number from {low} to {high}"),
        Type::Size => "a size such as `10Gi`".into(),
        Type::Text => "text".into(),
        Type::Name => "a name of lower-case letters, digits, `-` and `.`".into(),
        Type::UrlPath => "a path such as `/health`".into(),
        Type::Schedule => "a cron schedule such as `0 3 * * *`".into(),
        Type::Choice(choices) => format!("one of {}", quoted_list(choices)),
    }
}

fn unknown(label: &Label, key: &str, owner: Owner) -> Diagnostic {
    let Located { value: name, span } = &label.name;
    let prefix = &name[..name.len() - key.len()];
    let candidates: Vec<String> = (LABELS.iter().filter(|spec| spec.owner == owner))
        .flat_map(|spec| PROBES.map(|probe| format!("{prefix}{}", spec.pattern.replace("PROBE", probe))))
        .map(|candidate| fill_placeholders(&candidate, name))
        .collect();
    let elsewhere = [(Owner::Service, "a service"), (Owner::Volume, "a volume")]
        .into_iter()
        .find(|(other, _)| find_spec(*other, key).is_some())
        .map(|(_, noun)| format!("this label belongs on {noun}"));
    Diagnostic::warning("unknown-label", format!("the label `{name}` has no effect"))
        .at(*span, "")
        .maybe_help(elsewhere.or_else(|| did_you_mean(name, candidates.iter().map(String::as_str))))
}

/// `davit.bind.TARGET` and `davit.bnid./data` give `davit.bind./data`.
fn fill_placeholders(pattern: &str, written: &str) -> String {
    let mut parts = written.split('.');
    let fill = |expected| parts.next().filter(|_| str::chars(expected).all(char::is_uppercase)).unwrap_or(expected);
    pattern.split('.').map(fill).collect::<Vec<_>>().join(".")
}

fn mistyped_prefix(label: &Label) -> Option<Diagnostic> {
    let name = &label.name.value;
    let (prefix, key) = name.split_once(['.', '-', '_', '/', ':'])?;
    let meant = nearest(prefix, PREFIXES)?;
    find_spec(Owner::Service, key).or_else(|| find_spec(Owner::Volume, key))?;
    let warning = Diagnostic::warning("unknown-label", format!("the label `{name}` has no effect"));
    Some(warning.at(label.name.span, "").help(format!("did you mean `{meant}.{key}`?")))
}

/// Drops the warnings and notes that a service's `davit.allow` names.
pub(crate) fn silence(plan: &Plan, report: &mut Report) {
    let allowed: HashMap<&str, &Text> =
        plan.members.iter().filter_map(|member| Some((member.key(), member.labels.text("allow")?))).collect();
    report.diagnostics.retain(|diagnostic| {
        let own = diagnostic.service.as_deref().and_then(|service| allowed.get(service).copied());
        // The loader's messages come before there are services, so their place tells whose they are.
        let by_place = || {
            let mut members = allowed.iter().filter_map(|(key, codes)| Some((plan.member(key)?, *codes)));
            members.find(|(member, _)| diagnostic.points_into(member.service.keys.span)).map(|(_, codes)| codes)
        };
        let codes = if diagnostic.service.is_some() { own } else { by_place() };
        diagnostic.severity == Severity::Error
            || !codes.is_some_and(|codes| codes.split([',', ' ']).any(|code| code == diagnostic.code))
    });
}
