//! The application's namespace.

use std::collections::BTreeSet;

use davit_document::{Code, Diagnostic, Map};
use davit_object::kinds::{DEPLOYMENT, NAMESPACE, STATEFUL_SET};
use davit_object::marks::{ENVIRONMENT, PROJECT, REF};
use davit_object::{Object, Release};

use crate::Stop;
use crate::application::Scope;
use crate::plan::Predecessors;

const DEFAULT: &str = "default";

/// A user who may not ask has been given one that exists.
pub(crate) async fn exists(scope: &Scope<'_>) -> Result<bool, Stop> {
    match scope.api.of(NAMESPACE, "").get_metadata(scope.namespace()).await {
        Err(error) if error.has_status(403) => Ok(true),
        outcome => Ok(outcome?.is_some()),
    }
}

/// Creates it, unless it exists or the application runs in another one.
pub(crate) async fn provide(scope: &Scope<'_>, release: &Release) -> Result<(), Stop> {
    if exists(scope).await? {
        return Ok(());
    }
    check_elsewhere(scope, release).await?;
    scope.step(format!("Creating the namespace {}", scope.namespace()));
    match scope.api.of(NAMESPACE, "").create(Map::of("name", scope.namespace()), Map::new()).await {
        Err(error) if !error.is_conflict() => Err(error.into()),
        _ => Ok(()),
    }
}

/// `kubectl apply` puts an application in `default`, and `up` may have put it where the namespace was not yet chosen.
/// In a new namespace it would start a second time, on empty volumes.
pub(crate) async fn check_elsewhere(scope: &Scope<'_>, release: &Release) -> Result<(), Stop> {
    let (identity, mut found) = (&scope.identity, None);
    let (predecessors, named) = (Predecessors::of(identity, release), identity.usual_namespace());
    let others = BTreeSet::from_iter([DEFAULT, &named].into_iter().chain(scope.api.context.namespace.as_deref()));
    for (other, kind) in others.into_iter().flat_map(|other| [(other, STATEFUL_SET), (other, DEPLOYMENT)]) {
        let note = |workload: Object| {
            let is_same = match workload.label(PROJECT) {
                Some(project) => {
                    let is_same_ref = project == identity.project && workload.label(REF) == identity.slug.as_deref();
                    is_same_ref && workload.annotation(ENVIRONMENT) == Some(&identity.environment)
                }
                None => predecessors.include(&workload),
            };
            found = found.take().or(is_same.then(|| (other, workload.id())));
        };
        match scope.api.of(kind, other).each_metadata("", note).await {
            Err(error) if !error.has_status(403) => return Err(error.into()),
            _ => {}
        }
    }
    let Some((other, workload)) = found else { return Ok(()) };
    let namespace = scope.namespace();
    let message = format!("this application already runs in the namespace `{other}`, which has {workload}");
    let help = format!(
        "`-n {other}` goes on with that one and its data; `-n {namespace}` starts a second one on empty volumes"
    );
    if scope.is_namespace_given {
        scope.console.message(Diagnostic::note(Code::RunsElsewhere, message).help(help));
        return Ok(());
    }
    Err(Diagnostic::error(Code::RunsElsewhere, message).help(help).into())
}
