//! Connects the projects that join one network from different namespaces.
//!
//! A link is a Service that leads to another namespace, or a NetworkPolicy that lets one in. It follows from the Services that
//! both projects have now, so it is in no revision, and a run of either project brings it up to date.

use std::collections::{BTreeMap, BTreeSet};

use davit_changes::Cascade;
use davit_document::{Code, Diagnostic, Map, Node, Text, quoted_list, text};
use davit_object::kinds::{NETWORK_POLICY, SERVICE};
use davit_object::marks::{APPLIED_HASH, INSTANCE, SHARED_NETWORK};
use davit_object::names::short_hash;
use davit_object::shared_network::{LINK, Membership, admission, alias};
use davit_object::{Kind, Object, ObjectId, Release};

use crate::operation::Apply;
use crate::state::NetworkSurvey;
use crate::{ClusterState, Identity, Operation, Plan};

/// The annotation of a link with the namespace that it leads to, or lets in.
const PEER: &str = "davit.dev/peer";

struct Member<'a> {
    service: &'a Object,
    namespace: &'a str,
    says: Membership,
}

/// Whether the networks have to be looked at.
pub fn are_shared(identity: &Identity, release: &Release, state: &ClusterState) -> bool {
    let live = state.all(SERVICE).filter(|service| identity.controls(service));
    identity.slug.is_none() && release.objects.iter().chain(live).any(|object| object.label(SHARED_NETWORK).is_some())
}

/// The other namespaces that have to be read, once `found` has all members and links that the user may list.
pub fn peer_namespaces(identity: &Identity, release: &Release, found: &[Object]) -> BTreeSet<Text> {
    let own = Vec::from_iter(release.objects.iter().filter_map(Membership::of));
    let is_on_own =
        |other: Membership| own.iter().any(|own| other.networks.keys().any(|name| own.networks.contains_key(name)));
    let named = |object: &Object| match object.annotation(PEER) {
        Some(peer) if object.namespace() == Some(&identity.namespace) => Some(peer.into()),
        peer => object
            .namespace()
            .filter(|_| peer == Some(&identity.namespace) || Membership::of(object).is_some_and(is_on_own))
            .map(Text::from),
    };
    found.iter().filter_map(named).filter(|namespace| *namespace != identity.namespace).collect()
}

impl<'a> Member<'a> {
    fn of(service: &'a Object) -> Option<Self> {
        Some(Member { service, namespace: service.namespace()?, says: Membership::of(service)? })
    }

    /// The networks on which davit links it to `other`. Two copies of one project are no peers.
    fn reaches<'m>(&'m self, other: &'m Member) -> impl Iterator<Item = &'m Text> {
        let is_peer = self.namespace != other.namespace && self.says.project != other.says.project;
        let admits = |name: &Text| {
            other.says.networks.get(name).is_some_and(|own| own.as_ref().is_none_or(|own| own.contains(self.namespace)))
        };
        self.says
            .networks
            .iter()
            .filter(move |(name, named)| is_peer && named.is_none() && admits(name))
            .map(|(name, _)| name)
    }
}

fn link_object(kind: Kind, (namespace, peer): (&str, &str), name: &str, spec: Map) -> (ObjectId, Object) {
    let annotations = Map::of(PEER, peer).with(APPLIED_HASH, short_hash(Node::from(spec.clone()).to_json()));
    let metadata = Map::of("name", name).with("namespace", namespace).with("labels", Map::of(SHARED_NETWORK, LINK));
    let body = Map::of("apiVersion", kind.api_version).with("kind", kind.name);
    let object =
        Object::from(Node::from(body.with("metadata", metadata.with("annotations", annotations)).with("spec", spec)));
    (object.id(), object)
}

struct Links<'a> {
    identity: &'a Identity,
    /// As they are once the release runs.
    services: Vec<&'a Object>,
    members: Vec<Member<'a>>,
    /// Whether this run puts a name on a network, or beside one.
    is_joining: bool,
}

/// `release` is empty for `down`.
pub(super) fn link(identity: &Identity, release: &Release, state: &ClusterState, plan: &mut Plan) {
    let Some(survey @ NetworkSurvey { objects, peers, .. }) = &state.networks else { return };
    let (live, services): (Vec<_>, Vec<_>) =
        objects.iter().partition(|object| object.label(SHARED_NETWORK) == Some(LINK));
    let wanted = release.objects.iter().filter(|object| object.is(SERVICE));
    let differs =
        |own: &Object| state.objects.get(&own.id()).is_none_or(|live| Membership::of(live) != Membership::of(own));
    let is_replaced = |live: &Object| identity.controls(live) || wanted.clone().any(|own| own.id() == live.id());
    let services = Vec::from_iter(services.into_iter().filter(|live| !is_replaced(live)).chain(wanted.clone()));
    let members = Vec::from_iter(services.iter().copied().filter_map(Member::of));
    let links = Links { identity, services, members, is_joining: wanted.clone().any(differs) };
    let has_members = links
        .members
        .iter()
        .any(|own| own.namespace == identity.namespace && own.says.networks.values().any(Option::is_none));

    for namespace in [&identity.namespace].into_iter().chain(peers.keys()) {
        let is_own = *namespace == identity.namespace;
        let is_due = |link: &Object| match link.annotation(PEER).unwrap_or_default() {
            _ if link.namespace() != Some(namespace) => false,
            peer if is_own => {
                peers.contains_key(peer) || !has_members || wanted.clone().any(|own| own.id() == link.id())
            }
            peer => peer == identity.namespace,
        };
        let (mut due, mut operations) = (links.in_namespace(namespace, plan), Vec::new());
        due.retain(|_, link| is_due(link));
        let stale = live.iter().filter(|link| is_due(link) && !due.contains_key(&link.id()));
        operations.extend(stale.map(|link| Operation::delete(link, Cascade::Background)));
        let is_current = |own: &Object| {
            live.iter()
                .any(|live| live.id() == own.id() && live.annotation(APPLIED_HASH) == own.annotation(APPLIED_HASH))
        };
        operations.extend(due.into_values().filter(|own| !is_current(own)).map(Apply::of));
        if is_own || peers[namespace] {
            plan.before.side_by_side(operations);
        } else if !operations.is_empty() {
            let message = format!(
                "you may not change the namespace `{namespace}`, so its services do not know this project's yet"
            );
            plan.advice.push(
                Diagnostic::warning(Code::PeersUnknown, message).help("have `davit up` run for the project there"),
            );
        }
    }
    plan.advice.extend(links.unseen(survey));
}

