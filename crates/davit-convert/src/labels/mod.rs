//! The labels `davit.X` and `k8ify.X`, and those of kompose that davit knows.

mod kompose;
mod read;
mod set;
mod table;
mod value;

pub(crate) use self::read::{find, is_setting, own_key, read};
pub(crate) use self::set::{Labels, Setting};
pub(crate) use self::table::{FileLabel, Label, ServiceLabel, Topic, VolumeLabel};
pub(crate) use self::value::{hosts_and_paths, is_host, is_url_path, parse_flag};
