//! The witness beside nginx as a plain proxy and the `mcp-proxy` crate, each where it is on the `PATH`.
//!
//! `CALLS` sets the length of the long run, which is a million calls by default.

mod wire;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use wire::Client;

use crate::measure::{Row, table};
use crate::tables::{Bench, PROOFMARK};

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(1);
const CONNECTIONS: usize = 8;

/// A proxy's process. It is stopped when dropped.
struct Process(Child);

impl Process {
    /// `None` if the program is not installed.
    fn start(program: &str, arguments: &str, address: SocketAddr) -> Option<Self> {
        let output = std::fs::File::create(format!("{}.log", address.port())).unwrap();
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        let mut process = Self(command.spawn().inspect_err(|error| eprintln!("{program} is left out: {error}")).ok()?);
        while TcpStream::connect(address).is_err() {
            assert!(process.0.try_wait().unwrap().is_none(), "{program} ended: see {}.log", address.port());
            std::thread::sleep(Duration::from_millis(20));
        }
        Some(process)
    }

    fn peak_mebibytes(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(kill_process(Pid::from_child(&self.0), Signal::TERM).map(|()| self.0.wait()));
    }
}

/// One way to call the tool.
struct Route {
    label: &'static str,
    address: SocketAddr,
    path: &'static str,
    tool: &'static str,
}

impl Route {
    /// Calls a second, and each call's seconds in rising order. Each connection goes on until `is_done` says so.
    fn load(&self, connections: usize, is_done: impl Fn(usize, Duration) -> bool + Sync) -> (f64, Vec<f64>) {
        let clients: Vec<_> = (0..connections).map(|_| Client::connect(self.address, self.path)).collect();
        let start = Instant::now();
        let run = |mut client: Client| {
            let mut times = Vec::new();
            while !is_done(times.len(), start.elapsed()) {
                let sent = Instant::now();
                client.call(self.tool, times.len());
                times.push(sent.elapsed().as_secs_f64());
            }
            times
        };
        let mut times: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = clients.into_iter().map(|client| scope.spawn(|| run(client))).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        let rate = times.len() as f64 / start.elapsed().as_secs_f64();
        times.sort_by(f64::total_cmp);
        (rate, times)
    }

    /// Median and 99th percentile in ms, calls a second on one connection, and on several.
    fn round(&self) -> [f64; 4] {
        let [(alone, times), (together, _)] = [1, CONNECTIONS].map(|count| self.load(count, |_, time| time >= ROUND));
        [times[times.len() / 2] * 1e3, times[times.len() * 99 / 100] * 1e3, alone, together]
    }
}

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

fn start_witness(upstream: SocketAddr, folder: &str) -> (Process, Route) {
    let address = free_address();
    let arguments = format!("witness --to stock=http://{upstream}/mcp -o {folder} --key key --listen {address}");
    let route = Route { label: "`proofmark witness`, writes", address, path: "/stock", tool: "set_stock" };
    (Process::start(PROOFMARK, &arguments, address).unwrap(), route)
}

fn start_nginx(upstream: SocketAddr) -> Option<(Process, Route)> {
    let address = free_address();
    let scratch =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path temp;")).concat();
    let config = format!(
        r#"daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{
            {scratch} access_log access.log; keepalive_requests 100000000;
            upstream mcp {{ server {upstream}; keepalive 32; keepalive_requests 100000000; }}
            server {{
                listen {address};
                location / {{ proxy_pass http://mcp; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off; }}
            }}
        }}"#
    );
    std::fs::write("nginx.conf", config).unwrap();
    let route = Route { label: "nginx", address, path: "/mcp", tool: "set_stock" };
    Some((Process::start("nginx", "-p . -c nginx.conf", address)?, route))
}

fn start_peer(upstream: SocketAddr) -> Option<(Process, Route)> {
    let address = free_address();
    let config = format!(
        r#"proxy = {{ name = "peer", listen = {{ host = "127.0.0.1", port = {} }} }}
        backends = [{{ name = "stock", transport = "http", url = "http://{upstream}/mcp" }}]
        observability = {{ audit = true, json_logs = true, log_level = "info,mcp::audit=info" }}"#,
        address.port()
    );
    std::fs::write("peer.toml", config).unwrap();
    let route = Route { label: "`mcp-proxy`, auditing", address, path: "/", tool: "stock/set_stock" };
    Some((Process::start("mcp-proxy", "--config peer.toml", address)?, route))
}

pub fn witness(_: &Bench) {
    let upstream = wire::serve();
    side_by_side(upstream);
    long_run(upstream);
}

fn side_by_side(upstream: SocketAddr) {
    let started = [Some(start_witness(upstream, "rounds")), start_peer(upstream), start_nginx(upstream)];
    let (_processes, mut routes): (Vec<_>, Vec<_>) = started.into_iter().flatten().unzip();
    routes.insert(1, Route { label: "`proofmark witness`, reads", tool: "get_stock", ..routes[0] });
    routes.push(Route { label: "No proxy", address: upstream, path: "/mcp", tool: "set_stock" });

    let rounds: Vec<Vec<_>> = (0..ROUNDS).map(|_| routes.iter().map(Route::round).collect()).collect();
    let median = |route: usize, figure: usize| crate::measure::median(rounds.iter().map(|round| round[route][figure]));
    println!("\n### Calls through a proxy\n");
    println!(
        "| Proxy | p50 ms | p99 ms | Calls/s, 1 connection | {CONNECTIONS} connections | Ratio |\n|---|--:|--:|--:|--:|--:|"
    );
    for (index, route) in routes.iter().enumerate() {
        let [p50, p99, alone, together] = [0, 1, 2, 3].map(|figure| median(index, figure));
        let ratio = together / median(0, 3);
        println!("| {} | {p50:.3} | {p99:.3} | {alone:.0} | {together:.0} | {ratio:.2} |", route.label);
    }
}

fn long_run(upstream: SocketAddr) {
    let calls = std::env::var("CALLS").map_or(1_000_000, |calls| calls.parse().unwrap());
    let (process, route) = start_witness(upstream, "long");
    let (rate, times) = route.load(CONNECTIONS, |done, _| done >= calls / CONNECTIONS);
    let peak = process.peak_mebibytes();
    drop(process);
    let sizes: Vec<_> =
        std::fs::read_dir("long").unwrap().map(|file| file.unwrap().metadata().unwrap().len()).collect();
    let (bytes, segments) =
        (sizes.iter().sum::<u64>() / times.len() as u64, sizes.iter().filter(|size| **size > 0).count());
    let title = format!(
        "{} writes at {rate:.0} a second: peak {peak:.0} MiB, {bytes} bytes a call, {segments} segments",
        times.len()
    );
    table(&title, 1, &[Row::new("`verify`, of that log", PROOFMARK, "verify long --trust key.pub")]);
}
