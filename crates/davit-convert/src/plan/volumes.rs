//! Named volumes, and the rules on who may mount them.

use std::collections::{BTreeMap, HashMap};

use davit_blocks::names::{is_dns_name, legal_name};
use davit_compose::Project;
use davit_document::{Diagnostic, Report, Text};

use super::{Backing, Kind, Member, Plan};
use crate::labels::Labels;
use crate::labels::table::Owner;
use crate::naming::{Identity, Naming};
use crate::objects::collision;
use crate::style::Style;

pub(crate) struct Volume {
    /// Its name is that of its claim, if it has one of its own.
    pub(crate) identity: Identity,
    pub(crate) access: Access,
    pub(crate) labels: Labels,
    /// The folder of the claim that holds the data; None for its root.
    pub(crate) data_folder: Option<&'static str>,
    /// Made from a bind mount, so that its labels stand on a service.
    pub(crate) from_bind: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// ReadWriteOnce, for one pod.
    Own,
    Shared,
    /// A claim that is there already.
    External,
}

impl Volume {
    pub(crate) fn new(identity: Identity, labels: Labels, style: &Style) -> Self {
        let access = if labels.is_on("shared") { Access::Shared } else { Access::Own };
        let data_folder = labels.flag("subPath").map_or(style.data_folder, |uses_folder| uses_folder.then_some("data"));
        Volume { identity, access, labels, data_folder, from_bind: false }
    }

    pub(crate) fn bytes(&self) -> i64 {
        self.labels.number("size").unwrap_or(1 << 30)
    }
}

pub(super) fn named(project: &Project, naming: &Naming, style: &Style, report: &mut Report) -> BTreeMap<Text, Volume> {
    let mut volumes = BTreeMap::new();
    let mut engine_names = HashMap::new();
    for (key, resource) in &project.volumes {
        let labels = Labels::read(&resource.labels, Owner::Volume, key, report);
        let mut volume = Volume::new(naming.volume(key, labels.is_on("singleton"), resource.span), labels, style);
        if let Some(external) = &resource.external {
            (volume.access, volume.data_folder) = (Access::External, None);
            volume.identity.name = existing_name(&external.value);
        } else if let Some(first) =
            resource.keys.get("name").as_str().and_then(|name| engine_names.insert(name, resource.span))
        {
            let error = Diagnostic::error("name-collision", "two volumes have one `name`, so they are one in Compose");
            report.add(error.also(first, "").at(resource.span, "").help("mount one of them in both places"));
        }
        volumes.insert(key.clone(), volume);
    }
    volumes
}

/// What something `external` is expected to be called in the cluster.
pub(crate) fn existing_name(name: &str) -> Text {
    if is_dns_name(name) { name.into() } else { legal_name(name, 253) }
}

type Use<'a> = (&'a Member<'a>, &'a super::Mount);

pub(super) fn check(plan: &Plan, report: &mut Report) {
    let mut uses: BTreeMap<&Text, Vec<Use>> = BTreeMap::new();
    for member in &plan.members {
        for mount in &member.mounts {
            if let Backing::Volume(key) = &mount.backing {
                uses.entry(key).or_default().push((member, mount));
            }
        }
    }
    let (mut names, mut claims) = (HashMap::new(), HashMap::new());
    for (key, uses) in uses {
        let volume = &plan.volumes[key];
        let Identity { legal, name, span, .. } = &volume.identity;
        if let Some(first) = names.insert(legal, *span) {
            report.add(collision(legal, first, *span));
        }
        if volume.access == Access::External {
            check_external(plan, volume, &uses, report);
            continue;
        }
        // `a` of the service `b-c` and `a-b` of `c` would both bind the claim `a-b-c-0`.
        let pod = uses[0].0.pod;
        let claim = match (volume.access, plan.pods[pod].kind) {
            (Access::Own, Kind::StatefulSet) => format!("{legal}-{}-0", plan.lead(pod).identity.name),
            _ => name.to_string(),
        };
        if let Some(first) = claims.insert(claim.clone(), *span).filter(|first| names[legal] != *first) {
            report.add(collision(&claim, first, *span));
        }
        check_singleton(key, volume, &uses, report);
        if volume.access == Access::Own {
            check_unshared(plan, key, volume, &uses, report);
        }
    }
}

fn at_each_use(mut diagnostic: Diagnostic, uses: &[Use]) -> Diagnostic {
    for (member, mount) in uses {
        diagnostic = diagnostic.at(mount.span, format!("`{}` mounts it here", member.key()));
    }
    diagnostic
}

