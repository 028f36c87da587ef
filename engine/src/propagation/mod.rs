//! What is passed on to the AOF and to replicas: the effects of commands, and the replication backlog.

mod backlog;
mod effects;
mod peers;

pub(crate) use backlog::Backlog;
pub(crate) use effects::{Effects, Readers};
