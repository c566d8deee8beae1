//! The keys of a service.

use std::net::IpAddr;

use super::Printed::{Always, IfSet, Never, UnlessBlank};
use super::Shape::{self, *};
use super::Short::{DependsOn, Device, Gpus, Key, Mount, Names, Ports};
use super::{DRIVER_OPTIONS, Identity, ONE_OR_MORE, TEXT_SET, TEXTS, UNIQUE_TEXTS, UNSIGNED, field};
use crate::syntax::duration;

pub(crate) const SERVICE: Shape = Object(&[
    field("annotations", Pairs),
    field("attach", Flag).printed(IfSet),
    field("blkio_config", BLKIO),
    field("build", Short(Key("context"), &BUILD)),
    field("cap_add", TEXT_SET),
    field("cap_drop", TEXT_SET),
    field("cgroup", Choice(&["host", "private"])),
    field("cgroup_parent", Text),
    field("command", Command),
    field("configs", List(&FILE_MOUNT, Identity::Target("/"))),
    field("container_name", Checked(is_container_name, "a name of two or more letters, digits, `_`, `.` and `-`")),
    field("cpu_count", UNSIGNED),
    field("cpu_percent", Within(0, 100)),
    field("cpu_period", Int),
    field("cpu_quota", Int),
    field("cpu_rt_period", Int),
    field("cpu_rt_runtime", Int),
    field("cpu_shares", Int),
    field("cpus", Float),
    field("cpuset", Text),
    field("credential_spec", Object(&[field("config", Text), field("file", Text), field("registry", Text)])),
    field("depends_on", Short(DependsOn, &Named(&DEPENDENCY))),
    field("deploy", Nullable(&DEPLOY)),
    field("develop", Nullable(&DEVELOP)),
    field("device_cgroup_rules", UNIQUE_TEXTS),
    field("devices", List(&Short(Device, &DEVICE), Identity::Key("target"))),
    field("dns", ONE_OR_MORE),
    field("dns_opt", TEXT_SET),
    field("dns_search", ONE_OR_MORE),
    field("domainname", Text),
    field("entrypoint", Command),
    field("env_file", Several(&Short(Key("path"), &ENV_FILE), Identity::Key("path"))).printed(Never),
    field("environment", Variables),
    field("expose", List(&Numeral, Identity::Value)),
    field("extends", Short(Key("service"), &EXTENDS)).printed(Never),
    field("external_links", UNIQUE_TEXTS),
    field("extra_hosts", Hosts),
    field("gpus", Short(Gpus, &DEVICE_REQUESTS)),
    field("group_add", List(&Numeral, Identity::Unique)),
    field("healthcheck", HEALTHCHECK),
    field("hostname", Text),
    field("image", Text),
    field("init", Flag).printed(IfSet),
    field("ipc", Text),
    field("isolation", Text),
    field("label_file", Several(&Path, Identity::Never)),
    field("labels", Pairs),
    field("links", TEXT_SET),
    field("logging", Object(&[field("driver", Text), field("options", Named(&Nullable(&Numeral)))])),
    field("mac_address", Text),
    field("mem_limit", Size),
    field("mem_reservation", Size),
    field("mem_swappiness", Size),
    field("memswap_limit", Size),
    field("models", Short(Names, &Named(&Nullable(&Object(&[field("endpoint_var", Text), field("model_var", Text)]))))),
    field("network_mode", Text),
    field("networks", Short(Names, &Named(&Nullable(&ATTACHMENT)))),
    field("oom_kill_disable", Flag),
    field("oom_score_adj", Within(-1000, 1000)),
    field("pid", Nullable(&Text)).printed(UnlessBlank),
    field("pids_limit", Int),
    field("platform", Text),
    field("ports", Short(Ports, &List(&PORT, Identity::Port))),
    field("post_start", List(&HOOK, Identity::Never)),
    field("pre_start", List(&PRE_START, Identity::Never)),
    field("pre_stop", List(&HOOK, Identity::Never)),
    field("privileged", Flag),
    field("profiles", TEXT_SET),
    field(
        "provider",
        Object(&[field("options", Named(&Several(&Scalar, Identity::Never))), field("type", Text).required()]),
    ),
    field("pull_policy", Checked(is_pull_policy, "a policy such as `always`, `missing`, `never` or `every_12h`")),
    field("pull_refresh_after", Text).printed(Never),
    field("read_only", Flag),
    field("restart", Text),
    field("runtime", Text),
    field("scale", REPLICAS).printed(IfSet),
    field("secrets", SECRETS),
    field("security_opt", UNIQUE_TEXTS),
    field("shm_size", Size),
    field("stdin_open", Flag),
    field("stop_grace_period", Duration),
    field("stop_signal", Text),
    field("storage_opt", DRIVER_OPTIONS),
    field("sysctls", Pairs),
    field("tmpfs", ONE_OR_MORE),
    field("tty", Flag),
    field("ulimits", Named(&Ulimit)),
    field("use_api_socket", Flag),
    field("user", Text),
    field("userns_mode", Text),
    field("uts", Text),
    field("volumes", List(&Short(Mount, &MOUNT), Identity::Key("target"))),
    field("volumes_from", UNIQUE_TEXTS),
    field("working_dir", Text),
]);

