//! The scrape endpoint: one thread, on which no client can hold up another.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token, Waker};

use crate::host;

/// A connection is closed this long after it was opened, whatever its state.
const CONNECTION_LIFE: Duration = Duration::from_secs(30);

/// Past either limit, the oldest connections are closed to make room.
const MAX_CONNECTIONS: usize = 64;
const MAX_UNSENT_BYTES: usize = 8 << 20;

const MAX_REQUEST_BYTES: usize = 16 << 10;

/// How soon `accept` is tried again after it failed, as it does when descriptors run out.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

const LISTENER: Token = Token(0);
const STOP: Token = Token(1);

/// A bound socket that is not served yet.
pub(crate) struct Endpoint {
    listener: TcpListener,
    pub address: SocketAddr,
}

/// Serves until it is dropped, which frees the port.
pub(crate) struct Server {
    stop: Waker,
    thread: Option<JoinHandle<()>>,
}

impl Endpoint {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        let address = listener.local_addr()?;
        Ok(Self { listener, address })
    }

    pub fn serve(mut self, render: impl Fn() -> String + Send + 'static) -> io::Result<Server> {
        let poll = Poll::new()?;
        let stop = Waker::new(poll.registry(), STOP)?;
        poll.registry()
            .register(&mut self.listener, LISTENER, Interest::READABLE)?;
        let thread = host::spawn("spinpark-http", move || {
            if let Err(error) = run(poll, &self.listener, &render) {
                tracing::error!(%error, "the metrics endpoint has stopped");
            }
        })?;
        Ok(Server {
            stop,
            thread: Some(thread),
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let (Ok(()), Some(thread)) = (self.stop.wake(), self.thread.take()) {
            // A panic there has been reported already, and is no reason for one here.
            let _ = thread.join();
        }
    }
}

fn run(mut poll: Poll, listener: &TcpListener, render: &dyn Fn() -> String) -> io::Result<()> {
    let mut events = Events::with_capacity(MAX_CONNECTIONS + 2);
    // Oldest first.
    let mut clients: Vec<Client> = Vec::new();
    let mut accept_again: Option<Duration> = None;
    loop {
        let expiry = clients.first().map(Client::life_left);
        match poll.poll(&mut events, accept_again.or(expiry)) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ if events.iter().any(|event| event.token() == STOP) => return Ok(()),
            _ => {}
        }
        // There are few clients, so each is simply tried. One accept a turn lets a prompt client
        // be answered before a burst of newer ones can push it out.
        accept_again = match accept(&poll, listener) {
            Ok(client) => {
                clients.push(client);
                Some(Duration::ZERO)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            Err(_) => Some(ACCEPT_RETRY),
        };
        let mut may_render = true;
        clients.retain_mut(|client| {
            let stop = client.advance(render, &mut may_render);
            stop.is_err_and(|it| it.kind() == ErrorKind::WouldBlock)
                && !client.life_left().is_zero()
        });
        if !may_render {
            accept_again = Some(Duration::ZERO);
        }
        if clients.len() > MAX_CONNECTIONS {
            clients.remove(0);
        }
        let mut unsent: usize = clients.iter().map(|client| client.reply.len()).sum();
        clients.retain(|client| {
            let held = client.reply.len();
            let keep = unsent <= MAX_UNSENT_BYTES || held == 0 || held == unsent;
            unsent -= if keep { 0 } else { held };
            keep
        });
    }
}

fn accept(poll: &Poll, listener: &TcpListener) -> io::Result<Client> {
    let (mut stream, _) = listener.accept()?;
    // Any event leads to every client being tried, so they need no tokens of their own.
    let interest = Interest::READABLE | Interest::WRITABLE;
    poll.registry().register(&mut stream, LISTENER, interest)?;
    Ok(Client {
        stream,
        opened: Instant::now(),
        stage: Stage::Reading(Vec::new()),
        reply: Vec::new(),
    })
}

struct Client {
    stream: TcpStream,
    opened: Instant,
    stage: Stage,
    reply: Vec<u8>,
}

enum Stage {
    /// The request so far.
    Reading(Vec<u8>),
    /// How much of the reply has been sent.
    Writing(usize),
    /// Waiting for the client to close. Closing first, with bytes unread, could reset the
    /// connection and lose the end of the reply. Holds how much has been thrown away.
    Closing(usize),
}

impl Client {
    fn life_left(&self) -> Duration {
        CONNECTION_LIFE.saturating_sub(self.opened.elapsed())
    }

    /// Goes as far as the socket allows. Only `WouldBlock` leaves anything more to do.
    ///
    /// One reply is made in each turn of the loop, so that the limit on memory is checked between
    /// replies; `may_render` is cleared when that one has been made.
    fn advance(&mut self, render: &dyn Fn() -> String, may_render: &mut bool) -> io::Result<()> {
        let mut chunk = [0; 2048];
        loop {
            match &mut self.stage {
                Stage::Reading(_) if !*may_render => return Err(ErrorKind::WouldBlock.into()),
                Stage::Reading(request) => {
                    match self.stream.read(&mut chunk)? {
                        0 => return Ok(()),
                        read => request.extend(&chunk[..read]),
                    }
                    if let Some(reply) = answer(request, render) {
                        *may_render = false;
                        self.reply = reply.into_bytes();
                        self.stage = Stage::Writing(0);
                    }
                }
                Stage::Writing(sent) if *sent < self.reply.len() => {
                    *sent += self.stream.write(&self.reply[*sent..])?;
                }
                Stage::Writing(_) => {
                    self.reply = Vec::new();
                    self.stream.shutdown(Shutdown::Write)?;
                    self.stage = Stage::Closing(0);
                }
                Stage::Closing(MAX_REQUEST_BYTES..) => return Ok(()),
                Stage::Closing(discarded) => match self.stream.read(&mut chunk)? {
                    0 => return Ok(()),
                    read => *discarded += read,
                },
            }
        }
    }
}

/// The whole reply, or `None` while the request is incomplete.
fn answer(bytes: &[u8], render: &dyn Fn() -> String) -> Option<String> {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let parsed = request.parse(bytes);
    let path = request.path.and_then(|target| target.split('?').next());
    let (status, body) = match (parsed, request.method, path) {
        _ if bytes.len() > MAX_REQUEST_BYTES => ("431 Request Header Fields Too Large", None),
        (Ok(httparse::Status::Partial), ..) => return None,
        (Err(_), ..) => ("400 Bad Request", None),
        (_, Some("GET" | "HEAD"), Some("/metrics" | "/")) => ("200 OK", Some(render())),
        (_, Some("GET" | "HEAD"), _) => ("404 Not Found", None),
        _ => ("405 Method Not Allowed", None),
    };
    let body = body.unwrap_or_else(|| format!("{status}: this server answers GET /metrics\n"));
    let mut reply = format!(
        "HTTP/1.1 {status}\r\n\
         Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\n\
         Allow: GET, HEAD\r\n\
         Connection: close\r\n\r\n",
        body.len()
    );
    if request.method != Some("HEAD") {
        reply += &body;
    }
    Some(reply)
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;

    use super::*;

    const GET: &str = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";

    fn serve(body_bytes: usize) -> (Server, SocketAddr) {
        let endpoint = Endpoint::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = endpoint.address;
        let server = endpoint.serve(move || "#".repeat(body_bytes)).unwrap();
        (server, address)
    }

    fn send(address: SocketAddr, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(CONNECTION_LIFE / 2)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn reply(stream: TcpStream) -> String {
        io::read_to_string(stream).unwrap()
    }

    #[test]
    fn each_request_gets_its_status() {
        let (_server, address) = serve(3);
        let long = format!("GET /metrics HTTP/1.1\r\nCookie: {}", "x".repeat(20_000));
        for (request, status, end) in [
            (GET, "200", "\r\n\r\n###"),
            ("GET /metrics?x=1 HTTP/1.0\n\n", "200", "\r\n\r\n###"),
            ("HEAD /metrics HTTP/1.1\r\n\r\n", "200", "\r\n\r\n"),
            ("GET /other HTTP/1.1\r\n\r\n", "404", "GET /metrics\n"),
            ("POST / HTTP/1.1\r\n\r\nbody", "405", "GET /metrics\n"),
            ("\x16\x03\x01", "400", "GET /metrics\n"),
            (&long, "431", "GET /metrics\n"),
        ] {
            let reply = reply(send(address, request));
            assert_eq!(&reply[9..12], status);
            assert!(reply.ends_with(end), "{reply}");
        }
    }

    #[test]
    fn a_request_may_arrive_in_pieces() {
        let (_server, address) = serve(3);
        let mut slow = send(address, &GET[..7]);
        assert!(reply(send(address, GET)).ends_with("###"));
        slow.write_all(&GET.as_bytes()[7..]).unwrap();
        assert!(reply(slow).ends_with("###"));
    }

    #[test]
    fn stalled_clients_hold_up_nobody_and_the_oldest_make_room() {
        // More than the sockets' buffers take, so that a client that does not read stalls a write.
        let body_bytes = 12 << 20;
        let (server, address) = serve(body_bytes);
        let mut silent: Vec<_> = (0..=MAX_CONNECTIONS).map(|_| send(address, "")).collect();
        let deaf = send(address, GET);
        deaf.peek(&mut [0]).unwrap();

        assert!(reply(send(address, GET)).len() > body_bytes);
        assert_eq!(reply(silent.remove(0)), "");
        assert!(reply(deaf).len() < body_bytes);
        drop(server);
        assert_eq!(reply(silent.pop().unwrap()), "");
    }
}
