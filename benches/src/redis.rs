//! A real Redis, started for the occasion.

use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use mortise_engine::Value;
use mortise_persistence::resp::write_command;

use crate::Words;

const PATIENCE: Duration = Duration::from_secs(20);

/// A `redis-server` on a free loopback port, and a connection to it. Dropping it ends the process.
pub struct Redis {
    connection: Connection,
    address: SocketAddr,
    _process: Process,
    _folder: tempfile::TempDir,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Redis {
    /// Starts `program`, and waits until it listens.
    pub fn start(program: &Path) -> io::Result<Self> {
        let (address, folder) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?, tempfile::tempdir()?);
        let mut command = Command::new(program);
        command
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", "", "--dir"])
            .arg(folder.path())
            .args(["--enable-debug-command", "yes"]);
        let spawned = command.stdout(Stdio::null()).spawn();
        let mut process = Process(
            spawned
                .map_err(|error| io::Error::other(format!("cannot start {}: {error}", program.display())))?,
        );
        let started = Instant::now();
        while process.0.try_wait()?.is_none() && started.elapsed() < PATIENCE {
            if let Ok(connection) = Connection::open(address) {
                return Ok(Self { connection, address, _process: process, _folder: folder });
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(io::Error::other(format!("{} did not start listening", program.display())))
    }

    /// Runs commands on its first connection.
    pub fn run(&mut self, commands: &[Words]) -> io::Result<Vec<Value>> {
        self.connection.run(commands)
    }

    /// Opens another connection.
    pub fn connect(&self) -> io::Result<Connection> {
        Connection::open(self.address)
    }
}

/// A connection to a server.
pub struct Connection(BufReader<TcpStream>);

impl Connection {
    fn open(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    /// Sends commands as one pipeline, and reads one reply for each.
    pub fn run(&mut self, commands: &[Words]) -> io::Result<Vec<Value>> {
        let mut bytes = Vec::new();
        commands.iter().for_each(|words| write_command(&mut bytes, words));
        self.0.get_mut().write_all(&bytes)?;
        commands.iter().map(|_| self.read()).collect()
    }

    /// The next reply or message.
    pub fn read(&mut self) -> io::Result<Value> {
        Value::read(&mut self.0)
    }
}
