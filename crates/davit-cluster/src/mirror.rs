//! A local copy of some kinds in one namespace, which follows the cluster.

use std::collections::HashMap;
use std::time::Duration;

use davit_document::Text;
use davit_object::{Kind, Object, Resource};
use futures::stream::{LocalBoxStream, SelectAll};
use futures::{StreamExt, TryStreamExt};
use kube::runtime::watcher::{self, Event, watcher};

use crate::api::Failure;
use crate::{Api, Error, Watched};

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

pub struct Mirror {
    events: SelectAll<LocalBoxStream<'static, (Kind, watcher::Result<Event<Watched>>)>>,
    namespace: Text,
    stores: HashMap<Kind, Store>,
}

#[derive(Default)]
struct Store {
    /// None until the first list is whole.
    objects: Option<HashMap<Text, Object>>,
    /// A list that is still coming in.
    incoming: HashMap<Text, Object>,
}

impl Mirror {
    /// It asks nothing of the cluster until [`Mirror::change`] is called.
    pub fn new<R>(api: &Api<R>, namespace: &str, kinds: impl IntoIterator<Item = Kind>) -> Self {
        let stores: HashMap<Kind, Store> = kinds.into_iter().map(|kind| (kind, Store::default())).collect();
        let watch = |&kind: &Kind| {
            let objects = kube::Api::namespaced_with(api.client.clone(), namespace, &Resource::from(kind));
            let paused = |error| async {
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                Err(error)
            };
            let events = watcher(objects, watcher::Config::default().page_size(api.page_size)).or_else(paused);
            events.map(move |event| (kind, event)).boxed_local()
        };
        Mirror { events: stores.keys().map(watch).collect(), namespace: namespace.into(), stores }
    }

    /// Waits for one change and takes it in. A broken connection is made again; only a refusal is an error.
    pub async fn change(&mut self) -> Result<(), Error> {
        let Some((kind, event)) = self.events.next().await else { return std::future::pending().await };
        let store = self.stores.entry(kind).or_default();
        let entry = |mut watched: Watched| {
            watched.body.branch("metadata").remove("managedFields");
            let object = Resource::from(kind).object(watched.body);
            (Text::from(object.name()), object)
        };
        match event {
            Ok(Event::Init) => store.incoming.clear(),
            Ok(Event::InitApply(watched)) => store.incoming.extend([entry(watched)]),
            Ok(Event::InitDone) => store.objects = Some(std::mem::take(&mut store.incoming)),
            Ok(Event::Apply(watched)) => store.objects.get_or_insert_default().extend([entry(watched)]),
            Ok(Event::Delete(watched)) => drop(store.objects.get_or_insert_default().remove(&entry(watched).0)),
            Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error)) => {
                let failure = Failure::from(error);
                if matches!(failure.status, Some(401 | 403)) {
                    return Err(Error::of_request("watch", format!("{}/{}", self.namespace, kind.plural), failure));
                }
            }
            Err(_) => {}
        }
        Ok(())
    }

    /// Waits until each kind has been listed.
    pub async fn complete(&mut self) -> Result<(), Error> {
        while !self.is_complete() {
            self.change().await?;
        }
        Ok(())
    }

    /// Whether each kind has been listed.
    pub fn is_complete(&self) -> bool {
        self.stores.values().all(|store| store.objects.is_some())
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.stores.get(&kind)?.objects.as_ref()?.get(name)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.stores.keys().flat_map(|kind| self.all(*kind))
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.stores.get(&kind).into_iter().flat_map(|store| &store.objects).flat_map(HashMap::values)
    }
}