const REPLICAS: Shape = Within(0, i32::MAX as i64);

const BUILD: Shape = Object(&[
    field("additional_contexts", Pairs),
    field("args", Variables),
    field("cache_from", TEXTS),
    field("cache_to", TEXTS),
    field("context", Context),
    field("dockerfile", Text),
    field("dockerfile_inline", Text),
    field("entitlements", TEXTS),
    field("extra_hosts", Hosts),
    field("isolation", Text),
    field("labels", Pairs),
    field("network", Text),
    field("no_cache", Flag),
    field("no_cache_filter", ONE_OR_MORE),
    field("platforms", TEXTS),
    field("privileged", Flag),
    field("provenance", Scalar),
    field("pull", Flag),
    field("sbom", Scalar),
    field("secrets", List(&FILE_MOUNT, Identity::Never)),
    field("shm_size", Size),
    field("ssh", Variables),
    field("tags", TEXT_SET),
    field("target", Text),
    field("ulimits", Named(&Ulimit)),
]);

const DEPLOY: Shape = Object(&[
    field("endpoint_mode", Text),
    field("labels", Pairs),
    field("mode", Text),
    field("placement", PLACEMENT).printed(Always),
    field("replicas", REPLICAS).printed(IfSet),
    field("resources", RESOURCES).printed(Always),
    field(
        "restart_policy",
        Object(&[
            field("condition", Text),
            field("delay", Duration),
            field("max_attempts", UNSIGNED).printed(IfSet),
            field("window", Duration),
        ]),
    ),
    field("rollback_config", UPDATE),
    field("update_config", UPDATE),
]);

const UPDATE: Shape = Object(&[
    field("delay", Duration).printed(UnlessBlank),
    field("failure_action", Text),
    field("max_failure_ratio", Float),
    field("monitor", Duration).printed(UnlessBlank),
    field("order", Choice(&["start-first", "stop-first"])),
    field("parallelism", UNSIGNED).printed(IfSet),
]);

const RESOURCES: Shape = Object(&[
    field("limits", Object(&[field("cpus", Float), field("memory", SizeText), field("pids", Int)])),
    field(
        "reservations",
        Object(&[
            field("cpus", Float),
            field("devices", DEVICE_REQUESTS),
            field("generic_resources", List(&GENERIC_RESOURCE, Identity::Never)),
            field("memory", SizeText),
        ]),
    ),
]);

const GENERIC_RESOURCE: Shape =
    Object(&[field("discrete_resource_spec", Object(&[field("kind", Text), field("value", Int)]))]);

const DEVICE_REQUESTS: Shape = List(
    &Object(&[
        field("capabilities", TEXTS),
        field("count", Count),
        field("device_ids", TEXTS),
        field("driver", Text),
        field("options", Pairs),
    ]),
    Identity::Never,
);

const PLACEMENT: Shape = Object(&[
    field("constraints", TEXTS),
    field("max_replicas_per_node", UNSIGNED),
    field("preferences", List(&Object(&[field("spread", Text)]), Identity::Never)),
]);

const DEPENDENCY: Shape = Object(&[
    field("condition", Choice(&["service_started", "service_healthy", "service_completed_successfully"])).required(),
    field("required", Flag).printed(IfSet),
    field("restart", Flag),
]);

const HEALTHCHECK: Shape = Object(&[
    field("disable", Flag),
    field("interval", Duration),
    field("retries", UNSIGNED).printed(IfSet),
    field("start_interval", Duration),
    field("start_period", Duration),
    field("test", HealthTest),
    field("timeout", Duration),
]);

