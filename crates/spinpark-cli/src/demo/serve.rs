//! `spinpark demo --serve`: the service under steady load, for scraping.

use std::future::pending;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::Result;
use spinpark::Tuner;

use super::Args;
use super::adaptive::Catalog;
use super::load::Running;
use crate::text;

const CLIENTS_PER_WORKER: usize = 4;
const REST: Duration = Duration::from_millis(1);

/// Serves until the time is up, or a signal comes.
pub fn run(args: &Args, workers: usize) -> Result<()> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let running = Running::<Catalog>::start(workers)?;
    running.runtime().block_on(async {
        let signal = stop_signal()?;
        let mut builder = Tuner::builder().listen(args.listen);
        if let Some(path) = &args.config {
            builder = builder.config_file(path);
        }
        let tuner = builder.start()?;
        running.start_clients(CLIENTS_PER_WORKER * workers, REST);
        let address = tuner.local_addr().unwrap_or(args.listen);
        text::print(format!("Serving http://{address}/metrics"))?;
        tokio::select! {
            () = signal => {}
            () = time_up(args.seconds) => {}
        }
        Ok(())
    })
}

/// Reads `HOST:PORT`, where the host may be a name.
pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text.to_socket_addrs();
    let addresses = addresses.map_err(|error| format!("{error}; write it like 127.0.0.1:9464"))?;
    let first = addresses.min_by_key(SocketAddr::is_ipv6);
    first.ok_or_else(|| "the host has no address".to_owned())
}

async fn time_up(limit: Option<Duration>) {
    match limit {
        Some(limit) => tokio::time::sleep(limit).await,
        None => pending().await,
    }
}

/// Catches Ctrl-C and SIGTERM from now on. A container's first process ignores both otherwise.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Catches Ctrl-C from now on.
#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
