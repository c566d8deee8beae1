//! The API server, spoken to in trees, so that no field is lost to a typed struct.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use axum::http;
use davit_blocks::Object;
use davit_document::{Map, Node};
use futures::Stream;
use kube::api::{DeleteParams, GetParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::{DynamicResourceScope, Request};
use kube::runtime::watcher;
use kube::{Client, Config, Resource};
use serde::{Deserialize, Deserializer};

use crate::kinds::Kind;
use crate::{Error, NAME};

/// Bounds the memory that a list takes.
const PAGE: u32 = 50;
const PATIENCE: Duration = Duration::from_secs(30);

/// Which cluster, chosen as kubectl does.
#[derive(Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) client: Client,
}

/// The objects of one kind in a namespace. An empty namespace stands for the whole cluster.
pub(crate) struct Collection<'a> {
    client: &'a Client,
    kind: Kind,
    namespace: &'a str,
    request: Request,
}

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

impl Api {
    pub(crate) async fn connect(access: &Access) -> Result<Api, Error> {
        let failed = |error: &dyn std::error::Error| Error::Connect(error.to_string());
        let options = KubeConfigOptions { context: access.context.clone(), ..KubeConfigOptions::default() };
        let config = match &access.kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| failed(&error))?;
                Config::from_custom_kubeconfig(file, &options).await.map_err(|error| failed(&error))?
            }
            None if access.context.is_some() => {
                Config::from_kubeconfig(&options).await.map_err(|error| failed(&error))?
            }
            None => Config::infer().await.map_err(|error| failed(&error))?,
        };
        Ok(Api { client: Client::try_from(config).map_err(|error| failed(&error))? })
    }

    pub(crate) fn of<'a>(&'a self, kind: Kind, namespace: &'a str) -> Collection<'a> {
        let path = Watched::url_path(&kind, Some(namespace).filter(|name| !name.is_empty()));
        Collection { client: &self.client, kind, namespace, request: Request::new(path) }
    }

    /// All objects of a kind that have these labels, and then each change, for ever.
    pub(crate) fn watch(
        &self,
        kind: Kind,
        labels: &str,
    ) -> impl Stream<Item = watcher::Result<watcher::Event<Watched>>> + use<> {
        let config = watcher::Config::default().labels(labels).page_size(PAGE);
        watcher(kube::Api::all_with(self.client.clone(), &kind), config)
    }
}

