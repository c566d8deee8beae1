//! The keys of ConfigMaps, Secrets and accounts.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic, Node, Value};

use super::block::Block;

/// A null that nothing has filled is a value that someone forgot.
fn texts(block: &mut Block) -> Node {
    let data = block.text_map("data");
    for (_, value) in data.entries().filter(|(_, value)| value.is_null() && value.tag.is_none() && block.is_whole) {
        let error = Diagnostic::error(Code::WrongType, "this key has no value").at(value.key_span, "");
        block.report.add(
            error.help("put a space after the `:`; write `\"\"` for empty text, or `KEY.final: null` to leave it out"),
        );
    }
    data
}

pub(super) fn config_map(block: &mut Block, _: &mut Node) {
    let data = texts(block);
    block.set("data", data);
}

pub(super) fn secret(block: &mut Block, _: &mut Node) {
    let mut data = texts(block);
    for (_, value) in data.entries_mut().filter(|(_, value)| !value.is_null()) {
        value.value = Value::Text(BASE64_STANDARD.encode(value.text()).into());
    }
    block.set("data", data);
}

pub(super) fn tls_secret(block: &mut Block, _: &mut Node) {
    let mut data = texts(block);
    for (key, value) in data.entries_mut().filter(|(_, value)| value.text().contains("-----BEGIN")) {
        let error = Diagnostic::error(Code::BadValue, format!("`secret_tls` takes base64, but `{key}` is PEM text"))
            .at(value.key_span, "");
        block.report.add(error.help("use the render `secret` with `type: kubernetes.io/tls`, which encodes it"));
        value.value = Value::Text("".into());
    }
    block.set("data", data);
    block.set("type", "kubernetes.io/tls".into());
}

pub(super) fn account(block: &mut Block, _: &mut Node) {
    for key in ["secrets", "imagePullSecrets"] {
        let names = block.name_list(key);
        block.set(key, names);
    }
}
