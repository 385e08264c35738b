//! A TCP echo server. It uses only tokio: all that differs is how its runtime is built.

use std::io;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

/// Sends every connection's bytes back to it.
pub async fn serve(listener: TcpListener) -> ! {
    loop {
        match listener.accept().await {
            // An error on a connection concerns that client alone.
            Ok((socket, _)) => drop(tokio::spawn(echo(socket))),
            Err(error) => {
                // Such as having no descriptor left, which passes as clients leave.
                eprintln!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn echo(mut socket: TcpStream) -> io::Result<u64> {
    socket.set_nodelay(true)?;
    let (mut reader, mut writer) = socket.split();
    tokio::io::copy(&mut reader, &mut writer).await
}
