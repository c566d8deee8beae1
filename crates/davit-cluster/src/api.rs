//! The connection to a cluster.

use std::path::PathBuf;

use futures::Stream;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::watcher;
use kube::{Client, Config};

use crate::collection::{Collection, PAGE};
use crate::{Error, Resource, Watched};

/// Which cluster, chosen as kubectl does.
#[derive(Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Clone)]
pub struct Api {
    pub client: Client,
    /// The field manager of its writes.
    pub manager: &'static str,
}

impl Api {
    pub async fn connect(access: &Access, manager: &'static str) -> Result<Api, Error> {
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
        Ok(Api { client: Client::try_from(config).map_err(|error| failed(&error))?, manager })
    }

    pub fn of<'a>(&'a self, resource: impl Into<Resource>, namespace: &'a str) -> Collection<'a> {
        Collection::new(&self.client, self.manager, resource.into(), namespace)
    }

    /// All objects of a kind that have these labels, and then each change, for ever.
    pub fn watch(
        &self,
        resource: &Resource,
        labels: &str,
    ) -> impl Stream<Item = watcher::Result<watcher::Event<Watched>>> + use<> {
        let config = watcher::Config::default().labels(labels).page_size(PAGE);
        watcher(kube::Api::all_with(self.client.clone(), resource), config)
    }
}
