//! Decides what each bind mount becomes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use davit_compose::{Key, MountSource};
use davit_document::{Code, Diagnostic, Disk, Report, Text, did_you_mean};

use super::bind_source::{Found, files_in, is_top_folder, look};
use super::file_use::{is_database, is_only_read};
use super::folders::{Claim, Folders};
use super::{FileStore, Mount, Plan, Service, VolumeSource, source_code};
use crate::labels::{ServiceLabel as Label, Topic};
use crate::options::Binds;

const CLOCK_FILES: [&str; 2] = ["/etc/localtime", "/etc/timezone"];

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Files(FileStore),
    Claim(Claim),
    Host,
    /// A read-only folder that does not exist, which Docker would create.
    Empty,
    /// The image has the same files.
    SourceCode,
}

pub(super) struct Bind<'a> {
    pub(super) service: &'a Service<'a>,
    pub(super) mount: &'a davit_compose::Mount,
    pub(super) source: &'a Path,
    pub(super) found: Found,
    /// False for a service that is in no active profile. Its folders count all the same, so that a profile moves no data.
    pub(super) is_active: bool,
}

/// What the bind mounts of one service become.
#[derive(Clone, Default)]
pub(super) struct Bound {
    pub(super) mounts: Vec<Mount>,
    /// The targets of those that hold source code, and are left out.
    pub(super) source_code: Vec<Text>,
}

/// By service. Also gives the folders that become volumes.
pub(super) fn decide(plan: &Plan, disk: &Disk, report: &mut Report) -> (Vec<Bound>, Folders) {
    let mut binds = Vec::new();
    for (service, is_active) in plan.all_services() {
        for mount in service.compose.mounts.iter().filter(|_| !service.labels.is_on(Label::VolumesEphemeral)) {
            if let MountSource::Bind(source) = &mount.source {
                let found = look(source, mount.read_only, &plan.project.folder, disk);
                binds.push(Bind { service, mount, source, found, is_active });
            }
        }
    }
    plan.services.iter().for_each(|service| check_label_targets(service, report));
    let written: BTreeSet<&Path> = binds.iter().filter(|bind| !bind.mount.read_only).map(|bind| bind.source).collect();
    let mut chosen = Vec::new();
    for bind in &binds {
        let unseen = &mut Report::default();
        let report = if bind.is_active { &mut *report } else { unseen };
        chosen.extend(choose(plan, bind, written.contains(bind.source), disk, report).map(|choice| (bind, choice)));
    }
    share_written_folders(plan, &mut chosen);
    share_written_files(plan, &mut chosen);
    let claimed = chosen.iter().filter_map(|(bind, choice)| match choice {
        Choice::Claim(claim) => Some((*bind, *claim)),
        _ => None,
    });
    let folders = Folders::new(plan, &Vec::from_iter(claimed), &binds, disk);
    chosen.retain(|(bind, _)| bind.is_active);
    warn_of_copies(&chosen, report);
    let mut bound = vec![Bound::default(); plan.services.len()];
    for (bind, choice) in chosen {
        let (service, Bound { mounts, source_code }) = (bind.service, &mut bound[bind.service.id]);
        match choice {
            Choice::Files(store) => {
                let is_meant = store != FileStore::Copy
                    && (labelled(service, &bind.mount.target).is_some() || is_left_to_auto(plan, bind));
                let mount = Mount::new(VolumeSource::Files { path: bind.source.into(), store }, bind.mount);
                mounts.push(Mount { read_only: mount.read_only || is_meant, ..mount });
            }
            Choice::Host => mounts.push(Mount::new(VolumeSource::Host(bind.source.into()), bind.mount)),
            Choice::Claim(_) => mounts.extend(folders.mounts(bind)),
            Choice::Empty => {
                let message =
                    "this read-only folder does not exist, so the container sees an empty one, as under Docker";
                report.add(service.note(Code::BindEmpty, message).at(bind.mount.span, ""));
                mounts.push(Mount::new(
                    VolumeSource::Scratch { owner: service.id, path: bind.mount.target.clone() },
                    bind.mount,
                ));
            }
            Choice::SourceCode => {
                report.add(source_code::note(service, bind.mount));
                source_code.push(bind.mount.target.clone());
            }
        }
    }
    (bound, folders)
}

fn is_left_to_auto(plan: &Plan, bind: &Bind) -> bool {
    plan.settings.is_auto
        && plan.settings.binds != Some(Binds::Ignore)
        && labelled(bind.service, &bind.mount.target).is_none()
}

