//! What only the program around the engine knows.

use std::io;
use std::path::PathBuf;

use std::time::Duration;

use crate::{Bus, Config, Reception, SessionId};

/// Answers the engine's questions about connections. A program that embeds the engine passes `&mut ()`, a host that has
/// none. The methods are for `mortise-server`.
pub trait Host {
    /// The connection behind a session.
    #[doc(hidden)]
    fn connection(&self, _session: SessionId) -> Option<ConnectionInfo> {
        None
    }

    /// The facts that `INFO` gives about the network.
    #[doc(hidden)]
    fn front(&self) -> FrontInfo {
        FrontInfo::default()
    }

    /// The memory in the connections' buffers. It is asked for in every round.
    #[doc(hidden)]
    fn buffer_bytes(&self) -> usize {
        0
    }

    /// The bytes of stored values that unsent replies refer to. They count against `maxmemory-clients`.
    #[doc(hidden)]
    fn referenced_bytes(&self) -> usize {
        0
    }

    /// Serves the other connections once, while a script or a load holds the engine. It may wait up to `patience` for
    /// something to do. Returns false if it has no connections to serve.
    #[doc(hidden)]
    fn attend(&mut self, _reception: &mut Reception<'_>, _patience: Duration) -> bool {
        false
    }

    /// Hears that `CONFIG SET` is about to set the directive `name`, and may refuse with a reason. `config` has all that
    /// the command sets. If the command fails, it hears of each of its directives again, with the earlier configuration.
    #[doc(hidden)]
    fn reconfigure(&mut self, _config: &Config, _name: &str) -> Result<(), String> {
        Ok(())
    }

    /// Makes the configuration file say what `config` does, for `CONFIG REWRITE`.
    #[doc(hidden)]
    fn rewrite_config(&mut self, _config: &Config) -> Result<(), String> {
        Err("The server is running without a config file".into())
    }

    /// Connects to another server for `MIGRATE`. No step, reading and writing included, may take longer than `timeout`.
    #[doc(hidden)]
    fn dial(&mut self, _host: &str, _port: u16, _timeout: Duration) -> io::Result<Box<dyn Line>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Starts to connect to a primary. Whenever the wire has news, a [`tick`](crate::Engine::tick) must follow.
    #[doc(hidden)]
    fn open_wire(&mut self, _config: &Config, _host: &str, _port: u16) -> io::Result<Box<dyn Wire>> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "this engine has no network"))
    }

    /// The links to the other nodes of a cluster.
    #[doc(hidden)]
    fn bus(&mut self) -> Option<&mut dyn Bus> {
        None
    }
}

/// A connection to a primary, which fails with `WouldBlock` where it would have to wait. A read tells why it has broken.
pub trait Wire: io::Read + io::Write + Send {
    /// Its addresses, once it is connected.
    fn describe(&self) -> ConnectionInfo {
        ConnectionInfo::default()
    }
}

/// A connection to another server.
pub trait Line: io::Read + io::Write {}

impl<T: io::Read + io::Write> Line for T {}

impl Host for () {}

/// One connection, as `CLIENT LIST` shows it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ConnectionInfo {
    /// The client's address and port.
    pub peer: String,
    /// The address and port that it connected to.
    pub local: String,
    /// Its file descriptor.
    pub fd: i32,
    /// Whether it is on a Unix socket.
    pub is_unix: bool,
    /// Whether the client is on this machine.
    pub is_local: bool,
    /// The number of the thread that has it.
    pub thread: usize,
    /// What changes as it is used.
    pub load: Load,
}

/// A connection's buffers and traffic, in bytes.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Load {
    /// The input that has not been run.
    pub unread: usize,
    /// What more its input buffer can take.
    pub input_room: usize,
    /// The output that has not been sent.
    pub unsent: usize,
    /// The part of that which is being sent.
    pub sending: usize,
    /// The size of the buffer that holds that part.
    pub send_buffer: usize,
    /// The most that has been sent from one buffer.
    pub most_sent: usize,
    /// The memory of all its buffers, and the stored values that its output refers to.
    pub memory: usize,
    /// All that it has received.
    pub bytes_in: u64,
    /// All that it has sent.
    pub bytes_out: u64,
    /// When it last received or sent anything, since the Unix epoch.
    pub last_traffic: Duration,
}

/// The network side of a server.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FrontInfo {
    /// What waits for the sockets, such as `io_uring`.
    pub backend: &'static str,
    /// The port that it listens on.
    pub port: u16,
    /// The file that it was configured from.
    pub config_file: Option<PathBuf>,
    /// The bytes received since it started.
    pub bytes_in: u64,
    /// The bytes sent since it started.
    pub bytes_out: u64,
    /// The connections refused because of `maxclients`.
    pub rejected_connections: u64,
    /// The connections closed because of `client-query-buffer-limit`.
    pub input_overflows: u64,
    /// The connections closed because of `client-output-buffer-limit`.
    pub output_overflows: u64,
    /// The threads that serve clients, the engine's first.
    pub threads: Vec<ThreadInfo>,
}

/// What one thread does for connections.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// The connections whose sockets it has.
    pub clients: usize,
    /// How often it has received bytes.
    pub reads: u64,
    /// The buffers that it has sent.
    pub writes: u64,
}
