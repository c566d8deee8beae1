//! Requests about the objects of one kind.

use std::marker::PhantomData;

use davit_document::{Map, Node};
use davit_object::{Object, Resource};
use kube::Resource as _;
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions, PropagationPolicy,
};
use kube::core::Request;

use crate::api::{Built, Connection, may_pass, pause_after};
use crate::{Error, Interactive, ReadOnly, ReadWrite, Watched};

/// The objects of one kind in a namespace. An empty namespace stands for the whole cluster.
pub struct Collection<'a, R = ReadOnly> {
    pub(crate) api: &'a Connection,
    pub(crate) resource: Resource,
    namespace: &'a str,
    pub(crate) request: Request,
    is_dry_run: bool,
    rights: PhantomData<R>,
}

impl<'a, R> Collection<'a, R> {
    pub(crate) fn new(api: &'a Connection, resource: Resource, namespace: &'a str) -> Self {
        let path = Watched::url_path(&resource, Some(namespace).filter(|name| !name.is_empty()));
        Collection { api, resource, namespace, request: Request::new(path), is_dry_run: false, rights: PhantomData }
    }

    /// The API server then checks and answers each write, and stores nothing.
    pub fn dry_run(self) -> Collection<'a, ReadWrite> {
        Collection { is_dry_run: true, ..Collection::new(self.api, self.resource, self.namespace) }
    }

    pub async fn get(&self, name: &str) -> Result<Option<Object>, Error> {
        optional(self.send("read", name, self.request.get(name, &GetParams::default())).await)
    }

    pub async fn get_metadata(&self, name: &str) -> Result<Option<Object>, Error> {
        optional(self.send("read", name, self.request.get_metadata(name, &GetParams::default())).await)
    }

    /// Visits each object with these labels. A kind that the cluster lacks has none.
    pub async fn each(&self, labels: &str, visit: impl FnMut(Object)) -> Result<(), Error> {
        self.pages(Request::list, labels, visit).await
    }

    pub async fn each_metadata(&self, labels: &str, visit: impl FnMut(Object)) -> Result<(), Error> {
        self.pages(Request::list_metadata, labels, visit).await
    }

    async fn pages(
        &self,
        list: fn(&Request, &ListParams) -> Built,
        labels: &str,
        mut visit: impl FnMut(Object),
    ) -> Result<(), Error> {
        let mut parameters = ListParams::default().labels(labels).limit(self.api.page_size);
        loop {
            let outcome = self.send("list", "", list(&self.request, &parameters)).await;
            let Some(Object { body: mut page, .. }) = optional(outcome)? else { return Ok(()) };
            for item in page.get_mut("items").into_iter().flat_map(Node::items_mut) {
                visit(self.resource.object(std::mem::take(item)));
            }
            match page.dig(&["metadata", "continue"]).text() {
                "" => return Ok(()),
                token => parameters = parameters.continue_token(token),
            }
        }
    }

    fn patching(&self) -> PatchParams {
        PatchParams { field_manager: Some(self.api.manager.into()), dry_run: self.is_dry_run, ..PatchParams::default() }
    }

    pub(crate) fn path(&self, name: &str) -> String {
        let parts = [self.namespace, &self.resource.plural, name].into_iter().filter(|part| !part.is_empty());
        parts.collect::<Vec<_>>().join("/")
    }

    async fn send(&self, verb: &'static str, name: &str, request: Built) -> Result<Object, Error> {
        let outcome = self.api.send_for_tree(&request).await;
        outcome
            .map(|body| self.resource.object(body))
            .map_err(|failure| Error::of_request(verb, self.path(name), failure))
    }
}

impl Collection<'_, Interactive> {
    pub async fn add_ephemeral_container(&self, pod: &str, container: Map) -> Result<Object, Error> {
        let changes = Node::from(Map::of("spec", Map::of("ephemeralContainers", vec![container])));
        let request =
            self.request.patch_subresource("ephemeralcontainers", pod, &self.patching(), &Patch::Strategic(changes));
        self.send("add a container to", pod, request).await
    }
}

