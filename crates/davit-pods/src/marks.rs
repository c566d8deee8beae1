//! The labels and annotations of freezing. Objects in users' clusters carry them, so none may change.

use davit_document::Text;
use davit_object::names::{LABEL_LENGTH, is_label_value, legal_name};

/// A label: `true` has the operator snapshot a ConfigMap or Secret, and `false` keeps davit from freezing it.
pub const FREEZE: &str = "davit.dev/freeze";
/// The label of a snapshot that the operator made.
pub const SNAPSHOT_OF: &str = "davit.dev/snapshot-of";

/// On a snapshot, from the operator: its signature of the object's uid.
pub const PROOF: &str = "davit.dev/proof";
/// On a map: how many of its snapshots stay.
pub const KEEP_SNAPSHOTS: &str = "davit.dev/keep-snapshots";
/// The label, `enabled`, of a namespace that an operator with `--opt-in` serves.
pub const OPT_IN: &str = "davit.dev/operator";

/// On a workload: `true`, or the maps that it was written for, as `configmap/NAME=HASH,…`.
pub const USES_MAPS: &str = "davit.dev/uses-maps";
/// On a workload: `true` rolls it when its maps change.
pub const FOLLOW: &str = "davit.dev/follow";
/// On a workload, from the operator: it has pins.
pub const PINNED: &str = "davit.dev/pinned";
/// On a workload, from the operator: for each pin that may move by itself, the newest snapshot that it has had.
pub const OFFERED: &str = "davit.dev/offered";
/// On a pod template, from the operator: the pins that it set, as opposed to those that the user wrote.
pub const PINS: &str = "davit.dev/pins";

/// The value of [`HASH_OF`] and [`SNAPSHOT_OF`].
pub fn source_label(name: &str) -> Text {
    if is_label_value(name) { name.into() } else { legal_name(name, LABEL_LENGTH) }
}
