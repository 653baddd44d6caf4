//! Just enough HTTP to put a made-up server on a loopback port.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Mutex, PoisonError};

const LONGEST_BODY: u64 = 1 << 20;

/// Gives the status and the JSON body for a method, a path and a body.
pub trait Respond: FnMut(&str, &str, &[u8]) -> (u16, String) + Send {}
impl<F: FnMut(&str, &str, &[u8]) -> (u16, String) + Send> Respond for F {}

/// Serves on a free port, and gives the address.
pub fn start(respond: impl Respond + 'static) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || serve(&listener, respond));
    Ok(address)
}

/// Serves until the process ends.
pub fn serve(listener: &TcpListener, respond: impl Respond) {
    let respond = Mutex::new(respond);
    std::thread::scope(|scope| {
        for stream in listener.incoming().flatten() {
            let respond = &respond;
            scope.spawn(move || while exchange(&stream, respond).is_ok() {});
        }
    });
}

/// Answers one request. An error ends the connection.
fn exchange(mut stream: &TcpStream, respond: &Mutex<impl Respond>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = Vec::new();
    reader.take(LONGEST_BODY.min(length.unwrap_or(0))).read_to_end(&mut body)?;

    let (status, reply) = respond.lock().unwrap_or_else(PoisonError::into_inner)(method, path, &body);
    let length = reply.len();
    stream.write_all(
        format!("HTTP/1.1 {status} \r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{reply}")
            .as_bytes(),
    )
}
