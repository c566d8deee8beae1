//! Reads `x-davit.acme`.

use davit_document::{Code, Diagnostic, Disk, Node, Report, Span, Text, clean_path};
use davit_object::certificate::Certificate;
use davit_object::names::{is_dns_name, is_image};

use super::super::files::read_file;
use crate::options::{Compat, Section};
use crate::plan::Plan;

pub(crate) const KEYS: &[&str] =
    &["ca", "client", "curlImage", "email", "image", "issuer", "server", "serviceAccountName"];
const LETS_ENCRYPT: &str = "https://acme-v02.api.letsencrypt.org/directory";
/// Version 5 has other commands.
const LEGO_IMAGE: &str = "goacme/lego:v4.28.1";
const CURL_IMAGE: &str = "curlimages/curl:8.16.0";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Client {
    CertManager,
    Lego,
}

pub(super) struct Acme {
    pub(super) client: Client,
    pub(super) email: Text,
    pub(super) server: Text,
    /// The authority of the server's own certificate, as PEM.
    pub(super) ca: Option<Text>,
    /// The kind and the name of one that exists.
    pub(super) issuer: Option<(&'static str, Text)>,
    pub(super) image: Text,
    pub(super) curl_image: Text,
    pub(super) service_account: Option<Text>,
    pub(super) span: Span,
}

impl Acme {
    pub(super) fn read(plan: &Plan, node: &Node, disk: &Disk, report: &mut Report) -> Self {
        let ca = authority(plan, node.get("ca"), disk, report);
        let text =
            |is_valid: fn(&str) -> bool| move |node: &Node| node.as_str().filter(|text| is_valid(text)).map(Text::from);
        // lego names a folder after it.
        let is_email = |text: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
            text.split_once('@').is_some_and(|(user, domain)| {
                !user.is_empty() && user.chars().all(is_plain) && is_dns_name(&domain.to_lowercase())
            })
        };
        let is_url =
            |text: &str| text.len() > 8 && text.starts_with("https://") && text.chars().all(|c| c.is_ascii_graphic());
        let issuer = |node: &Node| {
            let (kind, name) = node.text().split_once('/').unwrap_or(("ClusterIssuer", node.text()));
            let kind = ["ClusterIssuer", "Issuer"].into_iter().find(|own| own.eq_ignore_ascii_case(kind))?;
            is_dns_name(name).then(|| (kind, name.into()))
        };
        let mut section = Section::open(node, "acme", KEYS, Diagnostic::error, report);
        let client = section.choice("client", &[("cert-manager", Client::CertManager), ("lego", Client::Lego)]);
        let issuer = section.read("issuer", "the name of a ClusterIssuer, or `Issuer/NAME`", issuer);
        let has_cert_manager = issuer.is_some() || plan.options.cluster.has_cert_manager;
        let acme = Acme {
            client: client.unwrap_or(if has_cert_manager { Client::CertManager } else { Client::Lego }),
            email: section.read("email", "an email address", text(is_email)).unwrap_or_default(),
            server: section
                .read("server", "the `https://` address of an ACME directory", text(is_url))
                .unwrap_or(LETS_ENCRYPT.into()),
            image: section.read("image", "an image", text(is_image)).unwrap_or(LEGO_IMAGE.into()),
            curl_image: section.read("curlImage", "an image", text(is_image)).unwrap_or(CURL_IMAGE.into()),
            service_account: section.read("serviceAccountName", "the name of a service account", text(is_dns_name)),
            ca,
            issuer,
            span: node.key_span,
        };

        let (issuer, has) = (node.get("issuer"), |key: &&str| !node.get(key).is_null());
        if node.as_map().is_some() && !["email", "issuer"].iter().any(has) {
            let error = Diagnostic::error(Code::MissingKey, "`acme` needs an `email`, or cert-manager's `issuer`");
            report.add(error.at(node.key_span, "").help("write it as in `acme: {email: ops@example.com}`"));
        }
        let of_account = ["server", "ca"].into_iter().find(has).or((client == Some(Client::Lego)).then_some("client"));
        if let Some(key) = of_account.filter(|_| !issuer.is_null()) {
            let error = Diagnostic::error(Code::ConflictingKeys, format!("an `issuer` has its own `{key}`"));
            report.add(error.also(issuer.key_span, "").at(node.get(key).key_span, "").help("remove one of them"));
        }
        if plan.settings.compat == Some(Compat::K8ify) {
            let error = Diagnostic::error(Code::ConflictingKeys, "`acme` does not work with `--compat k8ify`");
            report.add(
                error.at(node.key_span, "").help("`--no-auto` keeps k8ify's rules for storage, and works with it"),
            );
        }
        acme
    }
}

/// It is PEM text, or the path of a file with that.
fn authority(plan: &Plan, node: &Node, disk: &Disk, report: &mut Report) -> Option<Text> {
    let pem = match node.present()?.text() {
        text if text.contains("-----BEGIN") || text.is_empty() => text.as_bytes().to_vec(),
        path => read_file(disk, &clean_path(&plan.project.folder.join(path)), node.span, report)?.0,
    };
    let pem = String::from_utf8_lossy(&pem).trim_start_matches('\u{feff}').replace('\r', "");
    if Certificate::read(pem.as_bytes()).is_none() || pem.contains("PRIVATE KEY") {
        let message = "`ca` must be a certificate in PEM form without its key, or the path of a file with one";
        report.add(Diagnostic::error(Code::BadValue, message).at(node.key_span, ""));
        return None;
    }
    Some(pem.into())
}
