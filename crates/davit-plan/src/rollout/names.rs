//! Holds a group back until the cluster's DNS has forgotten what it said of the group's name before.

use davit_document::Code;
use davit_object::release::DNS_CACHE;
use jiff::Timestamp;

use super::tracker::Observation;
use crate::health::{Patience, Problem, StateIndex, elapsed};
use crate::operation::{CachedName, RolloutGroup};

const WAITING: &str =
    "waits up to 30 s until the cluster's DNS has its new address; once it has `expose`, its updates keep the address";

#[derive(Default)]
pub(super) struct NameCache {
    started: Option<Timestamp>,
    ready: Option<Timestamp>,
    /// Whether a program that looks the name up now may get a wrong answer.
    pub(super) may_be_wrong: bool,
}

impl NameCache {
    pub(super) fn observe(&mut self, group: &RolloutGroup, state: &StateIndex, seen: &mut Observation, now: Timestamp) {
        let name = match group.cached_name {
            CachedName::IfStoppedLately => match state.last_stop(&group.workload) {
                // An event's time is cut to whole seconds.
                Some(stop) if elapsed(stop, now).as_secs() <= DNS_CACHE.as_secs() => CachedName::Likely,
                _ => CachedName::No,
            },
            name => name,
        };
        let is_cached = |since: &mut Option<Timestamp>, holds: bool| {
            holds
                && name != CachedName::No
                && seen.has_only_new_pods
                && elapsed(*since.get_or_insert(now), now) < DNS_CACHE
        };
        let (since_start, since_ready) =
            (is_cached(&mut self.started, seen.has_started), is_cached(&mut self.ready, seen.is_ready));
        self.may_be_wrong = since_start || since_ready;
        if name == CachedName::Likely {
            seen.has_started &= !since_start;
            if since_ready {
                (seen.is_ready, seen.is_settled, seen.detail) = (false, false, WAITING.into());
                seen.problem = Some(Problem::new(Code::WaitTimeout, WAITING, "", Patience::Unlimited));
            }
        }
        // The crashes of others may have their cause here.
        seen.is_progressing |= self.may_be_wrong;
    }
}
