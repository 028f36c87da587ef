//! Registers the parts of this study.

mod policy;

use mortise_engine::Config;
use mortise_engine::eviction::Policy;

/// Mortise's defaults, with the policies `allkeys-mine` and `volatile-mine`.
pub fn config() -> Config {
    let mut config = Config::default();
    config.register_policy(Policy::of::<policy::Mine>("mine"));
    config
}
