//! Users, capabilities, kernel settings and shared namespaces.

use davit_compose::Key;
use davit_document::{Code, Map, Node, Report};
use davit_object::image::{Account, plain_id};

use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, Service};

/// What every kubelet allows.
const SAFE_SYSCTLS: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];
const IPC_SYSCTLS: [&str; 4] = ["kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue."];
#[derive(Clone, Copy)]
pub(crate) struct User {
    pub(super) uid: i64,
    pub(super) gid: Option<i64>,
}

impl User {
    /// Without a group of its own, the one with its number.
    pub(crate) fn ids(self) -> (i64, i64) {
        (self.uid, self.gid.unwrap_or(self.uid))
    }
}

fn group_id(service: &Service, group: &str) -> Option<i64> {
    plain_id(group).or_else(|| *service.image.facts.as_ref()?.groups.get(group)?)
}

fn account(service: &Service, user: &str) -> Option<Account> {
    *service.image.facts.as_ref()?.users.get(user)?
}

/// The group is set only if it is written. The runtime then finds the user's own, as Docker does.
fn parse_user(service: &Service, text: &str) -> Option<User> {
    let (user, group) = text.split_once(':').unwrap_or((text, ""));
    Some(User { uid: plain_id(user).or_else(|| Some(account(service, user)?.uid))?, gid: group_id(service, group) })
}

/// Who its program runs as, by `user` or else by the image's `USER`.
pub(super) fn numeric_user(service: &Service) -> Option<User> {
    let of_image = || Some(service.image.facts.as_ref()?.user.as_str());
    let text = service.get(Key::User).as_str().filter(|text| !text.is_empty()).or_else(of_image)?;
    let user = parse_user(service, text)?;
    Some(User { gid: user.gid.or_else(|| Some(account(service, text)?.gid)), ..user })
}

/// Why a user or group has no number.
fn no_number(service: &Service, name: &str) -> &'static str {
    match &service.image.facts {
        Some(facts) if facts.users.contains_key(name) || facts.groups.contains_key(name) => {
            "the image has no user or group of this name, so Docker would refuse it too"
        }
        _ => {
            "Kubernetes takes only numeric ids below 2³¹, so the image's own are used; `davit lock` looks the numbers up"
        }
    }
}

/// As far as davit can tell.
pub(super) fn is_not_root(service: &Service) -> bool {
    numeric_user(service).map_or_else(|| service.image.starts_without_root(), |user| user.uid != 0)
}

/// The user of a service that has given up root and all capabilities, as the Pod Security level `restricted` asks.
pub(super) fn hardened_user(service: &Service) -> Option<User> {
    let drops_all = service.get(Key::CapDrop).items().iter().any(|name| name.text().eq_ignore_ascii_case("all"));
    numeric_user(service).filter(|user| user.uid != 0 && drops_all)
}

/// With `--auto`, what `restricted` asks besides, and Compose has no key for.
pub(super) fn with_non_root(plan: &Plan, service: &Service, context: Map) -> Map {
    let user = hardened_user(service).filter(|_| plan.settings.is_auto && service.get(Key::PreStart).is_blank());
    // The kubelet cannot tell that a name stands for a user other than root.
    let uid = user.map(|user| user.uid).filter(|_| !context.contains("runAsUser") && !plan.settings.openshift);
    context.with("runAsUser", uid).with("runAsNonRoot", user.map(|_| true))
}

pub(super) fn container_context(service: &Service, report: &mut Report) -> Map {
    let capabilities = |key: Key| {
        let name = |node: &Node| Node::from(node.text().to_ascii_uppercase().trim_start_matches("CAP_")).at(node.span);
        Node::list(service.get(key).items().iter().map(name))
    };
    let mut context = run_as(service, service.get(Key::User), report)
        .with_any(
            "capabilities",
            Map::new().with_any("add", capabilities(Key::CapAdd)).with_any("drop", capabilities(Key::CapDrop)),
        )
        .with_any("privileged", service.get(Key::Privileged).clone())
        .with_any("readOnlyRootFilesystem", service.get(Key::ReadOnly).clone());
    service
        .get(Key::SecurityOpt)
        .items()
        .iter()
        .for_each(|option| security_option(service, option, &mut context, report));
    context
}

pub(super) fn run_as(service: &Service, written: &Node, report: &mut Report) -> Map {
    let user = parse_user(service, written.text());
    let (name, group) = written.text().split_once(':').unwrap_or((written.text(), ""));
    if !name.is_empty() && user.is_none() {
        report.add(service.not_carried(written, "this `user`", no_number(service, name)));
    } else if !group.is_empty() && group_id(service, group).is_none() {
        let what = if user.is_some() { "this group" } else { "this `user`" };
        report.add(service.not_carried(written, what, no_number(service, group)));
    }
    Map::of("runAsUser", Node::from(user.map(|user| user.uid)).at(written.span))
        .with("runAsGroup", Node::from(user.and_then(|user| user.gid)).at(written.span))
}

