//! The clients' sockets: listening, accepting, TLS, and moving bytes with io_uring or epoll.

pub(crate) mod acceptor;
mod backend;
pub(crate) mod listeners;
pub(crate) mod sockets;
pub(crate) mod tls;
pub(crate) mod waker;
