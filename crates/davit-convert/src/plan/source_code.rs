//! Tells a bind mount that only lays the source code over the copy that the build has made of it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use davit_compose::Key;
use davit_document::{Code, Diagnostic, Disk, clean_path};

use super::binds::Bind;
use super::{Plan, Service};

const CODE_EXTENSIONS: [&str; 30] = [
    "c", "cjs", "clj", "cpp", "cs", "dart", "erl", "ex", "exs", "go", "hs", "java", "jl", "js", "jsx", "kt", "lua",
    "mjs", "php", "pl", "py", "r", "rb", "rs", "scala", "svelte", "swift", "ts", "tsx", "vue",
];
/// Programs keep what users send in such a folder, and that may well include code.
const DATA_WORDS: [&str; 12] =
    ["backup", "content", "data", "db", "files", "log", "media", "notebook", "plugin", "storage", "upload", "work"];
/// How many files and folders are looked at for code.
const SEARCHED: usize = 500;

pub(super) fn is_built_in(plan: &Plan, bind: &Bind, disk: &Disk) -> bool {
    let Some(build) = build_of(plan, bind.service) else { return false };
    let context = Path::new(build.get(Key::Context).text());
    let Ok(inside) = bind.source.strip_prefix(context) else { return false };
    let file = || {
        let path = clean_path(&context.join(build.get(Key::Dockerfile).text()));
        disk.read(&path)
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .inspect(|_| disk.note_read(&path, build.span))
    };
    let dockerfile = build.get(Key::DockerfileInline).as_str().map(String::from).or_else(file).unwrap_or_default();
    let lands_at_target = |(from, to): (PathBuf, PathBuf)| {
        // A relative place counts from the base image's WORKDIR, which is not known.
        inside.strip_prefix(from).is_ok_and(|rest| Path::new(&bind.mount.target).ends_with(to.join(rest)))
    };
    copies(&dockerfile).into_iter().any(lands_at_target)
        && (bind.source == context || holds_code(bind.source, inside, disk))
}

/// A service that names the image of another's build runs that build.
pub(crate) fn build_of<'p>(plan: &'p Plan, service: &'p Service) -> Option<&'p davit_document::Node> {
    let image = |service: &davit_compose::Service| service.image.as_ref().map(|image| image.value.clone());
    let same_image =
        plan.project.services.iter().filter(|other| image(other).is_some() && image(other) == image(service.compose));
    [service.compose].into_iter().chain(same_image).find_map(|service| service.keys.get(Key::Build).present())
}

/// For each `COPY` and `ADD` of any stage, the path in the context and the path in the image.
fn copies(dockerfile: &str) -> Vec<(PathBuf, PathBuf)> {
    let (mut copies, mut folder, mut variables) = (Vec::new(), PathBuf::new(), HashMap::<String, String>::new());
    let (mut stage, mut folders_of_stages) = (String::new(), HashMap::new());
    let lines = dockerfile.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
    let joined = Vec::from_iter(lines.filter(|line| !line.starts_with('#'))).join("\n").replace("\\\n", " ");
    for line in joined.lines() {
        let words = line.split(|c: char| c.is_whitespace() || "[],".contains(c)).filter(|word| !word.is_empty());
        let words = Vec::from_iter(words.map(|word| expand(&word.replace(['"', '\''], ""), &variables)));
        let Some((instruction, words)) = words.split_first() else { continue };
        let operands = Vec::from_iter(words.iter().map(String::as_str).filter(|word| !word.starts_with("--")));
        match (instruction.to_ascii_uppercase().as_str(), &operands[..]) {
            ("FROM", [base, rest @ ..]) => {
                folders_of_stages
                    .insert(std::mem::replace(&mut stage, rest.last().copied().unwrap_or_default().into()), folder);
                folder = folders_of_stages.get(*base).cloned().unwrap_or_default();
            }
            ("WORKDIR", [path]) => folder = clean_path(&folder.join(path)),
            ("ENV", [name, value]) if !name.contains('=') => drop(variables.insert((*name).into(), (*value).into())),
            ("ENV" | "ARG", pairs) => {
                variables.extend(
                    pairs
                        .iter()
                        .filter_map(|pair| pair.split_once('='))
                        .map(|(name, value)| (name.into(), value.into())),
                );
            }
            ("COPY" | "ADD", [sources @ .., target]) if !words.iter().any(|word| word.starts_with("--from")) => {
                let source = |source: &&str| clean_path(Path::new(source.trim_start_matches('/')));
                copies.extend(sources.iter().map(|from| (source(from), clean_path(&folder.join(target)))));
            }
            _ => {}
        }
    }
    copies
}

fn expand(word: &str, variables: &HashMap<String, String>) -> String {
    let mut parts = word.split('$');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |expanded, part| {
        let unbraced =
            || part.split_at(part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len()));
        let (name, rest) = part.strip_prefix('{').and_then(|inner| inner.split_once('}')).unwrap_or_else(unbraced);
        expanded + variables.get(name).map_or("$", String::as_str) + rest
    })
}

/// `inside` is the folder's path in the build's context.
fn holds_code(folder: &Path, inside: &Path, disk: &Disk) -> bool {
    let name = inside.to_string_lossy().to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    if words.any(|word| DATA_WORDS.iter().any(|data| word == *data || word.strip_suffix('s') == Some(data))) {
        return false;
    }
    let mut paths = vec![folder.to_owned()];
    for position in 0..SEARCHED {
        let Some(path) = paths.get(position) else { break };
        if CODE_EXTENSIONS.iter().any(|code| path.extension().is_some_and(|extension| extension == *code)) {
            return true;
        }
        paths.extend(disk.list(path).unwrap_or_default());
    }
    false
}

pub(super) fn note(service: &Service, mount: &davit_compose::Mount) -> Diagnostic {
    let message = "this bind mount holds source code that the image has too, so it is left out with the anonymous volumes inside it";
    (service.note(Code::SourceNotMounted, message).at(mount.span, ""))
        .help("`davit watch` copies your edits into the running container")
        .help("what the program writes there is lost when it restarts; to keep a folder's data, mount a volume on that folder")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_follow_stages_folders_and_variables() {
        let dockerfile = r#"
ARG HOME_DIR=/home/app
from node AS base
ENV APP=$HOME_DIR/web
WORKDIR ${APP}
# COPY no /no
COPY --chown=1:1 package.json \
     src ./
FROM base AS dev
ADD ["lib", "lib"]
COPY --from=base /x /y
FROM other
COPY . .
"#;
        let found =
            Vec::from_iter(copies(dockerfile).iter().map(|(from, to)| format!("{}>{}", from.display(), to.display())));
        assert_eq!(found, ["package.json>/home/app/web", "src>/home/app/web", "lib>/home/app/web/lib", ">"]);
    }
}
