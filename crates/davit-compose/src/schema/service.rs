//! The keys of a service.

use std::net::IpAddr;

use super::Printed::{Always, IfSet, Never, UnlessBlank};
use super::Shape::{self, *};
use super::Short::{DependsOn, Device, Gpus, Mount, Names, OneKey, Ports};
use super::{DRIVER_OPTIONS, Identity, ONE_OR_MORE, TEXT_SET, TEXTS, UNIQUE_TEXTS, UNSIGNED, field};
use crate::Key;
use crate::syntax::duration;

pub(crate) const SERVICE: Shape = Object(&[
    field(Key::Annotations, Pairs),
    field(Key::Attach, Flag).printed(IfSet),
    field(Key::BlkioConfig, BLKIO),
    field(Key::Build, Short(OneKey(Key::Context), &BUILD)),
    field(Key::CapAdd, TEXT_SET),
    field(Key::CapDrop, TEXT_SET),
    field(Key::Cgroup, Choice(&["host", "private"])),
    field(Key::CgroupParent, Text),
    field(Key::Command, Command),
    field(Key::Configs, List(&FILE_MOUNT, Identity::Target("/"))),
    field(Key::ContainerName, Checked(is_container_name, "a name of two or more letters, digits, `_`, `.` and `-`")),
    field(Key::CpuCount, UNSIGNED),
    field(Key::CpuPercent, Within(0, 100)),
    field(Key::CpuPeriod, Int),
    field(Key::CpuQuota, Int),
    field(Key::CpuRtPeriod, Int),
    field(Key::CpuRtRuntime, Int),
    field(Key::CpuShares, Int),
    field(Key::Cpus, Float),
    field(Key::Cpuset, Text),
    field(Key::CredentialSpec, Object(&[field(Key::Config, Text), field(Key::File, Text), field(Key::Registry, Text)])),
    field(Key::DependsOn, Short(DependsOn, &Named(&DEPENDENCY))),
    field(Key::Deploy, Nullable(&DEPLOY)),
    field(Key::Develop, Nullable(&DEVELOP)),
    field(Key::DeviceCgroupRules, UNIQUE_TEXTS),
    field(Key::Devices, List(&Short(Device, &DEVICE), Identity::Field(Key::Target))),
    field(Key::Dns, ONE_OR_MORE),
    field(Key::DnsOpt, TEXT_SET),
    field(Key::DnsSearch, ONE_OR_MORE),
    field(Key::Domainname, Text),
    field(Key::Entrypoint, Command),
    field(Key::EnvFile, Several(&Short(OneKey(Key::Path), &ENV_FILE), Identity::Field(Key::Path))).printed(Never),
    field(Key::Environment, Variables),
    field(Key::Expose, List(&Numeral, Identity::Value)),
    field(Key::Extends, Short(OneKey(Key::Service), &EXTENDS)).printed(Never),
    field(Key::ExternalLinks, UNIQUE_TEXTS),
    field(Key::ExtraHosts, Hosts),
    field(Key::Gpus, Short(Gpus, &DEVICE_REQUESTS)),
    field(Key::GroupAdd, List(&Numeral, Identity::Unique)),
    field(Key::Healthcheck, HEALTHCHECK),
    field(Key::Hostname, Text),
    field(Key::Image, Text),
    field(Key::Init, Flag).printed(IfSet),
    field(Key::Ipc, Text),
    field(Key::Isolation, Text),
    field(Key::LabelFile, Several(&Path, Identity::Never)),
    field(Key::Labels, Pairs),
    field(Key::Links, TEXT_SET),
    field(Key::Logging, Object(&[field(Key::Driver, Text), field(Key::Options, Named(&Nullable(&Numeral)))])),
    field(Key::MacAddress, Text),
    field(Key::MemLimit, Size),
    field(Key::MemReservation, Size),
    field(Key::MemSwappiness, Size),
    field(Key::MemswapLimit, Size),
    field(
        Key::Models,
        Short(Names, &Named(&Nullable(&Object(&[field(Key::EndpointVar, Text), field(Key::ModelVar, Text)])))),
    ),
    field(Key::NetworkMode, Text),
    field(Key::Networks, Short(Names, &Named(&Nullable(&ATTACHMENT)))),
    field(Key::OomKillDisable, Flag),
    field(Key::OomScoreAdj, Within(-1000, 1000)),
    field(Key::Pid, Nullable(&Text)).printed(UnlessBlank),
    field(Key::PidsLimit, Int),
    field(Key::Platform, Text),
    field(Key::Ports, Short(Ports, &List(&PORT, Identity::Port))),
    field(Key::PostStart, List(&HOOK, Identity::Never)),
    field(Key::PreStart, List(&PRE_START, Identity::Never)),
    field(Key::PreStop, List(&HOOK, Identity::Never)),
    field(Key::Privileged, Flag),
    field(Key::Profiles, TEXT_SET),
    field(
        Key::Provider,
        Object(&[field(Key::Options, Named(&Several(&Scalar, Identity::Never))), field(Key::Type, Text).required()]),
    ),
    field(Key::PullPolicy, Checked(is_pull_policy, "a policy such as `always`, `missing`, `never` or `every_12h`")),
    field(Key::PullRefreshAfter, Text).printed(Never),
    field(Key::ReadOnly, Flag),
    field(Key::Restart, Text),
    field(Key::Runtime, Text),
    field(Key::Scale, REPLICAS).printed(IfSet),
    field(Key::Secrets, SECRETS),
    field(Key::SecurityOpt, UNIQUE_TEXTS),
    field(Key::ShmSize, Size),
    field(Key::StdinOpen, Flag),
    field(Key::StopGracePeriod, Duration),
    field(Key::StopSignal, Text),
    field(Key::StorageOpt, DRIVER_OPTIONS),
    field(Key::Sysctls, Pairs),
    field(Key::Tmpfs, ONE_OR_MORE),
    field(Key::Tty, Flag),
    field(Key::Ulimits, Named(&Ulimit)),
    field(Key::UseApiSocket, Flag),
    field(Key::User, Text),
    field(Key::UsernsMode, Text),
    field(Key::Uts, Text),
    field(Key::Volumes, List(&Short(Mount, &MOUNT), Identity::Field(Key::Target))),
    field(Key::VolumesFrom, UNIQUE_TEXTS),
    field(Key::WorkingDir, Text),
]);

