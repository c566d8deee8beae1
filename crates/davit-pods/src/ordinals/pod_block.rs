//! `davit.dev/pod`: a pod block, or a list of them, laid over the pod.

use davit_blocks::Library;
use davit_document::{Node, Report, limits};

use super::replica::Replica;
use super::{Handler, number, refuse};

pub(super) struct PodBlock(Node);

impl Handler for PodBlock {
    fn parse(mut value: Node, report: &mut Report) -> Self {
        let blocks = if value.items().is_empty() { std::slice::from_mut(&mut value) } else { value.items_mut() };
        for block in blocks {
            if block.as_map().is_none() {
                refuse(report, format!("it must be a pod block, but is {}", block.describe()));
            }
            // So that a block for a workload serves here too.
            for (key, field) in [("pod_labels", "labels"), ("pod_annotations", "annotations")] {
                for (name, entry) in block.remove(key).unwrap_or_default().into_map() {
                    block
                        .branch(field)
                        .as_map_mut()
                        .into_iter()
                        .for_each(|map| drop(map.insert(name.clone(), entry.clone())));
                }
            }
        }
        PodBlock(value)
    }

    fn mutate(&self, replica: &mut Replica, report: &mut Report) {
        let mut blocks = self.0.clone();
        if let Err(cause) = number::fill_in(&mut blocks, replica.ordinal) {
            return refuse(report, cause);
        }
        if let Some(patch) = Library::within(limits::ORDINAL_BYTES).patch(&blocks, davit_object::kinds::POD, report) {
            patch.lay_over(replica.pod, report);
            davit_object::schema::quote_numbers(replica.pod.body.branch("spec"), |span| {
                number::is_in(report.sources.written(span))
            });
        }
    }
}
