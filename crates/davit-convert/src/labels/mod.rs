//! Reads and checks the labels `davit.X` and `k8ify.X`, and those of kompose that davit knows.

mod kompose;
pub(crate) mod table;
mod value;

use std::collections::BTreeMap;

use davit_blocks::names::is_metadata_key;
use davit_compose::Label;
use davit_document::{Diagnostic, Report, Span, Text, did_you_mean, nearest};

use self::table::{LABELS, Owner, PROBES, SHORT_FORMS, Spec};
pub(crate) use self::value::{hosts_and_paths, parse_flag};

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

pub(crate) fn own_key(name: &str) -> Option<&str> {
    name.split_once('.').filter(|(prefix, _)| PREFIXES.contains(prefix)).map(|(_, key)| key)
}

impl Labels {
    pub(crate) fn read(labels: &[Label], owner: Owner, name: &str, report: &mut Report) -> Self {
        let (mut read, mut foreign) = (Labels::default(), Labels::default());
        for label in labels {
            let warning = match (own_key(&label.name.value), label.name.value.strip_prefix("kompose.")) {
                (Some(key), _) => match find_spec(owner, key) {
                    Some(spec) => read.add(key, &label.value.value, spec, label, report).and(None),
                    None => Some(unknown(label, key, owner)),
                },
                (_, Some(key)) => foreign.add_from_kompose(key, label, owner, report),
                _ => mistyped_prefix(label),
            };
            let about = |warning: Diagnostic| if owner == Owner::Service { warning.about(name) } else { warning };
            warning.into_iter().for_each(|warning| report.add(about(warning)));
        }
        if foreign.get("expose.host").is_some() {
            foreign.set_default("expose.tls", "false");
        }
        read.fill_from(foreign);
        read
    }

    /// Returns the warning, if davit does not read the label.
    fn add_from_kompose(&mut self, key: &str, label: &Label, owner: Owner, report: &mut Report) -> Option<Diagnostic> {
        match kompose::translate(key, &label.value.value, owner) {
            None => return Some(no_effect(label).help(kompose::advice(key))),
            Some(Err(expected)) => report.add(bad_value(label, expected)),
            Some(Ok(labels)) => {
                for (key, value) in labels {
                    self.add(key, &value, find_spec(owner, key)?, label, report);
                }
            }
        }
        None
    }

    fn add(&mut self, key: &str, written: &str, spec: &Spec, label: &Label, report: &mut Report) -> Option<()> {
        let span = label.name.span;
        let Some(value) = spec.value.normal(written) else {
            report.add(bad_value(label, &spec.value.describe()));
            return None;
        };
        if spec.pattern.contains("annotations.") && !is_metadata_key(key.split_once("annotations.")?.1) {
            let error =
                Diagnostic::error("bad-label", "Kubernetes does not allow this name for an annotation").at(span, "");
            report.add(error.help("it has at most 63 letters, digits, `-`, `_` and `.`, after an optional `domain/`"));
        }
        let long_form = SHORT_FORMS.iter().find(|(short, _)| *short == spec.pattern).map_or("", |(_, rest)| rest);
        let key = Text::from(key) + long_form;
        if let Some(other) = self.0.get(&key).filter(|other| other.value != value) {
            let error = Diagnostic::error("label-conflict", format!("two spellings of `davit.{key}` disagree"));
            report.add(error.also(other.span, "").at(span, "").help("keep one of them"));
        }
        self.0.insert(key, Setting { value, span });
        Some(())
    }

    pub(crate) fn set_default(&mut self, key: &str, value: &str) {
        self.0.entry(key.into()).or_insert(Setting { value: value.into(), span: Span::NOWHERE });
    }

    /// Gives the labels under `heir` what they lack of those under `parent`.
    pub(crate) fn inherit(&mut self, heir: &str, parent: &str) {
        let inherited = self.under(parent).map(|(key, setting)| (Text::from(heir) + key, setting.clone()));
        self.fill_from(Labels(inherited.collect()));
    }

