//! Random edits of a project never change what a mount shows without a stop, and no step deletes data.

use std::collections::{BTreeMap, BTreeSet};

use davit_changes::{Action, Current, Remedy, Step};
use davit_document::{Text, parse_apart};
use davit_object::Object;

use crate::support::{Dice, Project};

#[derive(Clone)]
struct Model {
    namespace: &'static str,
    git_ref: &'static str,
    services: Vec<Service>,
    volumes: Vec<Volume>,
}

#[derive(Clone)]
struct Service {
    name: String,
    image: &'static str,
    kind: &'static str,
    replicas: usize,
    /// Each is a volume's position, a path and a subpath.
    mounts: Vec<(usize, String, &'static str)>,
}

#[derive(Clone)]
struct Volume {
    name: String,
    is_shared: bool,
    uses_root: bool,
}

const KINDS: [&str; 5] = ["", "", "deployment", "statefulset", "job"];
const SUBPATHS: [&str; 5] = ["", "", "", "inner", "data"];

impl Model {
    fn random(dice: &mut Dice) -> Self {
        let mut model = Model {
            namespace: dice.pick(&["", "a"]),
            git_ref: dice.pick(&["", "pr-1"]),
            services: Vec::new(),
            volumes: Vec::new(),
        };
        for number in 0..1 + dice.roll(3) {
            let mut mounts = Vec::new();
            for path in ["/data", "/files"].into_iter().take(1 + dice.roll(2)) {
                let shared = model.volumes.iter().position(|volume| volume.is_shared).filter(|_| dice.roll(3) == 0);
                if shared.is_none() {
                    let name = format!("volume-{}", model.volumes.len());
                    model.volumes.push(Volume { name, is_shared: dice.roll(3) == 0, uses_root: dice.roll(3) == 0 });
                }
                mounts.push((shared.unwrap_or(model.volumes.len() - 1), path.into(), dice.pick(&SUBPATHS)));
            }
            let (name, image) = (format!("service-{number}"), dice.pick(&["app", "db", "cache"]));
            model.services.push(Service {
                name,
                image,
                kind: dice.pick(&KINDS),
                replicas: dice.pick(&[1, 1, 2]),
                mounts,
            });
        }
        model
    }

    fn edit(&mut self, dice: &mut Dice) {
        let (service, volume) = (dice.roll(self.services.len()), dice.roll(self.volumes.len()));
        let mount = dice.roll(self.services[service].mounts.len());
        match dice.roll(10) {
            0 => self.services[service].name += "x",
            1 => self.volumes[volume].name += "x",
            2 => {
                let (other, name) = (dice.roll(self.volumes.len()), self.volumes[volume].name.clone());
                self.volumes[volume].name = std::mem::replace(&mut self.volumes[other].name, name);
            }
            3 => self.services[service].mounts[mount].1 += "/moved",
            4 => self.services[service].mounts[mount].2 = dice.pick(&SUBPATHS),
            5 => self.volumes[volume].uses_root ^= true,
            6 => self.volumes[volume].is_shared ^= true,
            7 => self.services[service].kind = dice.pick(&KINDS),
            8 => self.namespace = dice.pick(&["", "a", "b"]),
            _ => self.git_ref = dice.pick(&["", "pr-1", "pr-2"]),
        }
    }

    fn compose(&self) -> String {
        let mut text = String::from("services:\n");
        for Service { name, image, kind, replicas, mounts } in &self.services {
            let labels = if kind.is_empty() { String::new() } else { format!("davit.kind: {kind}") };
            text += &format!(
                "  {name}:\n    image: {image}\n    scale: {replicas}\n    labels: {{{labels}}}\n    volumes:\n"
            );
            for (volume, path, subpath) in mounts {
                let source = &self.volumes[*volume].name;
                text += &format!(
                    "    - {{type: volume, source: {source}, target: {path}, volume: {{subpath: '{subpath}'}}}}\n"
                );
            }
        }
        text += "volumes:\n";
        for Volume { name, is_shared, uses_root } in &self.volumes {
            text +=
                &format!("  {name}: {{labels: {{davit.shared: '{is_shared}', davit.subPath: '{}'}}}}\n", !uses_root);
        }
        text
    }

    fn arguments(&self) -> String {
        let namespace = if self.namespace.is_empty() { String::new() } else { format!("-n {}", self.namespace) };
        format!("convert dev {} {namespace}", self.git_ref)
    }

    /// None if Kubernetes could not run it. Leaves its Compose file in the project.
    fn objects(&self, project: &Project) -> Option<Vec<Object>> {
        project.write("compose.yaml", self.compose());
        let run = project.davit(&format!("{} -o -", self.arguments()));
        (run.status == Some(0)).then(|| parse_apart(run.stdout).unwrap().into_iter().map(Object::from).collect())
    }

