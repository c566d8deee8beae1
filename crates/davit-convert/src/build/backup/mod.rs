//! `x-davit.backup`: which volumes are saved as files, and which services are dumped.

mod programs;
mod settings;

use std::collections::BTreeSet;

use davit_compose::MountSource;
use davit_document::{Code, Diagnostic, Map, Node, Report, Span, Text, text};
use davit_object::backup::{Backup, Disk, Dump, GENERATED_KEY};
use davit_object::kinds::SECRET;
use davit_object::names::{LABEL_LENGTH, label_value, legal_name, qualified_image};
use davit_object::{Object, Owner, Role};

use self::programs::Holds;
#[cfg(test)]
pub(crate) use self::settings::KEYS;
use self::settings::Settings;
use super::inputs::PodInputs;
use super::pod::PodDraft;
use super::{first_use, policies};
use crate::labels::{ServiceLabel as Label, VolumeLabel};
use crate::options::Compat;
use crate::plan::{Access, Mount, Plan, Service, Volume};

/// None for a stranger's project.
pub(super) fn describe(plan: &Plan, drafts: &[PodDraft], report: &mut Report) -> Option<Backup> {
    let node =
        plan.project.extensions.dig(&["x-davit", "backup"]).present().filter(|_| plan.options.trust.is_none())?;
    if plan.settings.compat == Some(Compat::K8ify) {
        let error = Diagnostic::error(Code::ConflictingKeys, "`backup` does not work with `--compat k8ify`");
        report.add(
            error.at(node.key_span, "").help("`--no-auto` keeps k8ify's rules for storage, and works with backups"),
        );
        return None;
    }
    // A preview makes no backups, so whoever deploys one needs no password.
    let mut of_preview = Report::default();
    let report = if plan.options.git_ref.is_some() { &mut of_preview } else { report };
    let mut settings = Settings::read(node, plan.options.has_external_secrets, report);
    let generated = Map::from_iter(plan.options.generated.iter().map(|own| (own.name.clone(), &own.value)));
    settings.values.set(GENERATED_KEY, (!generated.is_empty()).then(|| Node::from(generated).to_json()));
    let backup = with_settings(plan, drafts, settings, node.key_span, report);
    check_coverage(plan, node, (&backup.disks, &backup.dumps), report);
    Some(backup).filter(|_| !of_preview.has_errors())
}

/// For `--data-from`, which needs no repository.
pub(super) fn describe_copy(plan: &Plan, drafts: &[PodDraft], report: &mut Report) -> Backup {
    let own = plan.project.extensions.dig(&["x-davit", "backup"]);
    let limit = Node::from(Map::of("memoryLimit", own.get("memoryLimit").clone()));
    let settings = Settings::read(&limit, true, &mut Report::default());
    with_settings(plan, drafts, settings, Span::NOWHERE, report)
}

fn with_settings(plan: &Plan, drafts: &[PodDraft], settings: Settings, span: Span, report: &mut Report) -> Backup {
    let Settings { schedule, time_zone, keep, image, memory_limit, service_account, mut values, sourced } = settings;
    let rootless = BTreeSet::from_iter(drafts.iter().filter(|draft| draft.is_rootless).map(|draft| draft.pod));
    let mut disks = Vec::from_iter(plan.volumes.iter().flat_map(|(key, volume)| disks(plan, key, volume, &rootless)));
    let dumps =
        Vec::from_iter(plan.services.iter().flat_map(|service| dumps(plan, service, &mut disks, &mut values, report)));

    let project = label_value(&plan.project.name);
    let identity = plan.naming.identity(Owner::Backup, "backup", false, span);
    let name = text!("backup.{}", legal_name(&project, LABEL_LENGTH));
    Backup {
        project,
        environment: label_value(plan.options.environment.as_deref().unwrap_or_default()),
        schedule,
        time_zone,
        keep,
        image: if plan.settings.qualifies_images { qualified_image(&image) } else { image },
        helper_image: plan.settings.helper_image.clone(),
        memory_limit,
        service_account,
        is_for_openshift: plan.settings.openshift,
        secret: identity.object(SECRET, &name, Role::Other, (plan.style.secret)(values)),
        sourced,
        disks,
        dumps,
    }
}

