//! The keys of a pod, and of the workloads that run pods.

use davit_document::{Code, Diagnostic, Map, Node, Tag, Value};
use davit_object::merge::merge;
use davit_object::schema::Type;

use super::block::{Block, key_is_name, put, shaped};
use super::container::{container, refuse_rest};

pub(super) const VOCABULARY: [&str; 6] =
    ["containers_dict", "init_containers", "init_containers_dict", "pod_annotations", "pod_labels", "volumes_dict"];

/// Leaves the keys in the block under Kubernetes' names, from where they find their places.
pub(super) fn pod(block: &mut Block, _: &mut Node) {
    block.rename("initContainers", "init_containers");
    for (key, field) in [("init_containers", "initContainers"), ("containers", "containers")] {
        let list = block.list_or_dict(key, key_is_name);
        let list = block.each(list, container);
        block.set(field, list);
    }
    let mut volumes = block.list_or_dict("volumes", key_is_name);
    for scratch in volumes
        .items_mut()
        .iter_mut()
        .filter_map(|volume| volume.get_mut("emptyDir"))
        .filter(|scratch| scratch.is_true())
    {
        scratch.value = Value::Map(Map::new());
    }
    let (logins, nodes) = (block.name_list("imagePullSecrets"), block.text_map("nodeSelector"));
    [("volumes", volumes), ("imagePullSecrets", logins), ("nodeSelector", nodes)]
        .into_iter()
        .for_each(|(key, node)| block.set(key, node));
}

fn template(block: &mut Block, body: &mut Node, spec: &[&str]) {
    for (key, field) in [("pod_labels", "labels"), ("pod_annotations", "annotations")] {
        put(body, &[spec, &["template", "metadata", field]].concat(), block.text_map(key));
    }
    pod(block, body);
}

/// A flat map of labels, or Kubernetes' own selector.
pub(super) fn label_selector(block: &mut Block, key: &str) -> Node {
    if block
        .keys
        .get(key)
        .is_some_and(|selector| !selector.get("matchLabels").is_null() || !selector.get("matchExpressions").is_null())
    {
        return block.take(key);
    }
    let labels = block.text_map(key);
    if labels.is_null() { labels } else { shaped(&labels, Map::of("matchLabels", labels.clone())) }
}

pub(super) fn workload(block: &mut Block, body: &mut Node) {
    if let Some(replicas) = block.keys.get_mut("replicas") {
        // A negative number leaves it to an autoscaler.
        match replicas.as_int().or(replicas.text().parse().ok()) {
            Some(..0) => *replicas = Node { tag: Some(Tag::Override), ..Node::default() },
            Some(count) => replicas.value = Value::Int(count),
            None => {}
        }
    }
    put(body, &["spec", "selector"], label_selector(block, "selector"));
    template(block, body, &["spec"]);
}

pub(super) fn job(block: &mut Block, body: &mut Node) {
    template(block, body, &["spec"]);
}

pub(super) fn cron_job(block: &mut Block, body: &mut Node) {
    if let Some(Value::Text(schedule)) = block.keys.get_mut("schedule").map(|schedule| &mut schedule.value) {
        // Charts needed a second pair of quotes.
        *schedule = schedule.trim_matches(['"', '\'']).into();
    }
    template(block, body, &["spec", "jobTemplate", "spec"]);
}

pub(super) fn curl_test(block: &mut Block, body: &mut Node) {
    let (written, mut arguments) = (block.take("curl_options"), Vec::<Node>::new());
    if written.get("url").is_null() {
        let error = Diagnostic::error(Code::MissingKey, "`curl_test` needs `curl_options.url`");
        block.report.add(error.at(written.key_span.or(body.dig(&["metadata", "name"]).span), ""));
    }
    let rest = block.within("`curl_options`", written.present().cloned().unwrap_or(Map::new().into()), |options| {
        arguments.extend(["-X".into(), options.text("verb").present().cloned().unwrap_or("GET".into())]);
        arguments.extend(options.text_list("headers").items().iter().flat_map(|header| ["-H".into(), header.clone()]));
        arguments.extend(options.text("url").present().cloned());
    });
    refuse_rest(block, &rest, &["headers", "url", "verb"]);
    pod(block, body);
    let curl = Node::from(Map::of("name", "test").with("image", "curlimages/curl").with("args", arguments));
    // The block's own containers go over it, so that `test` can have another image.
    let (mut containers, own) = (Node::list([curl]), block.take("containers"));
    merge(&mut containers, own, Type("core.v1.PodSpec").child("containers"));
    block.set("containers", containers);
}
