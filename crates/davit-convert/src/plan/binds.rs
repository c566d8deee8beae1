//! Decides what each bind mount becomes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use davit_compose::MountSource;
use davit_document::{Code, Diagnostic, Disk, Report, Text, did_you_mean};

use super::{FileStore, Mount, Plan, Service, Volume, VolumeSource};
use crate::labels::{Labels, ServiceLabel as Label, Topic, VolumeLabel};
use crate::options::Binds;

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
    /// A file there. That only makes the advice better, and never changes the output.
    OutsideFile,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Files(FileStore),
    Claim,
    Host,
}

struct Bind<'a> {
    service: usize,
    mount: &'a davit_compose::Mount,
    source: &'a Path,
    found: Found,
}

/// The carried binds of each service. Adds the volumes that they need to the plan.
pub(super) fn decide(plan: &mut Plan, disk: &Disk, report: &mut Report) -> Vec<Vec<Mount>> {
    let mut binds = Vec::new();
    for service in &plan.services {
        for mount in service.compose.mounts.iter().filter(|_| !service.labels.is_on(Label::VolumesEphemeral)) {
            if let MountSource::Bind(source) = &mount.source {
                binds.push(Bind {
                    service: service.id,
                    mount,
                    source,
                    found: look(source, mount.read_only, &plan.project.folder, disk),
                });
            }
        }
        check_label_targets(service, report);
    }
    let written: HashSet<&Path> = binds.iter().filter(|bind| !bind.mount.read_only).map(|bind| bind.source).collect();
    let chosen: Vec<(&Bind, Choice)> = binds
        .iter()
        .filter_map(|bind| Some((bind, choose(plan, bind, written.contains(bind.source), report)?)))
        .collect();
    let claimed: BTreeSet<&Path> =
        chosen.iter().filter(|(_, choice)| *choice == Choice::Claim).map(|(bind, _)| bind.source).collect();
    warn_of_copies(plan, &chosen, report);
    let label = |bind: &Bind| {
        plan.services[bind.service].labels.text((Label::BindName, bind.mount.target.as_str())).map(Text::from)
    };
    let names: HashMap<&Path, Text> = binds.iter().filter_map(|bind| Some((bind.source, label(bind)?))).collect();
    let mut mounts = vec![Vec::new(); plan.services.len()];
    for (bind, choice) in chosen {
        mounts[bind.service].push(match choice {
            Choice::Files(store) => {
                let is_meant =
                    store != FileStore::Copy && labelled(&plan.services[bind.service], &bind.mount.target).is_some();
                let mount = Mount::new(VolumeSource::Files { path: bind.source.into(), store }, bind.mount);
                Mount { read_only: mount.read_only || is_meant, ..mount }
            }
            Choice::Host => Mount::new(VolumeSource::Host(bind.source.into()), bind.mount),
            Choice::Claim => claim(plan, bind, &claimed, &names),
        });
    }
    mounts
}

fn look(source: &Path, read_only: bool, project: &Path, disk: &Disk) -> Found {
    let outside =
        || if disk.metadata(source).is_ok_and(|found| found.is_file()) { Found::OutsideFile } else { Found::Outside };
    if !source.starts_with(project) {
        let is_system = source.parent().is_none()
            || (read_only && MIXED_FOLDERS.iter().any(|folder| source.starts_with(folder)))
            || SYSTEM_FOLDERS.iter().any(|folder| source.starts_with(folder))
            || source.extension().is_some_and(|extension| extension == "sock");
        return if is_system { Found::System } else { outside() };
    }
    if disk.leads_out_of(source, project) {
        return outside();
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
fn labelled<'l>(service: &'l Service, target: &str) -> Option<&'l str> {
    let labels = &service.labels;
    let own =
        labels.text((Label::BindTarget, target)).or(labels.text((Label::BindTarget, format!("{target}/").as_str())));
    own.or(labels.text(Label::Bind))
}

fn choose(plan: &Plan, bind: &Bind, is_written: bool, report: &mut Report) -> Option<Choice> {
    let service = &plan.services[bind.service];
    let decided = match labelled(service, &bind.mount.target) {
        Some("ignore") => return None,
        Some(label) => by_label(label, bind),
        None if CLOCK_FILES.iter().any(|file| bind.source == Path::new(file)) => {
            let note = service.note(Code::BindIgnored, "the host's time zone is not mounted");
            report.add(note.at(bind.mount.span, "").help("set the variable `TZ` if the container needs one"));
            return None;
        }
        None if plan.settings.binds == Binds::Ignore => {
            report.add(left_out(service, bind));
            return None;
        }
        None => by_content(bind, is_written),
    };
    let widen = "to carry it, pass `--project-directory` with a folder that holds it; as in Compose, relative paths then count from there";
    let help = matches!(bind.found, Found::Outside | Found::OutsideFile).then(|| widen.to_owned());
    let ask =
        |(cause, choices): Question| ask(&bind.mount.target, cause, choices).at(bind.mount.span, "").maybe_help(help);
    decided.map_err(|question| report.add(ask(question))).ok()
}

