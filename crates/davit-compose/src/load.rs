//! Runs the loading stages in Compose's order.

use std::path::{Path, PathBuf};

use davit_document::{Code, Diagnostic, Disk, Located, Map, Node, Report, Span, Text, limits};

use crate::expand::Expansion;
use crate::refused::Refused;
use crate::schema::{FILE, Shape};
use crate::suggest::Suggester;
use crate::variables::{Expander, Variables};
use crate::{Key, Project, bare_keys, complete, json, merge, typed};

/// What the command line says about loading.
#[derive(Default)]
pub struct Options {
    /// Empty to find them as Compose does; `-` is standard input.
    pub files: Vec<PathBuf>,
    pub env_files: Vec<PathBuf>,
    pub profiles: Vec<String>,
    /// Services that the command names. Their profiles are active too.
    pub services: Vec<String>,
    pub project_name: Option<String>,
    /// Picks `compose.ENVIRONMENT.yaml` in place of the override file.
    pub environment: Option<String>,
    /// The process environment.
    pub variables: Vec<(String, String)>,
    /// Env files that add to it. The earliest wins.
    pub shell_env_files: Vec<PathBuf>,
    /// Secret values that beat all others of their names.
    pub supplied: Vec<(Text, Text)>,
    /// Variables that the caller defines, and that nothing else may.
    pub reserved: &'static [(&'static str, &'static str)],
    /// What these variables stand for where they are not set, whatever default the file gives.
    pub fallbacks: Vec<(&'static str, Text)>,
    /// In place of the first file's folder.
    pub project_directory: Option<PathBuf>,
    /// Whether to find the files, the folder and the name as k8ify does.
    pub like_k8ify: bool,
}

/// The merged files in long syntax.
pub struct Model {
    root: Node,
    scope: Scope,
    unmounted: Vec<Located<Text>>,
    unmounted_secrets: Map,
    unset: Vec<crate::Unset>,
    included_values: IncludedValues,
    inactive: Map,
    declared_volumes: Vec<Text>,
    name_span: Span,
    is_named_by_files: bool,
}

impl Model {
    /// What `docker compose config --format json` prints.
    pub fn to_json(&self) -> String {
        json::print(&self.root)
    }

    /// Those of the services, volumes or networks that are in use.
    pub fn names(&self, section: Key) -> Vec<Text> {
        self.root.get(section).entries().map(|(name, _)| name.into()).collect()
    }

    /// Also the inactive ones.
    pub fn profiles(&self) -> Vec<Text> {
        let services = self.root.get(Key::Services).children().chain(self.inactive.iter().map(|(_, service)| service));
        let profiles = services.flat_map(|service| service.get(Key::Profiles).items()).map(Node::text);
        std::collections::BTreeSet::from_iter(profiles).into_iter().map(Text::from).collect()
    }

    /// One for each service, as Compose names it.
    pub fn images(&self) -> Vec<Text> {
        let image = |(name, service): (&str, &Node)| match service.get(Key::Image).text() {
            "" => davit_document::text!("{}-{name}", self.root.get(Key::Name).text()),
            image => image.into(),
        };
        self.root.get(Key::Services).entries().map(image).collect()
    }

    pub fn into_project(self, report: &mut Report) -> Project {
        // The faults of a service count only once it is active.
        let unwritten = &mut Report::default();
        let inactive =
            self.inactive.into_iter().map(|(name, node)| typed::service(name, node, &report.sources, unwritten));
        let resource = |(name, node)| (name, typed::resource(node, &self.scope, &self.included_values));
        let secrets = self.unmounted_secrets.into_iter().map(resource);
        Project {
            unmounted: self.unmounted,
            unmounted_secrets: secrets.collect(),
            unset: self.unset,
            inactive: inactive.collect(),
            declared_volumes: self.declared_volumes,
            name_span: self.name_span,
            is_named_by_files: self.is_named_by_files,
            ..typed::project(self.root, self.scope, &self.included_values, report)
        }
    }
}

/// The project or an included one.
pub(crate) struct Scope {
    pub(crate) folder: PathBuf,
    pub(crate) variables: Variables,
}

/// The values of the included projects' secrets and configs, by the place that names the variable. The innermost come first.
pub(crate) type IncludedValues = Vec<(Span, Text)>;

pub(crate) struct Loader<'a> {
    pub(crate) disk: &'a Disk,
    pub(crate) report: &'a mut Report,
    pub(crate) expander: Expander,
    pub(crate) refused: Refused,
    pub(crate) suggester: Suggester,
    /// The first file of each `include` that is being loaded.
    pub(crate) including: Vec<PathBuf>,
    pub(crate) included_values: IncludedValues,
    /// Whether a whole file is missing, so that checks across files would only mislead.
    pub(crate) incomplete: bool,
    /// None once the limit is passed.
    room_for_copies: Option<usize>,
    range_ports: usize,
}

