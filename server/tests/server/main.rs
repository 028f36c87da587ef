//! The server, as a process with sockets.

mod clients;
mod harness;
mod program;
mod wire;
