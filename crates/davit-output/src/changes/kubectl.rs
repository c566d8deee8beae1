//! The commands of a migration, each one line for a POSIX shell.

use std::collections::{BTreeMap, BTreeSet};

use davit_document::{Map, Node, shell_word};

/// Refuses a claim that holds data already.
const COPY: &str = r#"mkdir -p /new/$2 && if ls -A /new/$2 | grep -qvx lost+found; then echo the new claim is not empty; exit 1; fi && cp -a /old/$1/. /new/$2/"#;
/// Both go through a folder of another name, since the data may have an entry called `data` of its own.
/// Both refuse to run twice.
const MOVE_IN: &str = "cd /old && if test -e .davit-moved; then echo the data has been moved already; exit 1; fi \
                       && mkdir .moving && find . -mindepth 1 -maxdepth 1 ! -name .moving ! -name lost+found -exec mv {} .moving/ \\; \
                       && chown $(stat -c %u:%g .) .moving && chmod $(stat -c %a .) .moving && mv .moving data && touch .davit-moved";
const MOVE_OUT: &str = "cd /old && if ls -A | grep -qvx -e data -e lost+found -e .davit-moved; then echo the root holds data already; exit 1; fi \
                        && mv data .moving && rm -f .davit-moved && chown $(stat -c %u:%g .moving) . && chmod $(stat -c %a .moving) . \
                        && find .moving -mindepth 1 -maxdepth 1 -exec mv -n {} . \\; && rmdir .moving";

#[derive(Clone, Copy)]
pub(super) struct Kubectl<'a> {
    pub(super) namespace: Option<&'a str>,
    pub(super) helper_image: &'a str,
    /// The StatefulSets, as `kind/name`, that would take their claims with them, and their selectors.
    pub(super) claim_owners: &'a BTreeMap<String, &'a Node>,
}

impl Kubectl<'_> {
    fn program(self) -> String {
        self.namespace.map_or("kubectl".into(), |namespace| format!("kubectl -n {}", shell_word(namespace)))
    }

    /// Deletes objects with their pods, but never their claims.
    pub(super) fn remove(self, objects: &BTreeSet<String>, options: &str) -> Vec<String> {
        let release = |(object, selector): (&String, &&Node)| {
            let labels: Vec<String> =
                selector.entries().map(|(key, value)| format!("{key}={}", value.text())).collect();
            let pods = (!labels.is_empty())
                .then(|| format!("{} delete pods -l {}", self.program(), shell_word(&labels.join(","))));
            [self.delete(&[object.clone()].into(), " --cascade=orphan")].into_iter().chain(pods)
        };
        let owners = self.claim_owners.iter().filter(|(object, _)| objects.contains(*object));
        owners.flat_map(release).chain((!objects.is_empty()).then(|| self.delete(objects, options))).collect()
    }

    pub(super) fn delete(self, objects: &BTreeSet<String>, options: &str) -> String {
        let objects: Vec<_> = objects.iter().map(|object| shell_word(object)).collect();
        format!("{} delete {} --ignore-not-found{options}", self.program(), objects.join(" "))
    }

    pub(super) fn require_secret(self, name: &str) -> String {
        format!("{} get secret/{name}", self.program())
    }

    pub(super) fn grow(self, claim: &str, size: &str) -> String {
        format!("{} patch pvc/{claim} -p {}", self.program(), resize(size))
    }

    /// Also the claims of replicas that were added by hand or have been scaled away.
    pub(super) fn grow_each(self, prefix: &str, size: &str) -> String {
        let kubectl = self.program();
        format!("{kubectl} get pvc -o name | grep -E '/{prefix}-[0-9]+$' | xargs {kubectl} patch -p {}", resize(size))
    }

    pub(super) fn create(self, object: &Node) -> String {
        format!("echo {} | {} apply -f -", shell_word(&object.to_json()), self.program())
    }

    /// Each is a claim and the folder in it.
    pub(super) fn copy(self, from: (String, &str), to: (String, &str)) -> String {
        self.run(&[COPY, "sh", from.1, to.1], &[("old", &from.0), ("new", &to.0)])
    }

    pub(super) fn move_data(self, claim: &str, inward: bool) -> String {
        self.run(&[if inward { MOVE_IN } else { MOVE_OUT }], &[("old", claim)])
    }

    /// Runs a script as root, which alone can keep the owners of files.
    fn run(self, script: &[&str], claims: &[(&str, &str)]) -> String {
        let volume = |(name, claim): &(&str, &str)| {
            Map::of("name", *name).with("persistentVolumeClaim", Map::of("claimName", *claim))
        };
        let mount = |(name, _): &(&str, &str)| Map::of("name", *name).with("mountPath", format!("/{name}"));
        let container = Map::of("name", "copy")
            .with("image", self.helper_image)
            .with("command", Node::list(["sh", "-c"].iter().chain(script).copied()))
            .with("volumeMounts", Node::list(claims.iter().map(mount)));
        let pod = Node::from(Map::of(
            "spec",
            Map::of("containers", vec![container]).with("volumes", Node::list(claims.iter().map(volume))),
        ));
        format!(
            "{} run davit-copy --rm --attach --restart=Never --pod-running-timeout=10m --image={} --overrides={}",
            self.program(),
            shell_word(self.helper_image),
            shell_word(&pod.to_json())
        )
    }
}

fn resize(size: &str) -> String {
    format!(r#"'{{"spec":{{"resources":{{"requests":{{"storage":"{size}"}}}}}}}}'"#)
}
