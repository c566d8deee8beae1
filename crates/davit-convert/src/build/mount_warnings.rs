//! Mounts that the program will find otherwise than under Docker.

use std::collections::HashSet;
use std::path::Path;

use davit_compose::{Key, MountSource};
use davit_document::{Code, Node, Report, clean_path};

use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, Service, VolumeSource};

pub(super) fn check(plan: &Plan, service: &Service, report: &mut Report) {
    paths_in_missing_mounts(service, report);
    // Each try of a Job is a new pod.
    if plan.style.has_docker_defaults && !plan.kind(service).ends() {
        kept_tmpfs(service, report);
    }
    for item in service.get(Key::VolumesFrom).items().iter().filter(|item| item.text().ends_with(":ro")) {
        let message = "these mounts are read-only, as the Compose specification says, although Compose lets a container write to them";
        report.add(service.note(Code::KeyApproximated, message).at(item.span, ""));
    }
}

fn kept_tmpfs(service: &Service, report: &mut Report) {
    let in_memory = service.mounts.iter().filter(|mount| matches!(mount.source, VolumeSource::Memory { .. }));
    for mount in in_memory.filter(|mount| mount.target != "/dev/shm") {
        let message = "a tmpfs keeps its files when the container restarts, while Docker empties it";
        let holds_pid_files = ["/run", "/var/run"].iter().any(|folder| Path::new(&mount.target).starts_with(folder));
        let diagnostic = if holds_pid_files {
            service.warning(Code::TmpfsKept, message)
        } else {
            service.note(Code::TmpfsKept, message)
        };
        let help = "if an old PID or lock file would stop the program, remove that file in its entry point";
        report.add(diagnostic.at(mount.span, "").help(help));
    }
}

fn paths_in_missing_mounts(service: &Service, report: &mut Report) {
    let mounted: HashSet<&Path> = service.mounts.iter().map(|mount| Path::new(&mount.target)).collect();
    let is_meant = |target: &str| {
        service.labels.has((Label::BindTarget, target))
            || service.labels.has(Label::Bind)
            || service.source_code.iter().any(|folder| folder == target)
    };
    let binds = service.compose.mounts.iter().filter(|mount| matches!(mount.source, MountSource::Bind(_)));
    let missing =
        Vec::from_iter(binds.filter(|mount| !mounted.contains(Path::new(&mount.target)) && !is_meant(&mount.target)));
    if missing.is_empty() {
        return;
    }
    let folder = Path::new(service.get(Key::WorkingDir).text());
    let hooks = [Key::PreStart, Key::PostStart, Key::PreStop].into_iter().flat_map(|key| service.get(key).items());
    let commands = [
        ("the entry point", service.get(Key::Entrypoint)),
        ("the command", service.get(Key::Command)),
        ("the health check", service.get(Key::Healthcheck).get(Key::Test)),
    ];
    for (what, command) in commands.into_iter().chain(hooks.map(|hook| ("a hook", hook.get(Key::Command)))) {
        let mount = paths(command).find_map(|word| {
            let path = clean_path(&folder.join(word));
            let mut inside = path.ancestors().take_while(|folder| !mounted.contains(folder));
            inside.find_map(|folder| missing.iter().find(|mount| Path::new(&mount.target) == folder))
        });
        if let Some(mount) = mount {
            let message = format!("{what} of `{}` needs a path in a bind mount that is left out", service.name());
            report.add(
                (service.warning(Code::PathNotMounted, message))
                    .at(command.key_span, "")
                    .also(mount.span, "this is left out")
                    .help("unless the image has that path too, it will fail; carry the mount with `--auto` or `--binds carry`"),
            );
        }
    }
}

fn paths(command: &Node) -> impl Iterator<Item = &str> {
    let words = command
        .items()
        .iter()
        .flat_map(|word| word.text().split(|c: char| c.is_whitespace() || "=;&|\"'<>()".contains(c)));
    words.filter(|word| word.starts_with('/') || word.starts_with("./"))
}
