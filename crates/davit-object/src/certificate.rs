//! What a TLS certificate is valid for.

use davit_document::Text;
use x509_parser::extensions::GeneralName;
use x509_parser::pem::Pem;

pub struct Certificate {
    hosts: Vec<Text>,
    /// In Unix time.
    pub start: i64,
    pub end: i64,
}

impl Certificate {
    /// The first one in a PEM text, which is the server's own.
    pub fn read(pem: &[u8]) -> Option<Self> {
        let first = Pem::iter_from_buffer(pem).map_while(Result::ok).find(|block| block.label == "CERTIFICATE")?;
        let certificate = first.parse_x509().ok()?;
        let names = certificate.subject_alternative_name().ok()?.into_iter().flat_map(|own| &own.value.general_names);
        let host =
            |name: &GeneralName| if let GeneralName::DNSName(host) = name { Some(Text::from(*host)) } else { None };
        let validity = certificate.validity();
        Some(Certificate {
            hosts: names.filter_map(host).collect(),
            start: validity.not_before.timestamp(),
            end: validity.not_after.timestamp(),
        })
    }

    pub fn covers(&self, host: &str) -> bool {
        let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}")).unwrap_or_default();
        self.hosts.iter().any(|own| own.eq_ignore_ascii_case(host) || own.eq_ignore_ascii_case(&wildcard))
    }
}