const REPLICAS: Shape = Within(0, i32::MAX as i64);

const BUILD: Shape = Object(&[
    field(Key::AdditionalContexts, Pairs),
    field(Key::Args, Variables),
    field(Key::CacheFrom, TEXTS),
    field(Key::CacheTo, TEXTS),
    field(Key::Context, Context),
    field(Key::Dockerfile, Text),
    field(Key::DockerfileInline, Text),
    field(Key::Entitlements, TEXTS),
    field(Key::ExtraHosts, Hosts),
    field(Key::Isolation, Text),
    field(Key::Labels, Pairs),
    field(Key::Network, Text),
    field(Key::NoCache, Flag),
    field(Key::NoCacheFilter, ONE_OR_MORE),
    field(Key::Platforms, TEXTS),
    field(Key::Privileged, Flag),
    field(Key::Provenance, Scalar),
    field(Key::Pull, Flag),
    field(Key::Sbom, Scalar),
    field(Key::Secrets, List(&FILE_MOUNT, Identity::Never)),
    field(Key::ShmSize, Size),
    field(Key::Ssh, Variables),
    field(Key::Tags, TEXT_SET),
    field(Key::Target, Text),
    field(Key::Ulimits, Named(&Ulimit)),
]);

const DEPLOY: Shape = Object(&[
    field(Key::EndpointMode, Text),
    field(Key::Labels, Pairs),
    field(Key::Mode, Text),
    field(Key::Placement, PLACEMENT).printed(Always),
    field(Key::Replicas, REPLICAS).printed(IfSet),
    field(Key::Resources, RESOURCES).printed(Always),
    field(
        Key::RestartPolicy,
        Object(&[
            field(Key::Condition, Text),
            field(Key::Delay, Duration),
            field(Key::MaxAttempts, UNSIGNED).printed(IfSet),
            field(Key::Window, Duration),
        ]),
    ),
    field(Key::RollbackConfig, UPDATE),
    field(Key::UpdateConfig, UPDATE),
]);

