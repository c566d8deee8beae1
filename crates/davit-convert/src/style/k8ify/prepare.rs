//! Reduces a project to what k8ify reads of it.

use std::collections::BTreeSet;

use davit_compose::{MountSource, Project, Protocol, Resources, Service};
use davit_document::{Diagnostic, Located, Map, Node, Report, Span, Text, did_you_mean, quoted_list};

use crate::labels::table::Owner;
use crate::labels::{is_setting, own_key};
use crate::options::{Binds, Settings};

/// The keys of a service that k8ify reads, at least in part, or that only loading needs.
const READ: [&str; 16] = [
    "build",
    "command",
    "deploy",
    "entrypoint",
    "env_file",
    "environment",
    "image",
    "label_file",
    "labels",
    "ports",
    "pre_stop",
    "profiles",
    "provider",
    "tmpfs",
    "volumes",
    "extends",
];
const DEPLOY_IGNORED: [&str; 6] = [
    "deploy.endpoint_mode",
    "deploy.labels",
    "deploy.mode",
    "deploy.placement",
    "deploy.restart_policy",
    "deploy.rollback_config",
];
/// What else `--carry` takes.
const PARTS: [&str; 5] =
    ["deploy.resources", "deploy.update_config", "volumes.external", "volumes.read_only", "volumes.subpath"];

struct Reducer<'a> {
    settings: &'a Settings,
    report: &'a mut Report,
    ignored: BTreeSet<Text>,
}

pub(super) fn prepare(project: &mut Project, settings: &Settings, report: &mut Report) {
    let known: Vec<&str> = davit_compose::keys("services").into_iter().chain(DEPLOY_IGNORED).chain(PARTS).collect();
    for key in settings.carry.iter().filter(|key| !known.contains(&key.value.as_str())) {
        let error = Diagnostic::error("bad-value", format!("`{}` is no key that can be carried", key.value));
        report.add(error.at(key.span, "").maybe_help(did_you_mean(&key.value, known.iter().copied())));
    }
    let mut reducer = Reducer { settings, report, ignored: BTreeSet::new() };
    project.services.iter_mut().for_each(|service| reducer.service(service));
    for (key, volume) in &mut project.volumes {
        super::labels::as_k8ify_reads(&mut volume.labels, Owner::Volume, key, reducer.report);
        volume
            .labels
            .retain(|label| is_setting(label) || !reducer.ignores("labels", label.name.value.starts_with("kompose.")));
        if reducer.ignores("volumes.external", volume.external.is_some()) {
            volume.external = None;
        }
        volume.keys = Map::new().into();
    }
    if !settings.carries("networks") {
        project.networks.clear();
    }
    if !reducer.ignored.is_empty() {
        let note = Diagnostic::note(
            "compat-ignored",
            format!("as k8ify does, davit ignores {}", quoted_list(&reducer.ignored)),
        );
        reducer
            .report
            .add(note.help("`--carry KEY` turns one on, and `--binds carry` the bind mounts; that restarts the pods"));
    }
}

