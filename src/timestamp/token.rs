//! Reading a token (RFC 3161 section 2.4.2, RFC 5652 section 5), and checking it against itself.
//!
//! ```text
//! TimeStampResp   { { status, … }, ContentInfo }
//! ContentInfo     { signedData, [0] { version, hashes, { tstInfo, [0] TSTInfo }, [0] certificates, …, { SignerInfo } } }
//! SignerInfo      { version, certificate's id, hash, [0] attributes, algorithm, signature, … }
//! TSTInfo         { version, policy, { hash, digest }, serial, time, …, nonce, … }
//! ```
//!
//! The signature covers the attributes, which hold the digest of the `TSTInfo`, which holds that of the data.

use der::asn1::ObjectIdentifier;
use der::oid::db::{rfc5911, rfc5912};
use der::{Decode, Encode};
use jiff::Timestamp;
use x509_cert::Certificate;
use x509_cert::ext::pkix::SubjectKeyIdentifier;

use super::StampError;
use super::algorithms::{Algorithm, Hash};
use super::asn1::{DerValue, FIRST_CHOICE, INTEGER, OCTETS, OID, SECOND_CHOICE, SEQUENCE, SET, TIME};

const TST_INFO: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.1.4");

/// Nothing in it is to be believed until [`StampToken::signer`] has passed, and the signer is trusted.
pub struct StampToken<'a> {
    pub claim: TstInfo<'a>,
    /// The certificates that came with it, which may help to reach a root and are never one.
    pub certificates: Vec<&'a [u8]>,
    signer: SignerInfo<'a>,
}

/// The `TSTInfo`.
pub struct TstInfo<'a> {
    pub time: Timestamp,
    pub nonce: Option<&'a [u8]>,
    whole: &'a [u8],
    hash: ObjectIdentifier,
    digest: &'a [u8],
}

struct SignerInfo<'a> {
    certificate_id: DerValue<'a>,
    hash: ObjectIdentifier,
    attributes: DerValue<'a>,
    algorithm: ObjectIdentifier,
    parameters: Option<DerValue<'a>>,
    signature: &'a [u8],
}

/// The certificate whose key signed a token.
pub struct StampSigner<'a> {
    pub bytes: &'a [u8],
    pub certificate: Certificate,
}

impl<'a> StampToken<'a> {
    /// Reads an authority's whole reply, or the bare token in one.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, StampError> {
        let outer = DerValue::parse(bytes).ok_or(StampError::Malformed)?;
        let token = match outer.children(SEQUENCE).as_deref() {
            Some([first, ..]) if first.of(OID).is_some() => Some(outer),
            Some([status, rest @ ..]) => match status.children(SEQUENCE).and_then(|status| status.first()?.of(INTEGER))
            {
                // Granted, or granted with changes.
                Some([0 | 1]) => rest.first().copied(),
                Some([status]) => return Err(StampError::Refused(*status)),
                _ => None,
            },
            _ => None,
        };
        token.and_then(Self::of).ok_or(StampError::Malformed)
    }

    fn of(content_info: DerValue<'a>) -> Option<Self> {
        let [kind, content] = content_info.exactly(SEQUENCE)?;
        let [signed_data] = content.exactly(FIRST_CHOICE).filter(|_| kind.is(rfc5911::ID_SIGNED_DATA))?;
        let [_, _, content, optional @ .., signers] = &signed_data.children(SEQUENCE)?[..] else { return None };
        let [kind, content] = content.exactly(SEQUENCE)?;
        let [claim] = content.exactly(FIRST_CHOICE).filter(|_| kind.is(TST_INFO))?;
        let certificates = optional.first().and_then(|set| set.children(FIRST_CHOICE)).unwrap_or_default();
        let [signer] = signers.exactly(SET)?;
        Some(Self {
            claim: TstInfo::of(claim.of(OCTETS)?)?,
            certificates: certificates.iter().map(|certificate| certificate.whole).collect(),
            signer: SignerInfo::of(signer)?,
        })
    }

    /// Checks that the token is unaltered and is for `data`. `known` are certificates that it may lack.
    pub fn signer(&self, data: &[u8], known: impl Iterator<Item = &'a [u8]>) -> Result<StampSigner<'a>, StampError> {
        let info = &self.signer;
        let parsed = |bytes| Some(StampSigner { bytes, certificate: Certificate::from_der(bytes).ok()? });
        let mut signers = self.certificates.iter().copied().chain(known).filter_map(parsed);
        let signer = signers.find(|signer| info.names(&signer.certificate)).ok_or(StampError::NoCertificate)?;

        let named = |hash| Hash::named(hash).ok_or(StampError::Unsupported("a hash other than SHA-256, -384 or -512"));
        let (hash, key) = (named(info.hash)?, signer.certificate.tbs_certificate().subject_public_key_info());
        // A sound signature of either sort would not verify, and so would be taken for an altered one.
        if key.algorithm.oid == rfc5912::ID_RSASSA_PSS {
            return Err(StampError::Unsupported("a key that is only for RSA-PSS"));
        }
        if info.algorithm == rfc5912::ID_RSASSA_PSS && info.pss_hashes() != Some([info.hash; 2]) {
            return Err(StampError::Unsupported("RSA-PSS with two different hashes"));
        }
        // The attributes are signed under the tag of a set, in place of their own.
        let signed = [&[SET], info.attributes.whole.get(1..).unwrap_or_default()].concat();
        let is_sound = Algorithm::of(key, info.algorithm, hash)
            .and_then(|algorithm| algorithm.verify(key.subject_public_key.raw_bytes(), &signed, info.signature))
            .ok_or(StampError::Unsupported("a key other than ECDSA, or RSA of 2,048 bits and more"))?;
        let signed_digest = info.attribute(rfc5911::ID_MESSAGE_DIGEST).and_then(|digest| digest.of(OCTETS));
        let signs_claim = info.attribute(rfc5911::ID_CONTENT_TYPE).is_some_and(|kind| kind.is(TST_INFO))
            && signed_digest == Some(&hash.of(self.claim.whole));
        if !is_sound || !signs_claim {
            return Err(StampError::Altered);
        }
        if named(self.claim.hash)?.of(data) != self.claim.digest {
            return Err(StampError::OtherData);
        }
        Ok(signer)
    }
}

