//! The certificates by which the caller trusts authorities.

use std::path::Path;
use std::time::Duration;

use der::Decode;
use der::asn1::ObjectIdentifier;
use der::oid::db::rfc5280::ID_KP_TIME_STAMPING;
use jiff::Timestamp;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use webpki::{EndEntityCert, KeyUsage};
use x509_cert::Certificate;
use x509_cert::ext::pkix::ExtendedKeyUsage;

use super::algorithms::Algorithm;
use super::token::{StampSigner, StampToken};
use super::{Stamp, StampError};
use crate::error::{Error, Result};
use crate::files;

static TIME_STAMPING: ObjectIdentifier = ID_KP_TIME_STAMPING;

/// Roots, intermediates or authorities' own certificates. Each is trusted by itself.
#[derive(Debug, Clone)]
pub struct Roots(Vec<CertificateDer<'static>>);

impl Roots {
    /// Reads a file of certificates.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&files::read(path)?).map_err(|error| error.within(path.display()))
    }

    /// Reads certificates in PEM, or one in DER.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if Certificate::from_der(bytes).is_ok() {
            return Ok(Self(vec![bytes.to_vec().into()]));
        }
        let text = files::text_of(bytes).unwrap_or_default();
        let text: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
        match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if !certificates.is_empty() => Ok(Self(certificates)),
            _ => Err(Error::new("it is not a file of X.509 certificates")
                .hint("give the authority's root certificate, in PEM or DER")),
        }
    }

    /// When an authority that these certificates vouch for saw `data`, by the token in `reply`.
    pub fn check(&self, reply: &[u8], data: &[u8]) -> Result<Stamp, StampError> {
        let token = StampToken::parse(reply)?;
        let signer = token.signer(data, self.0.iter().map(AsRef::as_ref))?;
        let authority = signer.certificate.tbs_certificate().subject().to_string();
        match self.vouch(&signer, &token) {
            Ok(()) => Ok(Stamp { time: token.claim.time, authority }),
            Err(why) => Err(StampError::Untrusted { authority, why }),
        }
    }

    /// Certificates are judged at the token's time, so that a token outlives them.
    fn vouch(&self, signer: &StampSigner<'_>, token: &StampToken<'_>) -> Result<(), String> {
        let own = signer.certificate.tbs_certificate();
        // RFC 3161, section 2.3. Without this, anyone with a web server's certificate could stamp.
        if !matches!(own.get_extension(), Ok(Some((true, ExtendedKeyUsage(uses)))) if uses == [TIME_STAMPING]) {
            return Err("is not for time stamping alone".to_owned());
        }
        let time = since_1970(token.claim.time);
        let (start, end) = (own.validity().not_before.to_unix_duration(), own.validity().not_after.to_unix_duration());
        if time < start || time > end {
            return Err(format!("was not valid at {}", token.claim.time));
        }
        if self.0.iter().any(|trusted| trusted.as_ref() == signer.bytes) {
            return Ok(());
        }
        self.find_chain(signer.bytes.into(), &token.certificates, time).map_err(|error| match error {
            webpki::Error::UnknownIssuer => "leads to none of those that you trust".to_owned(),
            other => format!("has no sound chain to one that you trust ({other})"),
        })
    }

    fn find_chain(&self, leaf: CertificateDer<'_>, others: &[&[u8]], time: Duration) -> Result<(), webpki::Error> {
        let anchors: Vec<_> = self.0.iter().filter_map(|root| webpki::anchor_from_trusted_cert(root).ok()).collect();
        let others: Vec<_> = others.iter().copied().map(CertificateDer::from).collect();
        let algorithms: Vec<_> = Algorithm::all().collect();
        let algorithms: Vec<_> = algorithms.iter().map(|own| own as &dyn SignatureVerificationAlgorithm).collect();
        let (time, usage) = (UnixTime::since_unix_epoch(time), KeyUsage::required_if_present(TIME_STAMPING.as_bytes()));
        EndEntityCert::try_from(&leaf)?
            .verify_for_usage(&algorithms, &anchors, &others, time, usage, None, None)
            .map(drop)
    }
}

/// In whole seconds, as certificates count.
fn since_1970(time: Timestamp) -> Duration {
    Duration::from_secs(time.as_second().try_into().unwrap_or_default())
}
