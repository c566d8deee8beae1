//! The part of the gate that asks the user and the API server. [`davit_plan::gate`] says what has to be asked.

use std::collections::HashSet;

use davit_cluster::{Error, PropagationPolicy};
use davit_document::{Diagnostic, Severity};
use davit_object::Object;
use davit_plan::gate::{Admission, review};
use davit_plan::operation::{Consent, Question};
use davit_plan::{ClusterState, Plan};

use crate::stop::of_object;
use crate::{Scope, Stop, all};

/// Nothing but the gate can make one.
pub(crate) struct Approved<'p>(&'p Plan);

pub(crate) struct Gate<'a> {
    scope: &'a Scope<'a>,
    consent: Consent,
    /// A plan is made again after its inspection, and no question is asked twice.
    answered: HashSet<String>,
}

impl<'p> Approved<'p> {
    pub(crate) fn plan(&self) -> &'p Plan {
        self.0
    }
}

impl<'a> Gate<'a> {
    pub(crate) fn new(scope: &'a Scope<'a>, consent: Consent) -> Self {
        Gate { scope, consent, answered: HashSet::new() }
    }

    pub(crate) async fn approve<'p>(&mut self, state: &ClusterState, plan: &'p Plan) -> Result<Approved<'p>, Stop> {
        self.check(state, plan).await?.into_iter().for_each(|note| self.scope.console.message(note));
        Ok(Approved(plan))
    }

    /// Returns the notes for the user.
    pub(crate) async fn check(&mut self, state: &ClusterState, plan: &Plan) -> Result<Vec<Diagnostic>, Stop> {
        let review = review(&self.scope.identity, state, plan, self.consent)?;
        let api = &self.scope.api;
        let try_replacement = async |workload: &Object| {
            let collection = api.of(state.catalog.resource(workload), workload.namespace().unwrap_or_default());
            // The server validates before it finds the name taken. A quota may have room only once the old one is gone.
            match collection.dry_run().create_object(workload).await {
                Err(error) if error.has_status(400) || error.has_status(422) => Err(of_object(workload, &error)),
                _ => Ok(()),
            }
        };
        let try_deletion = async |object: &Object| {
            let collection = api.of(state.catalog.resource(object), object.namespace().unwrap_or_default()).dry_run();
            collection.delete_with(object.name(), object.metadata("uid"), PropagationPolicy::Background).await
        };
        let try_admission = async |admission: &Admission| {
            let collection = api.of(state.catalog.resource(&admission.object), self.scope.namespace()).dry_run();
            match collection.create_object(&admission.object).await {
                Err(Error::Request { status: Some(400 | 403 | 422), cause, .. }) => {
                    admission.refusal(plan, &cause).map_or(Ok(()), Err)
                }
                _ => Ok(()),
            }
        };
        all(review.replacements.into_iter().map(try_replacement)).await?;
        all(review.admissions.iter().map(try_admission)).await?;
        all(review.deletions.into_iter().map(try_deletion)).await?;
        for Question { subject, prompt, help } in review.questions {
            if self.answered.insert(subject.to_line()) && !self.scope.console.confirm(subject.clone(), prompt).await {
                return Err(subject.with_severity(Severity::Error).help(help).into());
            }
        }
        Ok(review.notes)
    }
}
