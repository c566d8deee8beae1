//! The type of a bare scalar, by the rules of the YAML reader in Compose.

use crate::Value;

pub(crate) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        "-0" => Value::Float(-0.0),
        _ if text.starts_with('.') && text.contains('_') => Value::Text(text.into()),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            number(&text.replace('_', "")).unwrap_or_else(|| Value::Text(text.into()))
        }
        _ => Value::Text(text.into()),
    }
}

/// The value under a tag, if it fits. Any tag but a standard one makes text, even `!override`.
pub(crate) fn tagged(text: &str, standard: Option<&str>) -> Option<Value> {
    match (standard, resolve(text)) {
        (Some("float"), Value::Int(number)) => Some(Value::Float(number as f64)),
        (Some("int"), value @ Value::Int(_))
        | (Some("float"), value @ Value::Float(_))
        | (Some("bool"), value @ Value::Bool(_))
        | (Some("null"), value @ Value::Null) => Some(value),
        (Some("int" | "float" | "bool" | "null" | "binary"), _) => None,
        _ => Some(Value::Text(text.into())),
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if let (false, Ok(magnitude)) = (digits.starts_with('+'), u64::from_str_radix(digits, radix)) {
        let signed = if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() };
        match i64::try_from(signed) {
            Ok(integer) => return Some(Value::Int(integer)),
            // Too large for `Int`, but its digits must survive.
            Err(_) if signed > 0 => return Some(Value::Text(crate::text!("{signed}"))),
            Err(_) => {}
        }
    }
    text.parse::<f64>().ok().filter(|float| float.is_finite()).map(Value::Float)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_follow_go() {
        for (text, number) in [("0440", 288), ("0o17", 15), ("-0x1f", -31), ("1_000", 1000), ("+1", 1)] {
            assert_eq!(resolve(text), Value::Int(number), "{text}");
        }
        for (text, number) in [("09", 9.0), ("1e3", 1000.0), (".5", 0.5), ("1.", 1.0)] {
            assert_eq!(resolve(text), Value::Float(number), "{text}");
        }
        for text in ["yes", "12:30", "0x", "1e400", "1.2.3", "-", "+inf", "_1", "._5"] {
            assert_eq!(resolve(text), Value::Text(text.into()));
        }
    }
}
