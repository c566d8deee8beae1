//! What `davit watch` does for a service.

use std::path::{Path, PathBuf};

use davit_compose::{Key, Mount, MountSource};
use davit_document::{Node, Text, clean_path};
use davit_object::release::{Command, WatchAction, WatchRule};

use crate::plan::source_code::build_of;
use crate::plan::{Plan, Service};

pub(crate) fn rules(plan: &Plan, service: &Service) -> Vec<WatchRule> {
    let build = || {
        let build = build_of(plan, service)?;
        let context = PathBuf::from(build.get(Key::Context).text());
        Some((context.clone(), clean_path(&context.join(build.get(Key::Dockerfile).text()))))
    };
    let written = service.get(Key::Develop).get(Key::Watch).items().iter().map(|rule| WatchRule {
        path: rule.get(Key::Path).text().into(),
        action: action(rule),
        target: rule.get(Key::Target).text().into(),
        ignore: words(rule.get(Key::Ignore)),
        include: words(rule.get(Key::Include)),
        mount_points: Vec::new(),
        initial_sync: rule.get(Key::InitialSync).is_true(),
        build: build(),
        span: rule.span,
    });
    let of_bind = |mount: &Mount| {
        let MountSource::Bind(path) = &mount.source else { return None };
        let files = service.compose.secrets.iter().chain(&service.compose.configs).map(|file| &file.target);
        let targets = service.compose.mounts.iter().map(|other| &other.target).chain(files);
        let inside = targets
            .chain(service.mounts.iter().map(|other| &other.target))
            .filter(|target| **target != mount.target)
            .filter_map(|target| Some(path.join(Path::new(target).strip_prefix(&mount.target).ok()?)));
        Some(WatchRule {
            path: path.clone(),
            action: WatchAction::Sync,
            target: mount.target.clone(),
            ignore: Vec::new(),
            include: Vec::new(),
            mount_points: inside.collect(),
            initial_sync: true,
            build: build(),
            span: mount.span,
        })
    };
    let binds = service.compose.mounts.iter().filter(|mount| service.source_code.contains(&mount.target));
    written.chain(binds.filter_map(of_bind)).collect()
}

fn words(node: &Node) -> Vec<Text> {
    node.as_str().into_iter().chain(node.items().iter().map(Node::text)).map(Text::from).collect()
}

fn action(rule: &Node) -> WatchAction {
    let exec = rule.get(Key::Exec);
    let variable = |(name, value): (&str, &Node)| Some((name.into(), value.as_str()?.into()));
    match rule.get(Key::Action).text() {
        "rebuild" => WatchAction::Rebuild,
        "restart" => WatchAction::Restart,
        "sync+restart" => WatchAction::SyncAndRestart,
        "sync+exec" if !exec.get(Key::Command).is_blank() => WatchAction::SyncAndExec(Command {
            words: words(exec.get(Key::Command)),
            environment: exec.get(Key::Environment).entries().filter_map(variable).collect(),
            working_dir: exec.get(Key::WorkingDir).as_str().map(Text::from),
        }),
        _ => WatchAction::Sync,
    }
}
