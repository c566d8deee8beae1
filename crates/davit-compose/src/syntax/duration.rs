//! Durations such as `1m30s`, in nanoseconds.

const SECOND: i64 = 1_000_000_000;
const UNITS: [(&str, i64); 10] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3_600 * SECOND),
    ("d", 86_400 * SECOND),
    ("w", 604_800 * SECOND),
];

pub(crate) fn parse(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i64 = 0;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let nanoseconds = (number.parse::<f64>().ok()? * *scale as f64).round();
        total = total.checked_add(i64::try_from(nanoseconds as i128).ok()?)?;
        rest = after;
        if rest.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
    }
}

/// The spelling that `docker compose config` prints, such as `1h0m0s` or `1.5ms`.
pub(crate) fn format(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let total = nanoseconds.saturating_abs();
    let scaled = |amount: i64, unit: i64| amount as f64 / unit as f64;
    let (hours, minutes) = (total / (3_600 * SECOND), total / (60 * SECOND) % 60);
    let seconds = scaled(total % (60 * SECOND), SECOND);
    match total {
        1..1_000 => format!("{sign}{total}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", scaled(total, 1_000)),
        1_000_000..SECOND => format!("{sign}{}ms", scaled(total, 1_000_000)),
        _ if hours > 0 => format!("{sign}{hours}h{minutes}m{seconds}s"),
        _ if minutes > 0 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{seconds}s"),
    }
}
