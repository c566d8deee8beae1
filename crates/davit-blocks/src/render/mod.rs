//! A block to an object: first the render's own vocabulary, then each real Kubernetes field to its place.

mod block;
mod container;
mod data;
mod defaults;
mod definition;
mod network;
mod pod;
mod table;

pub(crate) use self::container::{VOCABULARY as CONTAINER_VOCABULARY, weight_of_ranges};
pub(crate) use self::definition::Render;
pub(crate) use self::table::RENDERS;
