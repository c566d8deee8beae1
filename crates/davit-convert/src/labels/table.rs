//! Every label that davit reads. The manual's page of labels is made from these tables.

use super::value::Type::{self, *};

pub(crate) trait Label: Copy + Ord + 'static {
    /// The first row that matches a name counts.
    const TABLE: &'static [Spec<Self>];

    fn spec(self) -> &'static Spec<Self>;
}

pub(crate) struct Spec<L> {
    pub(crate) label: L,
    pub(crate) topic: Topic,
    /// Without `davit.`: the name, and any short form of it. A part in capitals is the label's argument.
    pub(crate) patterns: &'static [&'static str],
    pub(crate) value: Type,
    pub(crate) meaning: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Topic {
    General,
    Bind,
    Volumes,
    Route,
    Plain,
    Monitor,
    Probe,
}

macro_rules! labels {
    ($name:ident { $($label:ident: $topic:ident, $patterns:expr, $value:expr, $meaning:literal;)* }) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum $name {
            $($label),*
        }

        impl Label for $name {
            const TABLE: &'static [Spec<Self>] = &[$(
                Spec { label: $name::$label, topic: Topic::$topic, patterns: &$patterns, value: $value, meaning: $meaning }
            ),*];

            fn spec(self) -> &'static Spec<Self> {
                &Self::TABLE[self as usize]
            }
        }
    };
}

pub(crate) const PROBES: [&str; 3] = ["liveness", "readiness", "startup"];
const PORT: Type = Number(1, 65535);
const SERVICE_TYPE: Type = Choice(&["LoadBalancer", "NodePort", "ClusterIP", "ExternalName"]);
const TRAFFIC_POLICY: Type = Choice(&["Local", "Cluster"]);
const BIND: Type = Choice(&["config", "secret", "copy", "claim", "host", "ignore"]);
const TLS_VERSION: Type = Choice(&["TLS10", "TLS11", "TLS12", "TLS13", ""]);
const COUNT: Type = Number(0, i32::MAX as i64);

