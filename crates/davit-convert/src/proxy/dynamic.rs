//! What Traefik's Docker provider would make of the project's labels, in the form of its file provider.

use davit_compose::{Key, Protocol, Service};
use davit_document::{Code, Diagnostic, Map, Node, Report, Span, Text, text};

use super::route::exposed_ports;
use super::rule::Rule;
use super::tree::{self, each_text, field, flag, place, take};
use crate::images::Image;

const SECTIONS: [&str; 3] = ["routers", "services", "middlewares"];
const DEFAULT_RULE: &str = "Host(`{{ normalize .Name }}`)";

/// Where one of Traefik's services leads. Its host name is known only once there is a plan.
pub(crate) struct Server {
    /// `http`, `tcp` or `udp`.
    pub(crate) protocol: &'static str,
    /// The name of Traefik's service.
    pub(crate) balancer: Text,
    pub(crate) service: Text,
    pub(crate) port: u16,
    pub(crate) scheme: Text,
    /// False if Traefik routes to it only because it routes to every container.
    pub(crate) is_stated: bool,
    pub(crate) span: Span,
}

pub(super) struct Dynamic<'a> {
    /// The settings of the Docker provider.
    pub(super) provider: &'a Node,
    pub(super) project: &'a str,
    /// It keeps each name apart from those in the project's own files.
    pub(super) suffix: &'a str,
    pub(super) tree: Node,
    pub(super) servers: Vec<Server>,
}

fn normalized(name: &str) -> Text {
    Vec::from_iter(name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())).join("-").into()
}

fn refusal(message: &str, span: Span, help: &str) -> Box<Diagnostic> {
    Box::new(Diagnostic::error(Code::RouteNotCarried, message).at(span, "").help(help))
}

