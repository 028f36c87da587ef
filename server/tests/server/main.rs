//! The server, as a process with sockets.

mod applications;
mod clients;
mod harness;
mod program;
mod scripts;
mod wire;
