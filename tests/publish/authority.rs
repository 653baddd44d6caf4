//! `openssl ts` as a time-stamping authority on loopback.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::support::home::{Home, Ran};
use crate::support::http::{Response, Stub};

pub const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

/// A root, an intermediate under it, and the authority's own certificate under that.
const MAKE: &str = r#"
new="openssl req -x509 -nodes -days 2 -newkey $KIND -$HASH -config /dev/null"
$new -subj /CN=Root -keyout root.key -out root.pem -addext basicConstraints=critical,CA:true
$new -subj /CN=Middle -keyout middle.key -out middle.pem -CA root.pem -CAkey root.key -addext basicConstraints=critical,CA:true
$new -subj /CN=Clock -keyout own.key -out own.pem -CA middle.pem -CAkey middle.key -addext extendedKeyUsage=critical,timeStamping
cat > tsa.cnf <<END
[tsa]
default_tsa = own
[own]
serial = serial
signer_cert = own.pem
signer_key = own.key
certs = middle.pem
signer_digest = $HASH
default_policy = 1.2.3.4
digests = sha256, sha512
clock_precision_digits = 3
END
"#;

pub struct Authority {
    pub home: Arc<Home>,
    pub is_down: Arc<AtomicBool>,
    requests: Arc<AtomicUsize>,
    stub: Stub,
}

impl Authority {
    /// `kind` is what `openssl req -newkey` takes.
    pub fn start(kind: &str, hash: &str) -> Self {
        let home = Arc::new(Home::new());
        Ran::of(home.shell_command(MAKE).env("KIND", kind).env("HASH", hash)).exits(0);
        let (is_down, requests) = (Arc::<AtomicBool>::default(), Arc::<AtomicUsize>::default());
        let shared = (Mutex::new(home.clone()), is_down.clone(), requests.clone());
        let stub = Stub::start(move |request| {
            let (home, is_down, requests) = &shared;
            requests.fetch_add(1, Ordering::SeqCst);
            if is_down.load(Ordering::SeqCst) || request.headers["content-type"] != "application/timestamp-query" {
                return Response::error(503, "Down");
            }
            binary(reply(&home.lock().unwrap(), &request.body))
        });
        Self { home, is_down, requests, stub }
    }

    pub fn url(&self) -> String {
        self.stub.url()
    }

    pub fn root(&self) -> String {
        self.home.path("root.pem").display().to_string()
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

pub fn reply(home: &Home, query: &[u8]) -> Vec<u8> {
    home.write("query", query);
    let arguments = ["ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query", "-out", "reply"];
    Ran::of(&mut home.program("openssl", &arguments)).exits(0);
    home.read("reply")
}

pub fn binary(body: Vec<u8>) -> Response {
    let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
    Response::Raw(Box::new(move |stream| stream.write_all(&[head.as_bytes(), &body].concat())))
}
