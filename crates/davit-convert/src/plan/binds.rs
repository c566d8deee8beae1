//! Decides what each bind mount becomes.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use davit_compose::MountSource;
use davit_document::{Diagnostic, Disk, Report, Text, did_you_mean};

use super::{Backing, FileStore, Member, Mount, Plan, Volume};
use crate::Binds;

const SYSTEM_FOLDERS: [&str; 11] =
    ["/bin", "/boot", "/dev", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/var/run", "/var/lib/docker"];
/// The host's own if they are only read; people also keep a container's data there.
const MIXED_FOLDERS: [&str; 3] = ["/etc", "/usr", "/var/log"];
const CLOCK_FILES: [&str; 2] = ["/etc/localtime", "/etc/timezone"];
/// What people put in a folder so that git keeps it.
const PLACEHOLDERS: [&str; 4] = [".gitkeep", ".gitignore", ".keep", ".DS_Store"];

/// What is at the source of a bind.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    File,
    Folder,
    EmptyFolder,
    Nothing,
    /// A socket, device or system path.
    System,
    /// Outside the project, where davit does not look.
    Outside,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Files(FileStore),
    Claim,
    Host,
}

struct Bind<'a> {
    member: usize,
    mount: &'a davit_compose::Mount,
    source: &'a Path,
    found: Found,
}

/// The carried binds of each member. Adds the volumes that they need to the plan.
pub(super) fn decide(plan: &mut Plan, disk: &Disk, report: &mut Report) -> Vec<Vec<Mount>> {
    let mut binds = Vec::new();
    for member in &plan.members {
        for mount in member.service.mounts.iter().filter(|_| !member.labels.is_on("volumes.ephemeral")) {
            if let MountSource::Bind(source) = &mount.source {
                binds.push(Bind {
                    member: member.id,
                    mount,
                    source,
                    found: look(source, mount.read_only, &plan.project.folder, disk),
                });
            }
        }
        check_label_targets(member, report);
    }
    let written: HashSet<&Path> = binds.iter().filter(|bind| !bind.mount.read_only).map(|bind| bind.source).collect();
    let chosen: Vec<(&Bind, Choice)> = binds
        .iter()
        .filter_map(|bind| Some((bind, choose(plan, bind, written.contains(bind.source), report)?)))
        .collect();
    let claimed: BTreeSet<&Path> =
        chosen.iter().filter(|(_, choice)| *choice == Choice::Claim).map(|(bind, _)| bind.source).collect();
    let mut mounts = vec![Vec::new(); plan.members.len()];
    for (bind, choice) in chosen {
        mounts[bind.member].push(match choice {
            Choice::Files(store) => {
                let is_meant =
                    store != FileStore::Copy && labelled(&plan.members[bind.member], &bind.mount.target).is_some();
                let mount = Mount::new(Backing::Files { path: bind.source.into(), store }, bind.mount);
                Mount { read_only: mount.read_only || is_meant, ..mount }
            }
            Choice::Host => Mount::new(Backing::Host(bind.source.into()), bind.mount),
            Choice::Claim => claim(plan, bind, &claimed),
        });
    }
    mounts
}

fn look(source: &Path, read_only: bool, project: &Path, disk: &Disk) -> Found {
    if !source.starts_with(project) {
        let is_system = source.parent().is_none()
            || (read_only && MIXED_FOLDERS.iter().any(|folder| source.starts_with(folder)))
            || SYSTEM_FOLDERS.iter().any(|folder| source.starts_with(folder))
            || source.extension().is_some_and(|extension| extension == "sock");
        return if is_system { Found::System } else { Found::Outside };
    }
    if disk.leads_out_of(source, project) {
        return Found::Outside;
    }
    let is_placeholder = |path: &PathBuf| PLACEHOLDERS.iter().any(|name| path.ends_with(name));
    match disk.metadata(source) {
        Err(_) => Found::Nothing,
        Ok(metadata) if metadata.is_file() => Found::File,
        Ok(metadata) if !metadata.is_dir() => Found::System,
        Ok(_) if disk.list(source).is_ok_and(|paths| paths.iter().all(is_placeholder)) => Found::EmptyFolder,
        Ok(_) => Found::Folder,
    }
}

