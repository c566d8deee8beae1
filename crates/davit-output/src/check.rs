//! What the API server would refuse, found before anything is written.

use davit_document::{Code, Diagnostic, Node, Report, limits};
use davit_object::Object;

/// What etcd stores as one object.
const OBJECT_BYTES: usize = 3 << 19;
/// All annotations of an object, among which plain `kubectl apply` keeps a copy of the whole.
const ANNOTATION_BYTES: usize = 256 << 10;

pub(crate) fn check(object: &Object, yaml: &str, report: &mut Report) {
    warn_of_control_characters(object, yaml, report);
    // JSON takes at most six bytes for one, so most objects need no closer look.
    if yaml.len() * 6 > ANNOTATION_BYTES {
        check_size(object, report);
    }
}

fn check_size(object: &Object, report: &mut Report) {
    let (name, json) = (format!("{} `{}`", object.kind(), object.name()), object.body.to_json());
    let annotations =
        [&object.body, object.pod_template()].map(|owner| text_bytes(owner.dig(&["metadata", "annotations"])));
    let limit = if matches!(object.kind(), "ConfigMap" | "MutableMap" | "Secret") {
        (data_bytes(object) > limits::DATA_BYTES).then_some("1 MiB")
    } else {
        (json.len() > OBJECT_BYTES).then_some("1.5 MiB")
    };
    // Go writes each of these as `\u003c` and the like.
    let copy_bytes = json.len() + 5 * json.matches(['<', '>', '&']).count();
    if let Some(limit) =
        limit.or(annotations.iter().any(|bytes| *bytes > ANNOTATION_BYTES).then_some("256 KiB of annotations"))
    {
        let error = Diagnostic::error(Code::ObjectTooLarge, format!("the {name} is over Kubernetes' limit of {limit}"));
        report.add(error.at(object.body.span, "").help("put large files in the image or on a volume"));
    } else if copy_bytes + 1024 > ANNOTATION_BYTES {
        let warning =
            Diagnostic::warning(Code::NeedsServerSideApply, "plain `kubectl apply` cannot take an object over 256 KiB");
        report.add(warning.at(object.body.span, name).help("use `kubectl apply --server-side`"));
    }
}

/// These tools pass objects through JSON, whose text their own YAML reader then refuses or changes.
fn warn_of_control_characters(object: &Object, yaml: &str, report: &mut Report) {
    if yaml.contains('\\') && has_control_character(&object.body) {
        let message = "this has a control character, which Kustomize and server-side apply refuse or change";
        let help = "use plain `kubectl apply` or Helm 4's `--server-side=false`, or put that text in a secret";
        report.add(Diagnostic::warning(Code::ControlCharacter, message).at(object.body.span, object.kind()).help(help));
    }
}

fn has_control_character(node: &Node) -> bool {
    let has_one = |text: &str| text.contains(|c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}'));
    has_one(node.text()) || node.entries().any(|(key, _)| has_one(key)) || node.children().any(has_control_character)
}

fn text_bytes(map: &Node) -> usize {
    map.entries().map(|(key, value)| key.len() + value.text().len()).sum()
}

fn data_bytes(object: &Object) -> usize {
    let field_bytes = |field: &str| -> usize {
        let is_base64 = field == "binaryData" || (field == "data" && object.kind() == "Secret");
        let size = |text: &str| if is_base64 { text.trim_end_matches('=').len() * 3 / 4 } else { text.len() };
        object.body.get(field).entries().map(|(_, value)| size(value.text())).sum()
    };
    ["data", "binaryData", "stringData", "spec"].into_iter().map(field_bytes).sum()
}
