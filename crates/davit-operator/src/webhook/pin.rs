//! The webhook that turns `foo` into `foo-00036`.

use std::collections::BTreeSet;

use davit_document::{Node, Text, limits};
use davit_pods::ConfigRef;
use davit_pods::marks::{OFFERED, PINNED, USES_MAPS};
use davit_pods::ordinals::{self, Ordinals};
use davit_pods::pins::{self, Pins};
use futures::{StreamExt, stream};

use super::{Denial, Review};
use crate::kinds::Kind;
use crate::snapshot::{self, Found, number};
use crate::{Operator, workload};

const READS_AT_ONCE: usize = 16;

struct Pinning<'a> {
    operator: &'a Operator,
    review: &'a mut Review,
    kind: Kind,
    /// The hash of each map that the workload was written for.
    wanted: Pins,
    /// The sources that this request pins, each with whether the content that it is meant for is still to come.
    pinned: Vec<(ConfigRef, bool)>,
}

pub(super) async fn admit(operator: &Operator, review: &mut Review) -> Result<(), Denial> {
    let resource = review.request.get("resource");
    let is_it = |kind: &&Kind| {
        kind.plural == resource.get("resource").text() && kind.group_and_version().0 == resource.get("group").text()
    };
    let Some(&kind) = operator.workloads.iter().find(is_it) else { return Ok(()) };
    if workload::is_stamped(kind, &review.object) {
        return Ok(());
    }
    let wanted = pins::parse(pins::annotation(&review.object.body, USES_MAPS));
    let mut pinning = Pinning { operator, review, kind, wanted, pinned: Vec::new() };
    if kind.is_fixed() && pinning.review.is_update() {
        let old = pinning.old_pins();
        pinning.edit(|template| pins::set(template, &old));
    } else {
        let found = pinning.look_up(pins::named(pinning.template())).await?;
        pinning.edit(|template| pins::set(template, &found));
        let found = pinning.look_up(pinning.names_of_replicas()).await?;
        pinning.edit(|template| pins::set_for_replicas(template, found));
        pinning.advance().await?;
        pinning.warn_of_stray_annotations();
    }
    pinning.mark();
    Ok(())
}