labels! {
    ServiceLabel {
        Singleton: General, ["singleton"], Flag, "One copy for all refs: its names get no suffix. Its volumes must be singletons too.";
        PartOf: General, ["partOf"], Text, "Runs in the pod of that service, which must not be a part itself.";
        Kind: General, ["kind"], Choice(&["job", "cronjob", "deployment", "statefulset", "daemonset"]), "The kind of workload. A `deployment` may have an unshared volume only with one replica.";
        Schedule: General, ["schedule"], Schedule, "Makes a CronJob with this schedule.";
        TimeZone: General, ["timeZone"], TimeZone, "The time zone of the schedule.";
        BindSize: Bind, ["bind.TARGET.size"], Size, "As the volume label `size`, for a bind mount that becomes a PersistentVolumeClaim.";
        BindShared: Bind, ["bind.TARGET.shared"], FlagOr("node"), "As the volume label `shared`, for such a bind mount.";
        BindStorageClass: Bind, ["bind.TARGET.storageClass"], Name, "As the volume label `storageClass`, for such a bind mount.";
        BindBackup: Bind, ["bind.TARGET.backup"], FlagOr("dump"), "As the volume label `backup`, for such a bind mount.";
        BindName: Bind, ["bind.TARGET.name"], Name, "The name of that PersistentVolumeClaim, in place of one from its path. Changing it starts on an empty volume.";
        BindFreeze: Bind, ["bind.TARGET.freeze"], Flag, "`false` keeps a carried bind mount from being frozen, so that running pods see changes.";
        BindTarget: Bind, ["bind.TARGET"], BIND, "What the bind mount at the path `TARGET` becomes.";
        Bind: Bind, ["bind"], BIND, "What its bind mounts without a label of their own become.";
        VolumesSize: Volumes, ["volumes.size"], Size, "The `size` of each of its volumes that has none.";
        VolumesStorageClass: Volumes, ["volumes.storageClass"], Name, "The `storageClass` of each of its volumes that has none.";
        VolumesEphemeral: Volumes, ["volumes.ephemeral"], Flag, "Mounts an emptyDir in place of each of its volumes and binds.";
        Scratch: Volumes, ["scratch"], Text, "Paths, separated by commas, at which an anonymous volume or an image's `VOLUME` stays an emptyDir.";
        BackupDump: General, ["backup.dump"], Text, "A line of shell that prints its data for a backup. It runs in a container of its own, with the service's image, variables and volumes.";
        BackupRestore: General, ["backup.restore"], Text, "A line of shell that reads that dump from standard input, and brings the data back.";
        BackupStartsService: General, ["backup.startsService"], Flag, "Whether a copy of the service runs while `backup.restore` does. By default it does if that command names the service as a host.";
        BackupDatabase: General, ["backup.database"], Choice(&["postgres", "mysql", "mongodb", "redis", "none"]), "The database that it runs, where the name of its image does not say so. `mysql` includes MariaDB, and `redis` Valkey.";
        ClaimOrder: General, ["claimOrder"], Text, "Its volumes, separated by commas, in the order of the `volumeClaimTemplates` of a live StatefulSet.";
        PartOrder: General, ["partOrder"], Text, "Its parts, separated by commas, in the order of the containers of a live pod.";
        FillFromImage: General, ["fillFromImage"], Flag, "Fills each of its named and anonymous volumes, while empty, with what the image has at that path.";
        FsGroup: General, ["fsGroup"], COUNT, "The group that may write to the pod's volumes. The default comes from `user`.";
        Freeze: General, ["freeze"], Flag, "`false` keeps the plain names of the Secrets with its variables and its image's login.";
        ServicePerReplica: General, ["servicePerReplica"], Flag, "Gives each replica a Service, `NAME-0` and so on. Makes a StatefulSet.";
        RewriteHosts: General, ["rewriteHosts"], Flag, "`false` leaves changed host names in its settings as they are.";
        ResolveUnready: General, ["resolveUnready"], Flag, "Whether its name leads to its pods before they are healthy, as peers that check each other need.";
        Allow: General, ["allow"], Text, "Codes of warnings and notes, separated by commas, to silence for this service.";
        ServiceAccountName: General, ["serviceAccountName"], Name, "The pod's service account, which must exist. The pod then gets its token.";
        EnableServiceLinks: General, ["enableServiceLinks"], Flag, "Gives the pod variables such as `DB_PORT` for each Service.";
        ImagePullPolicy: General, ["imagePullPolicy"], Choice(&["Always", "IfNotPresent", "Never"]), "Takes the place of `pull_policy`.";
        ImagePullSecret: General, ["imagePullSecret"], JsonObject, "The login for its image, from which a Secret is made.";
        ImagePullSecretName: General, ["imagePullSecretName"], Name, "An existing Secret with the login for its image.";
        Annotation: General, ["annotations.KEY"], Verbatim, "An annotation on its workload, pods, Services, Secrets, Ingress, HTTPRoutes and PodDisruptionBudget.";
        KindAnnotation: General, ["KIND.annotations.KEY"], Verbatim, "The same for one of those kinds, such as `Ingress` or `Pod`. It beats the general form.";
        Converter: General, ["converter"], Text, "A program whose objects take the place of davit's. It needs `--allow-exec`.";
        ConverterArgument: General, ["converter.KEY"], Verbatim, "Gives that program the arguments `--KEY VALUE`.";
        ExposeHost: Route, ["expose.host", "expose"], Hosts, "Routes HTTP for this host to its first port. Several are separated by commas; each may end in a path; `*` is any. It wins over the labels and variables for a proxy.";
        ExposePath: Route, ["expose.path"], UrlPath, "The path under which requests are routed; `/` by default.";
        ExposeClass: Route, ["expose.class"], Name, "The Ingress class.";
        ExposeTls: Route, ["expose.tls"], FlagOrName, "The Secret with the certificate: `NAME-tls` by default, or none for `false`.";
        ExposeCertificate: Route, ["expose.tls.certificate"], Text, "The Compose secret with your own certificate, and its chain.";
        ExposeKey: Route, ["expose.tls.key"], Text, "The Compose secret with that certificate's key.";
        ExposeRedirect: Route, ["expose.redirect"], FlagOr("traefik"), "`false` serves plain HTTP too. `traefik` says that the controller is Traefik, where the name of its class does not.";
        ExposeGateway: Route, ["expose.gateway"], Gateway, "Makes HTTPRoutes on this Gateway in place of the Ingress.";
        ExposePortHost: Route, ["expose.PORT.host", "expose.PORT"], Hosts, "As `expose.host`, for that port. `PORT` is a published port, or else the container's.";
        ExposePortPath: Route, ["expose.PORT.path"], UrlPath, "As `expose.path`, for that port.";
        PlainPort: Plain, ["exposePlain.PORT"], Presence, "Opens that port through a further Service. So does each of the next four.";
        PlainPortType: Plain, ["exposePlain.PORT.type"], SERVICE_TYPE, "That Service's type; `LoadBalancer` by default. `ExternalName` leads nowhere, and is an error.";
        PlainPortTrafficPolicy: Plain, ["exposePlain.PORT.externalTrafficPolicy"], TRAFFIC_POLICY, "`Local` by default, and `Cluster` for a `NodePort`.";
        PlainPortHealthCheckNodePort: Plain, ["exposePlain.PORT.healthCheckNodePort"], PORT, "For a `LoadBalancer` with the policy `Local`.";
        PlainPortNodePort: Plain, ["exposePlain.PORT.nodePort"], PORT, "The port on each node.";
        Plain: Plain, ["exposePlain"], Presence, "Opens all its ports.";
        PlainType: Plain, ["exposePlain.type"], SERVICE_TYPE, "The `type` of each opened port that has none.";
        PlainTrafficPolicy: Plain, ["exposePlain.externalTrafficPolicy"], TRAFFIC_POLICY, "The `externalTrafficPolicy` of each opened port that has none.";
        PlainNodePort: Plain, ["exposePlain.nodePort"], PORT, "For its only opened port.";
        Monitor: Monitor, ["prometheus.serviceMonitor"], Flag, "Makes a ServiceMonitor. On a part, adds an endpoint to that of its parent.";
        MonitorInterval: Monitor, ["prometheus.serviceMonitor.interval"], Interval, "`30s` by default.";
        MonitorPath: Monitor, ["prometheus.serviceMonitor.path"], Text, "`/actuator/metrics` by default.";
        MonitorScheme: Monitor, ["prometheus.serviceMonitor.scheme"], Choice(&["http", "https", "HTTP", "HTTPS", ""]), "`http` by default.";
        MonitorPort: Monitor, ["prometheus.serviceMonitor.endpoint.name"], Text, "The published port to scrape; the first by default.";
        MonitorBasicAuth: Monitor, ["prometheus.serviceMonitor.endpoint.basicAuth"], Flag, "Logs in with the next two, which go into a Secret.";
        MonitorUsername: Monitor, ["prometheus.serviceMonitor.endpoint.basicAuth.username"], Verbatim, "The user.";
        MonitorPassword: Monitor, ["prometheus.serviceMonitor.endpoint.basicAuth.password"], Verbatim, "The password.";
        MonitorTls: Monitor, ["prometheus.serviceMonitor.endpoint.tlsConfig"], Flag, "Turns on the labels below it. The scheme must be `https`.";
        MonitorTlsCa: Monitor, ["prometheus.serviceMonitor.endpoint.tlsConfig.ca"], Pem, "The authority to trust.";
        MonitorTlsCert: Monitor, ["prometheus.serviceMonitor.endpoint.tlsConfig.cert"], Pem, "The client's certificate.";
        MonitorTlsKey: Monitor, ["prometheus.serviceMonitor.endpoint.tlsConfig.keySecretValue"], Pem, "The client's key.";
        MonitorTlsInsecureSkipVerify: Monitor, ["prometheus.serviceMonitor.endpoint.tlsConfig.insecureSkipVerify"], Flag, "The endpoint's field of that name.";
        MonitorTlsServerName: Monitor, ["prometheus.serviceMonitor.endpoint.tlsConfig.serverName"], Text, "The endpoint's field of that name.";
        MonitorTlsMinVersion: Monitor, ["prometheus.serviceMonitor.endpoint.tlsConfig.minVersion"], TLS_VERSION, "The endpoint's field of that name.";
        MonitorTlsMaxVersion: Monitor, ["prometheus.serviceMonitor.endpoint.tlsConfig.maxVersion"], TLS_VERSION, "The endpoint's field of that name.";
        ProbePath: Probe, ["PROBE.path", "PROBE"], ProbePath, "Probes this path over HTTP. Without one the probe is the `healthcheck`, or else a TCP connection. `PROBE` is `liveness`, `readiness` or `startup`.";
        ProbeEnabled: Probe, ["PROBE.enabled"], Flag, "Any label of a probe turns it on, unless this is `false`. A `healthcheck` turns readiness on.";
        ProbePort: Probe, ["PROBE.port"], PORT, "The container port to probe. The default is the first.";
        ProbeScheme: Probe, ["PROBE.scheme"], Choice(&["http", "https", "HTTP", "HTTPS"]), "The scheme for the path.";
        ProbePeriod: Probe, ["PROBE.periodSeconds"], COUNT, "The probe's field of that name. Startup takes what it does not set from liveness.";
        ProbeTimeout: Probe, ["PROBE.timeoutSeconds"], COUNT, "The probe's field of that name.";
        ProbeInitialDelay: Probe, ["PROBE.initialDelaySeconds"], COUNT, "The probe's field of that name.";
        ProbeSuccessThreshold: Probe, ["PROBE.successThreshold"], COUNT, "The probe's field of that name. Only readiness may have more than 1.";
        ProbeFailureThreshold: Probe, ["PROBE.failureThreshold"], COUNT, "The probe's field of that name.";
    }
}

