//! Reduces a project to what k8ify reads of it.

use std::collections::BTreeSet;

use davit_compose::{Key, MountSource, Project, Protocol, Resources, Service};
use davit_document::{Code, Diagnostic, Located, Map, Node, Report, Span, Text, did_you_mean, quoted_list};

use crate::labels::{Label, ServiceLabel, Topic, VolumeLabel, find, is_setting, own_key};
use crate::options::{Binds, Settings};

/// The keys of a service that k8ify reads, at least in part, or that only loading needs.
const READ: [Key; 16] = [
    Key::Build,
    Key::Command,
    Key::Deploy,
    Key::Entrypoint,
    Key::EnvFile,
    Key::Environment,
    Key::Image,
    Key::LabelFile,
    Key::Labels,
    Key::Ports,
    Key::PreStop,
    Key::Profiles,
    Key::Provider,
    Key::Tmpfs,
    Key::Volumes,
    Key::Extends,
];
/// What `--carry` takes besides the keys of a service.
const INNER_KEYS: [[Key; 2]; 11] = [
    [Key::Deploy, Key::EndpointMode],
    [Key::Deploy, Key::Labels],
    [Key::Deploy, Key::Mode],
    [Key::Deploy, Key::Placement],
    [Key::Deploy, Key::Resources],
    [Key::Deploy, Key::RestartPolicy],
    [Key::Deploy, Key::RollbackConfig],
    [Key::Deploy, Key::UpdateConfig],
    [Key::Volumes, Key::External],
    [Key::Volumes, Key::ReadOnly],
    [Key::Volumes, Key::Subpath],
];

fn dotted(path: &[Key]) -> Text {
    Vec::from_iter(path.iter().map(|key| key.name())).join(".").into()
}

struct Reducer<'a> {
    settings: &'a Settings,
    report: &'a mut Report,
    ignored: BTreeSet<Text>,
}

pub(super) fn prepare(project: &mut Project, settings: &Settings, report: &mut Report) {
    let known =
        davit_compose::keys(Key::Services).map(|key| dotted(&[key])).chain(INNER_KEYS.map(|path| dotted(&path)));
    let known: Vec<Text> = known.collect();
    for key in settings.carry.iter().filter(|key| !known.contains(&key.value)) {
        let error =
            Diagnostic::error(Code::BadValue, format!("`{}` is not a key that `--carry` can turn on", key.value));
        report.add(error.at(key.span, "").maybe_help(did_you_mean(&key.value, known.iter().map(Text::as_str))));
    }
    let mut reducer = Reducer { settings, report, ignored: BTreeSet::new() };
    project.services.iter_mut().for_each(|service| reducer.service(service));
    for (key, volume) in &mut project.volumes {
        super::labels::as_k8ify_reads::<VolumeLabel>(&mut volume.labels, key, reducer.report);
        volume.labels.retain(|label| {
            is_setting(label) || !reducer.ignores(&[Key::Labels], label.name.value.starts_with("kompose."))
        });
        if reducer.ignores(&[Key::Volumes, Key::External], volume.external.is_some()) {
            volume.external = None;
        }
        volume.keys = Map::new().into();
    }
    if !settings.carries(&[Key::Networks]) {
        project.networks.clear();
    }
    if !reducer.ignored.is_empty() {
        let note = Diagnostic::note(
            Code::CompatIgnored,
            format!("k8ify ignores {}, so davit does too", quoted_list(&reducer.ignored)),
        );
        reducer
            .report
            .add(note.help("`--carry KEY` turns one on, and `--binds carry` the bind mounts; that restarts the pods"));
    }
}

fn known(label: &davit_compose::Label) -> Option<(ServiceLabel, String)> {
    find(own_key(&label.name.value)?)
}

