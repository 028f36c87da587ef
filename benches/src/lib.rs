//! The lab of Mortise.
