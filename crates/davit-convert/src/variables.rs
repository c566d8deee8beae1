//! Reads `x-davit.variables`.

use davit_compose::{Content, Key, Project, Service};
use davit_document::{Code, Diagnostic, Node, Report, Span, Text, Value, text};
use davit_object::names::short_hash;

use crate::labels::parse_flag;
use crate::options::Section;
use crate::value_from::RESERVED_VARIABLES;

const KEYS: &[&str] = &["command", "generate", "length"];
const USUAL_LENGTH: usize = 32;

#[derive(Clone)]
pub struct Variable {
    pub name: Text,
    pub span: Span,
    pub source: VariableSource,
    /// What the environment or `.env` has for it, as Docker would see it.
    pub given: Option<Text>,
}

#[derive(Clone)]
pub enum VariableSource {
    Command(Vec<Text>),
    Generate { length: usize },
}

pub fn variables(project: &Project, report: &mut Report) -> Vec<Variable> {
    let all = project.extensions.dig(&["x-davit", "variables"]);
    let names = Vec::from_iter(all.entries().map(|(name, _)| name));
    Section::open(all, "variables", &names, Diagnostic::error, report);
    let read = |(name, node): (&str, &Node)| {
        let is_legal = !name.starts_with(|c: char| c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_reserved = name.starts_with("COMPOSE_") || RESERVED_VARIABLES.iter().any(|(own, _)| *own == name);
        if name.is_empty() || !is_legal || is_reserved {
            let error = Diagnostic::error(Code::BadValue, "`variables` cannot set a variable of this name");
            report.add(
                error
                    .at(node.key_span, "")
                    .help("use letters, digits and `_`, and no name of Compose's or davit's own"),
            );
            return None;
        }
        let given = project.variables.get(name).filter(|value| !value.is_empty()).cloned();
        Some(Variable { name: name.into(), span: node.key_span, source: source(name, node, report)?, given })
    };
    all.entries().filter_map(read).collect()
}

fn source(name: &str, node: &Node, report: &mut Report) -> Option<VariableSource> {
    let known = report.diagnostics.len();
    let mut section = Section::open(node, name, KEYS, Diagnostic::error, report);
    let word = |word: &Node| word.as_str().map(Text::from).or(word.as_int().map(|number| text!("{number}")));
    let words = |node: &Node| match &node.value {
        Value::List(words) => words.iter().map(word).collect(),
        _ => Some(Vec::from_iter(davit_compose::split_command(node.as_str()?)?.into_iter().map(Text::from))),
    };
    let expected = "a program with its arguments, and no line of shell";
    let command = section.read("command", expected, |node| words(node).filter(|words| !words.is_empty()));
    let number = |node: &Node| node.as_int().or(node.text().parse().ok())?.try_into().ok();
    let length =
        section.read("length", "a number from 16 to 1024", |node| number(node).filter(|own| (16..=1024).contains(own)));
    match (command, section.flag("generate"), length) {
        (Some(words), None | Some(false), None) => return Some(VariableSource::Command(words)),
        (None, Some(true), _) => return Some(VariableSource::Generate { length: length.unwrap_or(USUAL_LENGTH) }),
        // An environment's file may hand the variable back to `.env`.
        (None, Some(false), _) => {}
        _ if report.diagnostics.len() > known => {}
        _ => {
            let error =
                Diagnostic::error(Code::BadValue, format!("`{name}` needs either `generate: true` or a `command`"));
            report.add(error.at(node.key_span, ""));
        }
    }
    None
}

fn holds(node: &Node, text: &str) -> bool {
    node.text().contains(text) || node.children().any(|child| holds(child, text))
}

impl Variable {
    /// It stands for the value until that is known, and shows where the value goes.
    pub fn placeholder(&self) -> Text {
        text!("unknown{}value", short_hash(&self.name))
    }

    /// `project` has been loaded with the placeholder. So it is for the next two.
    pub fn is_read_by_singleton(&self, project: &Project) -> bool {
        let is_singleton = |service: &&Service| {
            let mut labels = service.labels.iter().filter(|label| label.name.value.ends_with(".singleton"));
            labels.any(|label| parse_flag(&label.value.value) == Some(true))
        };
        let placeholder = self.placeholder();
        project.services.iter().filter(is_singleton).any(|service| {
            let files = [(&service.secrets, &project.secrets), (&service.configs, &project.configs)];
            let files =
                files.into_iter().flat_map(|(mounts, all)| mounts.iter().filter_map(|own| all.get(&own.source)));
            let contents = files.filter_map(|file| match &file.content.as_ref()?.value {
                Content::Text(text) => Some(text),
                _ => None,
            });
            let words = service.entrypoint.iter().chain(&service.command).flatten().map(|word| &word.value);
            let values = service.environment.iter().filter_map(|variable| variable.value.as_ref());
            values.chain(words).chain(contents).any(|text| text.contains(placeholder.as_str()))
        })
    }

    pub fn is_read_by_build(&self, project: &Project) -> bool {
        let (placeholder, mut builds) =
            (self.placeholder(), project.services.iter().map(|own| own.keys.get(Key::Build)));
        let is_secret = project.secrets.values().any(|secret| secret.keys.get(Key::Environment).text() == self.name);
        builds.any(|build| holds(build, &placeholder) || (is_secret && !build.get(Key::Secrets).is_blank()))
    }

    pub fn opens_backups(&self, project: &Project) -> bool {
        holds(project.extensions.dig(&["x-davit", "backup"]), &self.placeholder())
    }
}