labels! {
    VolumeLabel {
        Size: General, ["size"], Size, "The size of the PersistentVolumeClaim (PVC). The default is `--volume-size`, `x-davit.volumeSize` or 1Gi. `10G`, `10Gi` and `10GiB` are the same.";
        Shared: General, ["shared"], FlagOr("node"), "One PVC that several services and replicas may mount. It is ReadWriteMany, or with `node` ReadWriteOnce, and the pods keep to one node.";
        Singleton: General, ["singleton"], Flag, "One PVC for all refs. The services that mount it must be singletons too.";
        StorageClass: General, ["storageClass"], Name, "The PVC's storage class. The default is `x-davit.storageClass`, or else the cluster's default class.";
        Backup: General, ["backup"], FlagOr("dump"), "`false` leaves it out of backups and restores. With `dump`, only the dump of its service is saved, and none of its files.";
        SubPath: General, ["subPath"], Flag, "`false` mounts the root of the PVC in place of its folder `data`.";
        FillFromImage: General, ["fillFromImage"], Flag, "Fills it, while empty, with what the image has at the mount's path. That is the default, and happens once, but for `--no-auto`.";
    }
}

labels! {
    FileLabel {
        Freeze: General, ["freeze"], Flag, "`false` keeps it from being frozen: it has its plain name, and a change rolls no pod.";
        MountFolder: General, ["mountFolder"], Flag, "Mounts a folder with just this file, in which a running pod sees changes.";
        RewriteHosts: General, ["rewriteHosts"], Flag, "`false` leaves changed host names in its content as they are.";
    }
}