/// What one service writes to a folder reaches all that mount it, a part of it, or a folder around it.
fn share_written_folders(plan: &Plan, chosen: &mut [(&Bind, Choice)]) {
    let is_written = |(bind, choice): &&(&Bind, Choice)| {
        matches!(choice, Choice::Claim(Claim::Labelled | Claim::Automatic)) && !bind.mount.read_only
    };
    let written: BTreeSet<&Path> = chosen.iter().filter(is_written).map(|(bind, _)| bind.source).collect();
    for (bind, choice) in chosen.iter_mut().filter(|(bind, _)| is_left_to_auto(plan, bind)) {
        // A file of the project is configuration even where a service mounts the whole project.
        let counts = |folder: &&Path| bind.found != Found::File || *folder != plan.project.folder;
        let is_inside = bind.source.ancestors().filter(counts).any(|folder| written.contains(folder));
        let is_around = written.range(bind.source..).next().is_some_and(|folder| folder.starts_with(bind.source));
        if matches!(choice, Choice::Files(_) | Choice::Empty | Choice::Claim(Claim::Following))
            && (is_inside || is_around)
        {
            *choice = Choice::Claim(Claim::Automatic);
        }
    }
}

/// What one service writes to a file reaches all that mount it.
fn share_written_files(plan: &Plan, chosen: &mut [(&Bind, Choice)]) {
    let written = chosen.iter().filter(|(_, choice)| *choice == Choice::Claim(Claim::Following));
    let written = BTreeSet::from_iter(written.map(|(bind, _)| bind.source));
    for (bind, choice) in
        chosen.iter_mut().filter(|(bind, _)| is_left_to_auto(plan, bind) && !is_on_every_node(bind.service))
    {
        if matches!(choice, Choice::Files(_)) && written.contains(bind.source) {
            *choice = Choice::Claim(Claim::Following);
        }
    }
}

fn is_on_every_node(service: &Service) -> bool {
    service.deploy(Key::Mode).text() == "global" || service.labels.text(Label::Kind) == Some("daemonset")
}

/// The label's choice, with or without a last `/` in its target.
pub(crate) fn labelled<'l>(service: &'l Service, target: &str) -> Option<&'l str> {
    let labels = &service.labels;
    let own =
        labels.text((Label::BindTarget, target)).or(labels.text((Label::BindTarget, format!("{target}/").as_str())));
    own.or(labels.text(Label::Bind))
}

fn choose(plan: &Plan, bind: &Bind, is_written: bool, disk: &Disk, report: &mut Report) -> Option<Choice> {
    let service = bind.service;
    let decided = match labelled(service, &bind.mount.target) {
        Some("ignore") => return None,
        Some(label) => by_label(plan, label, bind),
        None if CLOCK_FILES.iter().any(|file| bind.source == Path::new(file)) => {
            let note = service.note(Code::BindIgnored, "the host's time zone is not mounted");
            report.add(note.at(bind.mount.span, "").help("set the variable `TZ` if the container needs one"));
            return None;
        }
        None if is_left_to_auto(plan, bind) => as_docker(plan, bind, disk),
        None if plan.settings.binds != Some(Binds::Carry) => {
            report.add(left_out(service, bind));
            return None;
        }
        None => by_content(plan, bind, is_written),
    };
    let Err(question) = decided else { return decided.ok() };
    let auto = (labelled(service, &bind.mount.target).is_none() && as_docker(plan, bind, disk).is_ok())
        .then(|| "or pass `--auto`, which decides as Docker would".to_owned());
    let (cause, choices) = question;
    report.add(ask(&bind.mount.target, cause, choices).at(bind.mount.span, "").maybe_help(auto));
    None
}

