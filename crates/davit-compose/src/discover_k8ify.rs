//! Finds the files of a project as k8ify does: no `.env`, no override file, and paths that start at the working folder.

use std::path::{Path, PathBuf};

use davit_document::{Code, Diagnostic, Span};

use crate::load::{Loader, Options, Scope};
use crate::variables::Variables;

const NAMES: [&str; 2] = ["compose.yml", "docker-compose.yml"];
/// k8ify does not find these, so they count only where it would find nothing.
const OTHER_NAMES: [&str; 2] = ["compose.yaml", "docker-compose.yaml"];

impl Loader<'_> {
    pub(crate) fn discover_like_k8ify(
        &mut self,
        options: &Options,
        mut variables: Variables,
    ) -> Option<(Vec<PathBuf>, Scope)> {
        let folder = self.disk.absolute(options.project_directory.as_deref().unwrap_or(Path::new("")));
        let env_files: Vec<_> =
            options.env_files.iter().map(|file| (self.disk.absolute(file), Span::NOWHERE)).collect();
        if !env_files.is_empty() {
            self.add_variables(&env_files, &folder, &mut variables);
        }
        variables.0.insert("COMPOSE_PROJECT_NAME".into(), "k8ify".into());
        variables.0.remove("COMPOSE_PROFILES");
        let environment = options.environment.as_deref().unwrap_or_default();
        let existing = |base: &Path| -> Vec<PathBuf> {
            let pair = [base.to_owned(), sibling(base, environment)];
            pair.into_iter().filter(|path| path == Path::new("-") || self.disk.is_file(path)).collect()
        };
        let mut named: Vec<PathBuf> = options.files.iter().map(|file| self.named_file(file)).collect();
        if named.is_empty() {
            named = self.listed_files(&variables);
        }
        let standard = |names: [&str; 2]| {
            Some(names.iter().flat_map(|name| existing(&folder.join(name))).collect::<Vec<_>>())
                .filter(|found| !found.is_empty())
        };
        let found: Vec<PathBuf> = match named.is_empty() {
            true => standard(NAMES).or_else(|| standard(OTHER_NAMES)).unwrap_or_default(),
            // One that is missing, and has no sibling, is reported when it is read.
            false => named
                .iter()
                .flat_map(|base| Some(existing(base)).filter(|found| !found.is_empty()).unwrap_or(vec![base.clone()]))
                .collect(),
        };
        let mut files = Vec::new();
        found.into_iter().for_each(|file| files.extend((!files.contains(&file)).then_some(file)));
        if files.is_empty() {
            let error = Diagnostic::error(Code::NoComposeFile, "there is no Compose file in this folder");
            self.report.add(error.help("name one with `-f FILE`; like k8ify, davit does not look in parent folders"));
            return None;
        }
        self.warn_of_mistyped(environment, &files);
        Some((files, Scope { folder, variables }))
    }

    /// Many projects have one file for all environments, so only one that has files for others gets a warning.
    fn warn_of_mistyped(&mut self, environment: &str, files: &[PathBuf]) {
        let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if environment == "dev" || files.iter().any(|file| stem(file).ends_with(&format!("-{environment}"))) {
            return;
        }
        let neighbours = |file: &PathBuf| self.disk.list(file.parent().unwrap_or(file)).unwrap_or_default();
        let others = files.iter().flat_map(|file| {
            neighbours(file)
                .into_iter()
                .filter(move |other| stem(other).starts_with(&format!("{}-", stem(file))) && !files.contains(other))
        });
        let others: Vec<String> = others.map(|other| format!("`{}`", self.disk.name(&other))).collect();
        if !others.is_empty() {
            let warning = Diagnostic::warning(
                Code::EnvironmentUnknown,
                format!("there is no file for the environment `{environment}`"),
            );
            self.report.add(warning.help(format!("there are {}", others.join(", "))));
        }
    }
}

/// `compose-prod.yml` for `compose.yml`.
fn sibling(base: &Path, environment: &str) -> PathBuf {
    let extension = base.extension().map(|extension| format!(".{}", extension.to_string_lossy())).unwrap_or_default();
    base.with_file_name(format!("{}-{environment}{extension}", base.file_stem().unwrap_or_default().to_string_lossy()))
}
