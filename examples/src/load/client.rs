//! One blocking connection to a service, which checks every answer.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use anyhow::{Context, ensure};

use crate::server::Service;

/// The load reads and writes the notes numbered from zero up to this.
const NOTES: u32 = 1_000;
const ONE_WRITE_IN: u32 = 10;

const PATIENCE: Duration = Duration::from_secs(30);

/// A connection to a port on loopback.
#[derive(Debug)]
pub struct Client {
    socket: TcpStream,
}

impl Client {
    /// Connects.
    pub fn connect(port: u16) -> anyhow::Result<Client> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot connect to port {port}"))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Client { socket })
    }

    /// Makes an HTTP request, and returns the status and the body of the response.
    pub fn http(&mut self, method: &str, path: &str, body: &str) -> anyhow::Result<(u16, String)> {
        let length = body.len();
        let request = format!(
            "{method} {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.socket.write_all(request.as_bytes())?;
        let (mut received, mut chunk) = (Vec::new(), [0; 4096]);
        loop {
            let count = self.socket.read(&mut chunk).context("no response")?;
            ensure!(count > 0, "the service closed the connection");
            received.extend_from_slice(&chunk[..count]);
            if let Some(response) = parse(&received).context("the response is not HTTP")? {
                return Ok(response);
            }
        }
    }

    /// Gives the service what later requests expect to find.
    pub(super) fn prepare(&mut self, service: Service) -> anyhow::Result<()> {
        match service {
            Service::Notes => (0..NOTES).try_for_each(|id| self.note(id, true)),
            Service::Echo => Ok(()),
        }
    }

    /// Makes one request of the load.
    pub(super) fn ask(&mut self, service: Service) -> anyhow::Result<()> {
        match service {
            Service::Notes => self.note(fastrand::u32(..NOTES), fastrand::u32(..ONE_WRITE_IN) == 0),
            Service::Echo => self.echo(),
        }
    }

    fn note(&mut self, id: u32, write: bool) -> anyhow::Result<()> {
        let (path, text) = (format!("/notes/{id}"), format!("This is note {id}."));
        let (method, sent, expected) = if write {
            ("PUT", &*text, "")
        } else {
            ("GET", "", &*text)
        };
        let (status, body) = self.http(method, &path, sent)?;
        ensure!(
            status == 200 && body == expected,
            "{method} {path} answered {status} {body:?}"
        );
        Ok(())
    }

    fn echo(&mut self) -> anyhow::Result<()> {
        let (mut message, mut reply) = ([0; 64], [0; 64]);
        fastrand::fill(&mut message);
        self.socket.write_all(&message)?;
        self.socket.read_exact(&mut reply).context("no echo")?;
        ensure!(reply == message, "the echo differs from the message");
        Ok(())
    }
}

/// The status and body of a response, once all of it has arrived.
fn parse(received: &[u8]) -> anyhow::Result<Option<(u16, String)>> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(head) = response.parse(received)? else {
        return Ok(None);
    };
    let length = (response.headers.iter())
        .find(|header| header.name.eq_ignore_ascii_case("content-length"))
        .context("it has no content-length")?;
    let body = received[head..].get(..str::from_utf8(length.value)?.parse()?);
    let body = body.map(str::from_utf8).transpose()?;
    Ok(response.code.zip(body.map(String::from)))
}
