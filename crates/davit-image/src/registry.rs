//! One registry. Its replies are bounded in size and time, and checked against their digests.
//!
//! `oci-client` logs in and streams blobs. It would read a manifest of any size into memory, so those are fetched here.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use davit_document::{Node, Text};
use futures::StreamExt;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol, SizedStream};
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation, manifest};
use reqwest::{Method, Response, StatusCode, header};
use tokio::runtime::Handle;

use crate::cache::{self, digest_of};
use crate::lock::is_digest;
use crate::{Error, login};

/// For a manifest or a configuration. The distribution specification allows a registry to refuse larger manifests.
const DOCUMENT_BYTES: usize = 4 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const LAYER_TIMEOUT: Duration = Duration::from_secs(900);
const TAG_PAGES: usize = 200;
const ATTEMPTS: u32 = 4;
/// A registry that asks for a longer pause has cut the user off for now.
const LONGEST_PAUSE: u64 = 15;
const MANIFEST_TYPES: [&str; 4] = [
    manifest::OCI_IMAGE_INDEX_MEDIA_TYPE,
    manifest::IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    manifest::OCI_IMAGE_MEDIA_TYPE,
    manifest::IMAGE_MANIFEST_MEDIA_TYPE,
];

pub(crate) struct Registry {
    runtime: Handle,
    oci: Client,
    http: reqwest::Client,
    scheme: &'static str,
    login: RegistryAuth,
}

/// One repository, with its token.
pub(crate) struct Repository<'a> {
    registry: &'a Registry,
    reference: Reference,
    token: Option<String>,
}

impl Registry {
    /// `is_plain` is None where the name does not say whether it has TLS.
    pub(crate) fn new(runtime: &Handle, host: &str, is_plain: Option<bool>) -> Result<Self, Error> {
        // This fails only if it has been done before.
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds without CMake on every platform"
        )]
        drop(rustls::crypto::ring::default_provider().install_default());
        let certificates = login::certificates(host);
        let own = certificates.iter().filter_map(|pem| reqwest::Certificate::from_pem_bundle(pem).ok()).flatten();
        let builder = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT);
        let http = builder.tls_certs_merge(own).build()?;
        // As for Docker, a registry on this machine may do without TLS.
        let is_local =
            matches!(host.rsplit_once(':').map_or(host, |(name, _)| name), "localhost" | "127.0.0.1" | "[::1]");
        let answers_plainly = || {
            let answer = runtime.block_on(async { http.get(format!("http://{host}/v2/")).send().await });
            answer.is_ok_and(|answer| answer.status() != StatusCode::BAD_REQUEST)
        };
        let is_plain = is_plain.unwrap_or_else(|| is_local && answers_plainly());
        let oci = Client::try_from(ClientConfig {
            protocol: if is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
            extra_root_certificates: certificates
                .into_iter()
                .map(|data| Certificate { encoding: CertificateEncoding::Pem, data })
                .collect(),
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(REQUEST_TIMEOUT),
            ..ClientConfig::default()
        })?;
        let login =
            login::find(host).map_or(RegistryAuth::Anonymous, |(user, password)| RegistryAuth::Basic(user, password));
        Ok(Registry { runtime: runtime.clone(), oci, http, scheme: if is_plain { "http" } else { "https" }, login })
    }

    pub(crate) fn open(&self, reference: Reference) -> Result<Repository<'_>, Error> {
        let token = self.within_time(self.oci.auth(&reference, &self.login, RegistryOperation::Pull))??;
        Ok(Repository { registry: self, reference, token })
    }

    fn within_time<T>(&self, request: impl Future<Output = T>) -> Result<T, Error> {
        self.runtime
            .block_on(async { tokio::time::timeout(REQUEST_TIMEOUT, request).await })
            .map_err(|_| Error::Reply("takes too long"))
    }
}