/// Why davit cannot choose, and which values the label may have.
type Question = (&'static str, &'static [&'static str]);

/// A label shows which mount is meant, but not where a link leads.
fn outside(plan: &Plan, bind: &Bind) -> Question {
    match bind.source.starts_with(&plan.project.folder) {
        true => ("this is a link out of the project folder, which davit does not follow", &["host", "ignore"]),
        false => (
            "this is outside the project folder, so davit reads it only if a label for this mount says so",
            &["config", "secret", "copy", "host", "ignore"],
        ),
    }
}

const NEEDS_HOST: Question =
    ("this bind mount needs a socket, device or system folder of the host", &["host", "ignore"]);

fn by_label(plan: &Plan, label: &str, bind: &Bind) -> Result<Choice, Question> {
    let store = match label {
        "host" => return Ok(Choice::Host),
        "claim" if bind.found == Found::OutsideFile => return Err(outside(plan, bind)),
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
        "claim" => return Ok(Choice::Claim(Claim::Labelled)),
        "secret" => FileStore::Secret,
        "copy" => FileStore::Copy,
        _ => FileStore::Config,
    };
    let is_named = bind.service.labels.has((Label::BindTarget, bind.mount.target.as_str()));
    match bind.found {
        Found::System => Err(NEEDS_HOST),
        Found::Outside | Found::OutsideFile if !is_named || bind.source.starts_with(&plan.project.folder) => {
            Err(outside(plan, bind))
        }
        Found::Nothing => Err(("the source of this bind mount does not exist", &["claim", "ignore"])),
        _ => Ok(Choice::Files(store)),
    }
}

fn by_content(plan: &Plan, bind: &Bind, is_written: bool) -> Result<Choice, Question> {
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
        Found::Nothing | Found::EmptyFolder if is_written => Ok(Choice::Claim(Claim::Labelled)),
        Found::EmptyFolder => Ok(Choice::Files(FileStore::Config)),
        Found::Nothing => Err(("the source of this read-only bind mount does not exist", &["claim", "ignore"])),
        Found::OutsideFile => Err(outside(plan, bind)),
        Found::System => Err(NEEDS_HOST),
        Found::Outside => {
            Err(("the source of this bind mount is outside the project folder", &["claim", "host", "ignore"]))
        }
    }
}

/// A folder that may be written to is never scratch space, since a wrong guess must not lose data.
fn as_docker(plan: &Plan, bind: &Bind, disk: &Disk) -> Result<Choice, Question> {
    let is_folder = || disk.metadata(bind.source).is_ok_and(|found| found.is_dir());
    match bind.found {
        Found::Outside if is_top_folder(bind.source) => by_content(plan, &Bind { found: Found::System, ..*bind }, true),
        Found::Outside if looks_like_file(bind) && !is_folder() => Err(outside(plan, bind)),
        Found::Nothing if looks_like_file(bind) => by_content(plan, bind, true),
        Found::System | Found::OutsideFile => by_content(plan, bind, true),
        Found::Folder if source_code::is_built_in(plan, bind, disk) => Ok(Choice::SourceCode),
        Found::Outside => Ok(Choice::Claim(Claim::Automatic)),
        Found::Folder | Found::EmptyFolder | Found::Nothing if !bind.mount.read_only => {
            Ok(Choice::Claim(Claim::Automatic))
        }
        Found::Nothing => Ok(Choice::Empty),
        Found::File | Found::Folder | Found::EmptyFolder => {
            Ok(match files_in(disk, bind.source, &plan.project.folder) {
                Ok(_) if bind.found != Found::File || bind.mount.read_only => Choice::Files(FileStore::Config),
                Ok(_) if is_database(bind.source) => Choice::Claim(Claim::Automatic),
                Ok(_) if is_only_read(&bind.mount.target) => Choice::Files(FileStore::Config),
                Ok(_) if is_on_every_node(bind.service) => Choice::Files(FileStore::Copy),
                Ok(_) => Choice::Claim(Claim::Following),
                Err(_) => Choice::Claim(Claim::Automatic),
            })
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
    let may_hold_data = match bind.found {
        _ if is_database(bind.source) => !bind.mount.read_only,
        Found::File | Found::OutsideFile | Found::System => false,
        Found::Folder | Found::EmptyFolder | Found::Nothing | Found::Outside => {
            !bind.mount.read_only && !looks_like_file(bind)
        }
    };
    let warning = if may_hold_data {
        service
            .warning(Code::BindDataLost, "a writable bind mount is left out, so data that is written there is lost when the pod is replaced")
            .help("use a named volume, `--auto` or `--binds carry`; if it holds only source code, label the service `davit.bind.TARGET: ignore`")
    } else {
        service
            .warning(Code::BindIgnored, "a bind mount is left out")
            .help("carry it with `--auto` or `--binds carry`, or label the service `davit.bind.TARGET: config`, `host` or `ignore`")
    };
    warning.at(bind.mount.span, "")
}

/// Under Docker, what one service writes to a bound folder reaches the others that mount it, or a part of it.
fn warn_of_copies(chosen: &[(&Bind, Choice)], report: &mut Report) {
    let copies =
        chosen.iter().filter(|(bind, choice)| *choice == Choice::Files(FileStore::Copy) && !bind.mount.read_only);
    let mut mounters: BTreeMap<&Path, Vec<&Bind>> = BTreeMap::new();
    chosen.iter().for_each(|(bind, _)| mounters.entry(bind.source).or_default().push(bind));
    for (copy, _) in copies {
        let inside =
            mounters.range(copy.source..).take_while(|(path, _)| path.starts_with(copy.source)).map(|(_, binds)| binds);
        let around = copy.source.ancestors().filter_map(|folder| mounters.get(folder));
        if let Some(other) = inside.chain(around).flatten().find(|other| other.service.id != copy.service.id) {
            let (writer, reader) = (copy.service, other.service);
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
