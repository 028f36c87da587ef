//! The sockets to other servers: a replica's primary, the target of a `MIGRATE`, and the cluster bus.

pub(crate) mod bus;
mod dial;
pub(crate) mod migrate;
pub(crate) mod primary_link;
