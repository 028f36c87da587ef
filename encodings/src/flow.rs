//! How a visitor stops a walk.

use std::ops::ControlFlow;

/// A visitor's answer: go on, or stop.
pub type Flow = ControlFlow<()>;
