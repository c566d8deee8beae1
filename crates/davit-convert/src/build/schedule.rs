//! The order in which pods are built: dependencies first, and a large project on two threads.

use davit_blocks::Library;
use davit_document::Report;

use super::Builder;
use crate::objects::Objects;
use crate::plan::{Plan, dependencies_first};

/// Fewer pods are not worth a thread. The split never depends on the machine, so neither does the order of messages.
const SHARE: usize = 100;

/// The pods in rounds. Those of one round need nothing of each other.
fn rounds(plan: &Plan) -> Vec<Vec<usize>> {
    let needs = |pod| plan.members_of(pod).flat_map(|member| plan.dependencies(member)).map(|(other, _)| other.pod);
    let (mut rounds, mut round_of) = (Vec::<Vec<usize>>::new(), vec![None; plan.pods.len()]);
    for pod in dependencies_first(plan.pods.len(), |pod| needs(pod).collect()) {
        let round = needs(pod).filter_map(|other| round_of[other]).max().map_or(0, |latest: usize| latest + 1);
        round_of[pod] = Some(round);
        rounds.resize(rounds.len().max(round + 1), Vec::new());
        rounds[round].push(pod);
    }
    rounds
}

impl Builder<'_> {
    pub(super) fn all_pods(&mut self) {
        let (plan, disk, shared) = (self.plan, self.disk, self.shared);
        for mut own in rounds(plan) {
            // Overrides need the one library.
            let can_go = |pod: &mut usize| plan.members_of(*pod).all(|member| member.get("x-davit").is_null());
            let start = (own.len() / 2).max(SHARE).min(own.len());
            let handed: Vec<usize> = own.extract_if(start.., can_go).collect();
            let build_handed = || {
                let mut report = Report::default();
                let library = Library::default();
                let mut builder = Builder::new(plan, disk, shared, library, &mut report);
                handed.iter().for_each(|pod| builder.pod(*pod));
                (builder.objects, report.diagnostics)
            };
            let (objects, mut diagnostics) = std::thread::scope(|scope| {
                let other = (!handed.is_empty()).then(|| scope.spawn(build_handed));
                own.iter().for_each(|pod| self.pod(*pod));
                let outcome = other.map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
                outcome.unwrap_or((Objects::default(), Vec::new()))
            });
            self.report.diagnostics.append(&mut diagnostics);
            self.objects.append(objects, self.report);
        }
    }
}
