//! An echo server task and its client thread, on loopback.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Runtime;

use crate::round::Round;
use crate::row::Shape;

const MESSAGE: [u8; 64] = [7; 64];

/// Serves one connection on `runtime`, and measures its echoes until the round is over.
///
/// On [`Shape::EchoAtRate`] the gaps are the times between arrivals, and an echo is timed from
/// when it was due. Otherwise a gap is spent after each reply.
pub(super) fn echo(round: &'static Round, runtime: &Runtime) {
    let (client, server) = connect().expect("loopback connects");
    runtime.spawn(async move { serve(server).await.expect("the server echoes") });
    round.on_threads([client], |_, mut client| {
        let (mut gap, mut lap) = (round.gap(0), round.meter.lap());
        let mut due = Instant::now();
        while lap.next() {
            let start = if round.load().shape == Shape::EchoAtRate {
                due += Duration::from_nanos(gap.draw().unwrap_or(0).into());
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                Some(due)
            } else {
                gap.spend();
                lap.start()
            };
            let mut reply = [0; MESSAGE.len()];
            client
                .write_all(&MESSAGE)
                .and_then(|()| client.read_exact(&mut reply))
                .expect("the echo arrives");
            lap.stop(start);
            assert_eq!(reply, MESSAGE);
        }
        lap.finish()
    });
}

fn connect() -> std::io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let client = TcpStream::connect(listener.local_addr()?)?;
    let (server, _) = listener.accept()?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    server.set_nonblocking(true)?;
    Ok((client, server))
}

async fn serve(socket: TcpStream) -> std::io::Result<()> {
    let mut socket = tokio::net::TcpStream::from_std(socket)?;
    let mut buffer = [0; 1024];
    loop {
        match socket.read(&mut buffer).await? {
            0 => return Ok(()),
            len => socket.write_all(&buffer[..len]).await?,
        }
    }
}
