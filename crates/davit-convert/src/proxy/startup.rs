//! Traefik's static configuration. It reads either a file, or its flags, or its variables.

use std::path::{Path, PathBuf};

use davit_compose::{Content, MountSource, Project, Service, Variable};
use davit_document::{Code, Diagnostic, Disk, Located, Node, Text, parse_apart, text};

use super::tree::{self, field};

const FOLDERS: [&str; 3] = ["/etc/traefik", "/root/.config", ""];
const ENDINGS: [&str; 3] = ["toml", "yaml", "yml"];
const VARIABLE: &str = "TRAEFIK_";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// With whether that is a Compose secret.
    File(bool),
    Flags,
    Variables,
}

/// A file of the project that a container sees.
pub(super) struct Mounted {
    pub(super) text: String,
    pub(super) is_secret: bool,
}

/// Each with its name and value, and the positions of its words.
fn flags(words: &[Located<Text>]) -> impl Iterator<Item = (&str, Node, std::ops::Range<usize>)> {
    words.iter().enumerate().filter_map(|(position, word)| {
        let flag = word.value.strip_prefix("--")?;
        let next = words.get(position + 1).filter(|next| !next.value.starts_with('-'));
        let (name, value, count) = match (flag.split_once('='), next) {
            (Some((name, value)), _) => (name, value, 1),
            (None, Some(next)) => (flag, next.value.as_str(), 2),
            (None, None) => (flag, "true", 1),
        };
        Some((name, Node::from(value).at(word.span), position..position + count))
    })
}

pub(super) fn read(
    project: &Project,
    service: &Service,
    is_traefik: bool,
    disk: &Disk,
) -> Result<(Source, Node), Box<Diagnostic>> {
    let lists = [&service.entrypoint, &service.command].into_iter().flatten();
    let of_flags = tree::of(lists.flat_map(|words| flags(words)).map(|(name, value, _)| (name, value)));
    let usual = FOLDERS.iter().flat_map(|folder| ENDINGS.map(|ending| text!("{folder}/traefik.{ending}")));
    let named = field(&of_flags, &["configfile"]).as_str().filter(|_| is_traefik).map(Text::from);
    let file = named.into_iter().chain(usual).find_map(|path| Some((mounted(project, service, &path, disk)?, path)));
    if let Some((Mounted { text, is_secret }, path)) = file {
        let error = || {
            let error =
                Diagnostic::error(Code::FileUnreadable, format!("Traefik's `{path}` is not valid YAML or TOML"));
            Box::new(error.at(service.name.span, "").help("davit reads it to see where Traefik gets its routes"))
        };
        return Ok((Source::File(is_secret), parse(&path, &text).ok_or_else(error)?));
    }
    if !of_flags.is_null() {
        return Ok((Source::Flags, of_flags));
    }
    let variables = Vec::from_iter(service.environment.iter().filter_map(|Variable { name, value }| {
        Some((name.value.strip_prefix(VARIABLE)?.replace('_', "."), Node::from(value.as_ref()?).at(name.span)))
    }));
    Ok((Source::Variables, tree::of(variables.iter().map(|(name, value)| (name.as_str(), value.clone())))))
}

pub(super) fn parse(path: &str, text: &str) -> Option<Node> {
    match path.ends_with(".toml") {
        true => toml::from_str(text).ok(),
        false => Some(parse_apart(text.into())?.into_iter().next().unwrap_or_default()),
    }
}

/// The file or folder of the project that a bind mount puts at `path`.
pub(super) fn bound(project: &Project, service: &Service, path: &str, disk: &Disk) -> Option<PathBuf> {
    let path = Path::new("/").join(path);
    let above = service.mounts.iter().filter(|mount| path.starts_with(&mount.target));
    let mount = above.max_by_key(|mount| mount.target.len())?;
    let MountSource::Bind(source) = &mount.source else { return None };
    let found = davit_document::clean_path(&source.join(path.strip_prefix(&mount.target).ok()?));
    Some(found).filter(|found| found.starts_with(&project.folder) && !disk.leads_out_of(found, &project.folder))
}

pub(super) fn mounted(project: &Project, service: &Service, path: &str, disk: &Disk) -> Option<Mounted> {
    let read = |file: &Path| {
        let text = String::from_utf8(disk.read(file).ok()?).ok()?;
        Some(text.trim_start_matches('\u{feff}').to_owned())
    };
    for (mounts, resources, is_secret) in
        [(&service.configs, &project.configs, false), (&service.secrets, &project.secrets, true)]
    {
        if let Some(mount) = mounts.iter().find(|mount| Path::new(&mount.target) == Path::new("/").join(path)) {
            let text = match &resources.get(&mount.source)?.content.as_ref()?.value {
                Content::File(file) => read(file)?,
                Content::Text(text) => text.to_string(),
                Content::Unset(_) => return None,
            };
            return Some(Mounted { text, is_secret });
        }
    }
    Some(Mounted { text: read(&bound(project, service, path, disk)?)?, is_secret: false })
}

/// Removes the flags or variables at and below these names, and sets one. `change` gets each other value.
pub(super) fn rewrite(
    service: &mut Service,
    source: Source,
    removed: &[&str],
    (name, value): (&str, &str),
    change: impl Fn(&str) -> Text,
) {
    let span = service.name.span;
    let is_removed = |name: &str| {
        let name = text!("{}.", name.to_ascii_lowercase());
        removed.iter().any(|start| name.starts_with(&format!("{start}.")))
    };
    if source == Source::Variables {
        let variables = &mut service.environment;
        variables.retain(|own| {
            !own.name.value.strip_prefix(VARIABLE).is_some_and(|name| is_removed(&name.replace('_', ".")))
        });
        variables.iter_mut().filter_map(|own| own.value.as_mut()).for_each(|value| *value = change(value));
        let name = Located { value: text!("{VARIABLE}{}", name.replace('.', "_").to_uppercase()), span };
        variables.push(Variable { name, value: Some(value.into()) });
        return variables.sort_by(|one, other| one.name.value.cmp(&other.name.value));
    }
    for words in [&mut service.entrypoint, &mut service.command].into_iter().flatten() {
        let gone = Vec::from_iter(flags(words).filter(|(name, ..)| is_removed(name)).map(|(.., range)| range));
        gone.into_iter().rev().for_each(|range| drop(words.drain(range)));
        words.iter_mut().for_each(|word| word.value = change(&word.value));
    }
    service.command.get_or_insert_default().push(Located { value: text!("--{name}={value}"), span });
}
