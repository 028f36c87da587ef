//! Between values and the records that files hold.

mod assembly;
mod capture;
mod digest;
mod outlet;
mod record;
mod stream;
mod unsorted;

pub(crate) use assembly::{Assembly, Rules};
pub(crate) use capture::{Captured, Fields, advance, capture, is_captured};
pub(crate) use digest::Fingerprint;
pub(crate) use outlet::{Outlet, Piece, Traffic};
pub(crate) use record::{Label, OwnedLabel, record, record_library};
