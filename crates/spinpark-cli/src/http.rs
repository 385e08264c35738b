//! Requests to a metrics endpoint or to Prometheus.

use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::http::{StatusCode, Uri};

use crate::text;

/// The largest reply or saved scrape that is read.
pub const MAX_BYTES: u64 = 64 << 20;

/// The options of every command that talks to a server.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Options {
    /// Give up on a server after this long
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = text::parse_duration)]
    timeout: Duration,
    /// Send the bearer token in this file. For basic auth, write USER:PASSWORD@ in the URL
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

/// One URL to fetch from.
pub struct Endpoint {
    agent: ureq::Agent,
    uri: Uri,
    options: Options,
}

/// A server's answer, whatever its status.
pub struct Reply {
    /// The HTTP status.
    pub status: StatusCode,
    /// The whole body.
    pub body: Vec<u8>,
}

impl Endpoint {
    /// Checks `url`, which may lack its scheme. `path` maps the path in it to the one to request.
    pub fn new(url: &str, path: impl Fn(&str) -> String, options: &Options) -> Result<Self> {
        let scheme = if url.contains("://") { "" } else { "http://" };
        let uri = with_path(&format!("{scheme}{}", url.trim()), path)
            .context("not a URL; write it like http://HOST:PORT")?;
        match uri.scheme_str() {
            Some("http") => {}
            Some("https") => ensure!(
                cfg!(feature = "https"),
                "this build has no TLS; build it with the `https` feature"
            ),
            _ => bail!("a URL must start with http:// or https://"),
        }

        let mut config = ureq::Agent::config_builder()
            .timeout_global(Some(options.timeout))
            .http_status_as_error(false)
            .max_idle_connections(0);
        if is_loopback(&uri) {
            config = config.proxy(None);
        }
        #[cfg(feature = "https")]
        {
            // This fails only if the provider is already installed.
            #[allow(
                deprecated,
                reason = "the other provider, aws-lc, takes far longer to build"
            )]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let roots = ureq::tls::RootCerts::PlatformVerifier;
            config = config.tls_config(ureq::tls::TlsConfig::builder().root_certs(roots).build());
        }
        Ok(Self {
            agent: config.build().into(),
            uri,
            options: options.clone(),
        })
    }

    /// The URL for messages, without the password or the query that it may hold.
    pub fn name(&self) -> String {
        let scheme = self.uri.scheme_str().unwrap_or_default();
        let authority = self.uri.authority().map_or("", |found| found.as_str());
        let host = authority.rsplit('@').next().unwrap_or_default();
        format!("{scheme}://{host}{}", self.uri.path())
    }

    /// Sends a GET with these query parameters.
    pub fn get(&self, query: &[(&str, &str)]) -> Result<Reply> {
        let mut request = self.agent.get(&self.uri).query_pairs(query.iter().copied());
        if let Some(path) = &self.options.token_file {
            // Read each time, because tokens are rotated.
            let token = fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            request = request.header("Authorization", format!("Bearer {}", token.trim()));
        }
        let reply = request.call().and_then(|mut response| {
            let limited = response.body_mut().with_config().limit(MAX_BYTES);
            Ok(Reply {
                body: limited.read_to_vec()?,
                status: response.status(),
            })
        });
        reply.map_err(|error| match error {
            ureq::Error::Timeout(_) => anyhow!(
                "no answer within {}; --timeout allows longer",
                humantime::format_duration(self.options.timeout)
            ),
            ureq::Error::BodyExceedsLimit(_) => too_large(),
            #[cfg(feature = "https")]
            ureq::Error::Io(error) if is_not_tls(&error) => {
                anyhow!("the server does not speak TLS; try http://")
            }
            ureq::Error::Io(error) => anyhow!("{error}"),
            other => anyhow!("{other}"),
        })
    }
}

impl Reply {
    /// The body of a successful reply.
    pub fn into_body(self) -> Result<Vec<u8>> {
        ensure!(self.status.is_success(), "the server said {}", self.status);
        Ok(self.body)
    }
}

/// The refusal of input past [`MAX_BYTES`].
pub fn too_large() -> anyhow::Error {
    anyhow!("over the limit of {} MiB", MAX_BYTES >> 20)
}

/// Whether what the server sent is no TLS record at all.
#[cfg(feature = "https")]
fn is_not_tls(error: &std::io::Error) -> bool {
    use rustls::{Error, InvalidMessage};

    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(
        cause,
        Some(Error::InvalidMessage(InvalidMessage::InvalidContentType))
    )
}

fn with_path(url: &str, path: impl Fn(&str) -> String) -> Result<Uri> {
    let uri: Uri = url.parse()?;
    let query = uri.query().map_or(String::new(), |q| format!("?{q}"));
    let target = path(uri.path()) + &query;
    let mut parts = uri.into_parts();
    parts.path_and_query = Some(target.parse()?);
    Ok(Uri::from_parts(parts)?)
}

/// A proxy from the environment could not reach this machine's loopback.
fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
