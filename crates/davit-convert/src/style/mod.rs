//! Everything in which davit's own output and k8ify's differ, as one value that is chosen at the start.

mod davit;
mod definition;
mod k8ify;

pub(crate) use self::definition::Style;
pub use self::k8ify::slug as k8ify_slug;
use crate::options::{Compat, Settings};

pub(crate) fn choose(settings: &Settings) -> Style {
    match settings.compat {
        Some(Compat::K8ify) => k8ify::style(settings),
        Some(Compat::None) | None => davit::STYLE,
    }
}
