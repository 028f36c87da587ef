//! A policy's registration, and what `maxmemory-policy` makes of it.

use std::fmt;

use super::lru::Lru;
use super::{Declaration, Env, Evictor, Mark, POLICIES, Scope, Usage};

/// An [`Evictor`] under the name by which `maxmemory-policy` chooses it.
#[derive(Clone, Copy)]
pub struct Policy {
    name: &'static str,
    pub(crate) make: fn() -> Box<dyn Evictor>,
    pub(crate) usage: fn(Mark, &Env) -> Usage,
    pub(crate) values_usage: fn() -> bool,
    /// Whether the soonest expiry time decides, also among the cold keys that the evictor does not know.
    pub(crate) goes_by_ttl: bool,
    parameters: fn() -> &'static [Declaration],
}

impl Policy {
    /// The policy of an evictor. With the name `lru`, it is chosen as `allkeys-lru` or `volatile-lru`.
    pub const fn of<E: Evictor + Default + 'static>(name: &'static str) -> Self {
        Self {
            name,
            make: || Box::new(E::default()),
            usage: E::usage,
            values_usage: E::values_usage,
            goes_by_ttl: false,
            parameters: E::parameters,
        }
    }

    pub(super) const fn going_by_ttl(self) -> Self {
        Self {
            goes_by_ttl: true,
            ..self
        }
    }

    /// The parameters that it has declared.
    pub fn parameters(&self) -> &'static [Declaration] {
        (self.parameters)()
    }

    /// Its name, without a scope.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

/// A value of `maxmemory-policy`.
#[derive(Clone, Copy)]
pub struct Choice {
    /// Which keys may be evicted.
    pub scope: Scope,
    /// How the victim is chosen among them.
    pub policy: Policy,
}

impl Choice {
    /// Keys still have an idle time.
    const NO_EVICTION: Self = Self {
        scope: Scope::Nothing,
        policy: Policy {
            values_usage: || false,
            ..Policy::of::<Lru>("")
        },
    };

    /// Parses a name such as `allkeys-lru`. The error lists the valid names.
    pub fn parse(text: &str, policies: &[Policy]) -> Result<Self, String> {
        let with_scope = |scope| policies.iter().map(move |&policy| Self { scope, policy });
        let all = || {
            with_scope(Scope::Volatile)
                .chain(with_scope(Scope::All))
                .chain([Self::NO_EVICTION])
        };
        all()
            .find(|choice| choice.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| {
                let names: Vec<_> = all().map(|choice| choice.to_string()).collect();
                format!(
                    "argument(s) must be one of the following: {}",
                    names.join(", ")
                )
            })
    }
}

impl Default for Choice {
    /// The first of these features that is on.
    fn default() -> Self {
        let features = [
            (cfg!(feature = "evict-adaptive"), "adaptive"),
            (cfg!(feature = "evict-s3fifo"), "s3fifo"),
            (cfg!(feature = "evict-sieve"), "sieve"),
            (cfg!(feature = "evict-lfu"), "lfu"),
            (cfg!(feature = "evict-lru"), "lru"),
            (cfg!(feature = "evict-lrm"), "lrm"),
            (cfg!(feature = "evict-ttl"), "ttl"),
            (cfg!(feature = "evict-random"), "random"),
        ];
        let name = features
            .into_iter()
            .find_map(|(is_on, name)| is_on.then_some(name));
        let policy = POLICIES.iter().find(|policy| Some(policy.name) == name);
        policy.map_or(Self::NO_EVICTION, |&policy| Self {
            scope: Scope::All,
            policy,
        })
    }
}

impl PartialEq for Choice {
    fn eq(&self, other: &Self) -> bool {
        (self.scope, self.policy.name) == (other.scope, other.policy.name)
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scope {
            Scope::Nothing => f.write_str("noeviction"),
            Scope::Volatile => write!(f, "volatile-{}", self.policy.name),
            Scope::All => write!(f, "allkeys-{}", self.policy.name),
        }
    }
}
