//! An embeddable, Redis-compatible storage engine.

#![allow(dead_code, unused_imports)]

mod glob;
mod number;
