//! Sizes such as `512m`, always in powers of 1024.

pub(crate) fn parse(text: &str) -> Option<i64> {
    if let Ok(bytes) = text.parse() {
        return Some(bytes);
    }
    // Compose takes `1g`, `1gb` and `1gib`, but neither Kubernetes' `1gi` nor exabytes.
    if text.ends_with(['i', 'I']) || text.to_lowercase().trim_end_matches(['i', 'b']).ends_with('e') {
        return None;
    }
    // Compose drops a fraction of a byte, where the library would round it.
    let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic() || c == ' ').unwrap_or(text.len()));
    let unit = parse_size::Config::new().with_binary().parse_size(format!("1{unit}")).ok()?;
    let bytes = number.parse::<f64>().ok().filter(|number| *number >= 0.0)? * unit as f64;
    i64::try_from(bytes as i128).ok()
}
