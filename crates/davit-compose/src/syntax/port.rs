//! `[HOST_IP:][PUBLISHED:]TARGET[/PROTOCOL]`, where a port may be a range.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use davit_document::{Map, Text, text};

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum PortError {
    #[error("a port is a number from 1 to 65535, or a rising range such as `8000-8010`")]
    Number,
    #[error("the protocol must be `tcp`, `udp` or `sctp`")]
    Protocol,
    #[error("only an IP address may stand before the ports")]
    Address,
    #[error("give both ranges the same length")]
    Ranges,
}

/// The long form of each port in `text`.
pub(crate) fn parse(text: &str) -> Result<Vec<Map>, PortError> {
    let mut parts = text.rsplitn(3, ':');
    let (targets, protocol) = ports_and_protocol(parts.next().unwrap_or_default())?;
    let published = parts.next().filter(|part| !part.is_empty()).map(range).transpose()?;
    let address = parts.next().unwrap_or_default().trim_start_matches('[').trim_end_matches(']');
    if !address.is_empty() && address.parse::<IpAddr>().is_err() {
        return Err(PortError::Address);
    }
    let paired = published.as_ref().is_none_or(|published| published.len() == targets.len());
    if !paired && targets.len() > 1 {
        return Err(PortError::Ranges);
    }
    let mut ports: Vec<u16> = targets.clone().collect();
    // Compose orders a range as text: 10 before 9.
    ports.sort_by_cached_key(|port| text!("{port}/"));
    let long_form = |target: u16| {
        let published = published.as_ref().map(|published| match paired {
            true => text!("{}", published.start() + (target - targets.start())),
            false => text!("{}-{}", published.start(), published.end()),
        });
        Map::of("target", target).with("published", published).with("protocol", &protocol).with_any("host_ip", address)
    };
    Ok(ports.into_iter().map(long_form).collect())
}

/// `80`, `53/udp` or `8000-8010/tcp`.
pub(crate) fn ports_and_protocol(text: &str) -> Result<(RangeInclusive<u16>, Text), PortError> {
    let (ports, protocol) = text.split_once('/').unwrap_or((text, ""));
    let ports = Some(range(ports)?).filter(|ports| *ports.start() > 0).ok_or(PortError::Number)?;
    match protocol.to_lowercase().as_str() {
        "" => Ok((ports, "tcp".into())),
        protocol @ ("tcp" | "udp" | "sctp") => Ok((ports, protocol.into())),
        _ => Err(PortError::Protocol),
    }
}

pub(crate) fn range(text: &str) -> Result<RangeInclusive<u16>, PortError> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err(PortError::Number),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_what_is_wrong() {
        for text in ["0", "70000", "9-8", "80:", "a:80", ""] {
            assert_eq!(parse(text), Err(PortError::Number), "{text}");
        }
        assert_eq!(parse("80/http"), Err(PortError::Protocol));
        assert_eq!(parse("localhost:1:2"), Err(PortError::Address));
        assert_eq!(parse("1:3-5"), Err(PortError::Ranges));
    }
}
