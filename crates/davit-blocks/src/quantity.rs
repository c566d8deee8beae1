//! Amounts, in the form in which the API server prints them back.

use davit_document::{Text, text};

pub fn from_bytes(bytes: i64) -> Text {
    let units = [("Pi", 50), ("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)];
    match units.into_iter().find(|(_, bits)| bytes.trailing_zeros() >= *bits && bytes != 0) {
        Some((unit, bits)) => text!("{}{unit}", bytes >> bits),
        None => text!("{bytes}"),
    }
}

/// `10G`, `10Gi` and `10GiB` are all powers of 1024, as in Compose. None for zero.
pub fn to_bytes(size: &str) -> Option<i64> {
    let bytes = parse_size::Config::new().with_binary().parse_size(size.trim()).ok()?;
    i64::try_from(bytes).ok().filter(|bytes| *bytes > 0)
}

pub fn from_cores(cores: f64) -> Text {
    let thousandths = ((cores * 1000.0).round() as i64).max(1);
    if thousandths % 1000 == 0 { text!("{}", thousandths / 1000) } else { text!("{thousandths}m") }
}
