//! Whose an object is.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic, Map, Node, Text, shell_word, text};
use davit_object::kinds::{PERSISTENT_VOLUME_CLAIM, SECRET};
use davit_object::marks::{
    ENVIRONMENT, HOME_NAMESPACE, K8IFY_REF, K8IFY_SERVICE, K8IFY_VOLUME, MANAGED_BY, PROJECT, REF, SERVICE, SINGLETON,
};
use davit_object::names::{LABEL_LENGTH, is_dns_label, label_value, legal_name, slug};
use davit_object::{Object, Owner};
use davit_pods::marks::SNAPSHOT_OF;

use super::status::owner_of;

/// One project under one ref in one namespace.
#[derive(Clone)]
pub struct Identity {
    pub namespace: Text,
    /// As a label's value.
    pub project: Text,
    pub slug: Option<Text>,
    /// What k8ify makes of the ref.
    pub k8ify_slug: Text,
    /// Empty for none.
    pub environment: Text,
}

/// Whose an object in the cluster is.
#[derive(Clone, Copy, PartialEq)]
pub enum Ownership {
    /// This project's, under this ref.
    Own,
    /// All refs of this project share it.
    Singleton,
    OtherRef,
    OtherProject,
    /// The program of this name keeps it in step with manifests of its own.
    Managed(&'static str),
    /// A controller made it, and may have copied its labels from another object.
    Derived,
    Unmarked,
}

impl Identity {
    /// Its namespace is chosen when it connects.
    pub fn new(project: &str, git_ref: Option<&str>, k8ify_slug: Text, environment: Option<&str>) -> Self {
        Identity {
            namespace: Text::default(),
            project: label_value(project),
            slug: git_ref.map(slug),
            k8ify_slug,
            environment: environment.unwrap_or_default().into(),
        }
    }

    /// The one that is named after the project.
    pub fn usual_namespace(&self) -> Text {
        if is_dns_label(&self.project) { self.project.clone() } else { legal_name(&self.project, LABEL_LENGTH) }
    }

    /// The name of the lock of the copy without a ref, which also stands for the singletons.
    pub fn main_record_name(&self) -> Text {
        text!("davit.{}", slug(&self.project))
    }

    /// The name of its lock, and the start of its revisions' names. No service can give an object a name with a dot.
    pub fn record_name(&self) -> Text {
        let suffix = self.slug.as_ref().map(|slug| text!(".{slug}")).unwrap_or_default();
        text!("{}{suffix}", self.main_record_name())
    }

    /// Those that name it on the command line.
    pub fn flags(&self) -> String {
        let flags = [("-p", &self.project), ("-n", &self.namespace), ("-E", &self.environment)].into_iter();
        let flags = flags.chain(self.slug.iter().map(|slug| ("--ref", slug))).filter(|(_, value)| !value.is_empty());
        Vec::from_iter(flags.map(|(flag, value)| format!("{flag} {}", shell_word(value)))).join(" ")
    }

    /// For advice that must not be followed for another copy.
    pub fn command(&self, arguments: &str) -> String {
        format!("davit {arguments} {}", self.flags())
    }

    /// That of the copy without a ref in the same namespace.
    pub fn main_copy(&self) -> Identity {
        Identity { slug: None, ..self.clone() }
    }

    pub fn labels(&self, is_singleton: bool) -> Map {
        Map::of(PROJECT, &self.project)
            .with(REF, self.slug.as_ref().filter(|_| !is_singleton))
            .with(SINGLETON, is_singleton.then_some("true"))
    }

    /// A ref leaves it open on a singleton, which it shares with whatever environment runs without a ref.
    pub fn environment_of(&self, is_singleton: bool) -> Option<&Text> {
        Some(&self.environment).filter(|_| !is_singleton || self.slug.is_none())
    }

    /// Gives a converted object its namespace and the marks of ownership, all outside selectors and pod templates.
    pub fn mark(&self, object: &mut Object, is_namespaced: bool) {
        object.is_singleton |= is_singleton(object);
        let namespace = is_namespaced.then(|| object.namespace().map_or(self.namespace.clone(), Text::from));
        let service = match &object.owner {
            Owner::Service(name) | Owner::Converter(name) => Some(name),
            _ => None,
        };
        let annotations = Map::of(SERVICE, service)
            .with(ENVIRONMENT, self.environment_of(object.is_singleton))
            .with(HOME_NAMESPACE, Some(&self.namespace).filter(|home| Some(*home) != namespace.as_ref()));
        let metadata = object.body.branch("metadata");
        metadata.remove("namespace");
        metadata.set("namespace", namespace);
        for (field, entries) in [("labels", self.labels(object.is_singleton)), ("annotations", annotations)] {
            entries.into_iter().for_each(|(key, value)| metadata.branch(field).set(key, value));
        }
        // Marking it again, as a rollback does, must give the same text and so the same hash.
        metadata.entries_mut().filter_map(|(_, field)| field.as_map_mut()).for_each(Map::sort);
        metadata.as_map_mut().into_iter().for_each(Map::sort);
        // The API server keeps neither, so it could not tell that a key of theirs was removed.
        object.body.remove("status");
        let plain = object.is(SECRET).then(|| object.body.remove("stringData")).flatten();
        for (key, value) in plain.unwrap_or_default().entries() {
            object.body.branch("data").set(key, Node::from(BASE64_STANDARD.encode(value.text())).at(value.span));
        }
    }

