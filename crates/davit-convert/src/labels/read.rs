//! Reads labels as they are written, and reports those that davit cannot use.

use davit_compose::Label as Written;
use davit_document::{Code, Diagnostic, Report, did_you_mean, nearest};
use davit_object::names::is_metadata_key;

use super::kompose::{self, FromKompose};
use super::set::{Labels, Setting};
use super::table::{Label, PROBES, ServiceLabel, VolumeLabel};

const PREFIXES: [&str; 2] = ["davit", "k8ify"];

/// Whether the label is meant for davit rather than for the container.
pub(crate) fn is_setting(written: &Written) -> bool {
    own_key(&written.name.value).is_some()
}

/// The name without `davit.` or `k8ify.`, if it has one of them.
pub(crate) fn own_key(name: &str) -> Option<&str> {
    name.split_once('.').filter(|(prefix, _)| PREFIXES.contains(prefix)).map(|(_, key)| key)
}

/// `service` is the one that may silence the warnings.
pub(crate) fn read<L: FromKompose>(written: &[Written], service: Option<&str>, report: &mut Report) -> Labels<L> {
    let (mut own, mut of_kompose) = (Labels::default(), Labels::default());
    for written in written {
        let (name, value) = (&written.name.value, &written.value.value);
        let mut warning = None;
        if let Some(key) = own_key(name) {
            match find::<L>(key) {
                Some((label, argument)) => add(&mut own, (label, &argument), value, written, report),
                None => warning = Some(unknown::<L>(written, key)),
            }
        } else if let Some(key) = name.strip_prefix("kompose.") {
            match L::from_kompose(key, value) {
                Some(Ok(all)) => {
                    all.iter().for_each(|(label, value)| add(&mut of_kompose, (*label, ""), value, written, report))
                }
                Some(Err(expected)) => report.add(bad_value(written, expected)),
                None => warning = Some(no_effect(written).help(kompose::advice(key))),
            }
        } else {
            warning = mistyped_prefix(written);
        }
        warning.into_iter().for_each(|warning| report.add(service.into_iter().fold(warning, Diagnostic::about)));
    }
    L::add_kompose_defaults(&mut of_kompose);
    own.fill_from(&of_kompose);
    own
}

fn add<L: Label>(labels: &mut Labels<L>, key: (L, &str), value: &str, written: &Written, report: &mut Report) {
    let (spec, span) = (key.0.spec(), written.name.span);
    let Some(value) = spec.value.normal(value) else { return report.add(bad_value(written, &spec.value.describe())) };
    let annotation =
        written.name.value.split_once("annotations.").filter(|_| spec.patterns[0].ends_with("annotations.KEY"));
    if annotation.is_some_and(|(_, name)| !is_metadata_key(name)) {
        let error = Diagnostic::error(Code::BadLabel, "Kubernetes does not allow this name for an annotation");
        let help = "use at most 63 letters, digits, `-`, `_` and `.`, after an optional `domain/`";
        report.add(error.at(span, "").help(help));
    }
    if let Some(other) = labels.insert(key, Setting { value: value.clone(), span }).filter(|other| other.value != value)
    {
        let message =
            format!("the label `{}` is set twice, in two spellings and with different values", shown_name(written));
        report.add(
            Diagnostic::error(Code::LabelConflict, message).also(other.span, "").at(span, "").help("keep one of them"),
        );
    }
}

/// The label that a name without its prefix stands for, and its argument.
pub(crate) fn find<L: Label>(key: &str) -> Option<(L, String)> {
    let parts: Vec<&str> = key.split('.').collect();
    let mut patterns = L::TABLE.iter().flat_map(|spec| spec.patterns.iter().map(move |pattern| (spec.label, pattern)));
    patterns
        .find_map(|(label, pattern)| Some((label, arguments(&Vec::from_iter(pattern.split('.')), &parts)?.join("."))))
}

/// The parts that stand where the pattern has capitals. None if they do not fit it.
fn arguments<'a>(pattern: &[&str], parts: &[&'a str]) -> Option<Vec<&'a str>> {
    let Some((expected, pattern)) = pattern.split_first() else { return parts.is_empty().then(Vec::new) };
    let first = parts.first()?;
    let take = |count: usize| Some([&parts[..count], &arguments(pattern, &parts[count..])?].concat());
    match *expected {
        "TARGET" | "KEY" => (1..=parts.len()).find_map(take),
        "PROBE" if PROBES.contains(first) => take(1),
        "PORT" if first.parse::<u16>().is_ok_and(|port| port.to_string() == *first) => take(1),
        "KIND" if first.starts_with(|c: char| c.is_ascii_uppercase()) => take(1),
        "PROBE" | "PORT" | "KIND" => None,
        word if word == *first => arguments(pattern, &parts[1..]),
        _ => None,
    }
}

fn bad_value(written: &Written, expected: &str) -> Diagnostic {
    Diagnostic::error(Code::BadLabel, format!("`{}` must be {expected}", shown_name(written)))
        .at(written.value.span.or(written.name.span), "")
}

/// After a `:` in place of `=`, the name holds the value too, which may be secret.
fn shown_name(written: &Written) -> &str {
    written.name.value.split([':', ' ']).next().unwrap_or_default()
}

fn no_effect(written: &Written) -> Diagnostic {
    let name = shown_name(written);
    Diagnostic::warning(Code::UnknownLabel, format!("the label `{name}` has no effect"))
        .at(written.name.span, "")
        .maybe_help((name != written.name.value).then(|| "in a list, write `NAME=VALUE`".into()))
}

/// What a label of this name belongs on, if davit has one.
fn home_of(key: &str) -> Option<&'static str> {
    find::<ServiceLabel>(key).map(|_| "a service").or_else(|| find::<VolumeLabel>(key).map(|_| "a volume"))
}

fn unknown<L: Label>(written: &Written, key: &str) -> Diagnostic {
    let name = shown_name(written);
    let prefix = &written.name.value[..written.name.value.len() - key.len()];
    let candidates: Vec<String> = (L::TABLE.iter().flat_map(|spec| spec.patterns))
        .flat_map(|pattern| PROBES.map(|probe| format!("{prefix}{}", pattern.replace("PROBE", probe))))
        .map(|candidate| fill_placeholders(&candidate, name))
        .filter(|candidate| candidate != name)
        .collect();
    let elsewhere = home_of(key).map(|home| format!("this label belongs on {home}"));
    no_effect(written).maybe_help(elsewhere.or_else(|| did_you_mean(name, candidates.iter().map(String::as_str))))
}

/// `davit.bind.TARGET` and `davit.bnid./a.b` give `davit.bind./a.b`.
fn fill_placeholders(pattern: &str, written: &str) -> String {
    let mut parts = written.splitn(pattern.split('.').count(), '.');
    let fill = |expected| parts.next().filter(|_| str::chars(expected).all(char::is_uppercase)).unwrap_or(expected);
    pattern.split('.').map(fill).collect::<Vec<_>>().join(".")
}

fn mistyped_prefix(written: &Written) -> Option<Diagnostic> {
    let (prefix, key) = shown_name(written).split_once(['.', '-', '_', '/', ':'])?;
    let meant = nearest(prefix, PREFIXES)?;
    home_of(key).map(|_| no_effect(written).help(format!("did you mean `{meant}.{key}`?")))
}
