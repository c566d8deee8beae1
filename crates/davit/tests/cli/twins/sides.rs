//! The three ways to run a twin.

use serde_json::Value;

use super::twin::Twin;
use crate::support::{Namespace, Project, Run, each, text};

pub trait Side {
    /// `files` is the `-f` flags of the release.
    fn deploy(&mut self, files: &str);
    /// The output of each container of the service so far.
    fn logs(&self, service: &str) -> Vec<String>;
    /// For a failure's message.
    fn state(&self) -> String;
}

pub struct Docker<'a> {
    project: Project,
    namespace: &'a Namespace,
}

impl<'a> Docker<'a> {
    pub fn new(twin: &Twin, namespace: &'a Namespace) -> Self {
        Docker { project: twin.project(&namespace.name), namespace }
    }

    fn compose(&self, arguments: &str) -> Run {
        self.namespace.docker(&self.project.folder, &format!("compose -p {} {arguments}", self.namespace.name))
    }
}

impl Side for Docker<'_> {
    fn deploy(&mut self, files: &str) {
        self.compose(&format!("{files} up --detach")).succeeds();
    }

    fn logs(&self, service: &str) -> Vec<String> {
        let containers = self.compose(&format!("ps --all --quiet {service}")).succeeds().stdout;
        containers.lines().map(|id| self.namespace.docker(&self.project.folder, &format!("logs {id}")).stdout).collect()
    }

    fn state(&self) -> String {
        format!("under Docker:\n{}{}", self.compose("ps --all").stdout, self.compose("logs --tail 5").stdout)
    }
}

impl Drop for Docker<'_> {
    fn drop(&mut self) {
        self.compose("down --volumes --timeout 0");
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Way {
    /// With `--no-auto`, and then `kubectl apply`.
    Convert,
    Up,
}

pub struct Cluster<'a> {
    project: Project,
    namespace: &'a Namespace,
    way: Way,
    /// All that davit has said.
    pub messages: Vec<Value>,
}

impl<'a> Cluster<'a> {
    pub fn new(twin: &Twin, name: &str, namespace: &'a Namespace, way: Way) -> Self {
        Cluster { project: twin.project(name), namespace, way, messages: Vec::new() }
    }
}

impl Side for Cluster<'_> {
    fn deploy(&mut self, files: &str) {
        let run = match self.way {
            Way::Convert => {
                self.namespace.locking(&self.project, &format!("lock {files}")).succeeds();
                self.namespace.deploy(&self.project, &format!("--no-auto {files}"))
            }
            // Some of their services are meant never to be ready.
            Way::Up => self.namespace.locking(&self.project, &format!("up --no-wait {files}")).succeeds(),
        };
        self.messages.extend(run.messages());
    }

    fn logs(&self, service: &str) -> Vec<String> {
        let (pods, container) = (self.namespace.get("pods"), service.replace('_', "-"));
        let has_it = |pod: &&Value| {
            let names = ["containers", "initContainers"].map(|list| each(&pod["spec"][list], "name"));
            names.iter().flat_map(|names| names.as_array().unwrap()).any(|name| *name == container)
        };
        let logs = |pod: &Value| {
            self.namespace.try_sh(&format!("kubectl logs {} -c {container}", text(&pod["metadata"]["name"])), "").stdout
        };
        pods["items"].as_array().unwrap().iter().filter(has_it).map(logs).collect()
    }

    fn state(&self) -> String {
        let state = self.namespace.try_sh("kubectl get pods,pvc; kubectl events --types Warning", "").stdout;
        format!("in the cluster:\n{state}")
    }
}