impl<'a> TstInfo<'a> {
    fn of(whole: &'a [u8]) -> Option<Self> {
        let [version, _, imprint, _, time, optional @ ..] = &DerValue::parse(whole)?.children(SEQUENCE)?[..] else {
            return None;
        };
        let [hash, digest] = imprint.exactly(SEQUENCE).filter(|_| version.of(INTEGER) == Some(&[1]))?;
        // YYYYMMDDHHMMSS[.fff]Z
        let (date, time) = str::from_utf8(time.of(TIME)?).ok()?.split_at_checked(8)?;
        Some(Self {
            time: format!("{date}T{time}").parse().ok()?,
            nonce: optional.iter().find_map(|field| field.of(INTEGER)),
            whole,
            hash: hash.algorithm()?,
            digest: digest.of(OCTETS)?,
        })
    }
}

impl<'a> SignerInfo<'a> {
    fn of(info: DerValue<'a>) -> Option<Self> {
        let [_, certificate_id, hash, attributes, algorithm, signature, ..] = info.children(SEQUENCE)?[..] else {
            return None;
        };
        let parameters = algorithm.children(SEQUENCE)?.get(1).copied();
        let (hash, algorithm) = (hash.algorithm()?, algorithm.algorithm()?);
        attributes.of(FIRST_CHOICE)?;
        Some(Self { certificate_id, hash, attributes, algorithm, parameters, signature: signature.of(OCTETS)? })
    }

    /// The hashes of the message and of the mask (RFC 4055, section 3.1). `None` if one is left at SHA-1, its default.
    fn pss_hashes(&self) -> Option<[ObjectIdentifier; 2]> {
        let [hash, mask, ..] = self.parameters?.children(SEQUENCE)?[..] else { return None };
        let ([hash], [mask]) = (hash.exactly(FIRST_CHOICE)?, mask.exactly(SECOND_CHOICE)?);
        let [function, mask_hash] = mask.exactly(SEQUENCE)?;
        function.is(rfc5912::ID_MGF_1).then_some([hash.algorithm()?, mask_hash.algorithm()?])
    }

    /// A certificate is named by its issuer and its serial number, or by the id of its key.
    fn names(&self, certificate: &Certificate) -> bool {
        let own = certificate.tbs_certificate();
        match self.certificate_id.exactly(SEQUENCE) {
            Some([issuer, serial]) => {
                own.issuer().to_der().is_ok_and(|own| own == issuer.whole)
                    && own.serial_number().to_der().is_ok_and(|own| own == serial.whole)
            }
            None => matches!(own.get_extension::<SubjectKeyIdentifier>(),
                Ok(Some((_, id))) if id.0.as_bytes() == self.certificate_id.content),
        }
    }

    fn attribute(&self, name: ObjectIdentifier) -> Option<DerValue<'a>> {
        let mut attributes =
            self.attributes.children(FIRST_CHOICE)?.into_iter().filter_map(|own| own.exactly(SEQUENCE));
        let [_, values] = attributes.find(|[own, _]| own.is(name))?;
        values.exactly(SET).map(|[value]| value)
    }
}
