//! The file with the routes of a Traefik of the project, and how far that Traefik may be opened.

use davit_document::{Code, Diagnostic, Map, Node, Report, text};
use davit_object::helper::Load;
use davit_object::{Object, Role};

use super::helper::helper;
use super::host_names::Rewriter;
use super::inputs::PodInputs;
use super::mentions::Site;
use super::published_port::PublishedPort;
use crate::host_text::Certainty;
use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, Service};
use crate::proxy::{Server, TRANSPORT, field, place, yaml};

/// None unless `file` is one of those that davit gives the `proxy`.
pub(super) fn routes(
    plan: &Plan,
    proxy: &Service,
    file: &str,
    rewriter: &mut Rewriter,
    report: &mut Report,
) -> Option<Vec<u8>> {
    let traefik = plan.decisions.proxies.own.iter().find(|traefik| traefik.service == proxy.name())?;
    let position = traefik.files.iter().position(|(name, _)| name == file)?;
    let mut routes = traefik.files[position].1.clone();
    rewrite_addresses(&mut routes, proxy, rewriter, report);
    let has_transport = !field(&routes, &["http", "serversTransports"]).is_null();
    for Server { protocol, balancer, service, port, scheme, is_stated, span } in
        traefik.servers.iter().filter(|_| position == 0)
    {
        let Some(backend) = plan.service(service) else { continue };
        let host = if proxy.is_singleton() { &backend.identity.base_name } else { &backend.identity.name };
        if *is_stated && *host != backend.identity.name {
            let message = "Traefik is a singleton, so it would send this preview's requests to the main copy";
            let help = "remove `davit.singleton` from Traefik, so that each preview has its own";
            report.add(Diagnostic::error(Code::RouteNotCarried, message).at(*span, "").help(help));
        }
        if *is_stated && backend.pod != proxy.pod {
            rewriter.connections.add(backend.id, host, Certainty::Certain);
            rewriter.connections.ports.extend((*protocol != "udp").then_some(((backend.id, *port), *span)));
        }
        let balancer = place(place(&mut routes, &[protocol, "services"]).branch(balancer), &["loadBalancer"]);
        let server = match *protocol {
            "http" => Map::of("url", text!("{scheme}://{host}:{port}")),
            _ => Map::of("address", text!("{host}:{port}")),
        };
        balancer.push("servers", server.into());
        if *protocol == "http" && has_transport && field(balancer, &["serversTransport"]).is_null() {
            balancer.set("serversTransport", TRANSPORT);
        }
        if let Some(sticky) = field(balancer, &["sticky"]).present().filter(|_| backend.replicas() > 1) {
            report.add(backend.not_carried(sticky, "`sticky`", "Traefik sees one name, and not each replica"));
        }
    }
    // Traefik runs the file as a Go template.
    Some(yaml(&routes).replace("{{", "{{\"{{\"}}").into_bytes())
}

/// Traefik orders its certificates at once, before anything leads to a new pod, and again only when its routes change.
/// So a sidecar changes them, with pauses that grow. Gives the mount of the folder that both share.
pub(super) fn repeat_orders(plan: &Plan, service: &Service, inputs: &mut PodInputs) -> Option<Node> {
    const SCRIPT: &str = r#"trap exit TERM; cd "$1"; pause=15
while sleep $pause & wait $!; do
  echo "http: {middlewares: {davit-$(date +%s): {compress: {}}}}" >new && mv new davit-orders.yaml
  [ $pause -gt 20000 ] || pause=$((pause * 4))
done"#;
    let folder = plan.decisions.proxies.own.iter().find(|traefik| traefik.service == service.name())?.watched?;
    let mount =
        Map::of("name", inputs.volumes.add("davit-routes", Map::of("emptyDir", Map::new()))).with("mountPath", folder);
    let sidecar = helper(plan, "repeat-orders", SCRIPT, &[folder.into()], None)
        .with("restartPolicy", "Always")
        .with("resources", Load::Light.resources());
    inputs.preparations.push(sidecar.with("volumeMounts", vec![mount.clone()]).into());
    Some(mount.into())
}

/// Such as that of `forwardAuth`.
fn rewrite_addresses(node: &mut Node, proxy: &Service, rewriter: &mut Rewriter, report: &mut Report) {
    let Some(url) = node.as_str().filter(|text| text.starts_with("http://") || text.starts_with("https://")) else {
        return node.for_each_child(|child| rewrite_addresses(child, proxy, rewriter, report));
    };
    if let Some(url) = rewriter.translate(&proxy.into(), url, Site::File, "this label", node.span, report) {
        *node = url.into();
    }
}

/// `objects` open the `ports` of its pod to the outside.
pub(super) fn check_openings(
    plan: &Plan,
    pod: usize,
    ports: &[PublishedPort],
    objects: &[Object],
    report: &mut Report,
) {
    for traefik in &plan.decisions.proxies.own {
        let Some(proxy) = plan.service(&traefik.service).filter(|proxy| proxy.pod == pod) else { continue };
        let is_named = |port: &PublishedPort| {
            let labels = proxy.labels.iter().filter(|(label, ..)| *label != Label::KindAnnotation);
            labels
                .filter_map(|(_, argument, _)| argument.parse().ok())
                .any(|number| [port.port, port.target].contains(&number))
        };
        for port in ports.iter().filter(|port| port.is_open && port.service.id == proxy.id && !is_named(port)) {
            let published = || proxy.compose.ports.iter().filter(|own| own.target == port.target);
            if let Some(own) = published().next().filter(|_| published().all(|own| own.local_only)) {
                let message =
                    "the routes on this port were only ever reachable on loopback, and would now be open to all";
                let help = "name each port that is to be open, as in `davit.exposePlain.443: \"true\"`";
                report.add(Diagnostic::error(Code::RouteNotCarried, message).at(own.span, "").help(help));
            }
        }
        let hides_client = |object: &Object| {
            object.role == Role::Route || object.spec().get("externalTrafficPolicy").text() == "Cluster"
        };
        if let Some(span) = traefik
            .allow_list
            .filter(|_| objects.iter().any(hides_client) && !plan.allows(proxy, Code::RouteNotCarried))
        {
            let message =
                "Traefik would see an address of the cluster in place of the client's, so this could let everyone in";
            let help =
                "open Traefik with `davit.exposePlain.PORT.externalTrafficPolicy: Local`, or give this an `ipStrategy`";
            report.add(Diagnostic::error(Code::RouteNotCarried, message).at(span, "").help(help));
        }
    }
}