const PORT: Shape = Object(&[
    field("app_protocol", Text),
    field("host_ip", Checked(|text| text.parse::<IpAddr>().is_ok(), "an IP address")),
    field("mode", Text),
    field("name", Text),
    field("protocol", Text),
    field("published", Numeral),
    field("target", UNSIGNED).required(),
]);

const MOUNT: Shape = Object(&[
    field("bind", BIND),
    field("consistency", Text),
    field("image", Object(&[field("subpath", Text)])),
    field("read_only", Flag),
    field("source", Text),
    field("target", Text).required(),
    field("tmpfs", Object(&[field("mode", UNSIGNED), field("size", Size)])),
    field("type", Choice(&["bind", "volume", "tmpfs", "cluster", "npipe", "image"])).required(),
    field("volume", Object(&[field("labels", Pairs), field("nocopy", Flag), field("subpath", Text)])),
]);

const BIND: Shape = Object(&[
    field("create_host_path", Flag).printed(IfSet),
    field("propagation", Text),
    field("recursive", Choice(&["enabled", "disabled", "writable", "readonly"])),
    field("selinux", Choice(&["z", "Z"])),
]);

const SECRETS: Shape = List(&FILE_MOUNT, Identity::Target("/run/secrets/"));

const FILE_MOUNT: Shape = Short(
    Key("source"),
    &Object(&[
        field("gid", Text),
        field("mode", Mode),
        field("source", Text).required(),
        field("target", Text),
        field("uid", Text),
    ]),
);

const ATTACHMENT: Shape = Object(&[
    field("aliases", TEXT_SET),
    field("driver_opts", DRIVER_OPTIONS),
    field("gw_priority", Int),
    field("interface_name", Text),
    field("ipv4_address", Text),
    field("ipv6_address", Text),
    field("link_local_ips", TEXT_SET),
    field("mac_address", Text),
    field("priority", Int),
]);

const DEVICE: Shape =
    Object(&[field("permissions", Text), field("source", Text).required(), field("target", Text).required()]);

const ENV_FILE: Shape = Object(&[
    field("format", Checked(|text| matches!(text, "raw" | ""), "`raw`, or no `format`")),
    field("path", Path).required(),
    field("required", Flag),
]);

const EXTENDS: Shape = Object(&[field("file", Path), field("service", Text).required()]);

const HOOK: Shape = Object(&[
    field("command", Command).required(),
    field("environment", Variables),
    field("privileged", Flag),
    field("user", Text),
    field("working_dir", Text),
]);

const PRE_START: Shape = Object(&[
    field("command", Command).printed(IfSet),
    field("environment", Variables),
    field("image", Text),
    field("per_replica", Flag),
    field("privileged", Flag),
    field("user", Text),
    field("working_dir", Text),
]);

const DEVELOP: Shape = Object(&[field("watch", List(&WATCH, Identity::Never))]);

const WATCH: Shape = Object(&[
    field("action", Choice(&["rebuild", "sync", "restart", "sync+restart", "sync+exec"])).required(),
    field("exec", HOOK).printed(Always),
    field("ignore", ONE_OR_MORE),
    field("include", ONE_OR_MORE),
    field("initial_sync", Flag),
    field("path", Path).required(),
    field("target", Text),
]);

const BLKIO: Shape = Object(&[
    field("device_read_bps", BLKIO_RATES),
    field("device_read_iops", BLKIO_RATES),
    field("device_write_bps", BLKIO_RATES),
    field("device_write_iops", BLKIO_RATES),
    field("weight", UNSIGNED),
    field("weight_device", List(&Object(&[field("path", Text), field("weight", UNSIGNED)]), Identity::Never)),
]);

const BLKIO_RATES: Shape = List(&Object(&[field("path", Text), field("rate", Size)]), Identity::Never);

/// Compose looks for its pattern anywhere in the name.
fn is_container_name(name: &str) -> bool {
    let follows = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    name.as_bytes().windows(2).any(|pair| pair[0].is_ascii_alphanumeric() && follows(pair[1]))
}

fn is_pull_policy(policy: &str) -> bool {
    ["always", "never", "build", "if_not_present", "missing", "refresh", "daily", "weekly"].contains(&policy)
        || policy.strip_prefix("every_").and_then(duration::parse).is_some()
}
