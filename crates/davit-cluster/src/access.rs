//! Finds the cluster and the login, as kubectl does.

use std::path::PathBuf;
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Which cluster the user has asked for.
#[derive(Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

/// Where a connection leads.
#[derive(Clone, Default)]
pub struct Context {
    /// None in a pod that uses its ServiceAccount.
    pub name: Option<String>,
    /// None if the context names none.
    pub namespace: Option<String>,
    pub server: String,
}

impl Access {
    pub(crate) async fn resolve(&self) -> Result<(Config, Context), Error> {
        let failed = |error: KubeconfigError| Error::Connect(error.to_string());
        let (mut config, name, namespace) = match self.read().map_err(failed)? {
            Some(file) => {
                let name = self.context.clone().or(file.current_context.clone()).filter(|name| !name.is_empty());
                let name = name.ok_or_else(|| Error::Connect("the kubeconfig has no current context".into()))?;
                let Some(entry) = file.contexts.iter().find(|entry| entry.name == name) else {
                    return Err(Error::Connect(format!("the kubeconfig has no context `{name}`")));
                };
                let namespace = entry.context.as_ref().and_then(|context| context.namespace.clone());
                let options = KubeConfigOptions { context: Some(name.clone()), ..KubeConfigOptions::default() };
                (Config::from_custom_kubeconfig(file, &options).await.map_err(failed)?, Some(name), namespace)
            }
            None => {
                let config = Config::incluster().ok().filter(|_| self.context.is_none());
                let config = config.ok_or_else(|| Error::Connect("there is no kubeconfig file".into()))?;
                let namespace = config.default_namespace.clone();
                (config, None, Some(namespace))
            }
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        Ok((config, Context { name, namespace: namespace.filter(|name| !name.is_empty()), server }))
    }

    /// Like kubectl, it passes over the files in `KUBECONFIG` that do not exist.
    fn read(&self) -> Result<Option<Kubeconfig>, KubeconfigError> {
        if let Some(path) = &self.kubeconfig {
            return Kubeconfig::read_from(path).map(Some);
        }
        let mut paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
        };
        paths.retain(|path| path.exists());
        let merge =
            |merged: Option<Kubeconfig>, path| merged.unwrap_or_default().merge(Kubeconfig::read_from(path)?).map(Some);
        paths.iter().try_fold(None, merge)
    }
}
