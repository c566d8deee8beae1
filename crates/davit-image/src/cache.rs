//! Keeps what has been fetched by its digest. A cache that cannot be used only costs time.

use std::io::Write;
use std::path::PathBuf;

use davit_document::{Text, text};
use davit_object::names::hex;
use sha2::{Digest, Sha256};

pub(crate) fn digest_of(bytes: &[u8]) -> Text {
    text!("sha256:{}", hex(&Sha256::digest(bytes)))
}

fn folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    Some(named.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("davit/images"))
}

pub(crate) fn read(key: &str) -> Option<Vec<u8>> {
    std::fs::read(folder()?.join(key.replace(':', "-"))).ok()
}

/// Only the user can read the file, since an image's configuration may hold passwords.
pub(crate) fn write(key: &str, bytes: &[u8]) -> Option<()> {
    let folder = folder()?;
    std::fs::create_dir_all(&folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(&folder).ok()?;
    file.write_all(bytes).ok()?;
    file.persist(folder.join(key.replace(':', "-"))).ok().map(drop)
}
