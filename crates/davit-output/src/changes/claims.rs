//! Follows each volume's data from one output to the next.

use std::collections::{BTreeSet, HashMap, HashSet};

use davit_blocks::{Object, names, quantity};
use davit_document::{Map, Node, Span};

use super::{Migration, identity, reference};

const RENAME: &str = "a claim cannot shrink or change its class or access mode: give the volume a new name, \
                      and davit prints the steps that copy its data";

/// A claim, or a StatefulSet's row of claims, as one container mounts it.
pub(super) struct Use<'a> {
    workload: &'a Object,
    /// The pod's name for it.
    volume: &'a str,
    /// Without the ordinal, if it comes from a template.
    claim: String,
    template: Option<&'a Node>,
    /// None for a template and for an external claim.
    object: Option<&'a Object>,
    /// Without its tag.
    image: &'a str,
    path: &'a str,
    sub_path: &'a str,
    pub(super) span: Span,
}

impl Use<'_> {
    fn name(&self, ordinal: i64) -> String {
        if self.template.is_some() { format!("{}-{ordinal}", self.claim) } else { self.claim.clone() }
    }

    fn count(&self) -> Option<i64> {
        self.template.map(|_| self.workload.spec().get("replicas").as_int().unwrap_or(1).max(1))
    }

    fn is_external(&self) -> bool {
        self.template.is_none() && self.object.is_none()
    }

    /// The folder that holds the whole volume, or nothing for the claim's root.
    fn data_folder(&self) -> &'static str {
        if self.sub_path.split('/').next() == Some("data") { "data" } else { "" }
    }

    /// The claim as Kubernetes or `kubectl apply` would make it.
    fn manifest(&self, ordinal: i64) -> Option<Node> {
        let Some(template) = self.template else { return Some(self.object?.body.clone()) };
        let mut labels = template.dig(&["metadata", "labels"]).clone().into_map();
        labels.extend(self.workload.spec().dig(&["selector", "matchLabels"]).clone().into_map());
        let metadata =
            template.get("metadata").clone().into_map().with("name", self.name(ordinal)).with("labels", labels);
        let claim = Map::of("apiVersion", "v1").with("kind", "PersistentVolumeClaim").with("metadata", metadata);
        Some(claim.with("spec", template.get("spec").clone()).into())
    }
}

fn templates(workload: &Object) -> impl Iterator<Item = (&str, &Node)> {
    workload
        .spec()
        .get("volumeClaimTemplates")
        .items()
        .iter()
        .map(|template| (template.dig(&["metadata", "name"]).text(), template))
}

pub(super) fn uses<'a>(objects: &[&'a Object]) -> Vec<Use<'a>> {
    let claims = objects.iter().filter(|object| object.kind() == "PersistentVolumeClaim");
    let claims: HashMap<&str, &Object> = claims.map(|claim| (claim.name(), *claim)).collect();
    let mut uses = Vec::new();
    for &workload in objects.iter().filter(|object| object.is_workload()) {
        let pod = workload.pod_template().get("spec");
        let templates: HashMap<&str, &Node> = templates(workload).collect();
        let named = pod.get("volumes").items().iter();
        let named: HashMap<&str, &str> = named
            .filter_map(|volume| {
                Some((volume.get("name").text(), volume.dig(&["persistentVolumeClaim", "claimName"]).as_str()?))
            })
            .collect();
        let containers = pod.get("containers").items().iter().chain(pod.get("initContainers").items());
        // davit's own containers mount the root of a claim, whatever its layout.
        let mounts = containers
            .flat_map(|container| container.get("volumeMounts").items().iter().map(move |mount| (container, mount)));
        for (container, mount) in mounts.filter(|(_, mount)| mount.get("mountPath").text() != davit_blocks::CLAIM_ROOT)
        {
            let volume = mount.get("name").text();
            let (claim, template) = match (templates.get(volume), named.get(volume)) {
                (Some(template), _) => (format!("{volume}-{}", workload.name()), Some(*template)),
                (None, Some(claim)) => ((*claim).to_owned(), None),
                (None, None) => continue,
            };
            let object = claims.get(claim.as_str()).copied().filter(|_| template.is_none());
            let (path, sub_path) = (mount.get("mountPath").text(), mount.get("subPath").text());
            let image = names::image_program(container.get("image").text());
            uses.push(Use { workload, volume, claim, template, object, image, path, sub_path, span: mount.span });
        }
    }
    uses
}

