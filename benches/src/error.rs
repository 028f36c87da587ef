//! The lab's result type.

/// The lab only ever shows an error to its user.
pub(crate) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
