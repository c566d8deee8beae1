//! What a plan takes as given: the routes of proxies, and what `--auto` has decided.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use davit_compose::Protocol;
use davit_document::Text;

use crate::proxy::Proxies;

#[derive(Default)]
pub(crate) struct Decisions {
    pub(crate) proxies: Rc<Proxies>,
    /// The services that become Jobs, although nothing waits for their end.
    pub(crate) one_offs: BTreeSet<Text>,
    /// The services that other pods connect to.
    pub(crate) reached: BTreeSet<Text>,
    /// The services that get a lasting address.
    pub(crate) addresses: BTreeMap<Text, Address>,
    /// The services whose new pod starts before the old one stops, although the file does not say so. Each has the port
    /// that takes its requests.
    pub(crate) starting_first: BTreeMap<Text, u16>,
    /// Each service with a dependency whose old name it may have in its image, and finds in `/etc/hosts`.
    pub(crate) old_names: BTreeSet<(Text, Text)>,
}

pub(crate) struct Address {
    /// It reads well after "because".
    pub(crate) reason: String,
    /// Those that answer there.
    pub(crate) ports: BTreeSet<(u16, Protocol)>,
}
