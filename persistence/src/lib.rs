//! The wire and file formats of Mortise.

pub mod resp;
