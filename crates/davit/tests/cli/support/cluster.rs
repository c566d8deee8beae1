//! A namespace of its own for each test, in the cluster that `tools/test` or the test itself started.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Project, Run, given, repository, text};

const PATIENCE: Duration = Duration::from_secs(240);

pub struct Namespace {
    pub name: String,
    /// The state folder of `tools/cluster`.
    cluster: PathBuf,
    /// Makes the namespace the default, as a user's kubeconfig would.
    context: NamedTempFile,
}

impl Namespace {
    pub fn create() -> Self {
        Namespace::create_in(given("DAVIT_TEST_CLUSTER"))
    }

    pub fn create_in(cluster: PathBuf) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let context = json!({"name": "own", "context": {"cluster": "test", "user": "test", "namespace": name}});
        let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "own", "contexts": [context]});
        let namespace = Namespace { name, cluster, context: NamedTempFile::new().unwrap() };
        std::fs::write(&namespace.context, config.to_string()).unwrap();
        namespace.sh(&format!("kubectl create namespace {}", namespace.name));
        namespace
    }

    /// For objects whose images do not exist.
    pub fn without_pods() -> Self {
        let namespace = Namespace::create();
        namespace.sh("kubectl create quota none --hard pods=0");
        namespace
    }

    /// Runs a line of shell with `kubectl` and `helm` on the path, and davit as `$DAVIT`.
    pub fn try_sh(&self, line: &str, input: &str) -> Run {
        let mut command = Command::new(repository().join("tools/cluster"));
        command.env("CLUSTER_STATE", &self.cluster).env("CONTEXT", self.context.path());
        // No test may ask Docker Hub, or use the user's own cache.
        command.env("DAVIT_REGISTRY_MIRROR", "http://localhost:5000").env("XDG_CACHE_HOME", self.cluster.join("cache"));
        command.env("CLUSTER_TOOLS", given("DAVIT_TEST_TOOLS").join("../.."));
        command.env("DAVIT", env!("CARGO_BIN_EXE_davit"));
        Run::of(command.args(["exec", "sh", "-c", &format!("KUBECONFIG=$CONTEXT:$KUBECONFIG; {line}")]), input)
    }

    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.try_sh(line, "").succeeds().stdout
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.sh(&format!("kubectl get {what} -o json"))).unwrap()
    }

    #[track_caller]
    pub fn apply(&self, manifests: &str) -> Run {
        self.try_sh("kubectl apply -f -", manifests).succeeds()
    }

    /// Asserts that the API server refuses `manifests`, with these words.
    #[track_caller]
    pub fn refuses(&self, manifests: &str, words: &str) {
        let run = self.try_sh("kubectl apply --server-side --force-conflicts -f -", manifests);
        assert!(run.status == Some(1) && run.stderr.contains(words), "expected `{words}`: {run:?}");
    }

    /// One field of an object, by its JSONPath.
    #[track_caller]
    pub fn field(&self, object: &str, path: &str) -> String {
        self.sh(&format!("kubectl get {object} -o 'jsonpath={{{path}}}'"))
    }

    #[track_caller]
    pub fn await_field(&self, object: &str, path: &str, expected: &str) {
        let expected = davit_document::shell_word(expected);
        self.eventually(&format!(
            "found=$(kubectl get {object} -o 'jsonpath={{{path}}}'); echo \"$found\"; [ \"$found\" = {expected} ]"
        ));
    }

    pub fn dry_run(&self, manifests: &str) -> Run {
        self.try_sh("kubectl apply --dry-run=server --validate=strict -f -", manifests)
    }

    pub fn try_apply(&self, project: &Project) -> Run {
        self.try_sh(&format!("kubectl apply --validate=strict -f {}/manifests", project.folder.display()), "")
    }

    /// Converts into the project's output folder, and applies that.
    #[track_caller]
    pub fn deploy(&self, project: &Project, arguments: &str) -> Run {
        let run = project.davit_json(&format!("convert --helper-image busybox:local {arguments}")).succeeds();
        self.try_apply(project).succeeds();
        run
    }

    /// The line of shell that runs davit in the project's folder, with messages and events as JSON.
    pub fn davit_line(&self, project: &Project, arguments: &str) -> String {
        self.locking_line(project, &format!("{arguments} --no-lock"))
    }

    /// Like [`Namespace::davit`], but davit looks images up, and uses the lock.
    pub fn locking(&self, project: &Project, arguments: &str) -> Run {
        self.try_sh(&self.locking_line(project, arguments), "")
    }

    pub fn locking_line(&self, project: &Project, arguments: &str) -> String {
        let (folder, flags) = (project.folder.display(), "--helper-image busybox:local --message-format json");
        format!("env -C {folder} $DAVIT {arguments} {flags}")
    }

    /// Runs one of the commands that use a cluster.
    pub fn davit(&self, project: &Project, arguments: &str) -> Run {
        self.try_sh(&self.davit_line(project, arguments), "")
    }

    #[track_caller]
    pub fn up(&self, project: &Project, arguments: &str) -> Run {
        self.davit(project, &format!("up -d {arguments}")).succeeds()
    }

    /// The objects of these kinds as `KIND/NAME`, sorted, but for those that are being deleted.
    #[track_caller]
    pub fn names(&self, kinds: &str) -> Vec<String> {
        let list = self.get(kinds);
        let items =
            list["items"].as_array().unwrap().iter().filter(|item| item["metadata"]["deletionTimestamp"].is_null());
        let mut names = Vec::from_iter(
            items.map(|item| format!("{}/{}", text(&item["kind"]).to_lowercase(), text(&item["metadata"]["name"]))),
        );
        names.sort();
        names
    }

    /// Makes a user whom `binding` gives a role in this namespace, and returns the flag that logs in as that user.
    #[track_caller]
    pub fn user(&self, name: &str, binding: &str) -> String {
        let (namespace, file) = (&self.name, format!("$CLUSTER_STATE/{}-{name}.conf", self.name));
        self.sh(&format!(
            "set -e; kubectl create serviceaccount {name}
             for role in {binding}; do kubectl create rolebinding {name}-${{role#*=}} $role --serviceaccount {namespace}:{name}; done
             kubectl config view --minify --flatten >{file}
             kubectl --kubeconfig {file} config set-credentials test --token \"$(kubectl create token {name})\""
        ));
        format!("--kubeconfig {file}")
    }

    /// The node of each pod of a service that is not being deleted.
    #[track_caller]
    pub fn nodes_of(&self, service: &str) -> Vec<String> {
        let pods = self.get(&format!("pods -l app.kubernetes.io/name={service}"));
        let lasting =
            pods["items"].as_array().unwrap().iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        lasting.map(|pod| pod["spec"]["nodeName"].as_str().unwrap_or_default().into()).collect()
    }

    /// Does as the refusal says: takes its steps, accepts the changes, and applies them.
    #[track_caller]
    pub fn migrate(&self, project: &Project) {
        let message = project.refused("--no-auto --helper-image busybox:local", "unsafe-change");
        self.take_steps(&message);
        self.deploy(project, "--no-auto --accept-changes");
    }

    #[track_caller]
    pub fn take_steps(&self, message: &Value) {
        let steps = message["steps"].as_array().unwrap();
        assert!(!steps.is_empty(), "{message}");
        for step in steps {
            self.sh(text(step));
        }
    }

    /// Repeats a line of shell until it succeeds, and returns its output.
    #[track_caller]
    pub fn eventually(&self, line: &str) -> String {
        let start = Instant::now();
        loop {
            let run = self.try_sh(line, "");
            if run.status == Some(0) {
                return run.stdout;
            } else if start.elapsed() > PATIENCE {
                let state = self.try_sh("kubectl get pods,pvc; kubectl events --types Warning", "").stdout;
                panic!("`{line}` never succeeded: {run:?}\n{state}");
            }
            // Each try costs a tenth of a second of processor time, which the cluster then lacks.
            std::thread::sleep((start.elapsed() / 3).clamp(Duration::from_millis(300), Duration::from_secs(2)));
        }
    }

    /// Repeats a script in a pod, such as `deploy/web`, until it succeeds, and returns its output.
    #[track_caller]
    pub fn inside(&self, pod: &str, script: &str) -> String {
        self.eventually(&format!("kubectl exec {pod} -- sh -c {}", davit_document::shell_word(script)))
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        self.try_sh(&format!("kubectl delete namespace {} --wait=false", self.name), "");
    }
}