const UPDATE: Shape = Object(&[
    field(Key::Delay, Duration).printed(UnlessBlank),
    field(Key::FailureAction, Text),
    field(Key::MaxFailureRatio, Float),
    field(Key::Monitor, Duration).printed(UnlessBlank),
    field(Key::Order, Choice(&["start-first", "stop-first"])),
    field(Key::Parallelism, UNSIGNED).printed(IfSet),
]);

const RESOURCES: Shape = Object(&[
    field(Key::Limits, Object(&[field(Key::Cpus, Float), field(Key::Memory, SizeText), field(Key::Pids, Int)])),
    field(
        Key::Reservations,
        Object(&[
            field(Key::Cpus, Float),
            field(Key::Devices, DEVICE_REQUESTS),
            field(Key::GenericResources, List(&GENERIC_RESOURCE, Identity::Never)),
            field(Key::Memory, SizeText),
        ]),
    ),
]);

const GENERIC_RESOURCE: Shape =
    Object(&[field(Key::DiscreteResourceSpec, Object(&[field(Key::Kind, Text), field(Key::Value, Int)]))]);

const DEVICE_REQUESTS: Shape = List(
    &Object(&[
        field(Key::Capabilities, TEXTS),
        field(Key::Count, Count),
        field(Key::DeviceIds, TEXTS),
        field(Key::Driver, Text),
        field(Key::Options, Pairs),
    ]),
    Identity::Never,
);

const PLACEMENT: Shape = Object(&[
    field(Key::Constraints, TEXTS),
    field(Key::MaxReplicasPerNode, UNSIGNED),
    field(Key::Preferences, List(&Object(&[field(Key::Spread, Text)]), Identity::Never)),
]);

const DEPENDENCY: Shape = Object(&[
    field(Key::Condition, Choice(&["service_started", "service_healthy", "service_completed_successfully"])).required(),
    field(Key::Required, Flag).printed(IfSet),
    field(Key::Restart, Flag),
]);

const HEALTHCHECK: Shape = Object(&[
    field(Key::Disable, Flag),
    field(Key::Interval, Duration),
    field(Key::Retries, UNSIGNED).printed(IfSet),
    field(Key::StartInterval, Duration),
    field(Key::StartPeriod, Duration),
    field(Key::Test, HealthTest),
    field(Key::Timeout, Duration),
]);

const PORT: Shape = Object(&[
    field(Key::AppProtocol, Text),
    field(Key::HostIp, Checked(|text| text.parse::<IpAddr>().is_ok(), "an IP address")),
    field(Key::Mode, Text),
    field(Key::Name, Text),
    field(Key::Protocol, Text),
    field(Key::Published, Numeral),
    field(Key::Target, UNSIGNED).required(),
]);

const MOUNT: Shape = Object(&[
    field(Key::Bind, BIND),
    field(Key::Consistency, Text),
    field(Key::Image, Object(&[field(Key::Subpath, Text)])),
    field(Key::ReadOnly, Flag),
    field(Key::Source, Text),
    field(Key::Target, Text).required(),
    field(Key::Tmpfs, Object(&[field(Key::Mode, UNSIGNED), field(Key::Size, Size)])),
    field(Key::Type, Choice(&["bind", "volume", "tmpfs", "cluster", "npipe", "image"])).required(),
    field(Key::Volume, Object(&[field(Key::Labels, Pairs), field(Key::Nocopy, Flag), field(Key::Subpath, Text)])),
]);