/// The Secret and the CronJobs. A preview has neither.
pub(super) fn objects(plan: &Plan, backup: &Backup, workloads: &[Object]) -> Vec<Object> {
    let cron_jobs =
        if plan.options.git_ref.is_none() { davit_backup::cron_jobs(backup, workloads) } else { Vec::new() };
    (!cron_jobs.is_empty()).then(|| backup.secret.clone()).into_iter().chain(cron_jobs).collect()
}

/// The first replica has the plain name, so that scaling renames nothing.
fn of_replica(name: &str, replica: Option<u32>) -> Text {
    replica.filter(|ordinal| *ordinal > 0).map_or(name.into(), |ordinal| text!("{name}.{ordinal}"))
}

fn disks(plan: &Plan, key: &Text, volume: &Volume, rootless: &BTreeSet<usize>) -> Vec<Disk> {
    // Root can read what any of the services has written.
    let rank = |(service, mount): &(&Service, &Mount)| {
        (rootless.contains(&service.pod), mount.read_only, plan.kind(service).ends())
    };
    let Some((service, _)) = plan.uses(volume).min_by_key(rank) else { return Vec::new() };
    let inputs = PodInputs { is_rootless: rootless.contains(&service.pod), ..PodInputs::default() };
    let users = plan.uses(volume).filter(|_| volume.access != Access::Shared);
    let users = BTreeSet::from_iter(users.map(|(user, _)| plan.parent(user.pod).identity.name.clone()));
    let claims = volume.claims(plan);
    let has_several = claims.len() > 1;
    let disk = |(claim, ordinal)| Disk {
        name: of_replica(&volume.identity.base_name, Some(ordinal)),
        volume: key.clone(),
        pod_volume: volume.identity.base_name.clone(),
        claim,
        replica: has_several.then_some(ordinal),
        folder: volume.data_folder.unwrap_or_default(),
        is_backed_up: volume.labels.text(VolumeLabel::Backup) != Some("false"),
        has_files: volume.labels.text(VolumeLabel::Backup).is_none_or(|value| value == "true"),
        workload: plan.parent(service.pod).identity.name.clone(),
        users: users.iter().cloned().collect(),
        security: first_use::security(plan, volume, service.pod, &inputs),
        owner: first_use::volume_owner(plan, volume).map(|user| user.ids()),
        storage_class: volume.labels.text(VolumeLabel::StorageClass).map(Text::from),
    };
    claims.into_iter().zip(0..).map(disk).collect()
}

