//! The sockets that connections arrive on.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use mortise_engine::Config;
use socket2::{Domain, Socket, Type};

/// The kernel tears down a dead process's io_uring in the background, and until then its port stays taken.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) fn bind(config: &Config) -> io::Result<Vec<TcpListener>> {
    let mut listeners = Vec::new();
    for (ip, is_optional) in config.bind().filter(|_| config.port() != 0) {
        let address = SocketAddr::new(ip, config.port());
        let started = Instant::now();
        let outcome = loop {
            match listen(address, config.tcp_backlog()) {
                Err(error) if error.kind() == ErrorKind::AddrInUse && started.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                outcome => break outcome,
            }
        };
        match outcome {
            Ok(listener) => listeners.push(listener),
            Err(error) if is_optional && error.kind() != ErrorKind::AddrInUse => {
                tracing::info!("skipping {address}: {error}")
            }
            Err(error) => {
                return Err(io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")));
            }
        }
    }
    if listeners.is_empty() {
        return Err(io::Error::other("`bind` and `port` leave nothing to listen on"));
    }
    Ok(listeners)
}

fn listen(address: SocketAddr, backlog: i32) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.bind(&address.into())?;
    socket.listen(backlog)?;
    Ok(socket.into())
}
