//! Runs the program that a service's `converter` label names, and takes its objects in place of davit's.

use std::process::Command;

use davit_blocks::Object;
use davit_blocks::names::is_dns_name;
use davit_document::{Diagnostic, Node, Text, parse_apart, run_program};

use super::Builder;
use super::metadata::labelled_annotations;
use crate::Converters;
use crate::plan::Member;
use crate::references::RESERVED_VARIABLES;

/// How much of a program's output a message quotes.
const LINES_SHOWN: usize = 20;

impl Builder<'_> {
    pub(super) fn converter(&mut self, member: &Member) {
        let Some(label) = member.labels.get("converter") else { return };
        let limit = match self.plan.options.converters {
            Converters::Run { limit } if !self.report.has_errors() => limit,
            Converters::Run { .. } | Converters::Skip => return,
            Converters::Refuse => {
                let error = Diagnostic::error(
                    "exec-not-allowed",
                    format!("`{}` is converted by a program, which davit may not run", member.key()),
                );
                return self
                    .report
                    .add(error.at(label.span, "").help("if you trust this Compose file, pass `--allow-exec`"));
            }
        };
        let failure = |cause: String| {
            Diagnostic::error("converter-failed", format!("the converter of `{}` {cause}", member.key()))
                .at(label.span, "")
        };
        let output = match run_program(self.converter_command(member, &label.value), limit) {
            Ok(output) => output,
            Err(error) => return self.report.add(failure(format!("cannot be run: {error}"))),
        };
        let objects = output.failure.is_none().then(|| read_objects(&output.stdout)).flatten();
        // Standard output may be a Secret, so it is quoted only when it is all that there is to go by.
        let is_telling = objects.is_none() && output.stderr.trim().is_empty() && !output.stdout.contains("Secret");
        let printed = self.quoted(member, if is_telling { &output.stdout } else { &output.stderr });
        let Some(objects) = objects else {
            let cause = output.failure.unwrap_or(
                "did not print Kubernetes objects, each with `apiVersion`, `kind` and a legal `metadata.name`".into(),
            );
            return self.report.add(failure(cause).maybe_help(printed));
        };
        if let Some(printed) = printed {
            self.report.add(
                member
                    .note("converter-output", format!("the converter of `{}` had something to say", member.key()))
                    .help(printed),
            );
        }
        objects.into_iter().for_each(|body| self.adopt(member, body));
    }

    fn converter_command(&self, member: &Member, program: &str) -> Command {
        let project = self.plan.project;
        let mut command =
            if program.contains('/') { Command::new(project.folder.join(program)) } else { Command::new(program) };
        let variables = project
            .variables
            .iter()
            .filter(|(name, _)| !RESERVED_VARIABLES.iter().any(|(reserved, _)| name == reserved));
        command
            .current_dir(&project.folder)
            .envs(variables.map(|(name, value)| (name.as_str(), value.as_str())))
            .arg(member.identity.name.as_str());
        for (key, setting) in member.labels.under("converter.") {
            command.arg(format!("--{key}")).arg(setting.value.as_str());
        }
        command
    }

    /// The end of `text`, without the values that the program was given as secrets.
    fn quoted(&self, member: &Member, text: &str) -> Option<String> {
        let options = member.labels.under("converter.").map(|(key, setting)| (key, &setting.value));
        let variables = self.plan.project.variables.iter().map(|(name, value)| (name.as_str(), value));
        let mut secrets: Vec<&Text> = options
            .chain(variables)
            .filter(|(name, value)| davit_document::is_telltale(name) && value.len() > 3)
            .map(|(_, value)| value)
            .collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let masked =
            secrets.into_iter().fold(text.trim().to_owned(), |text, secret| text.replace(secret.as_str(), "***"));
        let lines: Vec<&str> = masked.lines().map(|line| &line[..line.floor_char_boundary(500)]).collect();
        (!lines.is_empty())
            .then(|| format!("it printed:\n{}", lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n")))
    }

    fn adopt(&mut self, member: &Member, mut body: Node) {
        let annotations = labelled_annotations(&member.labels, body.get("kind").text());
        let metadata = body.branch("metadata");
        for (field, mut ours) in [("labels", member.identity.labels.clone()), ("annotations", annotations)] {
            if !ours.is_empty() && (self.plan.style.annotates_all || metadata.get(field).is_blank()) {
                ours.extend(metadata.get(field).clone().into_map());
                metadata.set(field, ours);
            }
        }
        if metadata.get("namespace").is_null() {
            metadata.set("namespace", self.plan.naming.namespace());
        }
        self.objects
            .add(Object { body: body.at(member.identity.span), singleton: member.identity.singleton }, self.report);
    }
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