/// Loads a project. A model that comes with errors lacks the faulty values and serves only to find more errors.
pub fn load(options: &Options, disk: &Disk, report: &mut Report) -> Option<Model> {
    let mut loader = Loader {
        disk,
        report,
        expander: Expander::new(options.fallbacks.clone()),
        refused: Refused::default(),
        suggester: Suggester::default(),
        including: Vec::new(),
        included_values: Vec::new(),
        incomplete: false,
        room_for_copies: Some(limits::COPIED_BYTES),
        range_ports: 0,
    };
    let (files, mut scope) = loader.discover(options)?;
    loader.including.extend(files.first().cloned());
    let documents: Vec<Node> = files.iter().flat_map(|file| loader.read(file, Span::NOWHERE)).collect();
    let (name, name_span) = loader.project_name(options, &documents, &scope);
    let of_caller = options.variables.iter().find(|(key, _)| key == "COMPOSE_PROJECT_NAME").map(|(_, value)| value);
    let is_named_by_files = options.project_name.iter().chain(of_caller).all(|given| *given != name)
        && normal_name(&scope.folder.file_name().unwrap_or_default().to_string_lossy()) != name;
    scope.variables.0.insert("COMPOSE_PROJECT_NAME".into(), name.clone());
    let mut root = loader.layers(documents, &scope);
    if loader.incomplete {
        return None;
    }
    complete::check(&mut root, &mut loader.refused, loader.report);
    complete::project(&mut root, &name, &scope);
    let mut profiles = match (&options.profiles[..], scope.variables.get("COMPOSE_PROFILES")) {
        // An empty list names the profile "", so that `profiles: ["${PROFILE:-}"]` is on by default.
        ([], list) => list.map_or("", Text::as_str).split(',').map(str::trim).collect(),
        (named, _) => named.iter().map(String::as_str).collect::<Vec<_>>(),
    };
    let of_named =
        options.services.iter().flat_map(|name| root.get(Key::Services).get(name).get(Key::Profiles).items());
    let of_named: Vec<Text> = of_named.map(|profile| profile.text().into()).collect();
    profiles.extend(of_named.iter().map(Text::as_str));
    let disabled = complete::take_disabled(&mut root, &profiles);
    loader.check_consistency(&root, &disabled);
    loader.read_env_files(&mut root, &scope)?;
    let declared_volumes = root.get(Key::Volumes).entries().map(|(name, _)| name.into()).collect();
    let mut unmounted_secrets = root.get(Key::Secrets).clone().into_map();
    let unmounted = complete::drop_unused(&mut root);
    unmounted_secrets.retain(|name, _| root.get(Key::Secrets).get(name).is_null());
    let (unset, included_values) = (loader.expander.unset, loader.included_values);
    disk.name_outside(&scope.folder, report);
    Some(Model {
        root,
        scope,
        unmounted,
        unmounted_secrets,
        unset,
        included_values,
        name_span,
        is_named_by_files,
        declared_volumes,
        inactive: disabled,
    })
}