fn security_option(service: &Service, option: &Node, context: &mut Map, report: &mut Report) {
    let profile = |kind: &str| Map::of("type", kind);
    let (key, value) = option.text().split_once([':', '=']).unwrap_or((option.text(), "true"));
    match (key, value, value.split_once(':')) {
        ("no-new-privileges", "false", _) => {}
        ("no-new-privileges", "true", _) if !context.contains("privileged") => {
            context.set("allowPrivilegeEscalation", false)
        }
        ("seccomp", "unconfined", _) => context.set("seccompProfile", profile("Unconfined")),
        ("seccomp", "builtin", _) => context.set("seccompProfile", profile("RuntimeDefault")),
        ("apparmor", "unconfined", _) => context.set("appArmorProfile", profile("Unconfined")),
        ("apparmor", "docker-default", _) => context.set("appArmorProfile", profile("RuntimeDefault")),
        ("apparmor", name, _) if !name.trim().is_empty() => {
            context.set("appArmorProfile", profile("Localhost").with("localhostProfile", name.trim()))
        }
        ("label", "disable", _) => context.set("seLinuxOptions", profile("spc_t")),
        ("label", _, Some((field @ ("user" | "role" | "type" | "level"), value))) => {
            context.branch("seLinuxOptions").as_map_mut().into_iter().for_each(|options| options.set(field, value));
        }
        _ => report.add(service.not_carried(
            option,
            "this `security_opt`",
            "Kubernetes has no such setting, or does not allow it together with `privileged`",
        )),
    }
}

/// The pod's `securityContext` so far, with what this service adds.
pub(super) fn pod_context(plan: &Plan, service: &Service, mut context: Map, report: &mut Report) -> Map {
    context.set("fsGroup", service.labels.number(Label::FsGroup));
    for group in service.get(Key::GroupAdd).items() {
        match group_id(service, group.text()) {
            Some(gid) => add_once(&mut context, "supplementalGroups", gid.into()),
            None => report.add(service.not_carried(group, "the name of a group", no_number(service, group.text()))),
        }
    }
    service
        .get(Key::Sysctls)
        .entries()
        .for_each(|(name, value)| sysctl(plan, service, (name, value), &mut context, report));
    context
}

fn sysctl(plan: &Plan, service: &Service, (name, value): (&str, &Node), context: &mut Map, report: &mut Report) {
    let uses_host = |key: Key| plan.services_of(service.pod).any(|service| service.get(key).text() == "host");
    let is_own = (name.starts_with("net.") && !uses_host(Key::NetworkMode))
        || (IPC_SYSCTLS.iter().any(|prefix| name.starts_with(prefix)) && !uses_host(Key::Ipc));
    if !is_own || name.contains(|c: char| !(c.is_ascii_lowercase() || c.is_ascii_digit() || "._-/".contains(c))) {
        return report.add(service.not_carried(value, "a sysctl of the whole machine", "set it on the nodes"));
    }
    if !SAFE_SYSCTLS.contains(&name) {
        let warning = service.warning(
            Code::ClusterMustAllow,
            "this sysctl counts as unsafe, so the pod starts only on a node that allows it",
        );
        report
            .add(warning.at(value.key_span, "").help("list it in the kubelet's `allowedUnsafeSysctls`, or remove it"));
    }
    let known = context.get("sysctls").map(Node::items).unwrap_or_default();
    if !known.iter().any(|sysctl| sysctl.get("name").text() == name) {
        add_once(context, "sysctls", Map::of("name", name).with("value", value.clone()).into());
    }
}

pub(super) fn shared_namespaces(plan: &Plan, service: &Service, report: &mut Report) -> Map {
    let mut fields = Map::new();
    let is_in_same_pod = |mode: &str| {
        mode.strip_prefix("service:").and_then(|name| plan.service(name)).is_some_and(|other| other.pod == service.pod)
    };
    for (key, host_field) in [(Key::Pid, "hostPID"), (Key::Ipc, "hostIPC")] {
        match service.get(key).text() {
            "" | "private" | "shareable" | "none" => {}
            "host" => fields.set(host_field, true),
            mode if is_in_same_pod(mode) => {}
            _ => report.add(service.not_carried(
                service.get(key),
                "a namespace of another pod",
                "put both in one pod with `davit.partOf`",
            )),
        }
    }
    // The pod's first process then reaps orphans, which is what `init` is for.
    let shares = service.get(Key::Init).is_true() || is_in_same_pod(service.get(Key::Pid).text());
    if shares && !plan.services_of(service.pod).any(|service| service.get(Key::Pid).text() == "host") {
        fields.set("shareProcessNamespace", true);
    }
    fields
}

fn add_once(map: &mut Map, key: &str, item: Node) {
    let known = map.get(key).map(Node::items).unwrap_or_default();
    if !known.contains(&item) {
        map.set(key, Node::list(known.iter().cloned().chain([item])));
    }
}
