//! Every kind of key, trust files and the agent, held to OpenSSH's own programs.

use std::process::{Child, Stdio};

use proofmark::internals::trust::{Purpose, SignatureError, signer_of};
use proofmark::{SigningKey, Trust};
use sha2::{Digest, Sha256};
use ssh_key::public::{KeyData, SkEcdsaSha2NistP256, SkEd25519};
use ssh_key::{Algorithm, EcdsaCurve, HashAlg, LineEnding, PrivateKey, Signature, SshSig};

use crate::support::KEY;
use crate::support::captures::Capture;
use crate::support::home::{Home, Ran};

const P256: Algorithm = Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 };

/// A public line and a signature, as a FIDO device makes them (OpenSSH's PROTOCOL.u2f).
fn by_security_key(inner: Algorithm, namespace: &str, message: &[u8]) -> (String, String) {
    let private = PrivateKey::random(&mut rand::rng(), inner).unwrap();
    let key: KeyData = match private.public_key().key_data() {
        KeyData::Ed25519(key) => SkEd25519::new(*key, "ssh:").into(),
        KeyData::Ecdsa(ssh_key::public::EcdsaPublicKey::NistP256(point)) => {
            SkEcdsaSha2NistP256::new(*point, "ssh:").into()
        }
        _ => unreachable!(),
    };
    let flags_and_counter = [1, 0, 0, 0, 7];
    let signed = SshSig::signed_data(namespace, HashAlg::Sha512, message).unwrap();
    let wrapped = [&Sha256::digest("ssh:")[..], &flags_and_counter, &Sha256::digest(signed)].concat();
    let plain: Signature = ed25519_dalek::Signer::sign(&private, &wrapped);
    let signature = Signature::new(key.algorithm(), [plain.as_bytes(), &flags_and_counter].concat()).unwrap();
    let armoured = SshSig::new(key.clone(), namespace, HashAlg::Sha512, signature).unwrap();
    (ssh_key::PublicKey::from(key).to_openssh().unwrap(), armoured.to_pem(LineEnding::LF).unwrap())
}

#[test]
fn a_security_key_signs_decisions_and_lists_but_seals_no_bundle() {
    for inner in [Algorithm::Ed25519, P256] {
        for purpose in [Purpose::Approval, Purpose::File] {
            let (line, signature) = by_security_key(inner.clone(), purpose.namespace(), b"message");
            let (key, trust) =
                (signer_of(&signature, purpose, b"message").unwrap(), Trust::parse(&format!("ann {line}")));
            assert_eq!(trust.unwrap().name_of(key, purpose, jiff::Timestamp::now()), Ok("ann"));
            assert_eq!(signer_of(&signature, purpose, b"massage"), Err(SignatureError::Invalid));
        }
        let (_, seal) = by_security_key(inner, "proofmark-seal", b"message");
        assert!(matches!(signer_of(&seal, Purpose::Seal, b"message"), Err(SignatureError::OtherAlgorithm(_))));
    }
}

#[test]
fn an_ecdsa_key_file_signs_a_decision_but_seals_no_bundle() {
    let text = PrivateKey::random(&mut rand::rng(), P256).unwrap().to_openssh(LineEnding::LF).unwrap();
    let key = SigningKey::from_openssh(&text, || unreachable!()).unwrap();
    let signature = key.sign(Purpose::Approval, b"message").unwrap();
    assert_eq!(signer_of(&signature, Purpose::Approval, b"message"), Ok(key.public()));
    assert!(key.sign(Purpose::Seal, b"message").unwrap_err().message.contains("only Ed25519"));
}

/// A shell that may use the agent of this home.
fn sh(home: &Home, script: &str) -> Ran {
    Ran::of(home.shell_command(script).env("SSH_AUTH_SOCK", home.path("agent")))
}

fn with_folder() -> Home {
    let home = Home::new();
    home.write("set/a.jsonl", Capture::load("write-approved").bundle());
    home
}

const KINDS: [&str; 5] = ["ed25519", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "rsa -b 2048"];

const THEIR_VERIFY: &str = "ssh-keygen -Y verify -f signers -I team -n file -s set/SHA256SUMS.sig < set/SHA256SUMS";

