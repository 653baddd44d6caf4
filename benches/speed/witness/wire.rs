//! An MCP server and a client that do as little as they can, so that what is measured is the proxy between them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use serde_json::json;

/// What every result holds, and the client looks for.
const STORED: &str = "the stock is stored";

/// One side of an HTTP/1.1 connection.
struct Wire {
    stream: BufReader<TcpStream>,
    /// The lines of the last message, before its body.
    head: Vec<String>,
    body: Vec<u8>,
}

impl Wire {
    fn new(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        Self { stream: BufReader::new(stream), head: Vec::new(), body: Vec::new() }
    }

    fn send(&mut self, start: &str, body: &str) -> io::Result<()> {
        let message =
            format!("{start}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        self.stream.get_ref().write_all(message.as_bytes())
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        if self.stream.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        line.truncate(line.trim_end().len());
        Ok(line)
    }

    fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.head.iter().filter_map(|line| line.split_once(':'));
        fields.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    fn receive(&mut self) -> io::Result<()> {
        self.head.clear();
        self.body.clear();
        while let Some(line) = Some(self.line()?).filter(|line| !line.is_empty()) {
            self.head.push(line);
        }
        if self.header("transfer-encoding").is_none() {
            return self.read_body(self.header("content-length").map_or(0, |length| length.parse().unwrap()));
        }
        loop {
            let length = u64::from_str_radix(&self.line()?, 16).unwrap();
            self.read_body(length)?;
            self.line()?;
            if length == 0 {
                return Ok(());
            }
        }
    }

    fn read_body(&mut self, length: u64) -> io::Result<()> {
        self.stream.by_ref().take(length).read_to_end(&mut self.body).map(drop)
    }
}

/// Serves the tools `set_stock` and `get_stock` on loopback, until the process ends.
pub fn serve() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let converse = |stream| drop(std::thread::spawn(|| answer_all(Wire::new(stream))));
    std::thread::spawn(move || listener.incoming().flatten().for_each(converse));
    address
}

fn answer_all(mut wire: Wire) -> io::Result<()> {
    #[derive(serde::Deserialize)]
    struct Request<'r> {
        #[serde(borrow)]
        id: Option<&'r serde_json::value::RawValue>,
        method: String,
    }
    let tool =
        |name, reads| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": reads}});
    let about = json!({"name": "stock", "version": "1"});
    let initialized =
        json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}).to_string();
    let tools = json!({"tools": [tool("set_stock", false), tool("get_stock", true)]}).to_string();
    let called = json!({"content": [{"type": "text", "text": STORED}]}).to_string();
    loop {
        wire.receive()?;
        let (start, body) = match serde_json::from_slice(&wire.body) {
            Ok(Request { id: Some(id), method }) => {
                let result = match &*method {
                    "initialize" => &initialized,
                    "tools/list" => &tools,
                    "tools/call" => &called,
                    _ => "{}",
                };
                ("HTTP/1.1 200 OK", format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#))
            }
            Ok(_) => ("HTTP/1.1 202 Accepted", String::new()),
            Err(_) => ("HTTP/1.1 405 Method Not Allowed", String::new()),
        };
        wire.send(start, &body)?;
    }
}

/// One connection with an MCP session of its own.
pub struct Client {
    wire: Wire,
    start: String,
}

impl Client {
    pub fn connect(address: SocketAddr, path: &str) -> Self {
        let start = format!("POST {path} HTTP/1.1\r\nhost: {address}\r\naccept: application/json, text/event-stream");
        let mut client = Self { wire: Wire::new(TcpStream::connect(address).unwrap()), start };
        let about = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "load", "version": "1"}});
        client.exchange(&json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": about}).to_string());
        client.start.extend(client.wire.header("mcp-session-id").map(|id| format!("\r\nmcp-session-id: {id}")));
        client.start.push_str("\r\nmcp-protocol-version: 2025-11-25");
        client.exchange(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        client.exchange(r#"{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{}}"#);
        client
    }

    /// Anything but the server's result is no measurement.
    pub fn call(&mut self, tool: &str, number: usize) {
        let params = format!(r#"{{"name":"{tool}","arguments":{{"sku":"bolt","quantity":{number}}}}}"#);
        self.exchange(&format!(r#"{{"jsonrpc":"2.0","id":{},"method":"tools/call","params":{params}}}"#, number + 2));
        let reply = String::from_utf8_lossy(&self.wire.body);
        assert!(reply.contains(STORED), "{:?} {reply}", self.wire.head);
    }

    fn exchange(&mut self, body: &str) {
        self.wire.send(&self.start, body).and_then(|()| self.wire.receive()).unwrap();
    }
}