fn check_unshared(plan: &Plan, key: &str, volume: &Volume, uses: &[Use], report: &mut Report) {
    let (first, mount) = uses[0];
    let share = match volume.from_bind {
        true => format!("label `{}` `davit.bind.{}.shared: \"true\"`", first.key(), mount.target),
        false => "label the volume `davit.shared: \"true\"`".into(),
    };
    let share = format!("{share} (needs ReadWriteMany storage)");
    let lead = plan.lead(first.pod);
    if uses.iter().any(|(member, _)| member.pod != first.pod) {
        let error =
            Diagnostic::error("volume-not-shared", format!("`{key}` is mounted by several services but is not shared"));
        let host = uses.iter().map(|(member, _)| member.pod).find(|pod| !plan.pods[*pod].kind.ends());
        let host = plan.lead(host.unwrap_or(first.pod)).key();
        report.add(
            at_each_use(error, uses).help(format!("{share},\nor put them in one pod with `davit.partOf: {host}`")),
        );
    } else if plan.pods[first.pod].kind == Kind::DaemonSet {
        let message = format!("`{key}` is not shared, but `{}` runs on every node", lead.key());
        let error = Diagnostic::error("volume-on-daemonset", message).also(lead.deploy("mode").span, "");
        let help = format!("{share},\nor bind a folder of the node and label it `davit.bind.{}: host`", mount.target);
        report.add(at_each_use(error, uses).help(help));
    } else if lead.replicas() > 1 && plan.pods[first.pod].kind == Kind::Deployment {
        let message = format!("`{key}` is not shared, but the replicas of a Deployment would all mount it");
        let error = Diagnostic::error("volume-not-shared", message).also(lead.labels.span("kind"), "");
        report.add(at_each_use(error, uses).help(format!("{share},\nor let the service be a StatefulSet")));
    } else if lead.replicas() > 1 && plan.pods[first.pod].kind == Kind::StatefulSet {
        let note = first.note("volume-per-replica", "each replica gets a volume of its own; in Compose they share one");
        report.add(note.at(mount.span, "").help("to share it, label the volume `davit.shared: \"true\"`"));
    }
}

fn check_singleton(key: &str, volume: &Volume, uses: &[Use], report: &mut Report) {
    let identity = &volume.identity;
    let verdict = |singleton: bool| if singleton { "is a singleton" } else { "is not a singleton" };
    let mut differing = uses.iter().filter(|(member, _)| member.identity.singleton != identity.singleton).peekable();
    if differing.peek().is_none() {
        return;
    }
    let mut error =
        Diagnostic::error("singleton-mismatch", format!("`{key}` and a service that mounts it differ in `singleton`"))
            .also(
                volume.labels.span("singleton").or(identity.span),
                format!("`{key}` {}", verdict(identity.singleton)),
            );
    for (member, mount) in differing {
        let place = member.labels.span("singleton").or(member.identity.span);
        error = error.also(place, format!("`{}` {}", member.key(), verdict(member.identity.singleton)));
        error = error.at(mount.span, "and mounts it here");
    }
    report.add(error.help("label both `davit.singleton: \"true\"` for one copy under all refs, or neither"));
}

fn check_external(plan: &Plan, volume: &Volume, uses: &[Use], report: &mut Report) {
    let (first, _) = uses[0];
    let claim = &volume.identity.name;
    let note = Diagnostic::note("external-expected", "the namespace must have these already");
    report.add(note.at(volume.identity.span, format!("a PersistentVolumeClaim `{claim}`")));
    for (member, mount) in uses {
        if plan.naming.preview(member.identity.singleton).is_some() {
            report.add(
                (member
                    .warning("claim-shared-by-refs", "every ref mounts the same external claim, and so the same data"))
                .at(mount.span, format!("`{claim}`"))
                .help("deploy each ref to a namespace of its own, or give the volume a `name` per ref"),
            );
        }
    }
    let pod_count_varies =
        |member: &Member| plan.lead(member.pod).replicas() > 1 || plan.pods[member.pod].kind == Kind::DaemonSet;
    if uses.iter().any(|(member, _)| member.pod != first.pod || pod_count_varies(member)) {
        let warning =
            first.warning("external-claim-shared", format!("several pods mount the external claim `{claim}`"));
        report.add(at_each_use(warning, uses).help("it must be ReadWriteMany, or pods on other nodes will not start"));
    }
}
