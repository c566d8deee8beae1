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
    let (number, unit) = size.split_at(size.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(size.len()));
    let unit = parse_size::Config::new().with_binary().parse_size(format!("1{unit}")).ok()?;
    // A fraction of a byte is cut off, as Docker and k8ify do.
    let bytes = number.trim().parse::<f64>().ok()? * unit as f64;
    (1.0..9e18).contains(&bytes).then_some(bytes as i64)
}

/// Rounds up to thousandths, as the API server does.
pub fn from_cores(cores: f64) -> Text {
    let thousandths = (((cores * 1e6).round() / 1e3).ceil() as i64).max(1);
    if thousandths % 1000 == 0 { text!("{}", thousandths / 1000) } else { text!("{thousandths}m") }
}
