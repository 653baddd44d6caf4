//! A loopback HTTP server that can also misbehave.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use proofmark::{Credentials, Server};

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

type Writing = dyn FnOnce(&mut TcpStream) -> io::Result<()>;

pub enum Response {
    Json(u16, String),
    /// Writes whatever it likes to the connection, which is then closed.
    Raw(Box<Writing>),
}

impl Response {
    /// An error as TrueForge words one.
    pub fn error(status: u16, message: &str) -> Self {
        Self::Json(status, serde_json::json!({"error": {"message": message}}).to_string())
    }

    pub fn bytes(text: impl Into<String>) -> Self {
        let text = text.into();
        Self::Raw(Box::new(move |stream| stream.write_all(text.as_bytes())))
    }
}

/// Fixed replies, by path and query.
#[derive(Debug, Clone, Default)]
pub struct Routes(pub HashMap<String, (u16, String)>);

impl Routes {
    pub fn answer(&self, target: &str) -> Response {
        self.0
            .get(target)
            .map_or_else(|| Response::error(404, "Not found"), |(status, body)| Response::Json(*status, body.clone()))
    }

    pub fn serve(&self) -> Stub {
        let routes = self.clone();
        Stub::start(move |request| routes.answer(&request.target))
    }
}

/// Stops listening when dropped.
pub struct Stub {
    pub address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Stub {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::start_on("127.0.0.1:0", handler)
    }

    pub fn start_on(address: &str, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let stub = Self { address: listener.local_addr().unwrap(), stopped: Arc::default() };
        let (handler, stopped) = (Arc::new(handler), stub.stopped.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst)).flatten() {
                let (handler, stopped) = (handler.clone(), stopped.clone());
                std::thread::spawn(move || converse(stream, &*handler, &stopped));
            }
        });
        stub
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn client(&self) -> Server {
        Server::new(&self.url(), Credentials::default(), Duration::from_secs(60)).unwrap()
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        drop(TcpStream::connect(self.address));
    }
}

fn converse(mut stream: TcpStream, handler: &impl Fn(&Request) -> Response, stopped: &AtomicBool) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    while let Some(request) = read_request(&mut reader)?.filter(|_| !stopped.load(Ordering::SeqCst)) {
        match handler(&request) {
            Response::Json(status, body) => {
                let head = format!(
                    "HTTP/1.1 {status} Status\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                );
                stream.write_all((head + &body).as_bytes())?;
            }
            Response::Raw(write) => return write(&mut stream),
        }
    }
    Ok(())
}

fn read_request(reader: &mut BufReader<TcpStream>) -> io::Result<Option<Request>> {
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some([method, target, _]) =
        head.first().and_then(|line| line.split(' ').collect::<Vec<_>>().first_chunk::<3>().copied())
    else {
        return Ok(None);
    };
    let fields = head[1..].iter().filter_map(|line| line.split_once(':'));
    let headers: HashMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok(Some(Request { method: method.to_owned(), target: target.to_owned(), headers, body }))
}
