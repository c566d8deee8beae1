//! The values of the everyday commands' flags.

use davit_document::Text;
use davit_everyday::{ExtraMount, MountSource};
use davit_object::image::plain_id;
use davit_object::release::Port;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

const STATES: [&str; 8] = ["created", "dead", "exited", "paused", "removing", "restarting", "running", "unknown"];

/// None for all lines.
#[derive(Clone, Copy)]
pub(crate) struct Tail(pub(crate) Option<usize>);

#[derive(Clone)]
pub(crate) struct Words(pub(crate) Vec<Text>);

pub(super) fn state(text: &str) -> Result<String, String> {
    STATES.contains(&text).then(|| text.into()).ok_or_else(|| format!("the states are {}", STATES.join(", ")))
}

pub(super) fn filter(text: &str) -> Result<String, String> {
    state(text.strip_prefix("status=").ok_or("the only filter is status=STATE")?)
}

pub(super) fn name_filter(text: &str) -> Result<String, &'static str> {
    text.strip_prefix("name=").map(String::from).ok_or("the only filter is name=TEXT")
}

/// To Docker, a negative number means all too.
pub(super) fn tail(text: &str) -> Result<Tail, &'static str> {
    match text.parse::<i64>() {
        Ok(count) => Ok(Tail(count.try_into().ok())),
        Err(_) => (text == "all").then_some(Tail(None)).ok_or("write a number of lines, or `all`"),
    }
}

/// A time without a zone is local, and a plain number counts seconds from 1970.
pub(super) fn time(text: &str) -> Result<Timestamp, &'static str> {
    let of_number = || Timestamp::from_duration(SignedDuration::try_from_secs_f64(text.parse().ok()?).ok()?).ok();
    let ago = || Timestamp::now().checked_sub(text.parse::<SignedDuration>().ok()?).ok();
    let local = || Some(text.parse::<DateTime>().ok()?.to_zoned(TimeZone::system()).ok()?.timestamp());
    let time = text.parse().ok().or_else(of_number).or_else(ago).or_else(local);
    time.ok_or("write a duration such as 42m, or a time such as 2026-01-02T13:23:37Z")
}

/// The time at which a duration from now is over.
pub(super) fn end(text: &str) -> Result<Timestamp, &'static str> {
    let span = text.parse::<jiff::Span>().ok().filter(|span| !span.is_negative());
    let end = span.and_then(|span| Timestamp::now().to_zoned(TimeZone::UTC).checked_add(span).ok());
    end.map(|end| end.timestamp()).ok_or("write a duration such as 3d, 12h or 30m")
}

pub(super) fn command(text: &str) -> Result<Words, &'static str> {
    let words = davit_compose::split_command(text).ok_or("close each quote, and use `sh -c` for a line of shell")?;
    Ok(Words(words.into_iter().map(Text::from).collect()))
}

pub(super) fn user(text: &str) -> Result<(i64, Option<i64>), &'static str> {
    let id = |part| plain_id(part).ok_or("Kubernetes takes a user and a group only as numbers");
    let (user, group) = text.split_once(':').map_or((text, None), |(user, group)| (user, Some(group)));
    Ok((id(user)?, group.map(id).transpose()?))
}

pub(super) fn pod_name(text: &str) -> Result<String, &'static str> {
    let is_legal = davit_object::names::is_dns_label(text);
    is_legal.then(|| text.into()).ok_or("a pod's name has at most 63 lower-case letters, digits and inner `-`")
}

pub(super) fn port(text: &str) -> Result<Port, &'static str> {
    let text = text.strip_suffix("/tcp").unwrap_or(text);
    let text = text.strip_prefix("127.0.0.1:").unwrap_or(text);
    let number =
        |part: &str| part.parse().map_err(|_| "write it as LOCAL:PORT, such as 8080:80; only TCP can be forwarded");
    let (published, target) = text.split_once(':').map_or((None, text), |(local, port)| (Some(local), port));
    Ok(Port { target: number(target)?, published: published.map(number).transpose()?, protocol: "TCP" })
}

/// Its name without `SIG`, or its number.
pub(super) fn signal(text: &str) -> Result<String, &'static str> {
    let name = text.to_ascii_uppercase();
    let name = name.strip_prefix("SIG").unwrap_or(&name);
    let is_legal = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    is_legal.then(|| name.into()).ok_or("write a name such as SIGHUP, or a number")
}

/// As in Compose, a source is a path if it starts like one, and else the name of a volume.
pub(super) fn mount(text: &str) -> Result<ExtraMount, &'static str> {
    let (rest, options) = text.rsplit_once(':').filter(|(_, last)| !last.starts_with('/')).unwrap_or((text, ""));
    let (source, target) = rest.rsplit_once(':').unwrap_or(("", rest));
    if !target.starts_with('/') {
        return Err("write it as SOURCE:PATH, where the path in the container starts with `/`");
    }
    let source = match source {
        "" => MountSource::Anonymous,
        path if path.starts_with('.') || std::path::Path::new(path).is_absolute() => {
            let path = std::path::absolute(path).map_err(|_| "cannot find the working folder")?;
            MountSource::Path(davit_document::clean_path(&path))
        }
        name => MountSource::Volume(name.into()),
    };
    let target = Some(target.trim_end_matches('/')).filter(|path| !path.is_empty()).ok_or("cannot mount it at `/`")?;
    Ok(ExtraMount { source, target: target.into(), is_read_only: options.split(',').any(|option| option == "ro") })
}
