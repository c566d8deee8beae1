//! Whether Helm can store a release of the chart.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic, Span, limits};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::export::NewFile;
use crate::manifest::Manifest;

/// Helm keeps the chart's files in base64 and the rendered manifests together, compressed and in base64 again.
pub(crate) fn check(files: &[NewFile], manifests: &[&Manifest]) -> Option<Diagnostic> {
    let encoded = files.iter().map(|file| BASE64_STANDARD.encode(&file.text));
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    for text in encoded.chain(manifests.iter().map(|manifest| manifest.yaml.clone())) {
        packed.write_all(text.as_bytes()).ok()?;
    }
    let bytes = packed.finish().ok()?.len() / 3 * 4;
    (bytes > limits::DATA_BYTES).then(|| {
        let largest = manifests.iter().max_by_key(|manifest| manifest.yaml.len());
        let message = format!(
            "`helm install` will fail: the release takes about {} KiB, and Helm stores at most 1 MiB",
            bytes >> 10
        );
        Diagnostic::warning(Code::ReleaseTooLarge, message)
            .at(largest.map_or(Span::NOWHERE, |manifest| manifest.object.body.span), "this is the largest object")
            .help("put large files in the image or on a volume, or apply the output of `helm template`")
    })
}
