//! Which files a rule of `watch` is about.

use std::path::{Path, PathBuf};

use davit_document::{Code, Diagnostic, clean_path};
use davit_object::release::WatchRule;
use globset::{GlobBuilder, GlobMatcher};

/// Git's folder, and the files that editors and davit write on the way to saving one.
const PASSING: [&str; 12] = [
    "**/.git",
    "**/.idea",
    "**/*___jb_old___",
    "**/*___jb_tmp___",
    "**/4913",
    "**/*~",
    "**/.*.sw[a-px]",
    "**/.#*",
    "**/#*#",
    "**/.*.kate-swp",
    "**/*-go-tmp-umask",
    "**/.davit-*",
];

/// Patterns as in `.dockerignore`: the last one that matches a path or a folder above it decides.
struct Patterns {
    folder: PathBuf,
    /// Each with whether it starts with `!`.
    list: Vec<(GlobMatcher, bool)>,
}

pub(super) struct Filter {
    path: PathBuf,
    ignored: [Patterns; 3],
    included: Patterns,
    mount_points: Vec<PathBuf>,
}

impl Patterns {
    fn new<'p>(folder: &Path, lines: impl IntoIterator<Item = &'p str>) -> Result<Self, globset::Error> {
        let lines = lines.into_iter().map(|line| line.trim_start_matches('\u{feff}').trim());
        let compile = |line: &str| {
            let (pattern, is_exception) = line.strip_prefix('!').map_or((line, false), |rest| (rest.trim(), true));
            let pattern = clean_path(Path::new(pattern.trim_start_matches('/')))
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/");
            let pattern = pattern.replace('{', "[{]").replace('}', "[}]");
            Ok((GlobBuilder::new(&pattern).literal_separator(true).build()?.compile_matcher(), is_exception))
        };
        let list =
            lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(compile).collect::<Result<_, _>>()?;
        Ok(Patterns { folder: folder.into(), list })
    }

    fn matches(&self, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(&self.folder) else { return false };
        let is_match =
            |glob: &GlobMatcher| inside.ancestors().any(|part| !part.as_os_str().is_empty() && glob.is_match(part));
        self.list.iter().rev().find(|(glob, _)| is_match(glob)).is_some_and(|(_, is_exception)| !is_exception)
    }

    /// Whether nothing inside this folder can be an exception.
    fn matches_all_in(&self, folder: &Path) -> bool {
        self.matches(folder) && self.list.iter().all(|(_, is_exception)| !is_exception)
    }
}

impl Filter {
    pub(super) fn new(rule: &WatchRule) -> Result<Self, Box<Diagnostic>> {
        let (context, dockerfile) = rule.build.clone().unwrap_or_default();
        let files = [dockerfile.with_added_extension("dockerignore"), context.join(".dockerignore")];
        let of_build =
            files.iter().filter(|_| rule.build.is_some()).find_map(|file| std::fs::read(file).ok()).unwrap_or_default();
        let invalid =
            |error: globset::Error| Box::new(Diagnostic::error(Code::BadValue, error.to_string()).at(rule.span, ""));
        let own = |patterns: &[davit_document::Text]| {
            Patterns::new(&rule.path, patterns.iter().map(|pattern| pattern.as_str())).map_err(invalid)
        };
        Ok(Filter {
            path: rule.path.clone(),
            ignored: [
                Patterns::new(&rule.path, PASSING).map_err(invalid)?,
                Patterns::new(&context, String::from_utf8_lossy(&of_build).lines()).map_err(invalid)?,
                own(&rule.ignore)?,
            ],
            included: own(&rule.include)?,
            mount_points: rule.mount_points.clone(),
        })
    }

    /// Whether a change of this file counts.
    pub(super) fn has(&self, path: &Path) -> bool {
        self.may_have_inside(path)
            && (path == self.path || self.ignored.iter().all(|patterns| !patterns.matches(path)))
            && (self.included.list.is_empty() || self.included.matches(path))
    }

    pub(super) fn may_have_inside(&self, folder: &Path) -> bool {
        folder.starts_with(&self.path)
            && !self.mount_points.iter().any(|point| folder.starts_with(point))
            && (folder == self.path || self.ignored.iter().all(|patterns| !patterns.matches_all_in(folder)))
    }

    pub(super) fn is_top(&self, path: &Path) -> bool {
        path == self.path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_read_as_docker_reads_them() -> Result<(), globset::Error> {
        let text = "\u{feff}# note\r\n/node_modules/\r\n*.md\n!README.md\n**/*.pyc\n./build/**\n{a,b}\n";
        let patterns = Patterns::new(Path::new("/app"), text.lines())?;
        let matched = "node_modules node_modules/x/y.js notes.md x.pyc a/b/x.pyc build/x/y {a,b}";
        let others = "README.md docs/notes.md src/node_modules a ../notes.md";
        for (paths, expected) in [(matched, true), (others, false)] {
            paths.split(' ').for_each(|path| {
                assert_eq!(patterns.matches(&clean_path(&Path::new("/app").join(path))), expected, "{path}")
            });
        }
        Ok(())
    }
}