impl Reducer<'_> {
    /// Whether the key at `path` is to be ignored, which is noted if the user has `written` it.
    fn ignores(&mut self, path: &[Key], written: bool) -> bool {
        let ignores = !self.settings.carries(path);
        if ignores && written {
            self.ignored.insert(dotted(path));
        }
        ignores
    }

    fn service(&mut self, service: &mut Service) {
        self.mounts(service);
        self.labels(service);
        self.hooks(&mut service.keys);
        if let Some(keys) = service.keys.as_map_mut() {
            keys.retain(|key, node| {
                let Ok(key) = key.parse() else { return true };
                READ.contains(&key) || key == Key::XDavit || !self.ignores(&[key], node.key_span != Span::NOWHERE)
            });
        }
        self.deploy(service);
        let is_gone = |key: Key| service.keys.get(key).is_null();
        service.expose.retain(|_| !is_gone(Key::Expose));
        service.secrets.retain(|_| !is_gone(Key::Secrets));
        service.configs.retain(|_| !is_gone(Key::Configs));
        service.dependencies.retain(|_| !is_gone(Key::DependsOn));
        service.healthcheck.take_if(|_| is_gone(Key::Healthcheck));
        service.replicas.take_if(|_| is_gone(Key::Scale) && service.keys.dig(&[Key::Deploy, Key::Replicas]).is_null());
        service.entrypoint.take_if(|words| words.is_empty() && self.ignores(&[Key::Entrypoint], true));
        for variable in &mut service.environment {
            variable.value.get_or_insert_default();
        }
        if let Some(port) = service.ports.first().filter(|port| port.protocol != Protocol::Tcp)
            && !service.labels.iter().any(|label| known(label) == Some((ServiceLabel::ProbeEnabled, "liveness".into())))
        {
            let warning = Diagnostic::warning(
                Code::K8ifyDefect,
                "k8ify probes this port over TCP although it is not a TCP port, so davit does too",
            )
            .at(port.span, "");
            self.report.add(
                warning
                    .help("list a TCP port first, or label the service `davit.liveness.enabled: \"false\"`")
                    .about(&service.name.value),
            );
        }
    }

    fn mounts(&mut self, service: &mut Service) {
        let (keys, labels, name) = (&service.keys, &service.labels, &service.name.value);
        let has_bind_label = labels.iter().filter_map(known).any(|(label, _)| label.spec().topic == Topic::Bind);
        service.mounts.retain_mut(|mount| match mount.source {
            MountSource::Bind(_) if self.settings.binds != Some(Binds::Carry) && !has_bind_label => {
                self.ignored.insert("bind mounts".into());
                false
            }
            MountSource::Volume(_) => {
                mount.read_only &= !self.ignores(&[Key::Volumes, Key::ReadOnly], mount.read_only);
                mount.subpath.take_if(|_| self.ignores(&[Key::Volumes, Key::Subpath], true));
                true
            }
            MountSource::Tmpfs { .. } if !self.settings.carries(&[Key::Tmpfs]) => {
                let Some(written) = keys.get(Key::Tmpfs).items().iter().find(|item| item.span == mount.span) else {
                    return !self.ignores(&[Key::Tmpfs], true);
                };
                (mount.target, mount.read_only) = (written.text().into(), false);
                if written.text().contains(':') {
                    let warning = Diagnostic::warning(
                        Code::K8ifyDefect,
                        "k8ify takes these options as a part of the path, so davit does too",
                    );
                    self.report.add(warning.at(mount.span, "").help("`--carry tmpfs` reads them").about(name));
                }
                true
            }
            _ => true,
        });
    }

    fn labels(&mut self, service: &mut Service) {
        super::labels::as_k8ify_reads::<ServiceLabel>(&mut service.labels, &service.name.value, self.report);
        service.labels.retain(|label| is_setting(label) || !self.ignores(&[Key::Labels], true));
    }

    fn hooks(&mut self, keys: &mut Node) {
        let Some(hooks) = keys.get_mut(Key::PreStop) else { return };
        let has_more = hooks.items().len() > 1 || hooks.items().iter().any(|hook| hook.entries().count() > 1);
        if self.ignores(&[Key::PreStop], has_more) {
            *hooks = match hooks.items() {
                [hook] => Node::list([Map::of(Key::Command, hook.get("command").clone())]).at(hooks.span),
                _ => Node::default(),
            };
        }
    }

    fn deploy(&mut self, service: &mut Service) {
        let deployed = service.keys.dig(&[Key::Deploy, Key::Resources]);
        let has_devices = !deployed.dig(&[Key::Reservations, Key::Devices]).is_blank();
        let as_k8ify = self.ignores(&[Key::Deploy, Key::Resources], has_devices);
        let is_stated = |block: Key, key: Key, other: Key| {
            !deployed.dig(&[block, key]).is_null() || !service.keys.get(other).is_null()
        };
        service.limits.cpus.take_if(|_| !is_stated(Key::Limits, Key::Cpus, Key::Cpus));
        service.limits.memory.take_if(|_| !is_stated(Key::Limits, Key::Memory, Key::MemLimit));
        service.reservations.memory.take_if(|_| !is_stated(Key::Reservations, Key::Memory, Key::MemReservation));
        if as_k8ify {
            if deployed.get(Key::Limits).is_null() {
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
        let Some(deploy) = service.keys.get_mut(Key::Deploy).and_then(Node::as_map_mut) else { return };
        deploy.retain(|key, node| match key.parse() {
            Ok(Key::Replicas) => true,
            Ok(Key::Resources) => !as_k8ify,
            Ok(Key::UpdateConfig) => {
                let has_more = node.entries().any(|(key, _)| key != Key::Order);
                if self.ignores(&[Key::Deploy, Key::UpdateConfig], has_more) {
                    node.as_map_mut().into_iter().for_each(|update| update.retain(|key, _| key == Key::Order));
                }
                true
            }
            Ok(key) => !self.ignores(&[Key::Deploy, key], !node.is_blank()),
            Err(_) => false,
        });
    }
}
