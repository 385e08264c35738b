//! Where a scrape comes from: a live endpoint or a saved file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Scrape;
use crate::http::{self, Endpoint};

/// A place to read scrapes from.
pub enum Source {
    /// A service's metrics endpoint.
    Live(Box<Endpoint>),
    /// A saved scrape.
    File(PathBuf),
}

impl Source {
    /// Takes a URL, `HOST:PORT`, or the path of a file. A URL with no path gets `/metrics`.
    pub fn new(argument: &Path, options: &http::Options) -> Result<Self> {
        match argument.to_str() {
            Some(url) if is_url(url) && !argument.exists() => {
                let path = |path: &str| if path == "/" { "/metrics" } else { path }.to_owned();
                Ok(Self::Live(Box::new(Endpoint::new(url, path, options)?)))
            }
            _ => Ok(Self::File(argument.to_owned())),
        }
    }

    /// The URL or the path, for messages.
    pub fn name(&self) -> String {
        match self {
            Self::Live(endpoint) => endpoint.name(),
            Self::File(path) => path.display().to_string(),
        }
    }

    /// Fetches and parses one scrape.
    pub fn read(&self) -> Result<Scrape> {
        self.bytes()
            .and_then(|bytes| Scrape::parse(&encoding_rs::UTF_8.decode(&bytes).0))
            .with_context(|| self.name())
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        let path = match self {
            Self::Live(endpoint) => return endpoint.get(&[])?.into_body(),
            Self::File(path) => path,
        };
        let mut bytes = Vec::new();
        let mut file = File::open(path)?.take(http::MAX_BYTES + 1);
        file.read_to_end(&mut bytes)?;
        if file.limit() == 0 {
            return Err(http::too_large());
        }
        Ok(bytes)
    }
}

fn is_url(text: &str) -> bool {
    let authority = text.split('/').next().unwrap_or_default();
    let port = authority.rsplit_once(':').map(|(_, port)| port);
    text.contains("://") || port.is_some_and(|port| port.parse::<u16>().is_ok())
}
