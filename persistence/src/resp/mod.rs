//! RESP, the protocol that Redis clients speak.

mod reply;
mod requests;

pub use reply::{Deferred, Protocol, ReplyWriter, write_command};
pub use requests::{Request, Requests};