const BIND: Shape = Object(&[
    field(Key::CreateHostPath, Flag).printed(IfSet),
    field(Key::Propagation, Text),
    field(Key::Recursive, Choice(&["enabled", "disabled", "writable", "readonly"])),
    field(Key::Selinux, Choice(&["z", "Z"])),
]);

const SECRETS: Shape = List(&FILE_MOUNT, Identity::Target("/run/secrets/"));

const FILE_MOUNT: Shape = Short(
    OneKey(Key::Source),
    &Object(&[
        field(Key::Gid, Text),
        field(Key::Mode, Mode),
        field(Key::Source, Text).required(),
        field(Key::Target, Text),
        field(Key::Uid, Text),
    ]),
);

const ATTACHMENT: Shape = Object(&[
    field(Key::Aliases, TEXT_SET),
    field(Key::DriverOpts, DRIVER_OPTIONS),
    field(Key::GwPriority, Int),
    field(Key::InterfaceName, Text),
    field(Key::Ipv4Address, Text),
    field(Key::Ipv6Address, Text),
    field(Key::LinkLocalIps, TEXT_SET),
    field(Key::MacAddress, Text),
    field(Key::Priority, Int),
]);

const DEVICE: Shape =
    Object(&[field(Key::Permissions, Text), field(Key::Source, Text).required(), field(Key::Target, Text).required()]);

const ENV_FILE: Shape = Object(&[
    field(Key::Format, Checked(|text| matches!(text, "raw" | ""), "`raw`, or no `format`")),
    field(Key::Path, Path).required(),
    field(Key::Required, Flag),
]);

const EXTENDS: Shape = Object(&[field(Key::File, Path), field(Key::Service, Text).required()]);

const HOOK: Shape = Object(&[
    field(Key::Command, Command).required(),
    field(Key::Environment, Variables),
    field(Key::Privileged, Flag),
    field(Key::User, Text),
    field(Key::WorkingDir, Text),
]);

const PRE_START: Shape = Object(&[
    field(Key::Command, Command).printed(IfSet),
    field(Key::Environment, Variables),
    field(Key::Image, Text),
    field(Key::PerReplica, Flag),
    field(Key::Privileged, Flag),
    field(Key::User, Text),
    field(Key::WorkingDir, Text),
]);

const DEVELOP: Shape = Object(&[field(Key::Watch, List(&WATCH, Identity::Never))]);

const WATCH: Shape = Object(&[
    field(Key::Action, Choice(&["rebuild", "sync", "restart", "sync+restart", "sync+exec"])).required(),
    field(Key::Exec, HOOK).printed(Always),
    field(Key::Ignore, ONE_OR_MORE),
    field(Key::Include, ONE_OR_MORE),
    field(Key::InitialSync, Flag),
    field(Key::Path, Path).required(),
    field(Key::Target, Text),
]);

const BLKIO: Shape = Object(&[
    field(Key::DeviceReadBps, BLKIO_RATES),
    field(Key::DeviceReadIops, BLKIO_RATES),
    field(Key::DeviceWriteBps, BLKIO_RATES),
    field(Key::DeviceWriteIops, BLKIO_RATES),
    field(Key::Weight, UNSIGNED),
    field(Key::WeightDevice, List(&Object(&[field(Key::Path, Text), field(Key::Weight, UNSIGNED)]), Identity::Never)),
]);

const BLKIO_RATES: Shape = List(&Object(&[field(Key::Path, Text), field(Key::Rate, Size)]), Identity::Never);

/// Compose looks for its pattern anywhere in the name.
fn is_container_name(name: &str) -> bool {
    let follows = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    name.as_bytes().windows(2).any(|pair| pair[0].is_ascii_alphanumeric() && follows(pair[1]))
}

fn is_pull_policy(policy: &str) -> bool {
    ["always", "never", "build", "if_not_present", "missing", "refresh", "daily", "weekly"].contains(&policy)
        || policy.strip_prefix("every_").and_then(duration::parse).is_some()
}
