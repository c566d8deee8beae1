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

/// The amount of a quantity as Kubernetes spells it, where `1G` is a power of ten and `1Gi` of two.
pub fn parse(text: &str) -> Option<f64> {
    let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let position = |units: &[&str]| units.iter().position(|unit| *unit == suffix).map(|position| position as i32);
    let factor = (position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|step| 1000_f64.powi(step - 3)))
        .or_else(|| position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|step| 1024_f64.powi(step + 1)))
        .or_else(|| Some(10_f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))?;
    // Rounded to Kubernetes' own precision, so that `100m` equals `0.1`.
    Some((number.parse::<f64>().ok()? * factor * 1e9).round() / 1e9)
}
