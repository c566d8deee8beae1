//! Runs the loading stages in Compose's order.

use std::path::{Path, PathBuf};

use davit_document::{Diagnostic, Disk, Map, Node, Report, Span, Text};

use crate::expand::Expansion;
use crate::schema::{FILE, Shape};
use crate::variables::{Expander, Variables};
use crate::{Project, complete, conceal, consistency, json, merge, typed};

/// What the command line says about loading.
#[derive(Default)]
pub struct Options {
    /// Empty to find them as Compose does; `-` is standard input.
    pub files: Vec<PathBuf>,
    pub env_files: Vec<PathBuf>,
    pub profiles: Vec<String>,
    pub project_name: Option<String>,
    /// Picks `compose.ENVIRONMENT.yaml` in place of the override file.
    pub environment: Option<String>,
    /// The process environment.
    pub variables: Vec<(String, String)>,
}

/// The merged files in long syntax.
pub struct Model {
    root: Node,
    scope: Scope,
}

impl Model {
    /// What `docker compose config --format json` prints.
    pub fn to_json(&self) -> String {
        json::print(&self.root)
    }

    pub fn into_project(self, report: &mut Report) -> Project {
        typed::project(self.root, self.scope, report)
    }
}

/// The project or an included one.
pub(crate) struct Scope {
    pub(crate) folder: PathBuf,
    pub(crate) variables: Variables,
}

pub(crate) struct Loader<'a> {
    pub(crate) disk: &'a Disk,
    pub(crate) report: &'a mut Report,
    pub(crate) expander: Expander,
    /// The first file of each `include` that is being loaded.
    pub(crate) including: Vec<PathBuf>,
    /// Whether a whole file is missing, so that checks across files would only mislead.
    pub(crate) incomplete: bool,
    range_ports: usize,
}

/// Loads a project. A model that comes with errors lacks the faulty values and serves only to find more errors.
pub fn load(options: &Options, disk: &Disk, report: &mut Report) -> Option<Model> {
    let mut loader = Loader {
        disk,
        report,
        expander: Expander::default(),
        including: Vec::new(),
        incomplete: false,
        range_ports: 0,
    };
    let (files, mut scope) = loader.discover(options)?;
    loader.including.extend(files.first().cloned());
    let documents: Vec<Node> = files.iter().flat_map(|file| loader.read(file, Span::NOWHERE)).collect();
    let name = loader.project_name(options, &documents, &scope);
    scope.variables.insert("COMPOSE_PROJECT_NAME".into(), name.clone());
    let mut root = loader.layers(documents, &scope);
    if loader.incomplete {
        return None;
    }
    complete::check(&mut root, loader.report);
    complete::project(&mut root, &name, &scope);
    let profiles = match (&options.profiles[..], scope.variables.get("COMPOSE_PROFILES")) {
        ([], Some(list)) => list.split(',').map(str::trim).collect(),
        (named, _) => named.iter().map(String::as_str).collect::<Vec<_>>(),
    };
    let disabled = complete::take_disabled(&mut root, &profiles);
    consistency::check(&root, &disabled, loader.report);
    loader.read_env_files(&mut root, &scope);
    complete::drop_unused(&mut root);
    Some(Model { root, scope })
}

impl Loader<'_> {
    /// The documents of a file, as written.
    pub(crate) fn read(&mut self, path: &Path, named_at: Span) -> Vec<Node> {
        let file = self.disk.open(path, named_at, self.report);
        let Some((file, mut documents)) = file.and_then(|file| Some((file, davit_document::parse(file, self.report)?)))
        else {
            self.incomplete = true;
            return Vec::new();
        };
        documents.retain(|document| !document.is_null());
        if let Some(stray) = documents.iter().find(|document| document.as_map().is_none()) {
            let error =
                Diagnostic::error("wrong-type", format!("a Compose file is a map, but this is {}", stray.describe()));
            self.report.add(error.at(stray.span, "").help("start the file with `services:`"));
            self.incomplete = true;
            return Vec::new();
        }
        documents.iter().for_each(|document| conceal::secrets_in(document, &mut self.report.sources));
        self.report.sources.disclose(file);
        documents
    }

    /// Merges documents in order, with what they include and extend.
    pub(crate) fn layers(&mut self, documents: Vec<Node>, scope: &Scope) -> Node {
        let mut root = Node::from(Map::new());
        for mut document in documents {
            self.prepare(&mut document, &scope.folder, scope);
            self.include(&mut document, scope);
            self.extend_services(&mut document, scope);
            merge::merge(&mut root, document, &FILE);
        }
        merge::apply_tags(&mut root);
        root
    }

    /// Interpolates a document and rewrites it in long syntax.
    pub(crate) fn prepare(&mut self, document: &mut Node, base: &Path, scope: &Scope) {
        self.expander.tree(document, &scope.variables, self.report);
        self.expand("", document, &FILE, base, scope).other_paths(document);
    }

    pub(crate) fn expand<'e>(
        &'e mut self,
        key: &str,
        node: &mut Node,
        shape: &Shape,
        base: &'e Path,
        scope: &'e Scope,
    ) -> Expansion<'e> {
        let home = scope.variables.get("HOME").map(Text::as_str);
        let mut expansion = Expansion { base, home, range_ports: &mut self.range_ports, report: self.report };
        expansion.node(key, node, shape);
        expansion
    }

    fn project_name(&mut self, options: &Options, documents: &[Node], scope: &Scope) -> Text {
        let variable = scope.variables.get("COMPOSE_PROJECT_NAME").map(Text::as_str);
        let given = options.project_name.as_deref().or(variable).filter(|name| !name.is_empty());
        let mut written =
            documents.iter().rev().find_map(|document| document.get("name").present()).cloned().unwrap_or_default();
        // Its faults are reported with those of the rest of the file.
        Expander::default().tree(&mut written, &scope.variables, &mut Report::default());
        let folder = scope.folder.file_name().unwrap_or_default().to_string_lossy();
        let name = [given.unwrap_or_default(), written.text(), &folder]
            .into_iter()
            .map(normal_name)
            .find(|name| !name.is_empty());
        if name.is_none() || given.is_some_and(|given| Some(given) != name.as_deref()) {
            let error =
                Diagnostic::error("bad-project-name", format!("`{}` cannot name a project", given.unwrap_or(&folder)));
            self.report.add(
                error.help("give a name of lower-case letters, digits, `-` and `_`, with `-p NAME` or the key `name`"),
            );
        }
        name.unwrap_or_default()
    }
}

fn normal_name(name: &str) -> Text {
    let legal = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    name.to_lowercase().chars().filter(legal).skip_while(|c| !c.is_ascii_alphanumeric()).collect()
}
