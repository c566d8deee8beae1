//! `ls`, and the search for the other copies of a project.

use std::collections::BTreeSet;

use davit_cluster::Error;
use davit_document::{Diagnostic, Text};
use davit_object::Object;
use davit_object::kinds::{CONFIG_MAP, NAMESPACE, PERSISTENT_VOLUME_CLAIM, WORKLOADS};
use davit_object::marks::{PREVIEW, PROJECT};
use davit_plan::state::{History, Installation, Installations, not_running};

use crate::read::if_allowed;
use crate::{Application, Stop, all};

impl Application<'_> {
    /// Those of all namespaces. A user who may not list that much gets those of the `likely` ones, and of the usual ones.
    pub fn installations(&self, likely: impl FnOnce() -> Vec<Text>) -> Result<Installations, Stop> {
        self.block_on(async {
            if let Some(objects) = if_allowed(self.read_installed("").await)? {
                return Ok(Installations { list: Installation::all(objects), namespaces: None });
            }
            let (scope, mut objects, mut namespaces) = (self.scope(), Vec::new(), Vec::new());
            let usual = [scope.namespace().into(), scope.identity.usual_namespace()].into_iter();
            let usual = usual.chain(scope.api.context.namespace.as_deref().map(Text::from));
            let mut names = BTreeSet::from_iter(usual.chain(likely()));
            let note = |namespace: Object| names.extend([namespace.name().into()]);
            if_allowed(scope.api.of(NAMESPACE, "").each_metadata("", note).await)?;
            let answers = all(names.iter().map(async |name| if_allowed(self.read_installed(name).await))).await?;
            for (name, found) in names.into_iter().zip(answers).filter_map(|(name, found)| Some((name, found?))) {
                namespaces.push(name);
                objects.extend(found);
            }
            Ok(Installations { list: Installation::all(objects), namespaces: Some(namespaces) })
        })
    }

    pub fn installations_here(&self) -> Result<Vec<Installation>, Stop> {
        Ok(Installation::all(self.block_on(self.read_installed(self.scope().namespace()))?))
    }

    /// Whether this is the error of a command that has found nothing of the application.
    pub fn has_found_nothing(&self, error: &Diagnostic) -> bool {
        let identity = &self.scope().identity;
        [not_running(identity), History::none_recorded(identity)].iter().any(|own| own.to_line() == error.to_line())
    }

    async fn read_installed(&self, namespace: &str) -> Result<Vec<Object>, Error> {
        let of_kind = async |(kind, label)| {
            let mut objects = Vec::new();
            self.scope().api.of(kind, namespace).each(label, |object| objects.push(object)).await.map(|()| objects)
        };
        let kinds = WORKLOADS.into_iter().chain([PERSISTENT_VOLUME_CLAIM]).map(|kind| (kind, PROJECT));
        Ok(all(kinds.chain([(CONFIG_MAP, PREVIEW)]).map(of_kind)).await?.concat())
    }
}