fn make_key(home: &Home, kind: &str) {
    sh(home, &format!("ssh-keygen -q -t {kind} -N '' -f key; echo team $(cat key.pub) > signers")).exits(0);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn lists_signed_with_each_kind_of_key_verify_both_ways() {
    for kind in KINDS {
        let home = with_folder();
        make_key(&home, kind);
        let fingerprint = sh(&home, "ssh-keygen -lf key.pub | cut -d' ' -f2").stdout;
        sh(&home, &format!("proofmark seal set --private --key key; {THEIR_VERIFY}")).exits(0);
        sh(&home, "rm set/SHA256SUMS.sig; ssh-keygen -Y sign -f key -n file set/SHA256SUMS").exits(0);
        sh(&home, "proofmark verify set --trust signers").exits(0).says(fingerprint.trim());
        sh(&home, "echo '# more' >> set/SHA256SUMS; proofmark verify set --trust signers")
            .exits(1)
            .says("list-altered");
    }
    let home = with_folder();
    make_key(&home, "rsa -b 1024");
    sh(&home, "proofmark seal set --private --key key").exits(2).says("an RSA key of 1024 bits");
    sh(&home, "proofmark seal set --private; rm set/*.sig; ssh-keygen -Y sign -f key -n file set/SHA256SUMS").exits(0);
    sh(&home, "proofmark verify set").exits(3).says("list-unsigned").says("1024 bits");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn ssh_keygen_agrees_on_a_security_keys_signature() {
    for inner in [Algorithm::Ed25519, P256] {
        let home = with_folder();
        sh(&home, "proofmark seal set --private").exits(0);
        let (line, signature) = by_security_key(inner, "file", &home.read("set/SHA256SUMS"));
        home.write("signers", format!("team {line}\n"));
        home.write("set/SHA256SUMS.sig", signature);
        sh(&home, &format!("{THEIR_VERIFY}; proofmark verify set --trust signers")).exits(0).says("-SK key");
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn ssh_keygen_agrees_on_each_trust_file() {
    let home = Home::new();
    home.write("set/SHA256SUMS", "message");
    home.write("set/SHA256SUMS.sig", KEY.sign(Purpose::File, b"message").unwrap());
    let files = [
        ("team KEY", true),
        ("ann,te?m KEY a comment", true),
        ("*,!ann KEY", true),
        ("\"team\" KEY", true),
        ("!team KEY", false),
        ("team,!t* KEY", false),
        ("team cert-authority KEY", false),
        ("team cert-authority KEY\nteam KEY", true),
        ("team verify-required KEY", false),
        ("team verify-required KEY\nnonsense\nteam ssh-rsa AAAA\nteam KEY", true),
        ("team namespaces=\"git,f*\" KEY", true),
        ("team namespaces=\"*,!file\" KEY", false),
        ("team namespaces=\"FILE\" KEY", false),
        ("team namespaces=\"git\" KEY\nteam NAMESPACES=\"file\" KEY", true),
        ("team valid-before=\"20990101UTC\",valid-after=\"202001011200z\" KEY", true),
        ("team valid-before=\"20200101\" KEY", false),
        ("team valid-after=\"20990101000000Z\" KEY", false),
        ("team valid-before=\"2099\" KEY", false),
    ];
    for (file, is_trusted) in files {
        let text = file.replace("KEY", &KEY.public_line().unwrap()) + "\n";
        home.write("signers", &text);
        let ours = Trust::parse(&text)
            .is_ok_and(|trust| trust.name_of(KEY.public(), Purpose::File, jiff::Timestamp::now()).is_ok());
        assert_eq!([ours, sh(&home, THEIR_VERIFY).code == 0], [is_trusted; 2], "{file}");
    }
}

/// An agent of the test's own, at the socket that [`sh`] names.
struct Agent(Child);

impl Agent {
    fn start(home: &Home) -> Self {
        let socket = home.path("agent");
        let mut command = home.program("ssh-agent", &["-D", "-a", socket.to_str().unwrap()]);
        let mut agent = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        // It prints its address once it listens.
        std::io::Read::read_exact(agent.0.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        agent
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

#[test]
#[ignore = "needs ssh-keygen, ssh-agent and ssh-add"]
fn a_public_key_signs_through_the_agent() {
    const SEAL: &str = "proofmark seal set --private --force --key key.pub";
    for kind in KINDS {
        let home = with_folder();
        make_key(&home, kind);
        sh(&home, SEAL).exits(2).says("cannot reach ssh-agent");
        let _agent = Agent::start(&home);
        sh(&home, SEAL).exits(2).says("does not hold this key");
        // The agent has nobody to ask for the confirmation that -c demands.
        sh(&home, &format!("ssh-add -c key; {SEAL}")).exits(2).says("refused to sign");
        assert_eq!(home.list("set"), ["a.jsonl"]);
        sh(&home, &format!("ssh-add key; rm key; {SEAL}; {THEIR_VERIFY}; proofmark verify set --trust signers"))
            .exits(0);

        let capture = Capture::load("write-approved");
        let server = capture.routes.serve();
        let record = format!("proofmark record {} --server {} --key key.pub -o b.jsonl", capture.session, server.url());
        let ran =
            sh(&home, &format!("{record}; proofmark verify b.jsonl --trust key.pub --attest a.json --key key.pub"));
        if kind == "ed25519" {
            ran.exits(0).says("Attested")
        } else {
            ran.exits(2).says("only Ed25519")
        };
    }
}
