//! Finds the files of a project, its folder and its variables.

use std::path::{Path, PathBuf};

use davit_document::{Code, Diagnostic, Disk, Span, Text, quoted_list};

use crate::load::{Loader, Options, Scope};
use crate::variables::Variables;

const NAMES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const OVERRIDES: [&str; 4] =
    ["compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml"];
const STANDARD_STEMS: [&str; 2] = ["compose", "docker-compose"];

impl Loader<'_> {
    pub(crate) fn discover(&mut self, options: &Options) -> Option<(Vec<PathBuf>, Scope)> {
        let mut variables =
            Variables(options.variables.iter().map(|(name, value)| (name.into(), value.into())).collect());
        variables.0.iter().for_each(|(name, value)| self.report.sources.secrets.note(name, value));
        for (name, value) in &options.supplied {
            self.report.sources.secrets.mark(name, value);
            variables.0.insert(name.clone(), value.clone());
        }
        for file in &options.shell_env_files {
            self.add_variables(&[(self.disk.absolute(file), Span::NOWHERE)], Path::new(""), &mut variables);
        }
        for (name, value) in options.reserved {
            if variables.0.insert((*name).into(), (*value).into()).is_some() {
                let error = Diagnostic::error(
                    Code::VariableReserved,
                    format!("the variable `{name}` is set, but davit defines it"),
                );
                self.report.add(error.help("unset it"));
            }
        }
        if let Some(folder) = options.project_directory.as_ref().map(|folder| self.disk.absolute(folder))
            && !self.disk.metadata(&folder).is_ok_and(|found| found.is_dir())
        {
            let message = format!("`--project-directory` names `{}`, which is not a folder", self.disk.name(&folder));
            self.report.add(Diagnostic::error(Code::FileUnreadable, message));
            return None;
        }
        if options.like_k8ify {
            self.discover_like_k8ify(options, variables)
        } else {
            self.discover_like_compose(options, variables)
        }
    }

    fn discover_like_compose(&mut self, options: &Options, mut variables: Variables) -> Option<(Vec<PathBuf>, Scope)> {
        let given = options.project_directory.as_ref().map(|folder| self.disk.absolute(folder));
        let here = given.clone().unwrap_or(self.disk.working_dir().to_owned());
        let mut files: Vec<PathBuf> = options.files.iter().map(|file| self.named_file(file)).collect();
        let mut env_files: Vec<(PathBuf, Span)> = match (&options.env_files[..], variables.get("COMPOSE_ENV_FILES")) {
            ([], Some(list)) => {
                list.split(',').filter(|file| !file.is_empty()).map(|file| (file.into(), Span::NOWHERE)).collect()
            }
            (named, _) => named.iter().map(|file| (file.clone(), Span::NOWHERE)).collect(),
        };
        env_files.iter_mut().for_each(|(file, _)| *file = self.disk.absolute(file));
        // `.env` is read before the files are known, since it may name them.
        let first_folder = given.as_deref().or(folder_of(&files)).unwrap_or(&here).to_owned();
        self.add_variables(&env_files, &first_folder, &mut variables);
        if files.is_empty() {
            files = self.listed_files(&variables);
        }
        let discovered = files.is_empty();
        if discovered {
            files.push(self.nearest_project(&here, options.environment.as_deref())?);
        }
        let folder = given.as_deref().or(folder_of(&files)).unwrap_or(&here).to_owned();
        if env_files.is_empty() && folder != first_folder {
            self.add_variables(&[], &folder, &mut variables);
        }
        match &options.environment {
            Some(environment) => files = self.with_environment(files, environment, &here),
            None if discovered => files.extend(self.first_of(folder_of(&files).unwrap_or(&here), OVERRIDES)),
            None => {}
        }
        Some((files, Scope { folder, variables }))
    }

    /// Adds what `variables` lacks from the named env files or, without any, from the folder's `.env`.
    pub(crate) fn add_variables(&mut self, named: &[(PathBuf, Span)], folder: &Path, variables: &mut Variables) {
        let default = [(folder.join(".env"), Span::NOWHERE)];
        let disabled = variables
            .get("COMPOSE_DISABLE_ENV_FILE")
            .is_some_and(|value| ["1", "t", "true"].contains(&value.to_lowercase().as_str()));
        let files =
            if named.is_empty() && !disabled && self.disk.is_file(&default[0].0) { &default[..] } else { named };
        let mut values = davit_document::Map::new();
        for (path, named_at) in files {
            if let Some(file) = self.disk.open(path, *named_at, self.report) {
                self.expander.env_file(
                    file,
                    false,
                    &|name| variables.get(name).map(Text::as_str),
                    &mut values,
                    self.report,
                );
            }
        }
        for (name, value) in values {
            if variables.get(&name).is_none() {
                variables.0.insert(name, value.text().into());
            }
        }
    }

    /// Those of `COMPOSE_FILE`.
    pub(crate) fn listed_files(&self, variables: &Variables) -> Vec<PathBuf> {
        let set = |name: &str| variables.get(name).filter(|text| !text.is_empty()).map(Text::as_str);
        let separator = set("COMPOSE_PATH_SEPARATOR").unwrap_or(if cfg!(windows) { ";" } else { ":" });
        set("COMPOSE_FILE")
            .into_iter()
            .flat_map(|list| list.split(separator))
            .map(|file| self.named_file(Path::new(file)))
            .collect()
    }

    pub(crate) fn named_file(&self, path: &Path) -> PathBuf {
        if path == Path::new("-") { path.into() } else { self.disk.absolute(path) }
    }

    fn nearest_project(&mut self, here: &Path, environment: Option<&str>) -> Option<PathBuf> {
        let found = here.ancestors().find_map(|folder| self.first_of(folder, NAMES));
        // A project that is only ever deployed may have nothing but its environments' files.
        let is_for_environment =
            |path: &PathBuf| environment.is_some() && environment_of(path, &STANDARD_STEMS) == environment;
        let found = found.or_else(|| self.disk.list(here).ok()?.into_iter().find(is_for_environment));
        if found.is_none() {
            let error = Diagnostic::error(Code::NoComposeFile, "there is no Compose file in this folder or above it");
            self.report.add(error.help(format!("name one with `-f FILE`; davit looked for {}", quoted_list(NAMES))));
        }
        found
    }

    fn first_of(&mut self, folder: &Path, names: [&str; 4]) -> Option<PathBuf> {
        let found: Vec<&str> = names.into_iter().filter(|name| self.disk.is_file(&folder.join(name))).collect();
        if let [used, ignored @ ..] = &found[..]
            && !ignored.is_empty()
        {
            let message = format!("`{used}` is used and {} is not, as in Compose", quoted_list(ignored));
            self.report
                .add(Diagnostic::warning(Code::SeveralComposeFiles, message).help("remove one, or choose with `-f`"));
        }
        found.first().map(|name| folder.join(name))
    }

    /// Follows each file with its sibling for `environment`.
    fn with_environment(&mut self, files: Vec<PathBuf>, environment: &str, here: &Path) -> Vec<PathBuf> {
        let (mut all, mut others, mut matched) = (Vec::new(), Vec::new(), false);
        for file in &files {
            all.push(file.clone());
            matched |= environment_of(file, &STANDARD_STEMS) == Some(environment);
            let stem = file.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
            let stems = if STANDARD_STEMS.contains(&stem) || stem == "-" { &STANDARD_STEMS[..] } else { &[stem] };
            let folder = folder_of(std::slice::from_ref(file)).unwrap_or(here);
            let mut siblings = Vec::new();
            for path in self.disk.list(folder).unwrap_or_default() {
                match environment_of(&path, stems) {
                    Some(name) if name == environment => siblings.push(path),
                    Some(name) if name != "override" => others.push(format!("`{name}` ({})", self.disk.name(&path))),
                    _ => {}
                }
            }
            if siblings.len() > 1 {
                let names = quoted_list(siblings.iter().map(|path| self.disk.name(path)));
                let error = Diagnostic::error(
                    Code::EnvironmentAmbiguous,
                    format!("there are several files for the environment `{environment}`: {names}"),
                );
                self.report.add(error.help("keep one of them"));
            }
            matched |= !siblings.is_empty();
            siblings.retain(|sibling| !files.contains(sibling) && !all.contains(sibling));
            all.append(&mut siblings);
        }
        if !matched {
            let known = if others.is_empty() { "none".into() } else { others.join(", ") };
            let warning = Diagnostic::warning(
                Code::EnvironmentUnknown,
                format!("there is no file for the environment `{environment}`"),
            );
            self.report.add(
                warning
                    .help(format!("environments with a file: {known}; add `compose.{environment}.yaml` for this one")),
            );
        }
        all
    }
}

/// Those that have a file in this folder.
pub fn environments(folder: &Path, disk: &Disk) -> Vec<String> {
    let files = disk.list(folder).unwrap_or_default();
    let names = files.iter().filter_map(|path| environment_of(path, &STANDARD_STEMS));
    names.filter(|name| *name != "override").map(String::from).collect()
}

fn folder_of(files: &[PathBuf]) -> Option<&Path> {
    files.iter().find(|file| file.is_absolute())?.parent()
}

/// `prod` for `compose-prod.yaml` or `compose.prod.yml`.
fn environment_of<'a>(path: &'a Path, stems: &[&str]) -> Option<&'a str> {
    let name = path.file_name()?.to_str()?;
    let name = name.strip_suffix(".yaml").or_else(|| name.strip_suffix(".yml"))?;
    stems.iter().find_map(|stem| name.strip_prefix(stem)?.strip_prefix(['-', '.']))
}
