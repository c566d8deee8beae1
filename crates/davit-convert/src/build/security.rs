//! Users, capabilities, kernel settings and shared namespaces.

use davit_document::{Map, Node};

use super::{Builder, images};
use crate::plan::Member;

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
const NUMBERS_ONLY: &str =
    "Kubernetes takes only numbers below 2³¹, or else the image's own user; `docker compose run SERVICE id` shows them";

#[derive(Clone, Copy)]
pub(super) struct User {
    pub(super) uid: i64,
    pub(super) gid: Option<i64>,
}

fn id(text: &str) -> Option<i64> {
    if text == "root" { Some(0) } else { text.parse::<i32>().ok().filter(|id| *id >= 0).map(i64::from) }
}

fn parse_user(text: &str) -> Option<User> {
    let (user, group) = text.split_once(':').unwrap_or((text, ""));
    Some(User { uid: id(user)?, gid: id(group) })
}

pub(super) fn numeric_user(member: &Member) -> Option<User> {
    parse_user(member.get("user").text())
}

/// As far as davit can tell.
pub(super) fn is_not_root(member: &Member) -> bool {
    numeric_user(member).map_or_else(|| images::starts_without_root(member.get("image").text()), |user| user.uid != 0)
}

impl Builder<'_> {
    pub(super) fn container_security(&mut self, member: &Member) -> Map {
        let mut context = Map::new();
        self.run_as(member, member.get("user"), &mut context);
        let capabilities = |key: &str| {
            let name =
                |node: &Node| Node::from(node.text().to_ascii_uppercase().trim_start_matches("CAP_")).at(node.span);
            Node::list(member.get(key).items().iter().map(name))
        };
        context = context
            .with_any(
                "capabilities",
                Map::new().with_any("add", capabilities("cap_add")).with_any("drop", capabilities("cap_drop")),
            )
            .with_any("privileged", member.get("privileged").clone())
            .with_any("readOnlyRootFilesystem", member.get("read_only").clone());
        member.get("security_opt").items().iter().for_each(|option| self.security_option(member, option, &mut context));
        context
    }

    pub(super) fn run_as(&mut self, member: &Member, written: &Node, context: &mut Map) {
        let user = parse_user(written.text());
        if written.text().split(':').any(|part| !part.is_empty() && id(part).is_none()) {
            let what = if user.is_some() { "this group" } else { "this `user`" };
            self.report.add(member.not_carried(written, what, NUMBERS_ONLY));
        }
        context.set("runAsUser", Node::from(user.map(|user| user.uid)).at(written.span));
        context.set("runAsGroup", Node::from(user.and_then(|user| user.gid)).at(written.span));
    }

    fn security_option(&mut self, member: &Member, option: &Node, context: &mut Map) {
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
            _ => self.report.add(member.not_carried(
                option,
                "this `security_opt`",
                "a pod has no such setting, or not beside `privileged`",
            )),
        }
    }

    pub(super) fn pod_security(&mut self, member: &Member) {
        self.draft.security.set("fsGroup", member.labels.number("fsGroup"));
        for group in member.get("group_add").items() {
            match id(group.text()) {
                Some(gid) => add_once(&mut self.draft.security, "supplementalGroups", gid.into()),
                None => self.report.add(member.not_carried(group, "the name of a group", NUMBERS_ONLY)),
            }
        }
        member.get("sysctls").entries().for_each(|(name, value)| self.sysctl(member, name, value));
        self.shared_namespaces(member);
    }

    fn sysctl(&mut self, member: &Member, name: &str, value: &Node) {
        let uses_host = |key: &str| self.plan.members_of(member.pod).any(|member| member.get(key).text() == "host");
        let is_own = (name.starts_with("net.") && !uses_host("network_mode"))
            || (IPC_SYSCTLS.iter().any(|prefix| name.starts_with(prefix)) && !uses_host("ipc"));
        if !is_own || name.contains(|c: char| !(c.is_ascii_lowercase() || c.is_ascii_digit() || "._-/".contains(c))) {
            return self.report.add(member.not_carried(value, "a sysctl of the whole machine", "set it on the nodes"));
        }
        if !SAFE_SYSCTLS.contains(&name) {
            let warning =
                member.warning("cluster-must-allow", "a kubelet starts this pod only if it allows the sysctl");
            self.report.add(
                warning.at(value.key_span, "").help("list it in the kubelet's `allowedUnsafeSysctls`, or remove it"),
            );
        }
        let known = self.draft.security.get("sysctls").map(Node::items).unwrap_or_default();
        if !known.iter().any(|sysctl| sysctl.get("name").text() == name) {
            add_once(&mut self.draft.security, "sysctls", Map::of("name", name).with("value", value.clone()).into());
        }
    }

    fn shared_namespaces(&mut self, member: &Member) {
        let plan = self.plan;
        let is_pod_mate = |mode: &str| {
            mode.strip_prefix("service:")
                .and_then(|name| plan.member(name))
                .is_some_and(|other| other.pod == member.pod)
        };
        for (key, host_field) in [("pid", "hostPID"), ("ipc", "hostIPC")] {
            match member.get(key).text() {
                "" | "private" | "shareable" | "none" => {}
                "host" => self.draft.spec.set(host_field, true),
                mode if is_pod_mate(mode) => {}
                _ => self.report.add(member.not_carried(
                    member.get(key),
                    "a namespace of another pod",
                    "put both in one pod with `davit.partOf`",
                )),
            }
        }
        // The pod's first process then reaps orphans, which is what `init` is for.
        let shares = member.get("init").is_true() || is_pod_mate(member.get("pid").text());
        if shares && !plan.members_of(member.pod).any(|member| member.get("pid").text() == "host") {
            self.draft.spec.set("shareProcessNamespace", true);
        }
    }
}

fn add_once(map: &mut Map, key: &str, item: Node) {
    let known = map.get(key).map(Node::items).unwrap_or_default();
    if !known.contains(&item) {
        map.set(key, Node::list(known.iter().cloned().chain([item])));
    }
}