impl Dynamic<'_> {
    pub(super) fn add(&mut self, service: &Service, image: &Image, report: &mut Report) {
        let mut labels = tree::of_labels(service, false);
        let outcome = self.is_seen(service, &labels).and_then(|is_seen| {
            let has = |protocol| SECTIONS.iter().any(|section| !field(&labels, &[protocol, section]).is_null());
            let mut protocols = Vec::from_iter(["tcp", "udp"].into_iter().filter(|protocol| has(protocol)));
            protocols.extend((protocols.is_empty() || has("http")).then_some("http"));
            let is_stated = !labels.is_null();
            for protocol in protocols.into_iter().filter(|_| is_seen) {
                self.add_protocol((service, image, is_stated), protocol, take(&mut labels, protocol))?;
            }
            let stores = take(&mut labels, "tls").into_map();
            stores
                .into_iter()
                .filter(|_| is_seen)
                .for_each(|(key, node)| *place(&mut self.tree, &["tls", &key]) = node);
            Ok(())
        });
        outcome.unwrap_or_else(|error| report.add(*error));
    }

    fn is_seen(&self, service: &Service, labels: &Node) -> Result<bool, Box<Diagnostic>> {
        let by_default = flag(field(self.provider, &["exposedbydefault"])).unwrap_or(true);
        // Traefik passes over a container where this is no boolean.
        let is_enabled = field(labels, &["enable"]).present().map_or(by_default, |enable| flag(enable) == Some(true));
        let constraints = field(self.provider, &["constraints"]);
        if !is_enabled || constraints.is_blank() {
            return Ok(is_enabled);
        }
        let rule = Rule::parse(constraints)?;
        if rule.calls("labelregex") {
            return Err(refusal(
                "davit cannot tell which services `LabelRegex` chooses",
                constraints.span,
                "use `Label`",
            ));
        }
        Ok(rule.holds(&|arguments| matches!(arguments, [name, value] if self.label(service, name) == value)))
    }

    fn label<'s>(&'s self, service: &'s Service, name: &str) -> &'s str {
        match name {
            "com.docker.compose.project" => self.project,
            "com.docker.compose.service" => &service.name.value,
            _ => service.labels.iter().find(|label| label.name.value == name).map_or("", |label| &label.value.value),
        }
    }

    fn add_protocol(
        &mut self,
        (service, image, is_stated): (&Service, &Image, bool),
        protocol: &'static str,
        mut labels: Node,
    ) -> Result<(), Box<Diagnostic>> {
        let [mut routers, mut services, middlewares] = SECTIONS.map(|section| take(&mut labels, section).into_map());
        let own_name = normalized(&text!("{}_{}", service.name.value, self.project));
        let exposed = exposed_ports(service, image, if protocol == "udp" { Protocol::Udp } else { Protocol::Tcp });
        let needs_own = routers.iter().any(|(_, router)| field(router, &["service"]).is_null());
        if services.is_empty() && (needs_own || !exposed.is_empty()) {
            services.set(&own_name, Node::from(Map::of("loadBalancer", Map::new())).at(service.name.span));
        }
        if routers.is_empty() && protocol == "http" && services.len() == 1 {
            routers.set(&own_name, Map::new());
        }

        for (_, router) in routers.iter_mut() {
            if protocol == "http" && field(router, &["rule"]).is_null() {
                *place(router, &["rule"]) = self.default_rule(service)?.into();
            }
            field(router, &["rule"]).present().map(Rule::parse).transpose()?;
            if field(router, &["service"]).is_null() {
                let (name, _) = services.iter().next().filter(|_| services.len() == 1).ok_or_else(|| {
                    let help = "name one in the label `traefik.http.routers.NAME.service`";
                    refusal("this router could lead to several of Traefik's services", router.key_span, help)
                })?;
                *place(router, &["service"]) = name.into();
            }
        }
        for (name, settings) in
            services.iter_mut().filter(|(_, settings)| !field(settings, &["loadbalancer"]).is_null())
        {
            let span = settings.span;
            let server = take(place(settings, &["loadbalancer"]), "server");
            if let Some(url) = field(&server, &["url"]).present() {
                place(settings, &["loadbalancer"]).push("servers", Map::of("url", url.clone()).into());
                continue;
            }
            let port =
                field(&server, &["port"]).as_str().map_or(exposed.first().copied(), |port| port.trim().parse().ok());
            let help = format!("name it in the label `traefik.{protocol}.services.NAME.loadbalancer.server.port`");
            self.servers.push(Server {
                protocol,
                balancer: text!("{name}{}", self.suffix),
                service: service.name.value.clone(),
                port: port.ok_or_else(|| refusal("davit does not know the port of this route", span, &help))?,
                scheme: field(&server, &["scheme"]).as_str().unwrap_or("http").into(),
                is_stated,
                span,
            });
        }
        SECTIONS.into_iter().zip([routers, services, middlewares]).try_for_each(|(section, entries)| {
            entries.into_iter().try_for_each(|(name, node)| self.define([protocol, section], &name, node))
        })
    }

    /// Several containers may define one name, if they agree.
    fn define(&mut self, section: [&str; 2], name: &str, mut node: Node) -> Result<(), Box<Diagnostic>> {
        each_text(&mut node, "", &mut |key, text| {
            if ["service", "middlewares", "parentrefs"].contains(&key) {
                *text = match text.split_once('@') {
                    None | Some((_, "docker")) => text!("{}{}", text.trim_end_matches("@docker"), self.suffix),
                    Some(_) => text.clone(),
                };
            }
        });
        let (name, section) = (text!("{name}{}", self.suffix), place(&mut self.tree, &section));
        let spelling = |node: &Node| {
            let mut lines = Vec::from_iter(node.to_json().to_lowercase().split(['{', '}', ',']).map(String::from));
            lines.sort();
            lines
        };
        if let Some(first) = section.get(&name).present().filter(|first| spelling(first) != spelling(&node)) {
            let error =
                Diagnostic::error(Code::LabelConflict, "two services give one of Traefik's names different settings");
            return Err(Box::new(error.also(first.key_span, "").at(node.key_span, "").help("rename one of them")));
        }
        section.set(name, node);
        Ok(())
    }

    fn default_rule(&self, service: &Service) -> Result<String, Box<Diagnostic>> {
        let template = field(self.provider, &["defaultrule"]);
        let container = service.keys.get(Key::ContainerName).as_str();
        let value = |action: &str| {
            let mut words = Vec::from_iter(
                action.split(|c: char| c.is_whitespace() || "|()".contains(c)).filter(|word| !word.is_empty()),
            );
            let is_normalized = words.extract_if(.., |word| *word == "normalize").count() > 0;
            let value = match words[..] {
                [".Name"] => normalized(&text!("{}_{}", service.name.value, self.project)),
                [".ContainerName"] => container.map_or(text!("{}-{}-1", self.project, service.name.value), Text::from),
                ["index", ".Labels", name] => self.label(service, name.trim_matches(['"', '`'])).into(),
                _ => return None,
            };
            Some(if is_normalized { normalized(&value) } else { value })
        };
        let mut pieces = template.as_str().unwrap_or(DEFAULT_RULE).split("{{");
        let start = pieces.next().unwrap_or_default().to_owned();
        let rule = pieces.try_fold(start, |rule, piece| {
            let (action, rest) = piece.split_once("}}")?;
            Some(rule + &value(action)? + rest)
        });
        rule.ok_or_else(|| {
            let message = format!("davit cannot work out Traefik's `defaultRule` for service `{}`", service.name.value);
            refusal(
                &message,
                template.span.or(service.name.span),
                "give it a router with a `rule`, or label it `traefik.enable: \"false\"`",
            )
        })
    }
}
