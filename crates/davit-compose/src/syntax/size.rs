//! Sizes such as `512m`, always in powers of 1024.

pub(crate) fn parse(text: &str) -> Option<i64> {
    if let Ok(bytes) = text.parse() {
        return Some(bytes);
    }
    // Compose takes `1g`, `1gb` and `1gib`, but not Kubernetes' `1gi`.
    if text.ends_with(['i', 'I']) {
        return None;
    }
    // Compose drops a fraction of a byte, where the library would round it.
    let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic() || c == ' ').unwrap_or(text.len()));
    let unit = parse_size::Config::new().with_binary().parse_size(format!("1{unit}")).ok()?;
    let bytes = number.parse::<f64>().ok().filter(|number| *number >= 0.0)? * unit as f64;
    i64::try_from(bytes as i128).ok()
}
