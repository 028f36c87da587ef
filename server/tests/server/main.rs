//! The server, as a process with sockets.

mod harness;
mod program;
mod wire;
