//! Runs the program that a service's `converter` label names, and takes its objects in place of davit's.

use std::process::Command;

use davit_compose::Key;
use davit_document::{Code, Diagnostic, Node, Report, Text, parse_apart, run_program};
use davit_object::names::is_dns_name;
use davit_object::{Object, Owner};

use super::metadata::labelled_annotations;
use crate::labels::ServiceLabel as Label;
use crate::options::Converters;
use crate::plan::{Plan, Service};
use crate::value_from::RESERVED_VARIABLES;

/// How much of a program's output a message quotes.
const LINES_SHOWN: usize = 20;

pub(super) fn objects(plan: &Plan, service: &Service, report: &mut Report) -> Vec<Object> {
    if let Some(overrides) = service.get(Key::XDavit).present() {
        let error = Diagnostic::error(
            Code::OverrideMisses,
            "`x-davit` has no effect on a service with a converter, which writes all of its objects",
        );
        report.add(error.at(overrides.key_span, ""));
    }
    let bodies = run(plan, service, report).unwrap_or_else(|error| {
        report.add(*error);
        Vec::new()
    });
    bodies.into_iter().map(|body| adopt(plan, service, body)).collect()
}

fn run(plan: &Plan, service: &Service, report: &mut Report) -> Result<Vec<Node>, Box<Diagnostic>> {
    let place = service.labels.span(Label::Converter);
    let limit = match plan.options.converters {
        Converters::Run { limit } if !report.has_errors() => limit,
        Converters::Run { .. } | Converters::Skip => return Ok(Vec::new()),
        Converters::Refuse => {
            let message =
                format!("service `{}` has a converter, and davit runs programs only if you allow it", service.name());
            let error = Diagnostic::error(Code::ExecNotAllowed, message).at(place, "");
            return Err(error.help("if you trust this Compose file, pass `--allow-exec`").into());
        }
    };
    let failure = |cause: String| {
        Diagnostic::error(Code::ConverterFailed, format!("the converter of `{}` {cause}", service.name())).at(place, "")
    };
    let output =
        run_program(command(plan, service), limit).map_err(|error| failure(format!("cannot be run: {error}")))?;
    let objects = output.failure.is_none().then(|| read_objects(&output.stdout)).flatten();
    // Standard output may be a Secret, so it is quoted only when it is all that there is to go by.
    let is_telling = objects.is_none() && output.stderr.trim().is_empty() && !output.stdout.contains("Secret");
    let printed = quoted(plan, service, if is_telling { &output.stdout } else { &output.stderr });
    let Some(objects) = objects else {
        let cause = output.failure.unwrap_or(
            "did not print Kubernetes objects, each with `apiVersion`, `kind` and a legal `metadata.name`".into(),
        );
        return Err(failure(cause).maybe_help(printed).into());
    };
    if let Some(printed) = printed {
        report.add(
            service
                .note(Code::ConverterOutput, format!("the converter of `{}` wrote to standard error", service.name()))
                .help(printed),
        );
    }
    Ok(objects)
}

fn command(plan: &Plan, service: &Service) -> Command {
    let (project, program) = (plan.project, service.labels.text(Label::Converter).unwrap_or_default());
    let mut command =
        if program.contains('/') { Command::new(project.folder.join(program)) } else { Command::new(program) };
    let variables =
        project.variables.iter().filter(|(name, _)| !RESERVED_VARIABLES.iter().any(|(reserved, _)| name == reserved));
    command
        .current_dir(&project.folder)
        .envs(variables.map(|(name, value)| (name.as_str(), value.as_str())))
        .arg(service.identity.name.as_str());
    for (key, setting) in service.labels.each(Label::ConverterArgument) {
        command.arg(format!("--{key}")).arg(setting.value.as_str());
    }
    command
}

/// The end of `text`, without the values that the program was given as secrets.
fn quoted(plan: &Plan, service: &Service, text: &str) -> Option<String> {
    let options = service.labels.each(Label::ConverterArgument).map(|(key, setting)| (key, &setting.value));
    let variables = plan.project.variables.iter().map(|(name, value)| (name.as_str(), value));
    let mut secrets: Vec<&Text> = options
        .chain(variables)
        .filter(|(name, value)| davit_document::is_telltale(name) && value.len() > 3)
        .map(|(_, value)| value)
        .collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let masked = secrets.into_iter().fold(text.trim().to_owned(), |text, secret| text.replace(secret.as_str(), "***"));
    let lines: Vec<&str> = masked.lines().map(|line| &line[..line.floor_char_boundary(500)]).collect();
    (!lines.is_empty()).then(|| format!("it printed:\n{}", lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n")))
}

fn adopt(plan: &Plan, service: &Service, mut body: Node) -> Object {
    let annotations = labelled_annotations(service, body.get("kind").text());
    let metadata = body.branch("metadata");
    for (field, mut ours) in [("labels", service.identity.labels.clone()), ("annotations", annotations)] {
        if !ours.is_empty() && (plan.style.annotates_all || metadata.get(field).is_blank()) {
            ours.extend(metadata.get(field).clone().into_map());
            metadata.set(field, ours);
        }
    }
    if metadata.get("namespace").is_null() {
        metadata.set("namespace", plan.naming.namespace());
    }
    let mut object = Object::recognize(body.at(service.identity.span), Owner::Converter(service.name().into()));
    object.is_singleton = service.is_singleton();
    object
}

fn read_objects(text: &str) -> Option<Vec<Node>> {
    let documents = parse_apart(text.into())?.into_iter().filter(|document| !document.is_null());
    let unlist = |document: Node| {
        if document.get("kind").text() == "List" { document.get("items").items().to_vec() } else { vec![document] }
    };
    let objects: Vec<Node> = documents.flat_map(unlist).collect();
    let is_object = |body: &Node| {
        let kind = body.get("kind").text();
        let is_map =
            |field: &str| matches!(body.dig(&["metadata", field]), node if node.is_null() || node.as_map().is_some());
        !body.get("apiVersion").text().is_empty()
            && !kind.is_empty()
            && kind.chars().all(|c| c.is_ascii_alphanumeric())
            && is_dns_name(&body.dig(&["metadata", "name"]).text().replace(':', "-"))
            && is_map("labels")
            && is_map("annotations")
    };
    (!objects.is_empty() && objects.iter().all(is_object)).then_some(objects)
}
