//! Just enough HTTP to put an inventory on a loopback port.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Mutex, PoisonError};

use crate::inventory::Inventory;

const LONGEST_BODY: u64 = 1 << 20;

/// Serves until the process ends.
pub fn serve(listener: &TcpListener, inventory: Inventory) {
    let inventory = Mutex::new(inventory);
    std::thread::scope(|scope| {
        for stream in listener.incoming().flatten() {
            let inventory = &inventory;
            scope.spawn(move || while exchange(&stream, inventory).is_ok() {});
        }
    });
}

/// Answers one request. An error ends the connection.
fn exchange(mut stream: &TcpStream, inventory: &Mutex<Inventory>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = Vec::new();
    reader.take(LONGEST_BODY.min(length.unwrap_or(0))).read_to_end(&mut body)?;

    let (status, reply) = inventory.lock().unwrap_or_else(PoisonError::into_inner).respond(method, path, &body);
    let length = reply.len();
    stream.write_all(
        format!("HTTP/1.1 {status} \r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{reply}")
            .as_bytes(),
    )
}