impl Pinning<'_> {
    fn template(&self) -> &Node {
        workload::template(self.kind, &self.review.object)
    }

    fn edit(&mut self, change: impl FnOnce(&mut Node)) {
        self.review.object.body.dig_mut(self.kind.template).map(change);
    }

    fn old_pins(&self) -> Pins {
        pins::in_force(workload::template(self.kind, &self.review.old))
    }

    /// While the template changes anyway, the maps of further replicas are pinned too, so that scaling up rolls nothing.
    fn names_of_replicas(&self) -> BTreeSet<ConfigRef> {
        let (set, mut names) = (&self.review.object, ordinals::names(&self.review.object));
        if ordinals::is_annotated(set)
            && set.pod_template() != self.review.old.pod_template()
            && let Ok(mut annotations) = Ordinals::read(set.pod_template())
        {
            for ordinal in (ordinals::range(set).end..u32::MAX).take(limits::REPLICAS as usize) {
                let mut further = &annotations.names(set, [ordinal]) - &names;
                further.retain(|name| self.operator.cache.read().source(&self.review.namespace, name).is_some());
                if (further.is_empty() && ordinal > ordinals::range(set).end) || names.len() > limits::PINNED_NAMES {
                    break;
                }
                names.append(&mut further);
            }
        }
        names
    }

    async fn freeze(&mut self, sources: Vec<ConfigRef>) -> Result<Vec<(ConfigRef, Found<snapshot::Frozen>)>, Denial> {
        if sources.len() > limits::PINNED_NAMES {
            return Err(format!("it names more than the limit of {} ConfigMaps and Secrets", limits::PINNED_NAMES));
        }
        let (operator, namespace, dry_run) = (self.operator, &self.review.namespace, self.review.is_dry_run());
        let freeze =
            |source: ConfigRef| async move { (snapshot::freeze(operator, namespace, &source, dry_run).await, source) };
        let outcomes: Vec<_> = stream::iter(sources).map(freeze).buffered(READS_AT_ONCE).collect().await;
        let mut found = Vec::new();
        for (outcome, source) in outcomes {
            match outcome {
                Ok(outcome) => found.push((source, outcome)),
                Err(error) if self.is_known_as_map(&source) => {
                    return Err(format!("`{source}` cannot be pinned: {error}"));
                }
                // Most likely it is no map at all. If it is, the controller sees to it.
                Err(error) => tracing::warn!(%error, "could not check whether a ConfigMap or Secret has snapshots"),
            }
        }
        Ok(found)
    }

    fn is_known_as_map(&self, source: &ConfigRef) -> bool {
        self.wanted.contains_key(source)
            || self.old_pins().contains_key(source)
            || self.operator.cache.read().source(&self.review.namespace, source).is_some()
    }

    fn has_wanted_content(&self, source: &ConfigRef, frozen: &snapshot::Frozen) -> bool {
        self.wanted.get(source).is_none_or(|hash| *hash == frozen.hash)
    }

    async fn look_up(&mut self, names: BTreeSet<ConfigRef>) -> Result<Pins, Denial> {
        let mut names = Vec::from_iter(workload::unpinned(self.template(), names));
        names.retain(|name| !self.operator.cache.read().is_snapshot(&self.review.namespace, name));
        let (mut pins, mut old_pins) = (Pins::new(), self.old_pins());
        for (source, found) in self.freeze(names).await? {
            let (snapshot, awaits): (Text, bool) = match (found, old_pins.remove(&source)) {
                (Found::Source(frozen), _) => (frozen.snapshot.clone(), !self.has_wanted_content(&source, &frozen)),
                (Found::Nothing, Some(old)) if number(&old).is_some() => {
                    self.review
                        .warnings
                        .push(format!("`{source}` does not exist, so it stays pinned to `{old}` until it does"));
                    (old, true)
                }
                (Found::Nothing, _) if self.wanted.contains_key(&source) => {
                    self.review
                        .warnings
                        .push(format!("`{source}` does not exist yet, and will be pinned once it does"));
                    continue;
                }
                _ => continue,
            };
            pins.insert(source.clone(), snapshot);
            self.pinned.push((source, awaits));
        }
        Ok(pins)
    }

    /// Pins move by themselves only when the controller asks, and only past all that they have had: a rollback stands.
    async fn advance(&mut self) -> Result<(), Denial> {
        if !self.review.is_from_controller() {
            return Ok(());
        }
        let offered = workload::offered(self.kind, &self.review.object, &self.review.old);
        let mut newer = Pins::new();
        for (source, found) in self.freeze(offered.keys().cloned().collect()).await? {
            if let Found::Source(frozen) = found
                && number(&frozen.snapshot) > offered.get(&source).and_then(|snapshot| number(snapshot))
                && (workload::follows(&self.review.object) || self.has_wanted_content(&source, &frozen))
            {
                newer.insert(source.clone(), frozen.snapshot);
                self.pinned.push((source, false));
            }
        }
        self.edit(|template| pins::advance(template, &newer));
        Ok(())
    }

    fn warn_of_stray_annotations(&mut self) {
        let stray =
            ordinals::annotations(self.template()).next().filter(|_| !ordinals::is_annotated(&self.review.object));
        let warning = stray.map(|(key, _)| format!("annotation `{key}` has an effect only in a StatefulSet"));
        self.review.warnings.extend(warning);
    }

    fn mark(&mut self) {
        let (in_force, object, old) = (pins::in_force(self.template()), &self.review.object, &self.review.old);
        // Tells a note from an earlier call for this request from one that `kubectl rollout undo` brings back.
        let stamp = format!(",since={}", old.metadata("resourceVersion"));
        let noted = if pins::annotation(&object.body, OFFERED).ends_with(&stamp) { object } else { old };
        let mut offered = workload::offered(self.kind, object, noted);
        if !workload::follows(object) {
            offered.retain(|_, _| !workload::follows(noted));
            for (source, awaits) in &self.pinned {
                offered.remove(source);
                let pin = in_force.get(source).filter(|_| *awaits && !self.kind.is_fixed());
                offered.extend(pin.map(|pin| (source.clone(), pin.clone())));
            }
        }
        let note = match pins::annotation(&old.body, OFFERED) {
            before if pins::parse(before) == offered => before.to_owned(),
            _ if offered.is_empty() || workload::follows(object) => pins::to_text(&offered),
            _ => pins::to_text(&offered) + &stamp,
        };
        let is_pinned = in_force.values().any(|snapshot| number(snapshot).is_some());
        pins::annotate(&mut self.review.object.body, PINNED, if is_pinned { "true" } else { "" });
        pins::annotate(&mut self.review.object.body, OFFERED, &note);
    }
}