impl Links<'_> {
    /// All links that this namespace needs. It reports each name that would have two meanings there.
    fn in_namespace(&self, namespace: &str, plan: &mut Plan) -> BTreeMap<ObjectId, Object> {
        let (mut names, mut admitted) =
            (BTreeMap::<&str, BTreeMap<&str, (&Member, &Member)>>::new(), BTreeMap::<_, BTreeSet<Text>>::new());
        for own in self.members.iter().filter(|member| member.namespace == namespace) {
            for (other, network) in
                self.members.iter().flat_map(|other| own.reaches(other).map(move |name| (other, name)))
            {
                names.entry(other.service.name()).or_default().insert(other.namespace, (own, other));
                let instance =
                    own.service.spec().dig(&["selector", INSTANCE]).as_str().filter(|_| own.says.is_isolated);
                instance.into_iter().for_each(|instance| {
                    _ = admitted.entry((network, other.namespace)).or_default().insert(instance.into())
                });
            }
        }
        let mut links = BTreeMap::from_iter(admitted.into_iter().map(|((network, peer), instances)| {
            link_object(
                NETWORK_POLICY,
                (namespace, peer),
                &text!("network.{network}.from.{peer}"),
                admission(network, peer, &instances),
            )
        }));
        for (name, owners) in names {
            let local = self.services.iter().find(|own| own.namespace() == Some(namespace) && own.name() == name);
            match Vec::from_iter(owners.into_values())[..] {
                [(own, other)] if local.is_none() => {
                    links.extend([link_object(
                        SERVICE,
                        (namespace, other.namespace),
                        name,
                        alias(name, other.namespace, &own.says.domain),
                    )]);
                }
                ref others if others.iter().all(|(_, other)| other.says.is_incidental) => {}
                ref others => self.report_claims(
                    name,
                    local.into_iter().copied().chain(others.iter().map(|(_, own)| own.service)),
                    namespace,
                    plan,
                ),
            }
        }
        links
    }

    fn report_claims<'s>(
        &self,
        name: &str,
        owners: impl Iterator<Item = &'s Object> + Clone,
        seen_from: &str,
        plan: &mut Plan,
    ) {
        let own = owners.clone().find(|service| self.identity.controls(service));
        if own.is_none() && seen_from != self.identity.namespace {
            return;
        }
        let mut namespaces = Vec::from_iter(owners.filter_map(Object::namespace));
        namespaces.sort();
        let message = format!(
            "several projects claim the name `{name}` on a shared network: those in the namespaces {}",
            quoted_list(namespaces)
        );
        let help =
            "rename one of the services, or name the namespaces that this project needs under `x-davit.networks`";
        // A clash that others have caused must not hold up this project's releases.
        let (severity, list): (fn(Code, String) -> Diagnostic, _) = if self.is_joining {
            (Diagnostic::error, &mut plan.obstacles)
        } else {
            (Diagnostic::warning, &mut plan.advice)
        };
        let message =
            severity(Code::NameClaimed, message).at(own.map(|own| own.body.span).unwrap_or_default(), "").help(help);
        list.extend(list.iter().all(|known| known.to_line() != message.to_line()).then_some(message));
    }

    fn unseen(&self, survey: &NetworkSurvey) -> Option<Diagnostic> {
        let own = self.members.iter().filter(|member| self.identity.controls(member.service));
        let open = own.flat_map(|own| own.says.networks.iter()).filter(|(_, named)| named.is_none());
        let networks = quoted_list(BTreeSet::from_iter(open.map(|(name, _)| name)));
        let message =
            format!("you may not look into other namespaces, so davit cannot find the other projects on {networks}");
        let help = "name each one's namespace and services under `x-davit.networks`, as in `{NETWORK: {shop: [proxy, api]}}`.\n\
                    That project must name this namespace too. With `{NETWORK: {}}`, there are none";
        let is_blind = !survey.is_complete && survey.peers.is_empty() && !networks.is_empty();
        (is_blind && self.is_joining).then(|| Diagnostic::warning(Code::PeersUnknown, message).help(help))
    }
}
