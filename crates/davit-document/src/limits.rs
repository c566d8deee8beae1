//! Bounds on input, all far above real use. `docs/limits.md` lists them.

/// Bytes in one file that davit reads.
pub const FILE_BYTES: usize = 16 << 20;
/// Levels of maps and lists, and of `${…}` inside `${…}`.
pub const NESTING: usize = 64;
/// Bytes of memory that the YAML aliases of one file may expand to.
pub const ALIAS_BYTES: usize = 64 << 20;
/// Bytes of memory that `extends`, `include` and env files may copy into one project, or the uses of blocks.
pub const COPIED_BYTES: usize = 64 << 20;
/// Bytes that variables, or references in blocks, may add to one project.
pub const EXPANSION_BYTES: usize = 64 << 20;
/// Length of a chain of `extends` or `include`.
pub const CHAIN: usize = 64;
/// Files read for one project.
pub const FILES: usize = 50_000;
/// Ports that the ranges of one project may expand to.
pub const RANGE_PORTS: usize = 131_072;
/// Ports of a Service that has an address of its own.
pub const SERVICE_PORTS: usize = 2_000;
/// Files and folders in one bind mount that is carried.
pub const BOUND_FILES: usize = 2_000;
/// Bytes that Kubernetes lets a ConfigMap or Secret hold.
pub const DATA_BYTES: usize = 1 << 20;
/// Replicas of one StatefulSet whose pods differ by ordinal.
pub const REPLICAS: u32 = 1_000;
/// Annotations of one StatefulSet that make its pods differ.
pub const ORDINAL_ANNOTATIONS: usize = 100;
/// Bytes in a request to the webhooks, which holds an object before and after.
pub const ADMISSION_BYTES: usize = 8 << 20;
/// Bytes of memory that those annotations take together, once their aliases and ranges are spelled out.
pub const ORDINAL_BYTES: usize = 2 << 20;
/// Bytes of memory that trying them on all pods may go through: for each pod and annotation, the size of both.
pub const ORDINAL_WORK_BYTES: usize = 64 << 20;
/// Values in a request to the webhooks, without `managedFields`.
pub const ADMISSION_VALUES: usize = 100_000;
/// ConfigMaps and Secrets that the operator looks up for one workload.
pub const PINNED_NAMES: usize = 5_000;
/// Objects that blocks may render to.
pub const OBJECTS: usize = 25_000;
/// Above this, a bound folder is uploaded only with consent, and its files' times tell whether it has changed.
pub const LARGE_FOLDER_BYTES: u64 = 100 << 20;