/// One for each replica that has data of its own. It takes from `disks` the files that a dump makes needless.
fn dumps(plan: &Plan, service: &Service, disks: &mut [Disk], values: &mut Map, report: &mut Report) -> Vec<Dump> {
    let (program, commands) = (programs::of(plan, service), commands(service, report));
    let mounts = || service.mounts.iter().filter_map(|mount| Some((mount, mount.volume()?)));
    let mut filled = BTreeSet::new();
    for (mount, key) in mounts()
        .filter(|(mount, key)| !mount.read_only && plan.volumes[*key].labels.text(VolumeLabel::Backup) != Some("false"))
    {
        let holds =
            program.map_or(Holds::Nothing, |program| programs::holds(service, program, mount, &plan.volumes[key]));
        let is_only_dumped = plan.volumes[key].labels.text(VolumeLabel::Backup) == Some("dump");
        if holds > Holds::Nothing || (program.is_none() && commands.is_some()) || (is_only_dumped && program.is_some())
        {
            filled.insert(key);
        }
        let has_one_writer = plan.uses(&plan.volumes[key]).filter(|(_, mount)| !mount.read_only).count() == 1;
        let own = disks.iter_mut().filter(|disk| disk.volume == *key && holds == Holds::OnlyData && has_one_writer);
        own.for_each(|disk| disk.has_files = false);
    }
    if filled.is_empty() {
        let span = service.labels.span(Label::BackupDump).or(service.labels.span(Label::BackupDatabase));
        if commands.is_some() || (program.is_some() && service.labels.has(Label::BackupDatabase)) {
            let error = Diagnostic::error(
                Code::BadLabel,
                format!("service `{}` has no volume that its dump could be restored into", service.name()),
            );
            report.add(
                error.at(span, "").help("mount a volume where it keeps its data, and label that `davit.backup: dump`"),
            );
        }
        return Vec::new();
    }

    let parent = plan.parent(service.pod);
    let aliases = plan.hosts.aliases(service.id).iter().map(|(name, _)| name.clone());
    let host_names = Vec::from_iter(BTreeSet::from_iter(
        aliases.chain([service.identity.name.clone(), service.identity.base_name.clone()]),
    ));
    let names_host = commands.is_some_and(|commands| programs::names_host(commands[1], &host_names));
    let mounted = Vec::from_iter(disks.iter().filter(|disk| mounts().any(|(_, key)| *key == disk.volume)));
    let replicas = BTreeSet::from_iter(
        mounted.iter().filter(|disk| filled.contains(&disk.volume)).filter_map(|disk| disk.replica),
    );
    let dump = |replica: Option<u32>| {
        let own = || mounted.iter().filter(|disk| disk.replica.is_none_or(|own| own == replica.unwrap_or(0)));
        let pods = legal_name(&text!("{}-pods", parent.identity.name), LABEL_LENGTH);
        let dump = Dump {
            name: of_replica(&service.identity.base_name, replica),
            service: service.name().into(),
            workload: plan.parent(service.pod).identity.name.clone(),
            container: plan.naming.container(&service.identity),
            program,
            is_labelled: commands.is_some(),
            starts_service: program.is_some() || service.labels.flag(Label::BackupStartsService).unwrap_or(names_host),
            host: replica
                .map_or(service.identity.name.clone(), |ordinal| text!("{}-{ordinal}.{pods}", parent.identity.name)),
            host_names: host_names.clone(),
            port: service.own_ports().next().map(|(number, _)| number),
            network_labels: policies::joining_labels(plan, service.pod),
            mounts: own().map(|disk| disk.name.clone()).collect(),
            fills: own().filter(|disk| filled.contains(&disk.volume)).map(|disk| disk.name.clone()).collect(),
        };
        values.extend([dump.dump_key(), dump.restore_key()].into_iter().zip(commands.into_iter().flatten()));
        dump
    };
    replicas.iter().copied().map(Some).chain(replicas.is_empty().then_some(None)).map(dump).collect()
}

/// The commands that dump and restore.
fn commands<'s>(service: &'s Service, report: &mut Report) -> Option<[&'s str; 2]> {
    let [dump, restore] = [Label::BackupDump, Label::BackupRestore]
        .map(|label| service.labels.text(label).filter(|text| !text.is_empty()));
    if dump.is_some() != restore.is_some() {
        let error =
            Diagnostic::error(Code::BadLabel, "`davit.backup.dump` and `davit.backup.restore` work only together");
        let span = service.labels.span(Label::BackupDump).or(service.labels.span(Label::BackupRestore));
        report.add(error.at(span, "").help("the first prints the dump, and the second reads it from standard input"));
    }
    Some([dump?, restore?])
}

/// Nothing is left out of the backups in silence.
fn check_coverage(plan: &Plan, node: &Node, (disks, dumps): (&[Disk], &[Dump]), report: &mut Report) {
    for disk in disks.iter().filter(|disk| dumps.iter().all(|dump| !dump.fills.contains(&disk.name))) {
        if let Some(label) =
            plan.volumes[&disk.volume].labels.get(VolumeLabel::Backup).filter(|label| label.value == "dump")
        {
            let error =
                Diagnostic::error(Code::BadLabel, format!("no dump holds the data of volume `{}`", disk.volume));
            let help = "give the service that writes to it the labels `davit.backup.dump` and `davit.backup.restore`";
            report.add(error.at(label.span, "").help(help));
        }
    }
    for service in plan.inactive.iter().filter(|service| !plan.allows(service, Code::NotBackedUp)) {
        for mount in &service.compose.mounts {
            let MountSource::Volume(key) = &mount.source else { continue };
            if disks.iter().all(|disk| disk.volume != *key) {
                let message =
                    format!("volume `{key}` is not backed up, since only a profile that is not active mounts it");
                let help = "pass that profile to each `up`, or label the service `davit.allow: not-backed-up`";
                report.add(Diagnostic::warning(Code::NotBackedUp, message).at(mount.span, "").help(help));
            }
        }
    }
    if dumps.is_empty() && disks.iter().all(|disk| !disk.has_files) {
        report
            .add(Diagnostic::warning(Code::NotBackedUp, "the project has no volume to back up").at(node.key_span, ""));
    }
}
