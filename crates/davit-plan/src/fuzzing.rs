//! A stored revision with any content, for the target in `fuzz/`.

use crate::order::Groups;
use crate::state::revision_format as format;

/// What can be read is stored and read again the same, and can be put in order.
pub fn revision(json: &str) {
    let read = |json: &str| format::read(&format::compress(json).ok()?);
    drop(format::read(json.as_bytes()));
    let Some(release) = read(json) else { return };
    let stored = format::to_json(&release);
    assert_eq!(read(&stored).map(|again| again.objects.len()), Some(release.objects.len()));
    drop(Groups::new(&release, &[]));
}
