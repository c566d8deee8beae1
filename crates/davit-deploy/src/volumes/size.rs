//! A claim is never smaller than the data that davit copies into it.

use std::time::Duration;

use davit_document::{Code, Diagnostic, Map, Text};
use davit_object::kinds::PERSISTENT_VOLUME_CLAIM;
use davit_object::marks::NEEDED_SIZE;
use davit_object::{Object, quantity};
use tokio::time::{Instant, sleep};

use super::helper::Helper;
use crate::Stop;

const GIB: u64 = 1 << 30;
const GROWING_PATIENCE: Duration = Duration::from_secs(300);
const SIZE: [&str; 4] = ["spec", "resources", "requests", "storage"];

pub(super) fn parse(size: &str) -> u64 {
    quantity::parse(size).unwrap_or_default() as u64
}

pub(super) fn of(claim: &Object) -> u64 {
    parse(claim.body.dig(&SIZE).text())
}

fn text(bytes: u64) -> Text {
    quantity::from_bytes(bytes.try_into().unwrap_or(i64::MAX))
}

/// The size for this much data in a claim that has `size` so far. Zero if that is enough.
pub(super) fn needed(data: u64, size: u64) -> u64 {
    if data.saturating_add(data / 10) <= size {
        0
    } else {
        data.saturating_add(data / 4).div_ceil(GIB).saturating_mul(GIB)
    }
}

/// Gives a claim that is about to be applied at least this size.
pub(super) fn raise(claim: &mut Object, size: u64) {
    if size > of(claim) {
        claim.body.branch("spec").branch("resources").branch("requests").set("storage", text(size));
        claim.body.branch("metadata").branch("annotations").set(NEEDED_SIZE, text(size));
    }
}

/// Grows the helper's claim for `total` bytes of data, and waits until `remaining` of them fit. Returns its size.
pub(super) async fn make_room(helper: &Helper<'_>, total: u64, remaining: u64) -> Result<u64, Stop> {
    let (scope, name) = (helper.scope, &helper.place.claim);
    let claims = scope.api.of(PERSISTENT_VOLUME_CLAIM, scope.namespace());
    let (size, free) = (claims.get(name).await?.as_ref().map_or(0, of), helper.number("free").await?);
    // The old data stays until the new is whole.
    let wanted = if free < remaining { needed((size + remaining - free).max(total), 0) } else { needed(total, size) };
    if wanted == 0 {
        return Ok(size);
    }
    scope.step(format!("Growing the PVC {name} to {}", text(wanted)));
    let spec = Map::of("resources", Map::of("requests", Map::of("storage", text(wanted))));
    let changes = Map::of("metadata", Map::of("annotations", Map::of(NEEDED_SIZE, text(wanted)))).with("spec", spec);
    let too_small = |severity: fn(Code, String) -> Diagnostic, cause: &str| {
        let help =
            "give the volume a new name and the label `davit.size`; `davit up --accept-changes` then copies its data";
        severity(Code::VolumeTooSmall, format!("the PVC `{name}` needs {}, but {cause}", text(wanted))).help(help)
    };
    match claims.patch(name, changes).await {
        Err(error) if free < remaining => return Err(too_small(Diagnostic::error, &error.to_string()).into()),
        Err(_) => scope.console.message(too_small(Diagnostic::warning, "it cannot grow; its disk has room for now")),
        Ok(_) => {
            let message = format!("the PVC `{name}` has grown to {}, and `davit up` keeps that size", text(wanted));
            let help = "if you deploy with `davit convert`, label the volume `davit.size` with it";
            scope.console.message(Diagnostic::note(Code::VolumeGrown, message).help(help));
        }
    }
    let start = Instant::now();
    while helper.number("free").await? < remaining {
        if start.elapsed() > GROWING_PATIENCE {
            return Err(too_small(Diagnostic::error, "its disk has not grown in time").into());
        }
        sleep(Duration::from_secs(2)).await;
    }
    Ok(wanted)
}
