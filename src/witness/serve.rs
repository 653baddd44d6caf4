//! Accepting connections, and stopping.

use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::time::{sleep, timeout};

use super::http::REQUEST_TIMEOUT;
use super::proxy::Proxy;
use crate::error::{Context, Result};

/// How long a stop waits for calls under way. Container runtimes kill after 10 s.
const STOP_GRACE: Duration = Duration::from_secs(8);

/// Further connections wait their turn.
const CONNECTIONS: usize = 4096;

/// Threads for probes and for asking TrueForge.
const BLOCKING_THREADS: usize = 32;

const POLL: Duration = Duration::from_millis(25);

/// A bare port is on loopback.
pub fn bind(address: &str) -> Result<TcpListener> {
    let address = address.trim();
    let listener = match address.parse::<u16>() {
        Ok(port) => TcpListener::bind(("127.0.0.1", port)),
        Err(_) => TcpListener::bind(address),
    };
    listener
        .context(format_args!("cannot listen on {address}"))
        .map_err(|error| error.hint("give --listen a free HOST:PORT, such as 127.0.0.1:8791"))
}

/// When this returns, every call that was forwarded has had its end put in the log's queue.
pub fn until_stopped(listener: TcpListener, proxy: &Arc<Proxy>, stop: &AtomicBool) -> Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().max_blocking_threads(BLOCKING_THREADS).build().context("cannot start")?;
    let served = runtime.block_on(async {
        let listener = listener.set_nonblocking(true).and_then(|()| tokio::net::TcpListener::from_std(listener));
        let (listener, connections) = (listener.context("cannot listen")?, GracefulShutdown::new());
        tokio::select! {
            never = accept(listener, proxy, &connections) => match never {},
            () = until(|| stop.load(Ordering::Relaxed)) => proxy.stopping.send_replace(true),
        };
        let drained = async {
            connections.shutdown().await;
            // A call goes on after its caller has left.
            until(|| Arc::strong_count(proxy) == 1).await;
        };
        drop(timeout(STOP_GRACE, drained).await);
        Ok(())
    });
    // This drops the calls that are left, each of which logs that it had no answer.
    runtime.shutdown_background();
    served
}

async fn until(is_so: impl Fn() -> bool) {
    while !is_so() {
        sleep(POLL).await;
    }
}

async fn accept(listener: tokio::net::TcpListener, proxy: &Arc<Proxy>, connections: &GracefulShutdown) -> Infallible {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT).max_buf_size(64 << 10);
    loop {
        until(|| connections.count() < CONNECTIONS).await;
        match listener.accept().await {
            Ok((stream, _)) => {
                // Without this it is only slower.
                drop(stream.set_nodelay(true));
                let proxy = proxy.clone();
                let service = service_fn(move |request| proxy.clone().handle(request));
                tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service)));
            }
            Err(error) => {
                proxy.operator.warn("accept", format_args!("cannot accept a connection: {error}"));
                sleep(POLL).await;
            }
        }
    }
}
