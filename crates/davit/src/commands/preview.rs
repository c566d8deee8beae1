//! `preview`: the pods that the webhook would give.

use davit_document::{Code, Diagnostic, Node, limits, to_yaml};
use davit_object::Object;
use davit_pods::ordinals::{self, Ordinals};

use super::{Outcome, Run};
use crate::args::Preview;

impl Run {
    pub(super) fn preview(&mut self, args: Preview) -> Outcome {
        let documents: Vec<Node> =
            args.files.iter().flat_map(|file| davit_blocks::read_file(file, &self.disk, &mut self.report)).collect();
        let has_documents = !documents.is_empty();
        let unpack = |document: Node| match document.get("kind").text().ends_with("List") {
            true => document.get("items").items().to_vec(),
            false => vec![document],
        };
        let sets: Vec<Object> = documents
            .into_iter()
            .flat_map(unpack)
            .map(Object::from)
            .filter(|object| object.kind() == "StatefulSet")
            .collect();
        if sets.is_empty() && !self.report.has_errors() {
            let error = Diagnostic::error(Code::UndefinedObject, "there is no StatefulSet in this input");
            let hint = "for a Compose project, run `davit convert -o - | davit preview -`";
            self.report.add(error.maybe_help(has_documents.then(|| hint.into())));
        }
        let mut text = String::new();
        for pods in sets.iter().filter_map(|set| self.replicas(set)).collect::<Vec<_>>() {
            if args.diff {
                text += &davit_output::replica_diff(&pods);
            }
            for pod in pods.iter().filter(|_| !args.diff) {
                text += "---\n";
                to_yaml(&pod.body, &mut text);
            }
        }
        self.print([text.as_str()])
    }

    fn replicas(&mut self, set: &Object) -> Option<Vec<Object>> {
        let (range, mut set) = (ordinals::range(set), set.clone());
        if range.len() > limits::REPLICAS as usize {
            let message = format!("there are more than the limit of {} replicas", limits::REPLICAS);
            self.report.add(Diagnostic::error(Code::LimitExceeded, message).at(set.spec().get("replicas").span, ""));
            return None;
        }
        ordinals::warn_of_misspellings(set.pod_template(), &mut self.report);
        set.pod_template_mut().map(ordinals::close_open_ranges);
        let pods = Ordinals::read(set.pod_template()).and_then(|mut annotations| {
            annotations.validate(&set)?;
            range.map(|ordinal| annotations.pod(&set, ordinal)).collect()
        });
        pods.map_err(|refusal| self.report.add(refusal.to_diagnostic(set.pod_template()))).ok()
    }
}
