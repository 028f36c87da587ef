//! Eviction policies: the trait, and those that are built in.
//!
//! An [`Evictor`] owns 32 bits of each key, its [`Mark`], and any structure of its own. It hears what happens to keys,
//! looks at them through a [`Sampler`], and names victims, which the engine removes. Whether all keys may go, or only
//! those with a TTL, is no business of its own: each [`Policy`] has an `allkeys-` and a `volatile-` form.
//!
//! ```
//! use mortise_engine::eviction::{Env, Evictor, KeyId, Mark, Policy, Sampler, Usage};
//!
//! /// Evicts the largest of a few keys.
//! #[derive(Default)]
//! struct Largest;
//!
//! impl Evictor for Largest {
//!     fn usage(_: Mark, _: &Env) -> Usage {
//!         Usage::Frequency(0)
//!     }
//!
//!     fn victim(&mut self, keys: &mut Sampler<'_>, env: &mut Env) -> Option<KeyId> {
//!         let samples = (0..env.samples()).filter_map(|_| keys.draw().map(|key| (key.size(), key.id())));
//!         samples.max_by_key(|&(size, _)| size).map(|(_, id)| id)
//!     }
//! }
//!
//! let mut config = mortise_engine::Config::default();
//! config.register_policy(Policy::of::<Largest>("largest"));
//! config.set("maxmemory-policy", "volatile-largest")?;
//! # Ok::<(), mortise_engine::ConfigError>(())
//! ```

pub use mortise_store::eviction::{
    Declaration, Env, Evictor, KeyId, Mark, Parameter, Parameters, Policy, Removal, Sample,
    Sampler, Usage,
};