    pub fn ownership(&self, object: &Object) -> Ownership {
        if let Some(program) = managing_program(object) {
            return Ownership::Managed(program);
        }
        let home = object.annotation(HOME_NAMESPACE).or(object.namespace());
        match object.label(PROJECT) {
            _ if is_derived(object) => Ownership::Derived,
            None => Ownership::Unmarked,
            Some(project) if project != self.project || home != Some(&self.namespace) => Ownership::OtherProject,
            Some(_) if is_singleton(object) => Ownership::Singleton,
            Some(_) if object.label(REF) == self.slug.as_deref() => Ownership::Own,
            Some(_) => Ownership::OtherRef,
        }
    }

    pub(crate) fn wrong_environment(&self, recorded: &str) -> Diagnostic {
        let describe =
            |name: &str| if name.is_empty() { "no environment".into() } else { format!("the environment `{name}`") };
        let (namespace, asked) = (&self.namespace, describe(&self.environment));
        let message = format!(
            "{self} runs in the namespace `{namespace}` with {}, but this command has {asked}",
            describe(recorded)
        );
        let same =
            if recorded.is_empty() { "leave out `-E`".into() } else { format!("pass `-E {}`", shell_word(recorded)) };
        Diagnostic::error(Code::WrongEnvironment, message)
            .help(format!("{same}, or choose another namespace with `-n`"))
            .help("to give what runs there, and its data, another environment, pass `--change-environment` to `up`")
    }

    /// Whether `up` may change it. Only the deployment without a ref changes singletons.
    pub fn controls(&self, object: &Object) -> bool {
        match self.ownership(object) {
            Ownership::Own => true,
            Ownership::Singleton => self.slug.is_none(),
            _ => false,
        }
    }

    /// Whether all refs share this workload, and the command is for one of them. It may be from `convert` or k8ify.
    pub fn shares(&self, workload: &Object) -> bool {
        self.slug.is_some() && workload.label(REF).or(workload.label(K8IFY_REF)).is_none()
    }

    /// Whether `davit convert` or k8ify has made it for this ref, of whatever project.
    pub(crate) fn has_converted(&self, object: &Object) -> bool {
        match object.label(K8IFY_REF) {
            Some(own) => own == self.k8ify_slug,
            None => is_converted(object) && object.label(REF) == self.slug.as_deref(),
        }
    }

    /// Whether a claim is this application's, as far as its labels tell.
    pub(crate) fn has_claim(&self, claim: &Object) -> bool {
        match self.ownership(claim) {
            Ownership::Own | Ownership::Singleton => true,
            Ownership::Unmarked | Ownership::Managed(_) => self.has_converted(claim),
            _ => false,
        }
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.slug {
            Some(slug) => write!(formatter, "ref `{slug}` of project `{}`", self.project),
            None => write!(formatter, "project `{}`", self.project),
        }
    }
}

/// Of an object that has been marked.
pub fn is_singleton(object: &Object) -> bool {
    object.label(SINGLETON) == Some("true")
}

/// The name in the Compose file of the service that a marked object was made for.
pub(crate) fn service_of(object: &Object) -> Option<&str> {
    object.annotation(SERVICE)
}

fn is_derived(object: &Object) -> bool {
    // A StatefulSet may own its claims, but davit labels those itself.
    (owner_of(object).is_some() && !object.is(PERSISTENT_VOLUME_CLAIM))
        || object.label(SNAPSHOT_OF).is_some()
        || object.kind() == "Endpoints"
}

fn managing_program(object: &Object) -> Option<&'static str> {
    let managers = object.body.dig(&["metadata", "managedFields"]).items();
    let has_label = |keys: &[&str]| keys.iter().any(|key| object.label(key).is_some());
    if object.annotation("argocd.argoproj.io/tracking-id").is_some()
        || has_label(&["argocd.argoproj.io/instance"])
        || managers.iter().any(|entry| entry.get("manager").text().starts_with("argocd-"))
    {
        Some("Argo CD")
    } else if has_label(&["kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"]) {
        Some("Flux")
    } else {
        (object.annotation("meta.helm.sh/release-name").is_some() || object.label(MANAGED_BY) == Some("Helm"))
            .then_some("Helm")
    }
}

/// Whether it has the labels of `davit convert` or of k8ify.
pub(crate) fn is_converted(object: &Object) -> bool {
    object.label(MANAGED_BY) == Some("davit")
        || [K8IFY_SERVICE, K8IFY_VOLUME, K8IFY_REF].iter().any(|key| object.label(key).is_some())
}
