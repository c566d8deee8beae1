//! The small grammars inside Compose's strings.

pub(crate) mod command;
pub(crate) mod dotenv;
pub(crate) mod duration;
pub(crate) mod interpolation;
pub(crate) mod mount;
pub(crate) mod port;
pub(crate) mod retype;
pub(crate) mod size;
