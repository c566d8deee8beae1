//! Requests about the objects of one kind.

use std::time::Duration;

use davit_document::{Map, Node};
use davit_object::Object;
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use kube::{Client, Resource as _};

use crate::{Error, Resource, Watched, root_cause};

/// Bounds the memory that a list takes.
pub(crate) const PAGE: u32 = 50;
const PATIENCE: Duration = Duration::from_secs(30);

/// The objects of one kind in a namespace. An empty namespace stands for the whole cluster.
pub struct Collection<'a> {
    client: &'a Client,
    manager: &'static str,
    resource: Resource,
    namespace: &'a str,
    request: Request,
}

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

impl<'a> Collection<'a> {
    pub(crate) fn new(client: &'a Client, manager: &'static str, resource: Resource, namespace: &'a str) -> Self {
        let path = Watched::url_path(&resource, Some(namespace).filter(|name| !name.is_empty()));
        Collection { client, manager, resource, namespace, request: Request::new(path) }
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
        let mut parameters = ListParams::default().labels(labels).limit(PAGE);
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

    /// `fields` come after `apiVersion`, `kind` and `metadata`.
    pub async fn create(&self, metadata: Map, fields: Map) -> Result<Object, Error> {
        let mut body = Map::of("apiVersion", &self.resource.api_version)
            .with("kind", &self.resource.kind)
            .with("metadata", metadata);
        body.extend(fields);
        let body = Node::from(body);
        let parameters = PostParams { dry_run: false, field_manager: Some(self.manager.into()) };
        let request = self.request.create(&parameters, body.to_json().into());
        self.send("create", body.dig(&["metadata", "name"]).text(), request).await
    }

    pub async fn patch(&self, name: &str, changes: Map) -> Result<Option<Object>, Error> {
        optional(
            self.send("change", name, self.request.patch(name, &self.patching(), &Patch::Merge(Node::from(changes))))
                .await,
        )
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
        unless_gone(self.send("delete", name, self.request.delete(name, &deleting(uid))).await)
    }

    pub async fn evict(&self, name: &str, uid: &str) -> Result<(), Error> {
        let eviction = serde_json::json!({
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": deleting(Some(uid)),
        });
        let request =
            self.request.create_subresource("eviction", name, &PostParams::default(), eviction.to_string().into());
        unless_gone(self.send("evict", name, request).await)
    }

    fn patching(&self) -> PatchParams {
        PatchParams { field_manager: Some(self.manager.into()), ..PatchParams::default() }
    }

    async fn send(&self, verb: &'static str, name: &str, request: Built) -> Result<Object, Error> {
        let failed = |status, cause| {
            let parts = [self.namespace, &self.resource.plural, name].into_iter().filter(|part| !part.is_empty());
            Error::Request { verb, object: parts.collect::<Vec<_>>().join("/"), status, cause }
        };
        let request = request.map_err(|error| failed(None, error.to_string()))?;
        match tokio::time::timeout(PATIENCE, self.client.request(request)).await {
            Ok(Ok(body)) => Ok(self.resource.object(body)),
            Ok(Err(kube::Error::Api(status))) => Err(failed(Some(status.code), status.message)),
            Ok(Err(error)) => Err(failed(None, root_cause(&error))),
            Err(_) => Err(failed(None, "the API server does not answer".into())),
        }
    }
}

fn deleting(uid: Option<&str>) -> DeleteParams {
    let preconditions = Preconditions { uid: uid.map(String::from), resource_version: None };
    DeleteParams::default().preconditions(preconditions)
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