impl Repository<'_> {
    /// What a tag stands for now. Docker Hub does not count such a request as a pull.
    pub(crate) fn digest(&self, tag: &str) -> Result<Text, Error> {
        let answer = self.ask_for_manifest(Method::HEAD, tag)?;
        let named = answer.headers().get("docker-content-digest").and_then(|digest| digest.to_str().ok());
        match named.filter(|digest| is_digest(digest)) {
            Some(digest) => Ok(digest.into()),
            None => Ok(digest_of(&self.read(self.ask_for_manifest(Method::GET, tag)?)?)),
        }
    }

    pub(crate) fn tags(&self) -> Result<Vec<Text>, Error> {
        let (mut tags, mut query) = (Vec::new(), "n=1000".to_owned());
        for _ in 0..TAG_PAGES {
            let answer = self.ask(Method::GET, &format!("tags/list?{query}"))?;
            // Only the query of the link is taken, so that the login goes to no other address.
            let link = answer.headers().get(header::LINK).and_then(|link| link.to_str().ok());
            let next = link.and_then(|link| Some(link.split_once('?')?.1.split_once('>')?.0.to_owned()));
            let page: Node = serde_json::from_slice(&self.read(answer)?).map_err(|_| Error::Reply("is not JSON"))?;
            tags.extend(page.get("tags").items().iter().map(|tag| tag.text().into()));
            match next {
                Some(next) => query = next,
                None => return Ok(tags),
            }
        }
        Err(Error::Reply("has too many tags"))
    }

    pub(crate) fn manifest(&self, digest: &str) -> Result<Vec<u8>, Error> {
        cached(digest, || self.read(self.ask_for_manifest(Method::GET, digest)?))
    }

    pub(crate) fn config(&self, digest: &str) -> Result<Vec<u8>, Error> {
        cached(digest, || {
            let mut bytes = Vec::new();
            self.stream(digest, DOCUMENT_BYTES as u64, REQUEST_TIMEOUT)?.read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    }

    /// Its digest is checked at its end, so read all of it.
    pub(crate) fn layer(&self, digest: &str, size: u64) -> Result<impl Read, Error> {
        self.stream(digest, size, LAYER_TIMEOUT)
    }

    fn stream(&self, digest: &str, room: u64, time: Duration) -> Result<Blob<'_>, Error> {
        if !is_digest(digest) {
            return Err(Error::Reply("has a digest that is not SHA-256"));
        }
        let stream = self.registry.within_time(self.registry.oci.pull_blob_stream(&self.reference, digest))??;
        Ok(Blob {
            registry: self.registry,
            stream,
            piece: io::Cursor::default(),
            room,
            deadline: Instant::now() + time,
        })
    }

    fn ask_for_manifest(&self, method: Method, name: &str) -> Result<Response, Error> {
        self.ask(method, &format!("manifests/{name}"))
    }

    fn ask(&self, method: Method, path: &str) -> Result<Response, Error> {
        let Registry { runtime, http, scheme, login, .. } = self.registry;
        let url = format!("{scheme}://{}/v2/{}/{path}", self.reference.resolve_registry(), self.reference.repository());
        for attempt in 1.. {
            let request = http.request(method.clone(), &url).header(header::ACCEPT, MANIFEST_TYPES.join(", "));
            let request = match (&self.token, login) {
                (Some(token), _) => request.bearer_auth(token),
                (None, RegistryAuth::Basic(user, password)) => request.basic_auth(user, Some(password)),
                _ => request,
            };
            let answer = runtime.block_on(async { request.send().await })?;
            let asked =
                answer.headers().get(header::RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
            let pause = asked.unwrap_or(u64::from(attempt));
            match answer.status().as_u16() {
                200 => return Ok(answer),
                429 | 500 | 502..=504 if attempt < ATTEMPTS && pause <= LONGEST_PAUSE => {
                    std::thread::sleep(Duration::from_secs(pause))
                }
                status => return Err(of_status(status)),
            }
        }
        Err(Error::RateLimited)
    }

    fn read(&self, mut answer: Response) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        while let Some(piece) = self.registry.runtime.block_on(answer.chunk())? {
            bytes.extend(piece);
            if bytes.len() > DOCUMENT_BYTES {
                return Err(Error::Reply("is too large"));
            }
        }
        Ok(bytes)
    }
}

fn cached(digest: &str, fetch: impl FnOnce() -> Result<Vec<u8>, Error>) -> Result<Vec<u8>, Error> {
    if !is_digest(digest) {
        return Err(Error::Reply("has a digest that is not SHA-256"));
    }
    if let Some(bytes) = cache::read(digest).filter(|bytes| digest_of(bytes) == digest) {
        return Ok(bytes);
    }
    let bytes =
        Some(fetch()?).filter(|bytes| digest_of(bytes) == digest).ok_or(Error::Reply("does not match its digest"))?;
    cache::write(digest, &bytes);
    Ok(bytes)
}

/// A blob as it comes in.
struct Blob<'a> {
    registry: &'a Registry,
    stream: SizedStream,
    piece: io::Cursor<Vec<u8>>,
    /// How many more bytes it may have.
    room: u64,
    deadline: Instant,
}

impl Read for Blob<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.piece.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            } else if Instant::now() > self.deadline {
                return Err(io::Error::other(Error::Reply("takes too long")));
            }
            let Some(piece) = self.registry.within_time(self.stream.next()).map_err(io::Error::other)? else {
                return Ok(0);
            };
            let piece = piece?;
            self.room = self
                .room
                .checked_sub(piece.len() as u64)
                .ok_or_else(|| io::Error::other(Error::Reply("is too large")))?;
            self.piece = io::Cursor::new(piece.into());
        }
    }
}

fn of_status(status: u16) -> Error {
    match status {
        401 | 403 => Error::Denied,
        404 => Error::NotFound,
        429 => Error::RateLimited,
        _ => Error::Connection(format!("the registry answers with the status {status}")),
    }
}

fn root_cause(error: &dyn std::error::Error) -> Error {
    error.source().map_or_else(|| Error::Connection(error.to_string()), root_cause)
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        match error.status() {
            _ if error.is_timeout() => Error::Reply("takes too long"),
            Some(status) => of_status(status.as_u16()),
            None => root_cause(&error),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        root_cause(&error)
    }
}

/// No text of the registry's own is passed on.
impl From<OciDistributionError> for Error {
    fn from(error: OciDistributionError) -> Self {
        match error {
            OciDistributionError::RequestError(error) => error.into(),
            OciDistributionError::AuthenticationFailure(_) | OciDistributionError::UnauthorizedError { .. } => {
                Error::Denied
            }
            OciDistributionError::ServerError { code, .. } => of_status(code),
            OciDistributionError::DigestError(_) => Error::Reply("does not match its digest"),
            _ => Error::Reply("is not what the OCI specification asks for"),
        }
    }
}
