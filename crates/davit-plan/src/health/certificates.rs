//! Whether a host has a certificate, and how its order or renewal goes.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic};
use davit_object::Object;
use davit_object::certificate::Certificate;
use davit_object::kinds::{CERTIFICATE, DEPLOYMENT, POD, SECRET};
use davit_object::marks::{ACME_ACCOUNT, ACME_SETTINGS};
use jiff::Timestamp;

use super::addresses::Finding;
use crate::ClusterState;
use crate::objects::status::{condition, containers, is_stuck, selects};

/// A renewal is due with a third of the time left, so this is well past it.
const SOON: (i64, i64) = (5, 21 * 86_400);

/// What the program that orders a certificate says.
enum Order {
    /// It has none to make, or is at it.
    Quiet,
    Failed(String),
}

fn data(state: &ClusterState, secret: &str, key: &str) -> Option<Vec<u8>> {
    let secret = state.all(SECRET).find(|own| own.name() == secret)?;
    BASE64_STANDARD.decode(secret.body.dig(&["data", key]).as_str()?).ok()
}

pub(super) fn finding(state: &ClusterState, host: &str, secret: &str, now: Timestamp) -> Option<Finding> {
    let order = of_cert_manager(state, secret).or_else(|| of_lego(state, host));
    let certificate = data(state, secret, "tls.crt").map(|pem| Certificate::read(&pem));
    let day = |seconds| Timestamp::from_second(seconds).map(|time| time.strftime("%F").to_string()).unwrap_or_default();
    let (code, flaw, message) = match certificate {
        None if order.is_some() => {
            (Code::NoCertificate, Some("no certificate"), format!("`{host}` has no certificate yet"))
        }
        None => (
            Code::NoCertificate,
            Some("no certificate"),
            format!("`{host}` has no certificate, since the Secret `{secret}` is missing"),
        ),
        Some(certificate) => match certificate.filter(|certificate| certificate.covers(host)) {
            None => (
                Code::NoCertificate,
                Some("wrong certificate"),
                format!("the Secret `{secret}` has no certificate that is valid for `{host}`"),
            ),
            Some(Certificate { end, .. }) if end <= now.as_second() => (
                Code::NoCertificate,
                Some("certificate has ended"),
                format!("the certificate of `{host}` has ended on {}", day(end)),
            ),
            Some(Certificate { end, .. }) if matches!(order, Some(Order::Failed(_))) => (
                Code::CertificateEnds,
                None,
                format!("the certificate of `{host}` could not be renewed, and ends on {}", day(end)),
            ),
            Some(Certificate { start, end, .. }) if end - now.as_second() < ((end - start) / SOON.0).min(SOON.1) => {
                (Code::CertificateEnds, None, format!("the certificate of `{host}` ends on {}", day(end)))
            }
            Some(_) => return None,
        },
    };
    let warning = Diagnostic::warning(code, message);
    let warning = match &order {
        Some(Order::Failed(said)) => warning.output(said.lines().map(String::from)).help("the cluster tries again by itself; the host must lead to it, on port 80"),
        Some(Order::Quiet) => warning.help("the cluster orders one by itself, once the host leads to it; `davit ps` shows when that is done"),
        None => warning.help("`x-davit: {acme: {email: ADDRESS}}` orders certificates, and renews them").help(
            "or name your own files in `davit.expose.tls.certificate` and `.key`, or use plain HTTP: `davit.expose.tls: \"false\"`",
        ),
    };
    Some(Finding { flaw, warning, may_pass: flaw.is_some() && matches!(order, Some(Order::Quiet)) })
}

fn of_cert_manager(state: &ClusterState, secret: &str) -> Option<Order> {
    let certificate = state.all(CERTIFICATE).find(|own| own.spec().get("secretName").text() == secret)?;
    let failure = condition(certificate, "Issuing").filter(|issuing| issuing.get("reason").text() == "Failed");
    Some(failure.map_or(Order::Quiet, |issuing| Order::Failed(issuing.get("message").text().into())))
}

fn of_lego(state: &ClusterState, host: &str) -> Option<Order> {
    let orders = |deployment: &&Object| {
        let mut arguments = deployment.containers().flat_map(|container| container.get("args").items());
        deployment.annotation(ACME_ACCOUNT).is_some() && arguments.any(|argument| argument.text() == host)
    };
    let deployment = state.all(DEPLOYMENT).find(orders)?;
    if let Some(refusal) = condition(deployment, "ReplicaFailure") {
        return Some(Order::Failed(refusal.get("message").text().into()));
    }
    if let Some(pod) = state.all(POD).find(|pod| selects(deployment, pod) && !pod.is_deleted() && is_stuck(pod)) {
        let said = containers(pod)
            .flat_map(|own| [own.last_end().map_or("", |end| end.get("message").text()), own.waiting("message")]);
        let said = said.into_iter().find(|said| !said.is_empty()).unwrap_or_default();
        return Some(Order::Failed(format!("{} does not run.\n{said}", pod.id())));
    }
    let record = data(state, deployment.annotation(ACME_ACCOUNT)?, &format!("order.{host}")).unwrap_or_default();
    let record = String::from_utf8_lossy(&record);
    let failure = record.split_once('\n').filter(|(head, said)| {
        head.split(' ').next() == deployment.annotation(ACME_SETTINGS) && !said.trim().is_empty()
    });
    Some(failure.map_or(Order::Quiet, |(_, said)| Order::Failed(said.into())))
}
