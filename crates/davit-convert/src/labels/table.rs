//! Every label that davit reads. The reference page is made from this table.

use Owner::*;

use super::value::Type::{self, *};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Service,
    Volume,
    /// A secret or a config.
    File,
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
const PORT: Type = Number(1, 65535);
const SERVICE_TYPE: Type = Choice(&["LoadBalancer", "NodePort", "ClusterIP", "ExternalName"]);
const TRAFFIC_POLICY: Type = Choice(&["Local", "Cluster"]);
const BIND: Type = Choice(&["config", "secret", "copy", "claim", "host", "ignore"]);
const TLS_VERSION: Type = Choice(&["TLS10", "TLS11", "TLS12", "TLS13", ""]);
const COUNT: Type = Number(0, i32::MAX as i64);

/// A pattern, and what follows it in the long form of the same label.
pub(crate) const SHORT_FORMS: [(&str, &str); 5] = [
    ("PROBE", ".path"),
    ("expose", ".host"),
    ("expose.PORT", ".host"),
    ("exposePlain", ".enabled"),
    ("exposePlain.PORT", ".enabled"),
];

/// The first pattern that matches counts.
#[rustfmt::skip]
pub(crate) const LABELS: &[Spec] = &[
    label(Service, "singleton", Flag, "One copy for all refs: its names get no suffix. Its volumes must be singletons too."),
    label(Service, "partOf", Text, "Runs in the pod of that service, which must not be a part itself."),
    label(Service, "kind", Choice(&["job", "cronjob", "deployment", "statefulset", "daemonset"]), "The kind of workload. A `deployment` may have an unshared volume only with one replica."),
    label(Service, "schedule", Schedule, "Makes a CronJob with this schedule."),
    label(Service, "timeZone", TimeZone, "The time zone of the schedule."),
    label(Service, "bind.TARGET.size", Size, "As the volume label, for a bind mount that becomes a claim."),
    label(Service, "bind.TARGET.shared", Flag, "Likewise."),
    label(Service, "bind.TARGET.storageClass", Name, "Likewise."),
    label(Service, "bind.TARGET.freeze", Flag, "`false` keeps a carried bind mount from being frozen, so that running pods see changes."),
    label(Service, "bind.TARGET", BIND, "What the bind mount at the path `TARGET` becomes."),
    label(Service, "bind", BIND, "What its bind mounts without a label of their own become."),
    label(Service, "volumes.size", Size, "As the volume label, for each of its volumes that has none."),
    label(Service, "volumes.storageClass", Name, "Likewise."),
    label(Service, "volumes.ephemeral", Flag, "Mounts an emptyDir in place of each of its volumes and binds."),
    label(Service, "claimOrder", Text, "Its volumes, separated by commas, in the order of the claim templates of a live StatefulSet."),
    label(Service, "partOrder", Text, "Its parts, separated by commas, in the order of the containers of a live pod."),
    label(Service, "fillFromImage", Flag, "Fills each of its named and anonymous volumes, while empty, with what the image has at that path."),
    label(Service, "fsGroup", COUNT, "The group that may write to the pod's volumes. The default comes from `user`."),
    label(Service, "freeze", Flag, "`false` keeps the plain names of the Secrets with its variables and its image's login."),
    label(Service, "servicePerReplica", Flag, "Gives each replica a Service, `NAME-0` and so on. Makes a StatefulSet."),
    label(Service, "rewriteHosts", Flag, "`false` leaves changed host names in its settings as they are."),
    label(Service, "resolveUnready", Flag, "Whether its name leads to its pods before they are healthy, as peers that check each other need."),
    label(Service, "allow", Text, "Codes of warnings and notes, separated by commas, to silence for this service."),
    label(Service, "serviceAccountName", Name, "The pod's service account, which must exist. The pod then gets its token."),
    label(Service, "enableServiceLinks", Flag, "Gives the pod variables such as `DB_PORT` for each Service."),
    label(Service, "imagePullPolicy", Choice(&["Always", "IfNotPresent", "Never"]), "Takes the place of `pull_policy`."),
    label(Service, "imagePullSecret", JsonObject, "The login for its image, from which a Secret is made."),
    label(Service, "imagePullSecretName", Name, "An existing Secret with the login for its image."),
    label(Service, "annotations.KEY", Verbatim, "An annotation on its workload, pods, Services, Secrets, Ingress, HTTPRoutes and disruption budget."),
    label(Service, "KIND.annotations.KEY", Verbatim, "The same for one of those kinds, such as `Ingress` or `Pod`. It beats the general form."),
    label(Service, "converter", Text, "A program whose objects take the place of davit's. It needs `--allow-exec`."),
    label(Service, "converter.KEY", Verbatim, "Gives that program the arguments `--KEY VALUE`."),
    label(Service, "expose", Hosts, "Short for `expose.host`."),
    label(Service, "expose.host", Hosts, "Routes HTTP for this host to its first port. Several are separated by commas; each may end in a path; `*` is any."),
    label(Service, "expose.path", UrlPath, "The path under which requests are routed; `/` by default."),
    label(Service, "expose.class", Name, "The Ingress class."),
    label(Service, "expose.tls", FlagOrName, "The Secret with the certificate: `NAME-tls` by default, or none for `false`."),
    label(Service, "expose.gateway", Gateway, "Makes HTTPRoutes on this Gateway in place of the Ingress."),
    label(Service, "expose.PORT", Hosts, "Short for `expose.PORT.host`. `PORT` is a published port, or else the container's."),
    label(Service, "expose.PORT.host", Hosts, "As `expose.host`, for that port."),
    label(Service, "expose.PORT.path", UrlPath, "As `expose.path`, for that port."),
    label(Service, "exposePlain.PORT", Presence, "Opens that port through a further Service. So does each of the next four."),
    label(Service, "exposePlain.PORT.type", SERVICE_TYPE, "That Service's type; `LoadBalancer` by default. `ExternalName` leads nowhere, and is an error."),
    label(Service, "exposePlain.PORT.externalTrafficPolicy", TRAFFIC_POLICY, "`Local` by default."),
    label(Service, "exposePlain.PORT.healthCheckNodePort", PORT, "For a `LoadBalancer` with the policy `Local`."),
    label(Service, "exposePlain.PORT.nodePort", PORT, "The port on each node."),
    label(Service, "exposePlain", Presence, "Opens all its ports."),
    label(Service, "exposePlain.type", SERVICE_TYPE, "For each opened port that does not say."),
    label(Service, "exposePlain.externalTrafficPolicy", TRAFFIC_POLICY, "Likewise."),
    label(Service, "exposePlain.nodePort", PORT, "For its only opened port."),
    label(Service, "prometheus.serviceMonitor", Flag, "Makes a ServiceMonitor. On a part, adds an endpoint to that of its parent."),
    label(Service, "prometheus.serviceMonitor.interval", Interval, "`30s` by default."),
    label(Service, "prometheus.serviceMonitor.path", Text, "`/actuator/metrics` by default."),
    label(Service, "prometheus.serviceMonitor.scheme", Choice(&["http", "https", "HTTP", "HTTPS", ""]), "`http` by default."),
    label(Service, "prometheus.serviceMonitor.endpoint.name", Text, "The published port to scrape; the first by default."),
    label(Service, "prometheus.serviceMonitor.endpoint.basicAuth", Flag, "Logs in with the next two, which go into a Secret."),
    label(Service, "prometheus.serviceMonitor.endpoint.basicAuth.username", Verbatim, "The user."),
    label(Service, "prometheus.serviceMonitor.endpoint.basicAuth.password", Verbatim, "The password."),
    label(Service, "prometheus.serviceMonitor.endpoint.tlsConfig", Flag, "Turns on the labels below it. The scheme must be `https`."),
    label(Service, "prometheus.serviceMonitor.endpoint.tlsConfig.ca", Pem, "The authority to trust."),
    label(Service, "prometheus.serviceMonitor.endpoint.tlsConfig.cert", Pem, "The client's certificate."),
    label(Service, "prometheus.serviceMonitor.endpoint.tlsConfig.keySecretValue", Pem, "The client's key."),
    label(Service, "prometheus.serviceMonitor.endpoint.tlsConfig.insecureSkipVerify", Flag, "The endpoint's field of that name."),
    label(Service, "prometheus.serviceMonitor.endpoint.tlsConfig.serverName", Text, "Likewise."),
    label(Service, "prometheus.serviceMonitor.endpoint.tlsConfig.minVersion", TLS_VERSION, "Likewise."),
    label(Service, "prometheus.serviceMonitor.endpoint.tlsConfig.maxVersion", TLS_VERSION, "Likewise."),
    label(Service, "PROBE", ProbePath, "Short for `PROBE.path`. `PROBE` is `liveness`, `readiness` or `startup`."),
    label(Service, "PROBE.path", ProbePath, "Probes this path over HTTP. Without one the probe is the `healthcheck`, or else a TCP connection."),
    label(Service, "PROBE.enabled", Flag, "Any label of a probe turns it on, unless this is `false`. A `healthcheck` turns readiness on."),
    label(Service, "PROBE.port", PORT, "The container port to probe. The default is the first."),
    label(Service, "PROBE.scheme", Choice(&["http", "https", "HTTP", "HTTPS"]), "The scheme for the path."),
    label(Service, "PROBE.periodSeconds", COUNT, "The probe's field of that name. Startup takes what it does not set from liveness."),
    label(Service, "PROBE.timeoutSeconds", COUNT, "Likewise."),
    label(Service, "PROBE.initialDelaySeconds", COUNT, "Likewise."),
    label(Service, "PROBE.successThreshold", COUNT, "Likewise; only readiness may have more than 1."),
    label(Service, "PROBE.failureThreshold", COUNT, "Likewise."),
    label(Volume, "size", Size, "The size of the claim; 1Gi by default. `10G`, `10Gi` and `10GiB` are the same."),
    label(Volume, "shared", Flag, "One ReadWriteMany claim, which several services and replicas may mount."),
    label(Volume, "singleton", Flag, "One claim for all refs. The services that mount it must be singletons too."),
    label(Volume, "storageClass", Name, "The claim's storage class."),
    label(Volume, "subPath", Flag, "`false` mounts the root of the claim in place of its folder `data`."),
    label(Volume, "fillFromImage", Flag, "Fills it, while empty, with what the image has at the mount's path."),
    label(File, "freeze", Flag, "`false` keeps it from being frozen: it has its plain name, and a change rolls no pod."),
    label(File, "mountFolder", Flag, "Mounts a folder with just this file, in which a running pod sees changes."),
    label(File, "rewriteHosts", Flag, "`false` leaves changed host names in its content as they are."),
];
