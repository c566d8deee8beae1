//! How Compose turns a bare number or date back into text, which is not always how it was typed.

use davit_document::{Node, Text, Value, text};

/// The text of a scalar. `written` is its source, which tells a bare date from a quoted one.
pub(crate) fn to_text(node: &Node, written: &str) -> Option<Text> {
    Some(match &node.value {
        Value::Bool(flag) => text!("{flag}"),
        Value::Int(number) => text!("{number}"),
        Value::Float(number) => float(*number),
        Value::Text(text) if text == written => timestamp(text).unwrap_or_else(|| text.clone()),
        Value::Text(text) => text.clone(),
        Value::Null | Value::List(_) | Value::Map(_) => return None,
    })
}

fn float(number: f64) -> Text {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => text!("{digits}e{exponent:+03}"),
        _ => text!("{number}"),
    }
}

pub(crate) fn is_timestamp(text: &str) -> bool {
    timestamp(text).is_some()
}

fn timestamp(text: &str) -> Option<Text> {
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, "0:0:0"));
    let [year, month, day] = three_numbers(date, '-', 4)?;
    let (time, zone) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    let (time, fraction) = time.split_once('.').unwrap_or((time, ""));
    let [hour, minute, second] = three_numbers(time, ':', 2)?;
    let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = [31, 28 + u32::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let in_range =
        (1..=*days.get(month.checked_sub(1)? as usize)?).contains(&day) && hour < 24 && minute < 60 && second < 60;
    // A time after `T` must have a zone, and one after a space must not.
    if !in_range || zone.is_empty() == text.contains(['T', 't']) || !fraction.bytes().all(|byte| byte.is_ascii_digit())
    {
        return None;
    }
    let zone = match zone.as_bytes() {
        b"" | b"Z" | b"+00:00" | b"-00:00" => "+0000 UTC".into(),
        [_, _, _, b':', _, _] => format!("{0} {0}", zone.replace(':', "")),
        _ => return None,
    };
    let fraction = format!(".{fraction}");
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    Some(text!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction} {zone}"))
}

fn three_numbers(text: &str, separator: char, first_width: usize) -> Option<[u32; 3]> {
    let number =
        |(part, width): (&str, usize)| part.parse().ok().filter(|_| part.len() <= width && !part.starts_with('+'));
    text.splitn(3, separator).zip([first_width, 2, 2]).map(number).collect::<Option<Vec<u32>>>()?.try_into().ok()
}
