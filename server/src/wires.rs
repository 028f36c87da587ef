//! A replica's connection to its primary.
//!
//! Finding a host and shaking hands can take long, so a thread does that. From then on the engine reads and writes the
//! socket itself, without waiting.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use mortise_engine::{Config, ConnectionInfo, PrimaryLink};
use rustls::{ClientConfig, StreamOwned};

use crate::bell::Bell;
use crate::tls;

/// Connects to the first of a host's addresses that answers. No step, reading and writing included, may take longer than
/// `timeout`.
pub(crate) fn connect(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    if port == 0 {
        return Err(io::Error::other("nothing listens on port 0"));
    }
    let mut outcome = Err(ErrorKind::NotFound.into());
    for address in (host, port).to_socket_addrs()? {
        outcome = outcome.or_else(|_: io::Error| TcpStream::connect_timeout(&address, timeout));
    }
    let stream = outcome?;
    stream
        .set_nodelay(true)
        .and(stream.set_read_timeout(Some(timeout)))
        .and(stream.set_write_timeout(Some(timeout)))?;
    Ok(stream)
}

pub(crate) struct Wires {
    /// The back end watches this, since the sockets come and go.
    poll: Poll,
    events: Events,
    /// How often it has been readable.
    stirs: Arc<AtomicU64>,
}

impl Wires {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { poll: Poll::new()?, events: Events::with_capacity(16), stirs: Arc::default() })
    }

    /// It becomes readable when a wire has news.
    pub(crate) fn descriptor(&self) -> RawFd {
        self.poll.as_raw_fd()
    }

    /// Hears that its descriptor has become readable.
    pub(crate) fn stir(&mut self) {
        _ = self.poll.poll(&mut self.events, Some(Duration::ZERO));
        self.stirs.fetch_add(1, Ordering::Relaxed);
    }

    /// `bell` rings once it is known whether the wire connects.
    pub(crate) fn open(
        &self,
        config: &Config,
        host: &str,
        port: u16,
        bell: Arc<Bell>,
    ) -> io::Result<Box<dyn PrimaryLink>> {
        let tls = tls::configure_client(config, "tls-replication")
            .map_err(|cause| io::Error::other(format!("cannot set up TLS: {cause}")))?;
        let seconds = config.get("repl-timeout").and_then(|seconds| seconds.parse().ok()).unwrap_or(1);
        let (host, registry, stirs) =
            (host.to_owned(), self.poll.registry().try_clone()?, Arc::clone(&self.stirs));
        let dial = move || {
            let stream = connect(&host, port, Duration::from_secs(seconds))?;
            let (mut info, (peer, local)) =
                (ConnectionInfo::default(), (stream.peer_addr()?, stream.local_addr()?));
            (info.peer, info.local, info.fd) = (peer.to_string(), local.to_string(), stream.as_raw_fd());
            let stream = Socket { stream, stirs, drained_at: None }.secure(tls, &host)?;
            registry.register(&mut SourceFd(&info.fd), Token(0), Interest::READABLE)?;
            Ok((stream, info))
        };
        let (sender, dialled) = mpsc::channel();
        std::thread::Builder::new().name("dial".into()).spawn(move || {
            _ = sender.send(dial());
            bell.ring();
        })?;
        Ok(Box::new(Link { dialled, open: None }))
    }
}

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

/// A socket that spares the system call while nothing can have come.
struct Socket {
    stream: TcpStream,
    stirs: Arc<AtomicU64>,
    drained_at: Option<u64>,
}

impl Socket {
    /// Shakes hands if there is TLS, and from then on waits no more.
    fn secure(mut self, tls: Option<Arc<ClientConfig>>, host: &str) -> io::Result<Box<dyn Stream>> {
        let mut connection = tls.map(|tls| tls::greet(&tls, host)).transpose()?;
        while let Some(connection) = connection.as_mut().filter(|connection| connection.is_handshaking()) {
            connection.complete_io(&mut self.stream)?;
        }
        self.stream.set_nonblocking(true)?;
        Ok(match connection {
            Some(connection) => Box::new(StreamOwned::new(connection, self)),
            None => Box::new(self),
        })
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stirs = Some(self.stirs.load(Ordering::Relaxed));
        let outcome = if self.drained_at == stirs {
            Err(ErrorKind::WouldBlock.into())
        } else {
            self.stream.read(buffer)
        };
        outcome.inspect_err(|cause| self.drained_at = stirs.filter(|_| cause.kind() == ErrorKind::WouldBlock))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

type Connected = (Box<dyn Stream>, ConnectionInfo);

struct Link {
    dialled: mpsc::Receiver<io::Result<Connected>>,
    open: Option<Connected>,
}

impl Link {
    fn stream(&mut self) -> io::Result<&mut dyn Stream> {
        Ok(&mut *self.open.as_mut().ok_or(ErrorKind::WouldBlock)?.0)
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.open.is_none() {
            self.open = self.dialled.try_recv().ok().transpose()?;
        }
        self.stream()?.read(buffer)
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream()?.flush()
    }
}

impl PrimaryLink for Link {
    fn describe(&self) -> ConnectionInfo {
        self.open.as_ref().map(|(_, info)| info.clone()).unwrap_or_default()
    }
}
