//! A claim is never smaller than the data that davit copies into it.

use davit_document::{Map, Text};
use davit_object::marks::NEEDED_SIZE;
use davit_object::{Object, quantity};

use super::status::condition;

const GIB: u64 = 1 << 30;
/// A disk that is nearly full refuses a new folder although it reports free blocks.
const SLACK: u64 = 8 << 20;
pub(crate) const SIZE: [&str; 4] = ["spec", "resources", "requests", "storage"];

pub fn parse(size: &str) -> u64 {
    quantity::parse(size).unwrap_or_default() as u64
}

pub fn of(claim: &Object) -> u64 {
    parse(claim.body.dig(&SIZE).text())
}

pub fn text(bytes: u64) -> Text {
    quantity::from_bytes(bytes.try_into().unwrap_or(i64::MAX))
}

/// The size for this much data in a claim that has `size` so far. Zero if that is enough.
pub fn needed(data: u64, size: u64) -> u64 {
    if data.saturating_add(data / 10) <= size {
        0
    } else {
        data.saturating_add(data / 4).div_ceil(GIB).saturating_mul(GIB)
    }
}

/// Gives a claim that is about to be applied at least this size.
pub fn raise(claim: &mut Object, size: u64) {
    if size > of(claim) {
        claim.body.branch("spec").branch("resources").branch("requests").set("storage", text(size));
        claim.body.branch("metadata").branch("annotations").set(NEEDED_SIZE, text(size));
    }
}

/// The size to which a claim must grow for `total` bytes of data, of which `remaining` are still to come. Zero if it need not.
pub fn to_grow_to(size: u64, free: u64, total: u64, remaining: u64) -> u64 {
    match remaining.saturating_add(SLACK).checked_sub(free) {
        // The old data stays until the new is whole.
        Some(lacking @ 1..) => needed(size.saturating_add(lacking).max(total), 0),
        _ => needed(total, size),
    }
}

pub fn has_room(free: u64, remaining: u64) -> bool {
    free >= remaining.saturating_add(SLACK)
}

/// How far a claim's disk has followed the size that it asks for.
#[derive(Debug, PartialEq)]
pub enum Growth<'a> {
    Done,
    Pending,
    /// The disk has grown, and its file system does so on a node.
    AwaitsNode,
    /// With what the storage says.
    Failed(&'a str),
}

pub fn growth(claim: &Object) -> Growth<'_> {
    let capacity = claim.status().dig(&["capacity", "storage"]).as_str();
    let failure = ["ControllerResizeError", "NodeResizeError"].iter().find_map(|name| condition(claim, name));
    match failure {
        _ if capacity.is_none_or(|capacity| parse(capacity) >= of(claim)) => Growth::Done,
        Some(failure) => Growth::Failed(failure.get("message").text()),
        None if condition(claim, "FileSystemResizePending").is_some() => Growth::AwaitsNode,
        None => Growth::Pending,
    }
}

/// The patch that makes a claim grow.
pub fn growing(size: &str) -> Map {
    Map::of("spec", Map::of("resources", Map::of("requests", Map::of("storage", size))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_has_grown_only_once_its_capacity_says_so() {
        for (status, right) in [
            ("capacity: {storage: 2Gi}", Growth::Done),
            ("capacity: {storage: 1Gi}", Growth::Pending),
            ("capacity: {storage: 1Gi}, conditions: [{type: FileSystemResizePending}]", Growth::AwaitsNode),
            (
                "capacity: {storage: 1Gi}, conditions: [{type: ControllerResizeError, message: full}]",
                Growth::Failed("full"),
            ),
        ] {
            let claim = format!("{{spec: {{resources: {{requests: {{storage: 2Gi}}}}}}, status: {{{status}}}}}");
            assert_eq!(growth(&davit_document::parse_single(&claim).unwrap().into()), right);
        }
    }

    #[test]
    fn a_claim_grows_for_what_does_not_fit_beside_its_old_data() {
        const MIB: u64 = 1 << 20;
        for (free, data, right) in [
            (900 * MIB, 4096, 0),
            (0, 4096, 2 * GIB),
            (MIB, 0, 2 * GIB),
            (500 * MIB, 600 * MIB, 2 * GIB),
            (GIB, 3 * GIB, 4 * GIB),
        ] {
            assert_eq!(to_grow_to(GIB, free, data, data), right, "{free} free for {data}");
        }
    }
}