/// The claims that were mounted and no longer are.
pub(super) fn abandoned(old: &[Use], new: &[Use]) -> Vec<String> {
    let kept: HashMap<String, i64> = new.iter().map(|used| (used.name(0), used.count().unwrap_or(1))).collect();
    let names = old.iter().filter_map(|used| {
        match (kept.get(&used.name(0)).copied().unwrap_or(0), used.count().unwrap_or(1) - 1) {
            (first, last) if first < last => Some(format!("`{}` to `{}`", used.name(first), used.name(last))),
            (first, last) => (first == last).then(|| format!("`{}`", used.name(last))),
        }
    });
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

impl Migration<'_> {
    pub(super) fn compare_claim(&mut self, before: &Object, after: &Object) {
        if let Some(size) = self.compare_specs(before.spec(), after.spec(), after.body.span) {
            self.data_steps.push(self.kubectl.grow(after.name(), size));
        }
    }

    pub(super) fn compare_templates<'o>(&mut self, before: &'o Object, after: &'o Object) {
        let (old, new): (HashMap<_, _>, HashMap<_, _>) = (templates(before).collect(), templates(after).collect());
        for (name, _) in templates(before).filter(|(name, _)| !new.contains_key(name)) {
            self.replace(before, after.body.span, format!("this StatefulSet loses the volume `{name}`"));
        }
        let order = |workload| templates(workload).map(|(name, _)| name).collect::<Vec<_>>().join(",");
        if old.len() == new.len() && old.keys().all(|name| new.contains_key(name)) && order(before) != order(after) {
            self.changes.push((after.body.span, "the order of its claim templates changes".into()));
            self.advice.insert(format!("to keep it, label the service `davit.claimOrder: {}`", order(before)));
            self.releases.insert(reference(before));
        }
        for (name, template) in templates(after) {
            let Some(earlier) = old.get(name) else {
                self.replace(before, template.span, format!("the StatefulSet `{}` gains this volume", after.name()));
                continue;
            };
            if let Some(size) = self.compare_specs(earlier.get("spec"), template.get("spec"), template.span) {
                self.data_steps.push(self.kubectl.grow_each(&format!("{name}-{}", after.name()), size));
                self.releases.insert(reference(before));
            }
        }
    }

    /// The new size, if the claim only grows.
    fn compare_specs<'n>(&mut self, before: &Node, after: &'n Node, span: Span) -> Option<&'n str> {
        let (old_size, size) =
            (before.dig(&["resources", "requests", "storage"]), after.dig(&["resources", "requests", "storage"]));
        let growth = quantity::to_bytes(size.text()).cmp(&quantity::to_bytes(old_size.text()));
        let fixed = [("storageClassName", "storage class"), ("accessModes", "access mode")];
        if let Some((field, what)) = fixed.into_iter().find(|(field, _)| before.get(field) != after.get(field)) {
            self.changes.push((after.get(field).span.or(span), format!("the volume's {what} changes")));
        } else if growth.is_eq() {
            return None;
        } else {
            let verb = if growth.is_gt() { "grows" } else { "shrinks" };
            self.changes
                .push((size.span.or(span), format!("the volume {verb} from {} to {}", old_size.text(), size.text())));
            if growth.is_gt() {
                self.advice.insert(
                    "a claim grows only if its storage class allows that; if not, give the volume a new name".into(),
                );
                return Some(size.text());
            }
        }
        self.advice.insert(RENAME.into());
        None
    }

    pub(super) fn follow_data(&mut self, old: &[Use], new: &[Use], successors: &HashMap<(&str, &str), &Object>) {
        let (old_claims, new_claims) = (by_claim(old), by_claim(new));
        let gone: Vec<&Use> = old.iter().filter(|used| !new_claims.contains_key(&used.name(0))).collect();
        let mut handled = HashSet::new();
        for after in new {
            let claim = after.name(0);
            if let Some(earlier) = old_claims.get(&claim) {
                let at_path = || earlier.iter().filter(|before| before.path == after.path);
                if let Some(before) = at_path()
                    .next()
                    .filter(|_| at_path().all(|before| before.sub_path != after.sub_path) && handled.insert(claim))
                {
                    self.move_within(before, after, earlier);
                }
                continue;
            }
            let at_path = || gone.iter().filter(|before| before.path == after.path);
            let is_renamed_service =
                |before: &&&Use| before.image == after.image && !successors.contains_key(&identity(before.workload));
            let before = (gone.iter().find(|before| before.volume == after.volume))
                .or_else(|| at_path().find(|before| identity(before.workload) == identity(after.workload)))
                .or_else(|| at_path().find(is_renamed_service));
            if let Some(before) = before.filter(|_| handled.insert(claim)) {
                self.copy(before, after, &old_claims[&before.name(0)], successors);
            }
        }
        self.find_unmounted(old, new, successors);
    }

    /// A StatefulSet that loses a template has been reported already.
    fn find_unmounted(&mut self, old: &[Use], new: &[Use], successors: &HashMap<(&str, &str), &Object>) {
        let still: HashSet<_> =
            new.iter().flat_map(|used| [used.path, used.volume].map(|part| (identity(used.workload), part))).collect();
        for before in old.iter().filter(|before| before.template.is_none()) {
            let workload = identity(before.workload);
            if let Some(after) = successors.get(&workload)
                && ![before.path, before.volume].iter().any(|part| still.contains(&(workload, *part)))
            {
                let change = format!(
                    "this no longer mounts the claim `{}`: what it writes to `{}` is lost with the pod",
                    before.claim, before.path
                );
                self.changes.push((after.body.span, change));
            }
        }
    }

    fn copy(&mut self, before: &Use, after: &Use, users: &[&Use], new: &HashMap<(&str, &str), &Object>) {
        self.changes
            .push((after.span, format!("this was the claim `{}`, and is now `{}`", before.name(0), after.name(0))));
        self.removals.extend(users.iter().map(|used| reference(used.workload)));
        if after.is_external() {
            self.advice.insert(format!(
                "davit copies nothing into an external claim: see that `{}` has the data",
                after.claim
            ));
            return;
        }
        if before.volume != after.volume {
            self.advice.insert(format!(
                "`{}` is taken for `{}` renamed; if it is a new volume, skip its copy",
                after.volume, before.volume
            ));
        }
        if before.count().unwrap_or(1) > after.count().unwrap_or(1) {
            self.advice.insert(format!(
                "`{}` has more claims than there are new ones; the further ones are not copied",
                before.volume
            ));
        }
        let count = after.count().map_or(1, |count| count.min(before.count().unwrap_or(count)));
        for ordinal in 0..count {
            let key = format!("{}-luks-key", after.name(ordinal));
            if new.contains_key(&("Secret", &key)) {
                self.advice
                    .insert(format!("first make the Secret `{key}`, with the value of its variable under `luksKey`"));
                self.checks.push(self.kubectl.require_secret(&key));
            }
            self.data_steps.extend(after.manifest(ordinal).map(|claim| self.kubectl.create(&claim)));
            let (from, to) = ((before.name(ordinal), before.data_folder()), (after.name(ordinal), after.data_folder()));
            self.data_steps.push(self.kubectl.copy(from, to));
        }
    }

    fn move_within(&mut self, before: &Use, after: &Use, users: &[&Use]) {
        if !adds_or_drops_folder(before.sub_path, after.sub_path) {
            let change = format!(
                "this showed `/{}` of the claim `{}`, and now shows `/{}`",
                before.sub_path,
                before.name(0),
                after.sub_path
            );
            return self.changes.push((after.span, change));
        }
        let inward = after.sub_path.len() > before.sub_path.len();
        let (from, to) =
            if inward { ("at the root", "in the folder `data`") } else { ("in the folder `data`", "at the root") };
        self.changes
            .push((after.span, format!("the data of `{}` is {from}, but would be looked for {to}", before.name(0))));
        self.removals.extend(users.iter().map(|used| reference(used.workload)));
        // An external claim takes over only the one that it names.
        let count = before.count().filter(|_| after.template.is_some()).unwrap_or(1);
        self.data_steps.extend((0..count).map(|ordinal| self.kubectl.move_data(&before.name(ordinal), inward)));
    }
}

fn by_claim<'u, 'a>(uses: &'u [Use<'a>]) -> HashMap<String, Vec<&'u Use<'a>>> {
    let mut grouped: HashMap<String, Vec<&Use>> = HashMap::new();
    uses.iter().for_each(|used| grouped.entry(used.name(0)).or_default().push(used));
    grouped
}

fn adds_or_drops_folder(before: &str, after: &str) -> bool {
    let within = |inner: &str| format!("data/{inner}").trim_end_matches('/').to_owned();
    within(before) == after || within(after) == before
}
