//! The webhooks' certificate, which all replicas share through a Secret and swap without a restart.
//!
//! It is its own authority. The API server trusts the previous, the current and the next one, and the next has been
//! trusted for a whole period before it is served, so no request meets one that is unknown.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_cluster::Writer;
use davit_document::{Map, Node};
use davit_object::Object;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::kinds::{SECRET, WEBHOOKS};
use crate::{Error, NAME};

pub(crate) const SECRET_NAME: &str = "davit-operator-tls";
/// Far longer than two periods, so that a cluster that was off for a while still trusts it.
const VALIDITY: Duration = Duration::from_secs(400 * 86_400);
const CLOCK_SKEW: Duration = Duration::from_secs(3_600);

/// The certificate that is being served.
#[derive(Debug, Default)]
pub(crate) struct Served(RwLock<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for Served {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.get()
    }
}

impl Served {
    pub(crate) fn get(&self) -> Option<Arc<CertifiedKey>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Brings the Secret, the webhook configuration and this process up to date. Without a `period`, only reads.
    pub(crate) async fn refresh(&self, api: &Writer, namespace: &str, period: Option<Duration>) -> Result<(), Error> {
        // In this order, a bundle from a Secret that is out of date meets a conflict.
        let configuration = api.of(WEBHOOKS, "").get(NAME).await?;
        let mut secret = api.of(SECRET, namespace).get(SECRET_NAME).await?;
        if let Some(period) = period {
            let configuration =
                configuration.ok_or_else(|| problem(format!("there is no MutatingWebhookConfiguration `{NAME}`")))?;
            let current = renew(api, namespace, secret, &host(&configuration), period).await?;
            publish(api, &configuration, current.body.dig(&["data", "ca.crt"]).text()).await?;
            secret = Some(current);
        }
        let key = load(&secret.ok_or_else(|| problem(format!("there is no Secret `{SECRET_NAME}` yet")))?)?;
        if self.get().is_none_or(|served| served.cert != key.cert) {
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(key));
            tracing::info!("serving a new certificate");
        }
        Ok(())
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without CMake on every platform")]
pub(crate) fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn problem(cause: impl ToString) -> Error {
    Error::Certificate(cause.to_string())
}

fn field(secret: &Object, key: &str) -> String {
    let bytes = BASE64_STANDARD.decode(secret.body.dig(&["data", key]).text()).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn load(secret: &Object) -> Result<CertifiedKey, Error> {
    let chain = CertificateDer::pem_slice_iter(field(secret, "tls.crt").as_bytes()).collect::<Result<_, _>>();
    // The parser's own message may quote the key.
    let key = PrivateKeyDer::from_pem_slice(field(secret, "tls.key").as_bytes())
        .map_err(|_| problem("`tls.key` does not hold a private key"))?;
    CertifiedKey::from_der(chain.map_err(problem)?, key, &provider()).map_err(problem)
}

/// The name under which the API server calls.
fn host(configuration: &Object) -> String {
    let client = configuration
        .body
        .get("webhooks")
        .items()
        .first()
        .map(|webhook| webhook.get("clientConfig").clone())
        .unwrap_or_default();
    match client.get("url").text().parse::<axum::http::Uri>() {
        Ok(url) => url.host().unwrap_or_default().trim_matches(['[', ']']).into(),
        Err(_) => {
            format!("{}.{}.svc", client.dig(&["service", "name"]).text(), client.dig(&["service", "namespace"]).text())
        }
    }
}

async fn renew(
    api: &Writer,
    namespace: &str,
    secret: Option<Object>,
    host: &str,
    period: Duration,
) -> Result<Object, Error> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let age = |secret: &Object| Some(now.saturating_sub(Duration::from_secs(field(secret, "rotated").parse().ok()?)));
    let usable = secret.as_ref().filter(|secret| {
        field(secret, "host") == host && load(secret).is_ok() && age(secret).is_some_and(|age| age < VALIDITY / 2)
    });
    let (previous, current) = match usable {
        Some(secret) if age(secret) < Some(period) => return Ok(secret.clone()),
        Some(secret) => (field(secret, "tls.crt"), (field(secret, "next.crt"), field(secret, "next.key"))),
        None => (String::new(), issue(host, now)?),
    };
    let next = issue(host, now)?;
    let texts = [
        ("ca.crt", format!("{previous}{}{}", current.0, next.0)),
        ("tls.crt", current.0),
        ("tls.key", current.1),
        ("next.crt", next.0),
        ("next.key", next.1),
        ("host", host.into()),
        ("rotated", now.as_secs().to_string()),
    ];
    let data =
        Map::of("data", texts.into_iter().map(|(key, text)| (key, BASE64_STANDARD.encode(text))).collect::<Map>());
    Ok(match secret {
        Some(secret) => api.of(SECRET, namespace).update(&secret, data).await,
        None => {
            api.of(SECRET, namespace).create(Map::of("name", SECRET_NAME), data.with("type", "kubernetes.io/tls")).await
        }
    }?)
}

/// A certificate and its key.
fn issue(host: &str, now: Duration) -> Result<(String, String), Error> {
    let (key, mut parameters) =
        (rcgen::KeyPair::generate().map_err(problem)?, rcgen::CertificateParams::new([host.into()]).map_err(problem)?);
    // Some verifiers look no further than the first trusted certificate of a name.
    let name = format!("{NAME} {}", davit_object::names::short_hash(key.public_key_pem()));
    parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
    let now = rcgen::date_time_ymd(1970, 1, 1) + now;
    (parameters.not_before, parameters.not_after) = (now - CLOCK_SKEW, now + VALIDITY);
    parameters.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ServerAuth);
    Ok((parameters.self_signed(&key).map_err(problem)?.pem(), key.serialize_pem()))
}

async fn publish(api: &Writer, configuration: &Object, bundle: &str) -> Result<(), Error> {
    let mut webhooks: Node = configuration.body.get("webhooks").clone();
    webhooks.items_mut().iter_mut().for_each(|webhook| webhook.branch("clientConfig").set("caBundle", bundle));
    if webhooks != *configuration.body.get("webhooks") {
        api.of(WEBHOOKS, "").update(configuration, Map::of("webhooks", webhooks)).await?;
    }
    Ok(())
}