/// The label's choice, with or without a last `/` in its target.
fn labelled<'l>(member: &'l Member, target: &str) -> Option<&'l Text> {
    [format!("bind.{target}"), format!("bind.{target}/"), "bind".into()].iter().find_map(|key| member.labels.text(key))
}

fn choose(plan: &Plan, bind: &Bind, is_written: bool, report: &mut Report) -> Option<Choice> {
    let member = &plan.members[bind.member];
    let decided = match labelled(member, &bind.mount.target).map(Text::as_str) {
        Some("ignore") => return None,
        Some(label) => by_label(label, bind),
        None if CLOCK_FILES.iter().any(|file| bind.source == Path::new(file)) => {
            let note = member.note("bind-ignored", "the host's time zone is not mounted");
            report.add(note.at(bind.mount.span, "").help("set the variable `TZ` if the container needs one"));
            return None;
        }
        None if plan.settings.binds == Binds::Ignore => {
            report.add(left_out(member, bind));
            return None;
        }
        None => by_content(bind, is_written),
    };
    decided.map_err(|(cause, choices)| report.add(ask(&bind.mount.target, cause, choices).at(bind.mount.span, ""))).ok()
}

/// Why there is no choice, and which the user has.
type Doubt = (&'static str, &'static [&'static str]);

fn by_label(label: &str, bind: &Bind) -> Result<Choice, Doubt> {
    let store = match label {
        "host" => return Ok(Choice::Host),
        "claim" if bind.found == Found::File => {
            return Err(("a claim is a folder, but this is a file", &["config", "secret", "copy"]));
        }
        "claim" if bind.source.extension().is_some_and(|end| end == "sock") || bind.source.starts_with("/dev") => {
            return Err(("a claim is a folder, but this is a socket or device", &["host", "ignore"]));
        }
        "claim" => return Ok(Choice::Claim),
        "secret" => FileStore::Secret,
        "copy" => FileStore::Copy,
        _ => FileStore::Config,
    };
    match bind.found {
        Found::System | Found::Outside => {
            Err(("davit reads no bind from outside the project folder", &["host", "ignore"]))
        }
        Found::Nothing => Err(("the source of this bind does not exist", &["claim", "ignore"])),
        _ => Ok(Choice::Files(store)),
    }
}

fn by_content(bind: &Bind, is_written: bool) -> Result<Choice, Doubt> {
    match bind.found {
        Found::File => Ok(Choice::Files(FileStore::Config)),
        Found::Folder if bind.mount.read_only => Ok(Choice::Files(FileStore::Config)),
        Found::Folder => Err((
            "this folder has content and is writable: configuration or data?",
            &["config", "copy", "claim", "ignore"],
        )),
        Found::Nothing if looks_like_file(bind) => {
            Err(("this looks like a file, but it does not exist; create it, or decide", &["claim", "ignore"]))
        }
        Found::Nothing | Found::EmptyFolder if is_written => Ok(Choice::Claim),
        Found::EmptyFolder => Ok(Choice::Files(FileStore::Config)),
        Found::Nothing => Err(("this is read-only, but it does not exist; create it, or decide", &["claim", "ignore"])),
        Found::System => Err(("this is a socket, device or system path of the host", &["host", "ignore"])),
        Found::Outside => Err(("this lies outside the project folder", &["claim", "host", "ignore"])),
    }
}

fn looks_like_file(bind: &Bind) -> bool {
    let has_extension = |path: &Path| path.extension().is_some_and(|extension| extension != "d");
    has_extension(Path::new(&bind.mount.target)) && has_extension(bind.source)
}

/// The error that asks the user to choose.
pub(crate) fn ask(target: &str, cause: &str, choices: &[&str]) -> Diagnostic {
    let meaning = |choice: &&str| match *choice {
        "config" => "\n  config  a read-only ConfigMap with its content",
        "secret" => "\n  secret  a read-only Secret with its content",
        "copy" => "\n  copy    a writable copy of its content, made anew for each pod",
        "claim" => "\n  claim   a volume that keeps its data and starts empty",
        "host" => "\n  host    the same path on the node",
        _ => "\n  ignore  no mount; the container sees what its image has there",
    };
    let choices: String = choices.iter().map(meaning).collect();
    Diagnostic::error("bind-ambiguous", cause)
        .help(format!("label the service `davit.bind.{target}` with one of:{choices}"))
}

fn left_out(member: &Member, bind: &Bind) -> Diagnostic {
    let is_database = bind
        .source
        .extension()
        .is_some_and(|extension| ["db", "sqlite", "sqlite3"].iter().any(|known| extension == *known));
    let may_hold_data = match bind.found {
        _ if is_database => !bind.mount.read_only,
        Found::File | Found::System => false,
        Found::Folder | Found::EmptyFolder | Found::Nothing | Found::Outside => {
            !bind.mount.read_only && !looks_like_file(bind)
        }
    };
    let warning = if may_hold_data {
        member
            .warning("bind-data-lost", "a writable bind mount is left out: data written there is lost with the pod")
            .help("use a named volume, or `--binds carry`; if it holds only source code, label the service `davit.bind.TARGET: ignore`")
    } else {
        member
            .warning("bind-ignored", "a bind mount is left out")
            .help("carry it with `--binds carry`, or label the service `davit.bind.TARGET: config`, `host` or `ignore`")
    };
    warning.at(bind.mount.span, "")
}

/// A folder inside another that is a claim stays inside it.
fn claim(plan: &mut Plan, bind: &Bind, claimed: &BTreeSet<&Path>) -> Mount {
    let root = bind.source.ancestors().filter(|folder| claimed.contains(folder)).last().unwrap_or(bind.source);
    // The rest of an outside path would differ from one machine to the next.
    let outside_name = || Path::new(root.file_name().unwrap_or_default());
    let name = root.strip_prefix(&plan.project.folder).unwrap_or_else(|_| outside_name()).to_string_lossy();
    let name = if name.is_empty() { "project" } else { &name };
    let key: Text =
        if root.starts_with(&plan.project.folder) { format!("./{name}").into() } else { root.to_string_lossy().into() };
    let member = &plan.members[bind.member];
    let mut labels = member.labels.subset(&format!("bind.{}.", bind.mount.target));
    let mut span = bind.mount.span;
    if let Some(earlier) = plan.volumes.remove(&key) {
        labels.fill_from(earlier.labels);
        span = earlier.identity.span;
    }
    let volume = Volume::new(plan.naming.volume(name, member.identity.singleton, span), labels, &plan.style);
    plan.volumes.insert(key.clone(), Volume { from_bind: true, ..volume });
    let inner = bind.source.strip_prefix(root).ok().filter(|inner| !inner.as_os_str().is_empty());
    Mount { subpath: inner.map(|inner| inner.to_string_lossy().into()), ..Mount::new(Backing::Volume(key), bind.mount) }
}

fn check_label_targets(member: &Member, report: &mut Report) {
    let mounts = || member.service.mounts.iter();
    let targets =
        || mounts().filter(|mount| matches!(mount.source, MountSource::Bind(_))).map(|mount| mount.target.as_str());
    for (rest, setting) in member.labels.under("bind.") {
        let volume_label =
            [".freeze", ".size", ".shared", ".storageClass"].into_iter().find_map(|key| rest.strip_suffix(key));
        let target = volume_label.unwrap_or(rest);
        if !targets().any(|known| known == target.trim_end_matches('/') || known == target) {
            let warning =
                member.warning("unknown-label", format!("`{}` has no bind mount at `{target}`", member.key()));
            let help =
                did_you_mean(target, targets()).unwrap_or("the label names the path inside the container".into());
            report.add(warning.at(setting.span, "").help(help));
        }
    }
}
