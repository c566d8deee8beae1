//! Which kinds a cluster serves, and what its nodes run.

use std::collections::BTreeMap;

use davit_document::{Node, Text, text};
use davit_object::kinds::NODE;
use davit_object::{Resource, Served};
use futures::future::join_all;

use crate::api::read;
use crate::{Api, Error};

impl<R> Api<R> {
    /// The kinds of one API version that can be listed and changed. None if the cluster lacks that version.
    pub async fn kinds_of(&self, api_version: &str) -> Result<Vec<Served>, Error> {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let list = match self.discover(&format!("/{root}/{api_version}")).await {
            Err(error) if error.has_status(404) => Node::default(),
            outcome => outcome?,
        };
        let has_verb = |entry: &Node, verb: &str| entry.get("verbs").items().iter().any(|own| own.text() == verb);
        let served = |entry: &Node| {
            let [kind, plural] = ["kind", "name"].map(|key| entry.get(key).text().into());
            let resource = Resource { api_version: api_version.into(), kind, plural };
            Served { resource, is_namespaced: entry.get("namespaced").is_true() }
        };
        let entries = list.get("resources").items().iter();
        Ok(entries.filter(|entry| has_verb(entry, "list") && has_verb(entry, "patch")).map(served).collect())
    }

    /// Each such kind in its preferred version. A group whose server is down is passed over.
    pub async fn all_kinds(&self) -> Result<Vec<Served>, Error> {
        let groups = self.discover("/apis").await?;
        let versions =
            groups.get("groups").items().iter().map(|group| group.dig(&["preferredVersion", "groupVersion"]));
        let mut impatient = self.read_only();
        impatient.retries = 0;
        let lists = join_all(versions.map(Node::text).chain(["v1"]).map(|version| impatient.kinds_of(version))).await;
        Ok(lists.into_iter().flatten().flatten().collect())
    }

    /// The platform of most Linux nodes, as `linux/amd64`. None if they cannot be listed.
    pub async fn platform_of_nodes(&self) -> Option<Text> {
        let mut counts: BTreeMap<Text, usize> = BTreeMap::new();
        let count = |node: davit_object::Object| {
            node.label("kubernetes.io/arch")
                .into_iter()
                .for_each(|name| *counts.entry(text!("linux/{name}")).or_default() += 1);
        };
        self.of(NODE, "").each_metadata("kubernetes.io/os=linux", count).await.ok()?;
        counts.into_iter().max_by_key(|(_, count)| *count).map(|(platform, _)| platform)
    }

    async fn discover(&self, path: &str) -> Result<Node, Error> {
        self.send_for_tree(&read(path)).await.map_err(|failure| Error::of_request("read", path.into(), failure))
    }
}
