//! Replaces files so that none is ever half-written.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use davit_object::STAGING_FOLDER;

use crate::export::NewFile;

/// Makes the folder, and keeps other runs out of it until the result is dropped.
pub(crate) fn lock(folder: &Path) -> io::Result<Option<File>> {
    fs::create_dir_all(folder)?;
    // Not every system can lock a folder; there, runs at the same time are the user's to avoid.
    Ok(File::open(folder).ok().filter(|handle| handle.lock().is_ok()))
}

pub(crate) fn replace(folder: &Path, writes: &[&NewFile], stale: &[&str]) -> io::Result<()> {
    let staging = folder.join(STAGING_FOLDER);
    let outcome = replace_through(&staging, folder, writes, stale);
    // What is left of it is of no use, and the next run tries again.
    let _ = fs::remove_dir_all(&staging);
    outcome
}

fn replace_through(staging: &Path, folder: &Path, writes: &[&NewFile], stale: &[&str]) -> io::Result<()> {
    if staging.exists() {
        fs::remove_dir_all(staging)?;
    }
    if !writes.is_empty() {
        fs::create_dir(staging)?;
    }
    // Without their extension, so that nothing takes them for manifests.
    let staged = |file: &NewFile| staging.join(file.name.replace('/', "+") + ".new");
    writes.iter().try_for_each(|file| create(&staged(file), file.is_secret)?.write_all(file.text.as_bytes()))?;
    let inner = |name: &str| name.rsplit_once('/').map(|(inner, _)| folder.join(inner));
    writes.iter().filter_map(|file| inner(&file.name)).try_for_each(fs::create_dir_all)?;
    writes.iter().try_for_each(|file| fs::rename(staged(file), folder.join(&file.name)))?;
    stale.iter().try_for_each(|name| fs::remove_file(folder.join(name)))?;
    // It goes only once it is empty.
    stale.iter().filter_map(|name| inner(name)).for_each(|inner| drop(fs::remove_dir(inner)));
    Ok(())
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn create(path: &Path, is_secret: bool) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_secret { 0o600 } else { 0o666 });
    options.write(true).create_new(true).open(path)
}
