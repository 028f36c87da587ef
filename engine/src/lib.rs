//! An embeddable, Redis-compatible storage engine.
