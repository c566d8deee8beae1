//! The operator as processes beside a cluster of one test's own, so that the test can kill them.

use std::fs::File;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use super::{Namespace, Run, given, repository};

/// A Deployment that only a running operator lets through.
const PROBE: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: probe, annotations: {davit.dev/uses-maps: 'true'}},
    spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}";

pub struct Operator {
    pub namespace: Namespace,
    pub replicas: Vec<Replica>,
    /// For both `install` and `operator`.
    flags: String,
    /// The line of shell that prints its manifests.
    installation: String,
    /// The ports that the stand-in for the Service leads to.
    endpoints: Arc<Mutex<Vec<u16>>>,
    cluster: Cluster,
}

pub struct Replica {
    process: Child,
    pub port: u16,
    pub probe_port: u16,
}

/// An API server of one test's own.
pub struct Cluster(TempDir);

impl Cluster {
    pub fn start() -> Self {
        given("DAVIT_TEST_TOOLS");
        let cluster = Cluster(TempDir::new().unwrap());
        cluster.run("up").succeeds();
        cluster
    }

    pub fn state(&self) -> PathBuf {
        self.0.path().join("cluster")
    }

    fn run(&self, verb: &str) -> Run {
        Run::of(Command::new(repository().join("tools/cluster")).arg(verb).env("CLUSTER_STATE", self.state()), "")
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.run("down");
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

/// Below those that the kernel hands out, which any connection could take before the operator does.
fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(16_000);
    let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl Operator {
    /// Installs it, and runs one replica with the rights that it was given.
    pub fn start(flags: &str) -> Self {
        let mut operator = Operator::install(flags);
        operator.add_replica("");
        operator
    }

    pub fn install(flags: &str) -> Self {
        let cluster = Cluster::start();
        let (namespace, service) = (Namespace::create_in(cluster.state()), TcpListener::bind("127.0.0.1:0").unwrap());
        let (installation, endpoints) =
            (format!("$DAVIT install --webhook-url https://{} {flags}", service.local_addr().unwrap()), Arc::default());
        balance(service, Arc::clone(&endpoints));
        let operator =
            Operator { namespace, replicas: Vec::new(), flags: flags.into(), installation, endpoints, cluster };
        operator.apply_installation();
        operator
    }

    fn apply_installation(&self) {
        self.namespace.sh(&format!(
            "set -e; {} | kubectl apply -f -
             kubectl wait --for condition=established crd --all
             token=$(kubectl -n davit-system create token davit-operator --duration 24h)
             sed \"s/token: .*/token: $token}}}}]/\" $CLUSTER_STATE/admin.conf >$CLUSTER_STATE/operator.conf",
            self.installation
        ));
    }

    /// Kills every replica, deletes all that was installed with its namespace, and installs it again.
    pub fn reinstall(&mut self) {
        self.kill();
        self.namespace.sh(&format!("{} | kubectl delete --ignore-not-found -f -", self.installation));
        self.apply_installation();
    }

    pub fn add_replica(&mut self, flags: &str) {
        let [port, probe_port] = [(); 2].map(|()| free_port());
        let arguments = format!(
            "operator --listen 127.0.0.1:{port} --metrics-listen 127.0.0.1:{probe_port} {} {flags}",
            self.flags
        );
        let log = File::options().append(true).create(true).open(self.cluster.0.path().join("log")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_davit"));
        command
            .env_clear()
            .args(arguments.split_whitespace())
            .arg("--kubeconfig")
            .arg(self.cluster.state().join("operator.conf"));
        self.replicas.push(Replica { process: command.stderr(log).spawn().unwrap(), port, probe_port });
        self.namespace.eventually(&format!("curl -fsS --noproxy '*' 127.0.0.1:{probe_port}/readyz"));
        self.endpoints.lock().unwrap().push(port);
        self.namespace.eventually(&format!("echo \"{PROBE}\" | sed '1i ---' | kubectl create --dry-run=server -f -"));
    }

    pub fn kill_replica(&mut self, position: usize) {
        let replica = self.replicas.remove(position);
        self.endpoints.lock().unwrap().retain(|port| *port != replica.port);
    }

    /// Asks a replica to stop, and returns its exit status.
    pub fn stop_replica(&mut self, position: usize) -> Option<i32> {
        self.namespace.sh(&format!("kill {}", self.replicas[position].process.id()));
        let status = self.replicas[position].process.wait().unwrap().code();
        self.kill_replica(position);
        status
    }

    /// Kills every replica. The lease is ended too, so that the next one need not wait for that.
    pub fn kill(&mut self) {
        while !self.replicas.is_empty() {
            self.kill_replica(0);
        }
        self.namespace.sh("kubectl -n davit-system delete --ignore-not-found lease davit-operator");
    }

    pub fn another_namespace(&self) -> Namespace {
        Namespace::create_in(self.cluster.state())
    }

    pub fn restart_api_server(&self) {
        self.cluster.run("restart-api").succeeds();
    }

    pub fn await_log(&self, words: &str) {
        self.namespace.eventually(&format!("grep -q '{words}' {}/log", self.cluster.0.path().display()));
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.cluster.0.path().join("log")).unwrap_or_default()
    }
}

/// Passes each connection to the next endpoint, and closes it if there is none.
fn balance(service: TcpListener, endpoints: Arc<Mutex<Vec<u16>>>) {
    let pipe = |mut from: TcpStream, mut to: TcpStream| {
        to.set_nodelay(true).unwrap();
        std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
    };
    std::thread::spawn(move || {
        for (turn, client) in service.incoming().flatten().enumerate() {
            let ports = endpoints.lock().unwrap().clone();
            let port = turn.checked_rem(ports.len()).map(|position| ports[position]);
            if let Some(server) = port.and_then(|port| TcpStream::connect(("127.0.0.1", port)).ok()) {
                pipe(client.try_clone().unwrap(), server.try_clone().unwrap());
                pipe(server, client);
            }
        }
    });
}