impl Reducer<'_> {
    /// Whether `key` is to be ignored, which is noted if the user has `written` it.
    fn ignores(&mut self, key: &str, written: bool) -> bool {
        let ignores = !self.settings.carries(key);
        if ignores && written {
            self.ignored.insert(key.into());
        }
        ignores
    }

    fn service(&mut self, service: &mut Service) {
        self.mounts(service);
        self.labels(service);
        self.hooks(&mut service.keys);
        if let Some(keys) = service.keys.as_map_mut() {
            keys.retain(|key, node| {
                READ.contains(&key) || key.starts_with("x-") || !self.ignores(key, node.key_span != Span::NOWHERE)
            });
        }
        self.deploy(service);
        let is_gone = |key: &str| service.keys.get(key).is_null();
        service.expose.retain(|_| !is_gone("expose"));
        service.secrets.retain(|_| !is_gone("secrets"));
        service.configs.retain(|_| !is_gone("configs"));
        service.dependencies.retain(|_| !is_gone("depends_on"));
        service.healthcheck.take_if(|_| is_gone("healthcheck"));
        service.replicas.take_if(|_| is_gone("scale") && service.keys.dig(&["deploy", "replicas"]).is_null());
        service.entrypoint.take_if(|words| words.is_empty() && self.ignores("entrypoint", true));
        for variable in &mut service.environment {
            variable.value.get_or_insert_default();
        }
        if let Some(port) = service.ports.first().filter(|port| port.protocol != Protocol::Tcp)
            && !service.labels.iter().any(|label| own_key(&label.name.value) == Some("liveness.enabled"))
        {
            let warning =
                Diagnostic::warning("k8ify-defect", "as in k8ify, the probes try this port over TCP").at(port.span, "");
            self.report.add(
                warning
                    .help("list a TCP port first, or label the service `davit.liveness.enabled: \"false\"`")
                    .about(&service.name.value),
            );
        }
    }

    fn mounts(&mut self, service: &mut Service) {
        let (keys, labels, name) = (&service.keys, &service.labels, &service.name.value);
        let has_bind_label =
            labels.iter().filter_map(|label| own_key(&label.name.value)).any(|key| key.starts_with("bind"));
        service.mounts.retain_mut(|mount| match mount.source {
            MountSource::Bind(_) if self.settings.binds == Binds::Ignore && !has_bind_label => {
                self.ignored.insert("bind mounts".into());
                false
            }
            MountSource::Volume(_) => {
                mount.read_only &= !self.ignores("volumes.read_only", mount.read_only);
                mount.subpath.take_if(|_| self.ignores("volumes.subpath", true));
                true
            }
            MountSource::Tmpfs { .. } if !self.settings.carries("tmpfs") => {
                let Some(written) = keys.get("tmpfs").items().iter().find(|item| item.span == mount.span) else {
                    return !self.ignores("tmpfs", true);
                };
                (mount.target, mount.read_only) = (written.text().into(), false);
                if written.text().contains(':') {
                    let warning = Diagnostic::warning(
                        "k8ify-defect",
                        "as in k8ify, these options are taken as a part of the path",
                    );
                    self.report.add(warning.at(mount.span, "").help("`--carry tmpfs` reads them").about(name));
                }
                true
            }
            _ => true,
        });
    }

    fn labels(&mut self, service: &mut Service) {
        super::labels::as_k8ify_reads(&mut service.labels, Owner::Service, &service.name.value, self.report);
        service.labels.retain(|label| is_setting(label) || !self.ignores("labels", true));
    }

    fn hooks(&mut self, keys: &mut Node) {
        let Some(hooks) = keys.get_mut("pre_stop") else { return };
        let has_more = hooks.items().len() > 1 || hooks.items().iter().any(|hook| hook.entries().count() > 1);
        if self.ignores("pre_stop", has_more) {
            *hooks = match hooks.items() {
                [hook] => Node::list([Map::of("command", hook.get("command").clone())]).at(hooks.span),
                _ => Node::default(),
            };
        }
    }

    fn deploy(&mut self, service: &mut Service) {
        let deployed = service.keys.dig(&["deploy", "resources"]);
        let has_devices = !deployed.dig(&["reservations", "devices"]).is_blank();
        let as_k8ify = self.ignores("deploy.resources", has_devices);
        let is_stated = |block: &str, key: &str, other: &str| {
            !deployed.dig(&[block, key]).is_null() || !service.keys.get(other).is_null()
        };
        service.limits.cpus.take_if(|_| !is_stated("limits", "cpus", "cpus"));
        service.limits.memory.take_if(|_| !is_stated("limits", "memory", "mem_limit"));
        service.reservations.memory.take_if(|_| !is_stated("reservations", "memory", "mem_reservation"));
        if as_k8ify {
            if deployed.get("limits").is_null() {
                let Resources { cpus, memory } = &service.reservations;
                let tenfold =
                    cpus.as_ref().map(|cpus| Located { value: f64::from(cpus.value as f32 * 10.0), span: cpus.span });
                service.limits = Resources {
                    cpus: service.limits.cpus.take().or(tenfold),
                    memory: service.limits.memory.take().or(memory.clone()),
                };
            }
            for resources in [&mut service.limits, &mut service.reservations] {
                resources.cpus.iter_mut().for_each(|cpus| cpus.value = f64::from(cpus.value as f32));
                resources.memory.iter_mut().for_each(|bytes| bytes.value &= !((1 << 20) - 1));
            }
        }
        let Some(deploy) = service.keys.get_mut("deploy").and_then(Node::as_map_mut) else { return };
        deploy.retain(|key, node| match key {
            "replicas" => true,
            "resources" => !as_k8ify,
            "update_config" => {
                let has_more = node.entries().any(|(key, _)| key != "order");
                if self.ignores("deploy.update_config", has_more) {
                    node.as_map_mut().into_iter().for_each(|update| update.retain(|key, _| key == "order"));
                }
                true
            }
            _ => !self.ignores(&format!("deploy.{key}"), !node.is_blank()),
        });
    }
}
