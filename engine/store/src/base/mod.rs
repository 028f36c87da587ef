//! Time, histograms of durations, hash slots, database numbers and errors. This layer imports no other.

pub(crate) mod clock;
pub(crate) mod cpus;
pub(crate) mod db_index;
pub(crate) mod error;
pub(crate) mod histogram;
pub(crate) mod slot;
