//! A lock file and a registry's replies with any content, for the targets in `fuzz/`.

use davit_document::{Node, parse_single, to_yaml};

use crate::accounts::Accounts;
use crate::wanted::Names;
use crate::{Lock, facts, inspect};

/// What can be read is written, and read again the same.
pub fn lock(text: &str) {
    parse_single(text).and_then(|root| Lock::from_node(&root).ok()).iter().for_each(survives_writing);
}

/// The bytes are taken for an index, an image's configuration, a layer, and the files in it.
pub fn registry(bytes: &[u8]) {
    let reply: Node = serde_json::from_slice(bytes).unwrap_or_default();
    let platform = inspect::Platform { name: "linux/arm64".into(), is_certain: false };
    inspect::choose(reply.get("manifests"), &platform);
    let mut facts = facts::of_config(reply.get("config"));
    let mut accounts = Accounts::default();
    drop(accounts.read_layer(bytes, "etc/"));
    accounts.files[0].get_or_insert_with(|| String::from_utf8_lossy(bytes).into_owned());
    accounts.answer(&Names::of_any_user(), &mut facts);
    let mut lock = Lock::default();
    lock.images.insert("image".into(), facts);
    survives_writing(&lock);
}

fn survives_writing(lock: &Lock) {
    let mut text = String::new();
    to_yaml(&lock.to_node(), &mut text);
    let again = parse_single(&text).and_then(|root| Lock::from_node(&root).ok());
    assert_eq!(again.map(|again| again.images).as_ref(), Some(&lock.images), "{text}");
}