/// Why davit cannot choose, and which values the label may have.
type Question = (&'static str, &'static [&'static str]);

const OUTSIDE_FILE: Question =
    ("this file is outside the project folder, where davit reads no files", &["host", "ignore"]);

fn by_label(label: &str, bind: &Bind) -> Result<Choice, Question> {
    let store = match label {
        "host" => return Ok(Choice::Host),
        "claim" if bind.found == Found::OutsideFile => return Err(OUTSIDE_FILE),
        "claim" if bind.found == Found::File => {
            return Err((
                "`claim` mounts a folder, but the source of this bind mount is a file",
                &["config", "secret", "copy"],
            ));
        }
        "claim" if bind.source.extension().is_some_and(|end| end == "sock") || bind.source.starts_with("/dev") => {
            return Err((
                "`claim` mounts a folder, but the source of this bind mount is a socket or device",
                &["host", "ignore"],
            ));
        }
        "claim" => return Ok(Choice::Claim),
        "secret" => FileStore::Secret,
        "copy" => FileStore::Copy,
        _ => FileStore::Config,
    };
    match bind.found {
        Found::OutsideFile => Err(OUTSIDE_FILE),
        Found::System | Found::Outside => Err((
            "the source of this bind mount is outside the project folder, where davit reads no files",
            &["host", "ignore"],
        )),
        Found::Nothing => Err(("the source of this bind mount does not exist", &["claim", "ignore"])),
        _ => Ok(Choice::Files(store)),
    }
}

fn by_content(bind: &Bind, is_written: bool) -> Result<Choice, Question> {
    match bind.found {
        Found::File => Ok(Choice::Files(FileStore::Config)),
        Found::Folder if bind.mount.read_only => Ok(Choice::Files(FileStore::Config)),
        Found::Folder => Err((
            "this folder has content and is mounted writable, so davit cannot tell whether it is configuration or data",
            &["config", "copy", "claim", "ignore"],
        )),
        Found::Nothing if looks_like_file(bind) => {
            Err(("the source of this bind mount looks like a file, but it does not exist", &["claim", "ignore"]))
        }
        Found::Nothing | Found::EmptyFolder if is_written => Ok(Choice::Claim),
        Found::EmptyFolder => Ok(Choice::Files(FileStore::Config)),
        Found::Nothing => Err(("the source of this read-only bind mount does not exist", &["claim", "ignore"])),
        Found::OutsideFile => Err(OUTSIDE_FILE),
        Found::System => {
            Err(("this bind mount needs a socket, device or system folder of the host", &["host", "ignore"]))
        }
        Found::Outside => {
            Err(("the source of this bind mount is outside the project folder", &["claim", "host", "ignore"]))
        }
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
        "copy" => "\n  copy    a writable copy of its content, made again for each pod",
        "claim" => "\n  claim   a PersistentVolumeClaim, which starts empty and keeps its data",
        "host" => "\n  host    the same path on the node",
        _ => "\n  ignore  no mount; the container sees what its image has there",
    };
    let choices: String = choices.iter().map(meaning).collect();
    Diagnostic::error(Code::BindAmbiguous, cause)
        .help(format!("label the service `davit.bind.{target}` with one of:{choices}"))
}

fn left_out(service: &Service, bind: &Bind) -> Diagnostic {
    let is_database = bind
        .source
        .extension()
        .is_some_and(|extension| ["db", "sqlite", "sqlite3"].iter().any(|known| extension == *known));
    let may_hold_data = match bind.found {
        _ if is_database => !bind.mount.read_only,
        Found::File | Found::OutsideFile | Found::System => false,
        Found::Folder | Found::EmptyFolder | Found::Nothing | Found::Outside => {
            !bind.mount.read_only && !looks_like_file(bind)
        }
    };
    let warning = if may_hold_data {
        service
            .warning(Code::BindDataLost, "a writable bind mount is left out, so data that is written there is lost when the pod is replaced")
            .help("use a named volume, or `--binds carry`; if it holds only source code, label the service `davit.bind.TARGET: ignore`")
    } else {
        service
            .warning(Code::BindIgnored, "a bind mount is left out")
            .help("carry it with `--binds carry`, or label the service `davit.bind.TARGET: config`, `host` or `ignore`")
    };
    warning.at(bind.mount.span, "")
}

/// Under Docker, what one service writes to a bound folder reaches the others that mount it, or a part of it.
fn warn_of_copies(plan: &Plan, chosen: &[(&Bind, Choice)], report: &mut Report) {
    let copies =
        chosen.iter().filter(|(bind, choice)| *choice == Choice::Files(FileStore::Copy) && !bind.mount.read_only);
    let mut mounters: BTreeMap<&Path, Vec<&Bind>> = BTreeMap::new();
    chosen.iter().for_each(|(bind, _)| mounters.entry(bind.source).or_default().push(bind));
    for (copy, _) in copies {
        let inside =
            mounters.range(copy.source..).take_while(|(path, _)| path.starts_with(copy.source)).map(|(_, binds)| binds);
        let around = copy.source.ancestors().filter_map(|folder| mounters.get(folder));
        if let Some(other) = inside.chain(around).flatten().find(|other| other.service != copy.service) {
            let (writer, reader) = (&plan.services[copy.service], &plan.services[other.service]);
            let message = format!(
                "service `{}` gets its own copy of this, so `{}` will not see what it writes",
                writer.name(),
                reader.name()
            );
            let help =
                "to share the data, label both mounts `claim`, and one of them `davit.bind.TARGET.shared: \"true\"`";
            report.add(
                writer
                    .warning(Code::CopyNotShared, message)
                    .at(copy.mount.span, "")
                    .also(other.mount.span, "")
                    .help(help),
            );
        }
    }
}

/// A folder inside another that is a claim stays inside it.
fn claim(plan: &mut Plan, bind: &Bind, claimed: &BTreeSet<&Path>, names: &HashMap<&Path, Text>) -> Mount {
    let root = bind.source.ancestors().filter(|folder| claimed.contains(folder)).last().unwrap_or(bind.source);
    // The rest of an outside path would differ from one machine to the next.
    let outside_name = || Path::new(root.file_name().unwrap_or_default());
    let name = root.strip_prefix(&plan.project.folder).unwrap_or_else(|_| outside_name()).to_string_lossy();
    let name = if name.is_empty() { "project" } else { &name };
    let key: Text =
        if root.starts_with(&plan.project.folder) { format!("./{name}").into() } else { root.to_string_lossy().into() };
    let name = names.get(root).map_or(name, Text::as_str);
    let service = &plan.services[bind.service];
    let mut labels = Labels::default();
    for (own, of_bind) in [
        (VolumeLabel::Size, Label::BindSize),
        (VolumeLabel::Shared, Label::BindShared),
        (VolumeLabel::StorageClass, Label::BindStorageClass),
    ] {
        labels.fill(own, service.labels.get((of_bind, bind.mount.target.as_str())));
    }
    let mut span = bind.mount.span;
    if let Some(earlier) = plan.volumes.remove(&key) {
        labels.fill_from(&earlier.labels);
        span = earlier.identity.span;
    }
    let volume = Volume::new(plan.naming.volume(&key, name, service.identity.is_singleton, span), labels, &plan.style);
    plan.volumes.insert(key.clone(), Volume { from_bind: true, ..volume });
    let inner = bind.source.strip_prefix(root).ok().filter(|inner| !inner.as_os_str().is_empty());
    Mount {
        subpath: inner.map(|inner| inner.to_string_lossy().into()),
        ..Mount::new(VolumeSource::Volume(key), bind.mount)
    }
}

fn check_label_targets(service: &Service, report: &mut Report) {
    let binds = service.compose.mounts.iter().filter(|mount| matches!(mount.source, MountSource::Bind(_)));
    let targets: BTreeSet<&str> = binds.map(|mount| mount.target.as_str()).collect();
    for (_, target, setting) in service.labels.about(Topic::Bind).filter(|(label, ..)| *label != Label::Bind) {
        if !targets.contains(target) && !targets.contains(target.trim_end_matches('/')) {
            let message = format!("service `{}` has no bind mount at `{target}`", service.name());
            let help = did_you_mean(target, targets.iter().copied());
            let help = help.unwrap_or("the label must name the path inside the container".into());
            report.add(service.warning(Code::UnknownLabel, message).at(setting.span, "").help(help));
        }
    }
}