impl Collection<'_> {
    pub(crate) async fn get(&self, name: &str) -> Result<Option<Object>, Error> {
        optional(self.send("read", name, self.request.get(name, &GetParams::default())).await)
    }

    pub(crate) async fn get_metadata(&self, name: &str) -> Result<Option<Object>, Error> {
        optional(self.send("read", name, self.request.get_metadata(name, &GetParams::default())).await)
    }

    /// Visits each object with these labels. A kind that the cluster lacks has none.
    pub(crate) async fn each(&self, labels: &str, visit: impl FnMut(Object)) -> Result<(), Error> {
        self.pages(Request::list, labels, visit).await
    }

    pub(crate) async fn each_metadata(&self, labels: &str, visit: impl FnMut(Object)) -> Result<(), Error> {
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
                visit(of_kind(self.kind, std::mem::take(item)));
            }
            match page.dig(&["metadata", "continue"]).text() {
                "" => return Ok(()),
                token => parameters = parameters.continue_token(token),
            }
        }
    }

    /// `fields` come after `apiVersion`, `kind` and `metadata`.
    pub(crate) async fn create(&self, metadata: Map, fields: Map) -> Result<Object, Error> {
        let mut body =
            Map::of("apiVersion", self.kind.api_version).with("kind", self.kind.name).with("metadata", metadata);
        body.extend(fields);
        let body = Node::from(body);
        let parameters = PostParams { dry_run: false, field_manager: Some(NAME.into()) };
        let request = self.request.create(&parameters, body.to_json().into());
        self.send("create", body.dig(&["metadata", "name"]).text(), request).await
    }

    pub(crate) async fn patch(&self, name: &str, changes: Map) -> Result<Option<Object>, Error> {
        optional(
            self.send("change", name, self.request.patch(name, &patching(), &Patch::Merge(Node::from(changes)))).await,
        )
    }

    /// Fails with a conflict if the object has changed since it was read.
    pub(crate) async fn update(&self, read: &Object, changes: Map) -> Result<Object, Error> {
        let request = self.request.patch(read.name(), &patching(), &unless_changed(read, changes));
        self.send("change", read.name(), request).await
    }

    /// Does nothing if the object has changed since it was read, since that change brings its own turn.
    pub(crate) async fn set_status(&self, read: &Object, status: Map) -> Result<(), Error> {
        let changes = unless_changed(read, Map::of("status", status));
        let request = self.request.patch_subresource("status", read.name(), &patching(), &changes);
        unless_gone(self.send("set the status of", read.name(), request).await)
    }

    /// With a `uid`, another object that has taken the name is spared.
    pub(crate) async fn delete(&self, name: &str, uid: Option<&str>) -> Result<(), Error> {
        unless_gone(self.send("delete", name, self.request.delete(name, &deleting(uid))).await)
    }

    pub(crate) async fn evict(&self, name: &str, uid: &str) -> Result<(), Error> {
        let eviction = serde_json::json!({
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": deleting(Some(uid)),
        });
        let request =
            self.request.create_subresource("eviction", name, &PostParams::default(), eviction.to_string().into());
        unless_gone(self.send("evict", name, request).await)
    }

    async fn send(&self, verb: &'static str, name: &str, request: Built) -> Result<Object, Error> {
        let failed = |status, cause| {
            let parts = [self.namespace, self.kind.plural, name].into_iter().filter(|part| !part.is_empty());
            Error::Request { verb, object: parts.collect::<Vec<_>>().join("/"), status, cause }
        };
        let request = request.map_err(|error| failed(None, error.to_string()))?;
        match tokio::time::timeout(PATIENCE, self.client.request(request)).await {
            Ok(Ok(body)) => Ok(of_kind(self.kind, body)),
            Ok(Err(kube::Error::Api(status))) => Err(failed(Some(status.code), status.message)),
            Ok(Err(error)) => Err(failed(None, root_cause(&error))),
            Err(_) => Err(failed(None, "the API server does not answer".into())),
        }
    }
}

pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The items of a list, and metadata alone, come without their kind.
pub(crate) fn of_kind(kind: Kind, mut body: Node) -> Object {
    body.set("kind", Some(kind.name).filter(|name| !name.is_empty()));
    body.into()
}

pub(crate) fn metadata<'o>(object: &'o Object, field: &str) -> &'o str {
    object.body.dig(&["metadata", field]).text()
}

/// Its finalizers keep it for a while yet.
pub(crate) fn is_deleted(object: &Object) -> bool {
    !metadata(object, "deletionTimestamp").is_empty()
}

fn patching() -> PatchParams {
    PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() }
}

fn deleting(uid: Option<&str>) -> DeleteParams {
    let preconditions = Preconditions { uid: uid.map(String::from), resource_version: None };
    DeleteParams::default().preconditions(preconditions)
}

fn unless_changed(read: &Object, changes: Map) -> Patch<Node> {
    let mut changes = Node::from(changes);
    changes.branch("metadata").set("resourceVersion", metadata(read, "resourceVersion"));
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

/// An object as the watcher needs it.
#[derive(Clone, Debug)]
pub(crate) struct Watched {
    pub(crate) body: Node,
    meta: ObjectMeta,
}

impl<'de> Deserialize<'de> for Watched {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let body = Node::deserialize(deserializer)?;
        let field = |key| body.dig(&["metadata", key]).as_str().map(String::from);
        let meta =
            ObjectMeta { name: field("name"), resource_version: field("resourceVersion"), ..ObjectMeta::default() };
        Ok(Watched { body, meta })
    }
}

impl Resource for Watched {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.name.into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        kind.group_and_version().0.into()
    }

    fn version(kind: &Kind) -> Cow<'_, str> {
        kind.group_and_version().1.into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