impl Loader<'_> {
    /// The documents of a file, as written.
    pub(crate) fn read(&mut self, path: &Path, named_at: Span) -> Vec<Node> {
        let file = self.disk.open(path, named_at, self.report);
        let Some((file, documents)) = file.and_then(|file| Some((file, davit_document::parse(file, self.report)?)))
        else {
            self.incomplete = true;
            return Vec::new();
        };
        if let Some(stray) = documents.iter().find(|document| document.as_map().is_none()) {
            let error = Diagnostic::error(
                Code::WrongType,
                format!("a Compose file must be a map, but this is {}", stray.describe()),
            );
            self.report.add(
                error
                    .at(stray.span, "")
                    .help("start the file with `services:`, and remove a `---` that has nothing after it"),
            );
            self.incomplete = true;
            return Vec::new();
        }
        documents.iter().for_each(|document| davit_document::conceal_secrets(document, &mut self.report.sources));
        self.report.sources.disclose(file);
        documents.iter().for_each(|document| bare_keys::check(document, self.report));
        documents
    }

    /// The documents of a file that another names, which it may do any number of times.
    pub(crate) fn read_named(&mut self, path: &Path, named_at: Span) -> Vec<Node> {
        let documents = self.room_for_copies.map(|_| self.read(path, named_at)).unwrap_or_default();
        let text_bytes = self.disk.metadata(path).map_or(0, |file| (file.len() as usize).min(limits::FILE_BYTES));
        let bytes = text_bytes + documents.iter().map(Node::weight).sum::<usize>();
        self.count_copy(bytes, named_at).map_or(Vec::new(), |()| documents)
    }

    /// None if that is too much, so that small files cannot multiply without bound.
    pub(crate) fn count_copy(&mut self, bytes: usize, named_at: Span) -> Option<()> {
        self.room_for_copies = self.room_for_copies?.checked_sub(bytes);
        if self.room_for_copies.is_none() {
            let limit = limits::COPIED_BYTES >> 20;
            let message = format!("`extends`, `include` and env files copy more than the limit of {limit} MiB");
            let error = Diagnostic::error(Code::LimitExceeded, message).at(named_at, "");
            self.report.add(error.help("make what many services share smaller"));
            self.incomplete = true;
        }
        self.room_for_copies.map(drop)
    }

    /// Merges documents in order, with what they include and extend.
    pub(crate) fn layers(&mut self, documents: Vec<Node>, scope: &Scope) -> Node {
        let mut root = Node::from(Map::new());
        for mut document in documents {
            self.interpolate(&mut document, scope);
            self.expand_document(&mut document, &scope.folder, scope);
            self.include(&mut document, scope);
            self.extend_services(&mut document, scope);
            merge::merge(&mut root, document, &FILE);
        }
        merge::apply_tags(&mut root);
        root
    }

    pub(crate) fn interpolate(&mut self, document: &mut Node, scope: &Scope) {
        self.expander.tree(document, &scope.variables, &mut self.refused, self.report);
    }

    /// Rewrites a document in long syntax.
    pub(crate) fn expand_document(&mut self, document: &mut Node, base: &Path, scope: &Scope) {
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
        let home = scope.variables.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" }).map(Text::as_str);
        let mut expansion = Expansion {
            base,
            home,
            range_ports: &mut self.range_ports,
            refused: &mut self.refused,
            report: self.report,
        };
        expansion.node(key, node, shape);
        expansion
    }

    fn project_name(&mut self, options: &Options, documents: &[Node], scope: &Scope) -> (Text, Span) {
        let variable = scope.variables.get("COMPOSE_PROJECT_NAME").map(Text::as_str);
        let given = options.project_name.as_deref().or(variable).filter(|name| !name.is_empty());
        let mut written =
            documents.iter().rev().find_map(|document| document.get(Key::Name).present()).cloned().unwrap_or_default();
        // Its faults are reported with those of the rest of the file.
        Expander::default().tree(&mut written, &scope.variables, &mut Refused::default(), &mut Report::default());
        let folder = scope.folder.file_name().unwrap_or_default().to_string_lossy();
        let (source, span) = match (given, written.text()) {
            (Some(given), _) => (given, Span::NOWHERE),
            (None, "") => (&*folder, Span::NOWHERE),
            (None, text) => (text, written.span),
        };
        let name = normal_name(source);
        if name.is_empty() || given.is_some_and(|given| given != name) {
            let error = Diagnostic::error(Code::BadProjectName, format!("`{source}` is not a valid project name"));
            let help = "give a name of lower-case letters, digits, `-` and `_`, with `-p NAME` or the key `name`";
            self.report.add(error.at(span, "").help(help));
        }
        (name, if given.is_some() { Span::NOWHERE } else { written.span })
    }
}

fn normal_name(name: &str) -> Text {
    let legal = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    name.to_lowercase().chars().filter(legal).skip_while(|c| !c.is_ascii_alphanumeric()).collect()
}
