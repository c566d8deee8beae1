//! Every label that davit reads. The reference page is made from this table.

use Owner::*;
use Type::*;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Service,
    Volume,
    /// A secret or a config.
    File,
}

#[derive(Clone, Copy)]
pub(crate) enum Type {
    Flag,
    /// A whole number within these bounds.
    Number(i64, i64),
    Size,
    Text,
    /// The name of an object in the cluster, or nothing.
    Name,
    UrlPath,
    Schedule,
    Choice(&'static [&'static str]),
}

pub(crate) struct Spec {
    pub(crate) owner: Owner,
    /// Without `davit.`. A part in capitals stands for many.
    pub(crate) pattern: &'static str,
    pub(crate) value: Type,
    pub(crate) meaning: &'static str,
}

const fn label(owner: Owner, pattern: &'static str, value: Type, meaning: &'static str) -> Spec {
    Spec { owner, pattern, value, meaning }
}

pub(crate) const PROBES: [&str; 3] = ["liveness", "readiness", "startup"];
const COUNT: Type = Number(1, i32::MAX as i64);
const COUNT_OR_ZERO: Type = Number(0, i32::MAX as i64);

/// The first pattern that matches counts.
#[rustfmt::skip]
pub(crate) const LABELS: &[Spec] = &[
    label(Service, "singleton", Flag, "One copy for all refs: its names get no suffix. Its volumes must be singletons too."),
    label(Service, "partOf", Text, "Runs in the pod of that service, which must not be a part itself."),
    label(Service, "kind", Choice(&["job", "cronjob"]), "Runs to completion, once or on a schedule."),
    label(Service, "schedule", Schedule, "Makes a CronJob with this schedule."),
    label(Service, "timeZone", Text, "The time zone of the schedule, such as `Europe/Zurich`."),
    label(Service, "bind.TARGET.size", Size, "As the volume label, for a bind mount that becomes a claim."),
    label(Service, "bind.TARGET.shared", Flag, "Likewise."),
    label(Service, "bind.TARGET.storageClass", Name, "Likewise."),
    label(Service, "bind.TARGET", Choice(&["config", "secret", "copy", "claim", "host", "ignore"]), "What the bind mount at the path `TARGET` becomes."),
    label(Service, "fillFromImage", Flag, "Fills each of its named and anonymous volumes, while empty, with what the image has at that path."),
    label(Service, "fsGroup", COUNT_OR_ZERO, "The group that may write to the pod's volumes. The default comes from `user`."),
    label(Service, "rewriteHosts", Flag, "`false` leaves changed host names in its settings as they are."),
    label(Service, "allow", Text, "Codes of warnings and notes, separated by commas, to silence for this service."),
    label(Service, "PROBE", UrlPath, "Short for `PROBE.path`. `PROBE` is `liveness`, `readiness` or `startup`."),
    label(Service, "PROBE.path", UrlPath, "Probes this path over HTTP. Without one the probe is the `healthcheck`, or else a TCP connection."),
    label(Service, "PROBE.enabled", Flag, "Any label of a probe turns it on, unless this is `false`. A `healthcheck` turns readiness on."),
    label(Service, "PROBE.port", Number(1, 65535), "The container port to probe. The default is the first."),
    label(Service, "PROBE.scheme", Choice(&["http", "https"]), "The scheme for the path."),
    label(Service, "PROBE.periodSeconds", COUNT, "The probe's field of that name. Startup takes what it does not set from liveness."),
    label(Service, "PROBE.timeoutSeconds", COUNT, "Likewise."),
    label(Service, "PROBE.initialDelaySeconds", COUNT_OR_ZERO, "Likewise."),
    label(Service, "PROBE.successThreshold", COUNT, "Likewise; only readiness may have more than 1."),
    label(Service, "PROBE.failureThreshold", COUNT, "Likewise."),
    label(Volume, "size", Size, "The size of the claim; 1Gi by default. `10G`, `10Gi` and `10GiB` are the same."),
    label(Volume, "shared", Flag, "One ReadWriteMany claim, which several services and replicas may mount."),
    label(Volume, "singleton", Flag, "One claim for all refs. The services that mount it must be singletons too."),
    label(Volume, "storageClass", Name, "The claim's storage class."),
    label(Volume, "subPath", Flag, "`false` mounts the root of the claim in place of its folder `data`."),
    label(Volume, "fillFromImage", Flag, "Fills it, while empty, with what the image has at the mount's path."),
    label(File, "rewriteHosts", Flag, "`false` leaves changed host names in its content as they are."),
];
