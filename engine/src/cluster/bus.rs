//! The sockets between nodes, which the host has.

use std::net::IpAddr;

/// Names a link. It is never given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LinkId {
    /// The engine has asked for it, and numbered it.
    Dialled(u64),
    /// Another node has opened it, and the host has numbered it.
    Accepted(u64),
}

/// What has happened on a link.
#[derive(Debug)]
pub enum LinkEvent<'a> {
    /// It has come in.
    Accepted {
        /// The address of the other end.
        peer: IpAddr,
        /// That of this one.
        local: IpAddr,
    },
    /// Its next bytes.
    Received(&'a [u8]),
    /// It has ended, or has not come about.
    Closed,
}

/// None of its methods waits. Whenever it has news, a [`tick`](crate::api::Engine::tick) must follow.
pub trait Bus {
    /// Tells some of what has happened, and says whether there is more.
    fn poll(&mut self, hear: &mut dyn FnMut(LinkId, LinkEvent<'_>)) -> bool;

    /// Starts to open a link. What it is sent meanwhile waits.
    fn connect(&mut self, link: LinkId, host: &str, port: u16);

    /// Queues bytes, unless the link has ended.
    fn send(&mut self, link: LinkId, bytes: &[u8]);

    /// Ends a link, of which no more is told.
    fn close(&mut self, link: LinkId);

    /// The bytes in a link's queue.
    fn unsent(&self, link: LinkId) -> usize;
}