impl Collection<'_, ReadWrite> {
    /// `fields` come after `apiVersion`, `kind` and `metadata`.
    pub async fn create(&self, metadata: Map, fields: Map) -> Result<Object, Error> {
        let mut body = Map::of("apiVersion", &self.resource.api_version)
            .with("kind", &self.resource.kind)
            .with("metadata", metadata);
        body.extend(fields);
        let body = Node::from(body);
        let (name, mut attempt) = (body.dig(&["metadata", "name"]).text(), 0);
        loop {
            let request = self.request.create(&self.posting(), body.to_json().into());
            let error = match self.send("create", name, request).await {
                Ok(created) => return Ok(created),
                Err(error) => error,
            };
            let is_unanswered = matches!(&error, Error::Request { status, .. } if may_pass(*status));
            if attempt == self.api.retries || !(is_unanswered || (attempt > 0 && error.is_conflict())) {
                return Err(error);
            }
            pause_after(attempt).await;
            attempt += 1;
            // Only the answer may have been lost.
            if !self.is_dry_run
                && let Some(created) = self.get(name).await?
            {
                return Ok(created);
            }
        }
    }

    pub async fn create_object(&self, object: &Object) -> Result<Object, Error> {
        let mut fields = object.body.clone();
        self.create(fields.remove("metadata").unwrap_or_default().into_map(), fields.into_map()).await
    }

    /// Server-side apply, which takes each of the object's fields from whoever has set it.
    pub async fn apply(&self, object: &Object) -> Result<Object, Error> {
        let request = self.request.patch(object.name(), &self.patching().force(), &Patch::Apply(&object.body));
        self.send("apply", object.name(), request.map(|request| request.map(escape_for_yaml))).await
    }

    pub async fn patch(&self, name: &str, changes: Map) -> Result<Option<Object>, Error> {
        optional(
            self.send("change", name, self.request.patch(name, &self.patching(), &Patch::Merge(Node::from(changes))))
                .await,
        )
    }

    /// Fails if another object has taken its name.
    pub async fn annotate(&self, read: &Object, key: &str, value: &str) -> Result<(), Error> {
        let metadata = Map::of("uid", read.metadata("uid")).with("annotations", Map::of(key, value));
        let changes = Patch::Merge(Node::from(Map::of("metadata", metadata)));
        optional(
            self.send("change", read.name(), self.request.patch_metadata(read.name(), &self.patching(), &changes))
                .await,
        )
        .map(drop)
    }

    /// Fails with a conflict if the object has changed since it was read.
    pub async fn update(&self, read: &Object, changes: Map) -> Result<Object, Error> {
        let request = self.request.patch(read.name(), &self.patching(), &unless_changed(read, changes));
        self.send("change", read.name(), request).await
    }

    /// Does nothing if the object has changed since it was read, since that change brings its own turn.
    pub async fn set_status(&self, read: &Object, status: Map) -> Result<(), Error> {
        let changes = unless_changed(read, Map::of("status", status));
        let request = self.request.patch_subresource("status", read.name(), &self.patching(), &changes);
        unless_gone(self.send("set the status of", read.name(), request).await)
    }

    /// With a `uid`, another object that has taken the name is spared.
    pub async fn delete(&self, name: &str, uid: Option<&str>) -> Result<(), Error> {
        unless_gone(self.send("delete", name, self.request.delete(name, &self.deleting(uid))).await)
    }

    /// As [`Collection::delete`], and says what becomes of the objects that it owns.
    pub async fn delete_with(&self, name: &str, uid: &str, propagation: PropagationPolicy) -> Result<(), Error> {
        let parameters = DeleteParams { propagation_policy: Some(propagation), ..self.deleting(Some(uid)) };
        unless_gone(self.send("delete", name, self.request.delete(name, &parameters)).await)
    }

    /// Gives a pod's containers this many seconds to stop. A later deletion can shorten that time, but not extend it.
    pub async fn delete_within(&self, name: &str, uid: &str, seconds: u32) -> Result<(), Error> {
        // With zero, the pod would be forgotten while it still runs.
        let parameters = self.deleting(Some(uid)).grace_period(seconds.max(1));
        unless_gone(self.send("delete", name, self.request.delete(name, &parameters)).await)
    }

    pub async fn evict(&self, name: &str, uid: &str) -> Result<(), Error> {
        let eviction = serde_json::json!({
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": self.deleting(Some(uid)),
        });
        let request = self.request.create_subresource("eviction", name, &self.posting(), eviction.to_string().into());
        unless_gone(self.send("evict", name, request).await)
    }

    fn posting(&self) -> PostParams {
        PostParams { dry_run: self.is_dry_run, field_manager: Some(self.api.manager.into()) }
    }

    fn deleting(&self, uid: Option<&str>) -> DeleteParams {
        let preconditions = Preconditions { uid: uid.map(String::from), resource_version: None };
        DeleteParams { dry_run: self.is_dry_run, ..DeleteParams::default().preconditions(preconditions) }
    }
}

/// The server reads an apply as YAML, which refuses or changes these characters unless they are escaped.
fn escape_for_yaml(json: Vec<u8>) -> Vec<u8> {
    let mut escaped = String::with_capacity(json.len());
    for character in String::from_utf8_lossy(&json).chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                escaped += &format!("\\u{:04x}", u32::from(character));
            }
            _ => escaped.push(character),
        }
    }
    escaped.into_bytes()
}

fn unless_changed(read: &Object, changes: Map) -> Patch<Node> {
    let mut changes = Node::from(changes);
    changes.branch("metadata").set("resourceVersion", read.metadata("resourceVersion"));
    Patch::Merge(changes)
}

fn optional(outcome: Result<Object, Error>) -> Result<Option<Object>, Error> {
    match outcome {
        Err(error) if error.has_status(404) => Ok(None),
        other => other.map(Some),
    }
}

fn unless_gone(outcome: Result<Object, Error>) -> Result<(), Error> {
    match optional(outcome) {
        Err(error) if !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}
