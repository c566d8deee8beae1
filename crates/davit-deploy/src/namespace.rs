//! The application's namespace.

use davit_document::{Code, Diagnostic, Map};
use davit_object::Release;
use davit_object::kinds::{DEPLOYMENT, NAMESPACE, STATEFUL_SET};
use davit_object::marks::{PROJECT, REF};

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

pub(crate) async fn create(scope: &Scope<'_>) -> Result<(), Stop> {
    scope.step(format!("Creating the namespace {}", scope.namespace()));
    match scope.api.of(NAMESPACE, "").create(Map::of("name", scope.namespace()), Map::new()).await {
        Err(error) if !error.is_conflict() => Err(error.into()),
        _ => Ok(()),
    }
}

/// `kubectl apply` puts an application in `default`. In a new namespace it would start a second time, on empty volumes.
pub(crate) async fn check_default(scope: &Scope<'_>, release: &Release) -> Result<(), Stop> {
    let (identity, mut found) = (&scope.identity, None);
    let predecessors = Predecessors::of(identity, release);
    for kind in [STATEFUL_SET, DEPLOYMENT] {
        let note = |workload: davit_object::Object| {
            let is_same = match workload.label(PROJECT) {
                Some(project) => project == identity.project && workload.label(REF) == identity.slug.as_deref(),
                None => predecessors.include(&workload),
            };
            found = found.take().or(is_same.then(|| workload.id()));
        };
        match scope.api.of(kind, DEFAULT).each_metadata("", note).await {
            Err(error) if !error.has_status(403) => return Err(error.into()),
            _ => {}
        }
    }
    let Some(workload) = found else { return Ok(()) };
    let namespace = scope.namespace();
    let message = format!("this application already runs in the namespace `{DEFAULT}`, which has {workload}");
    let help = format!(
        "`-n {DEFAULT}` goes on with that one and its data; `-n {namespace}` starts a second one on empty volumes"
    );
    if scope.is_namespace_given {
        scope.console.message(Diagnostic::note(Code::RunsElsewhere, message).help(help));
        return Ok(());
    }
    Err(Diagnostic::error(Code::RunsElsewhere, message).help(help).into())
}