    pub(crate) fn only(&self, keys: &[&str]) -> Labels {
        Labels(keys.iter().filter_map(|key| Some(((*key).into(), self.get(key)?.clone()))).collect())
    }

    /// The words of a label that is a list.
    pub(crate) fn words(&self, key: &str) -> impl Iterator<Item = &str> {
        self.text(key).into_iter().flat_map(|list| list.split([',', ' '])).filter(|word| !word.is_empty())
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

pub(crate) fn find_spec(owner: Owner, key: &str) -> Option<&'static Spec> {
    let parts: Vec<&str> = key.split('.').collect();
    LABELS.iter().find(|spec| spec.owner == owner && matches(&spec.pattern.split('.').collect::<Vec<_>>(), &parts))
}

fn matches(pattern: &[&str], parts: &[&str]) -> bool {
    match (pattern, parts) {
        (["TARGET" | "KEY", pattern @ ..], _) => (1..=parts.len()).any(|taken| matches(pattern, &parts[taken..])),
        ([expected, pattern @ ..], [part, parts @ ..]) => {
            let fits = match *expected {
                "PROBE" => PROBES.contains(part),
                "PORT" => part.parse::<u16>().is_ok_and(|port| port.to_string() == *part),
                "KIND" => part.starts_with(|c: char| c.is_ascii_uppercase()),
                _ => expected == part,
            };
            fits && matches(pattern, parts)
        }
        _ => pattern.is_empty() && parts.is_empty(),
    }
}

fn bad_value(label: &Label, expected: &str) -> Diagnostic {
    Diagnostic::error("bad-label", format!("`{}` must be {expected}", shown_name(label)))
        .at(label.value.span.or(label.name.span), "")
}

/// After a `:` in place of `=`, the name holds the value too, which may be secret.
fn shown_name(label: &Label) -> &str {
    label.name.value.split([':', ' ']).next().unwrap_or_default()
}

fn no_effect(label: &Label) -> Diagnostic {
    let name = shown_name(label);
    let warning =
        Diagnostic::warning("unknown-label", format!("the label `{name}` has no effect")).at(label.name.span, "");
    warning.maybe_help((name != label.name.value).then(|| "in a list, write `NAME=VALUE`".into()))
}

fn unknown(label: &Label, key: &str, owner: Owner) -> Diagnostic {
    let name = shown_name(label);
    let prefix = &label.name.value[..label.name.value.len() - key.len()];
    let candidates: Vec<String> = (LABELS.iter().filter(|spec| spec.owner == owner))
        .flat_map(|spec| PROBES.map(|probe| format!("{prefix}{}", spec.pattern.replace("PROBE", probe))))
        .map(|candidate| fill_placeholders(&candidate, name))
        .filter(|candidate| candidate != name)
        .collect();
    let elsewhere = [(Owner::Service, "a service"), (Owner::Volume, "a volume")]
        .into_iter()
        .find(|(other, _)| find_spec(*other, key).is_some())
        .map(|(_, noun)| format!("this label belongs on {noun}"));
    no_effect(label).maybe_help(elsewhere.or_else(|| did_you_mean(name, candidates.iter().map(String::as_str))))
}

/// `davit.bind.TARGET` and `davit.bnid./a.b` give `davit.bind./a.b`.
fn fill_placeholders(pattern: &str, written: &str) -> String {
    let mut parts = written.splitn(pattern.split('.').count(), '.');
    let fill = |expected| parts.next().filter(|_| str::chars(expected).all(char::is_uppercase)).unwrap_or(expected);
    pattern.split('.').map(fill).collect::<Vec<_>>().join(".")
}

fn mistyped_prefix(label: &Label) -> Option<Diagnostic> {
    let (prefix, key) = shown_name(label).split_once(['.', '-', '_', '/', ':'])?;
    let meant = nearest(prefix, PREFIXES)?;
    find_spec(Owner::Service, key).or_else(|| find_spec(Owner::Volume, key))?;
    Some(no_effect(label).help(format!("did you mean `{meant}.{key}`?")))
}
