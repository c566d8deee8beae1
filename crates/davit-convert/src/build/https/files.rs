//! A certificate and its key, which the project has as Compose secrets.

use davit_document::{Code, Diagnostic, Disk, Map, Report, Text};
use davit_object::certificate::Certificate;
use davit_object::kinds::SECRET;
use davit_object::{Object, Role};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::super::files::{content, live_if};
use crate::labels::{Labels, ServiceLabel as Label};
use crate::plan::{Plan, Service};

/// The Secret `name`. None if the labels name no files, or those have a fault.
pub(in crate::build) fn own_certificate<'h>(
    plan: &Plan,
    (parent, labels): (&Service, &Labels<Label>),
    name: &str,
    mut hosts: impl Iterator<Item = &'h Text>,
    disk: &Disk,
    report: &mut Report,
) -> Option<Object> {
    let spans = [Label::ExposeCertificate, Label::ExposeKey].map(|label| labels.span(label));
    let mut read = |label: Label| {
        let Some(setting) = labels.get(label) else {
            let message = "`davit.expose.tls.certificate` and `davit.expose.tls.key` work only together";
            report.add(Diagnostic::error(Code::BadLabel, message).at(spans[0].or(spans[1]), ""));
            return None;
        };
        let secrets = [&plan.project.secrets, &plan.project.unmounted_secrets];
        let Some(secret) =
            secrets.iter().find_map(|secrets| secrets.get(&setting.value)).filter(|own| own.external.is_none())
        else {
            let error = Diagnostic::error(
                Code::UndefinedSecret,
                "the project has no secret of this name with a `file` or an `environment`",
            );
            report.add(
                error
                    .at(setting.span, "")
                    .help("for a Secret that is in the cluster already, use `davit.expose.tls: NAME`"),
            );
            return None;
        };
        let (bytes, _) = content(disk, &setting.value, secret, report)?;
        Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace('\r', ""))
    };
    let (chain, key) = (read(Label::ExposeCertificate)?, read(Label::ExposeKey)?);
    #[allow(deprecated, reason = "it only reads a key, and exchanges none")]
    let provider = rustls::crypto::ring::default_provider();
    let is_of_other = |key: PrivateKeyDer<'static>| {
        let pair = CertifiedKey::from_der(
            CertificateDer::pem_slice_iter(chain.as_bytes()).flatten().collect(),
            key,
            &provider,
        );
        matches!(pair, Err(rustls::Error::InconsistentKeys(_)))
    };
    let (fault, span) =
        match (Certificate::read(chain.as_bytes()), PrivateKeyDer::from_pem_slice(key.as_bytes()).map(is_of_other)) {
            (None, _) => ("this secret is no certificate in PEM form".into(), spans[0]),
            (_, Err(_)) => ("this secret is no private key in PEM form, or has a passphrase".into(), spans[1]),
            (_, Ok(true)) => ("this key does not belong to the first certificate of the other secret".into(), spans[1]),
            (Some(certificate), _) => match hosts.find(|host| !certificate.covers(host)) {
                Some(host) => (format!("this certificate is not valid for `{host}`"), spans[0]),
                None => {
                    let fields = (plan.style.secret)(Map::of("tls.crt", chain).with("tls.key", key))
                        .with("type", "kubernetes.io/tls");
                    return Some(live_if(&parent.identity, true).object(SECRET, name, Role::Other, fields));
                }
            },
        };
    report.add(Diagnostic::error(Code::BadCertificate, fault).at(span, ""));
    None
}