    /// For the first replica of each mount, in the model's order: its claim and the folder in it.
    fn places(&self, objects: &[Object]) -> Vec<(Claim, String)> {
        let mut places = Vec::new();
        for service in &self.services {
            let runs_it =
                |object: &&Object| object.containers().any(|container| container.get("name").text() == service.name);
            let workload = objects.iter().find(runs_it).unwrap();
            let mounts = workload.containers().next().unwrap().get("volumeMounts").items();
            for mount in mounts {
                let mut volumes = workload.pod_template().dig(&["spec", "volumes"]).items().iter();
                let claim = match volumes.find(|volume| volume.get("name") == mount.get("name")) {
                    Some(volume) => volume.dig(&["persistentVolumeClaim", "claimName"]).text().into(),
                    None => format!("{}-{}-0", mount.get("name").text(), workload.name()).into(),
                };
                places.push(((workload.namespace().map(Text::from), claim), mount.get("subPath").text().into()));
            }
        }
        places
    }
}

/// A namespace and a name.
type Claim = (Option<Text>, Text);

/// The paths of the files in each claim.
#[derive(Default)]
struct Storage(BTreeMap<Claim, BTreeSet<String>>);

fn join(folder: &str, path: &str) -> String {
    format!("{folder}/{path}").trim_start_matches('/').into()
}

impl Storage {
    fn shown(&self, claim: &Claim, folder: &str) -> BTreeSet<String> {
        let files = self.0.get(claim).into_iter().flatten();
        files.filter_map(|path| path.strip_prefix(&join(folder, ""))).map(String::from).collect()
    }

    /// None if the step refuses, as a transfer does that would mix two sets of files.
    fn take(&mut self, step: &Step) -> Option<()> {
        let Step::Transfer(transfer) = step else { return Some(()) };
        let claim = |name: &Text| (transfer.namespace.clone(), name.clone());
        let (from, from_folder, to, to_folder) = match &transfer.action {
            Action::Copy { from, to } => (claim(&from.claim), from.path.as_str(), claim(&to.claim), to.path.as_str()),
            Action::MoveIn(name) => (claim(name), "", claim(name), "data"),
            Action::MoveOut(name) => (claim(name), "data", claim(name), ""),
        };
        let files = self.shown(&from, from_folder);
        let in_the_way = self.0.get(&to).map_or(0, BTreeSet::len) - if from == to { files.len() } else { 0 };
        (in_the_way == 0).then(|| drop(self.0.insert(to, files.iter().map(|path| join(to_folder, path)).collect())))
    }
}

#[test]
fn each_mount_shows_the_same_data_or_the_run_stops() {
    let mut outcomes = BTreeSet::new();
    for seed in Dice::seeds(0..300) {
        let mut dice = Dice::new(seed);
        let (before, project) = (Model::random(&mut dice), Project::empty());
        let mut after = before.clone();
        (0..2).for_each(|_| after.edit(&mut dice));
        let Some(old) = before.objects(&project) else { continue };
        project.davit(&before.arguments()).succeeds();
        let Some(new) = after.objects(&project) else { continue };
        let story = format!(
            "seed {seed}: {}\n{}\n{}\n{}",
            before.arguments(),
            before.compose(),
            after.arguments(),
            after.compose()
        );

        let changes = davit_changes::compare(
            &Current { objects: old.iter().collect(), ..Current::default() },
            &Vec::from_iter(&new),
        );
        for step in changes.steps.iter().chain(&changes.leftovers.steps) {
            if let Step::Delete { object, .. } = step {
                assert!(!["PersistentVolumeClaim", "Namespace"].contains(&object.kind.as_str()), "{story}");
            }
        }
        let mut storage = Storage::default();
        for (number, (claim, folder)) in before.places(&old).into_iter().enumerate() {
            storage.0.entry(claim).or_default().insert(join(&folder, &format!("file-{number}")));
        }
        let seen = |storage: &Storage, places: Vec<(Claim, String)>| {
            Vec::from_iter(places.iter().map(|(claim, folder)| storage.shown(claim, folder)))
        };
        let (expected, gravest) =
            (seen(&storage, before.places(&old)), changes.findings.iter().map(|finding| finding.remedy).max());
        if gravest <= Some(Remedy::Migrate) && changes.steps.iter().try_for_each(|step| storage.take(step)).is_some() {
            assert_eq!(
                seen(&storage, after.places(&new)),
                expected,
                "{story}{:?}",
                Vec::from_iter(changes.findings.iter().map(|finding| &finding.change))
            );
        }
        outcomes.insert(gravest);

        // Another ref is another deployment, which leaves the first as it is.
        let (files, run) = (project.manifests(), project.davit_json(&after.arguments()));
        if after.git_ref != before.git_ref {
            assert!(files.iter().all(|(name, text)| project.manifests().get(name) == Some(text)), "{story}");
        } else if gravest.is_some() {
            run.refuses("unsafe-change");
        } else {
            run.succeeds();
        }
    }
    assert!(
        [None, Some(Remedy::Recreate), Some(Remedy::Migrate), Some(Remedy::Accept)]
            .iter()
            .all(|outcome| outcomes.contains(outcome))
    );
}
