//! Starting either service, either way.

use std::net::Ipv4Addr;
use std::num::NonZeroU8;
use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, ValueEnum};
use spinpark::Tuner;
use spinpark::tokio::BuilderExt;
use tokio::net::TcpListener;
use tokio::runtime::Builder;

use crate::{echo, notes};

/// One of the two services.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Service {
    /// An axum service over SQLite
    Notes,
    /// A TCP echo server
    Echo,
}

/// What to serve, and how.
#[derive(Debug, Args)]
pub struct Options {
    /// The service to run
    pub service: Service,
    /// Run on tokio and parking_lot alone
    #[arg(long)]
    pub stock: bool,
    /// The port on 127.0.0.1; 0 takes any that is free
    #[arg(long, default_value_t = 3000)]
    pub port: u16,
    /// The number of tokio workers [default: one for each CPU]
    #[arg(long)]
    pub workers: Option<NonZeroU8>,
    /// The SQLite file for the notes [default: in memory]
    #[arg(long, value_name = "FILE")]
    pub database: Option<PathBuf>,
    /// spinpark's config file
    #[arg(long, value_name = "FILE", conflicts_with = "stock")]
    pub config: Option<PathBuf>,
}

/// Serves until the process ends. `ready` is told the port once the service accepts connections.
pub fn run(options: &Options, ready: impl FnOnce(u16)) -> anyhow::Result<()> {
    let mut builder = Builder::new_multi_thread();
    builder.name("service").enable_all();
    if let Some(workers) = options.workers {
        builder.worker_threads(workers.get().into());
    }
    let (runtime, tuner) = if options.stock {
        (builder.build()?, None)
    } else {
        let mut tuner = Tuner::builder();
        if let Some(config) = &options.config {
            tuner = tuner.config_file(config);
        }
        (builder.build_adaptive()?, Some(tuner.start()?))
    };

    let listener = runtime
        .block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)))
        .with_context(|| format!("cannot listen on port {}", options.port))?;
    let port = listener.local_addr()?.port();
    // Spawned, so that a worker accepts the connections, and not this thread.
    let serving = match options.service {
        Service::Echo => runtime.spawn(async { echo::serve(listener).await }),
        Service::Notes => {
            let database = notes::open(options.database.as_deref());
            let database = database.context("cannot open the database")?;
            let router = match tuner {
                None => notes::stock::router(database),
                Some(tuner) => {
                    notes::adaptive::router(database).merge(notes::adaptive::metrics(tuner))
                }
            };
            runtime.spawn(axum::serve(listener, router).into_future())
        }
    };
    ready(port);
    Ok(runtime.block_on(serving)??)
}
