//! The order in which a value tries its type's encodings.

use std::ops::DerefMut;

use crate::encoding::{DoesNotFit, Encoding};
use crate::parameter::Declaration;
use crate::settings::Settings;

/// An encoding that values of type `V` can use.
pub struct Rung<V> {
    name: &'static str,
    is_large: bool,
    make: fn(&Settings) -> V,
    parameters: &'static [Declaration],
}

impl<V> Clone for Rung<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Rung<V> {}

impl<V> Rung<V> {
    /// An encoding that may refuse a write. `name` is what its [`Encoding::name`] returns.
    pub const fn small(name: &'static str, make: fn(&Settings) -> V) -> Self {
        Self {
            name,
            is_large: false,
            make,
            parameters: &[],
        }
    }

    /// An encoding that takes every write. `name` is what its [`Encoding::name`] returns.
    pub const fn large(name: &'static str, make: fn(&Settings) -> V) -> Self {
        Self {
            name,
            is_large: true,
            make,
            parameters: &[],
        }
    }

    /// Declares its parameters, which become directives. It finds their values in [`Settings::parameters`].
    pub const fn with_parameters(self, parameters: &'static [Declaration]) -> Self {
        Self { parameters, ..self }
    }

    /// The parameters that it has declared.
    pub fn parameters(&self) -> &'static [Declaration] {
        self.parameters
    }

    /// The name by which directives choose it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it takes every write.
    pub fn is_large(&self) -> bool {
        self.is_large
    }

    /// An empty value on this rung.
    pub fn make(&self, settings: &Settings) -> V {
        (self.make)(settings)
    }
}

/// A name that no registered encoding of that size has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("argument(s) must be one of the following: {}", .known.join(", "))]
pub struct UnknownEncoding {
    known: Vec<&'static str>,
}

/// The encodings of one type: those that are registered, and those that are in use.
#[derive(Clone)]
pub struct Ladder<V> {
    registered: Vec<Rung<V>>,
    small: Vec<Rung<V>>,
    large: Rung<V>,
    /// What Redis calls this type's large encoding.
    redis_name: &'static str,
}

impl<V> Ladder<V> {
    pub(crate) fn new(
        rungs: &[Rung<V>],
        small: &[&str],
        large: &str,
        redis_name: &'static str,
    ) -> Self {
        let mut ladder = Self {
            registered: rungs.to_vec(),
            small: Vec::new(),
            large: rungs[0],
            redis_name,
        };
        ladder
            .choose_small(small)
            .and(ladder.choose_large(large))
            .expect("the defaults are built in");
        ladder
    }

    /// Makes an encoding available to be chosen, in place of any that has its name.
    pub fn register(&mut self, rung: Rung<V>) {
        self.registered.retain(|other| other.name != rung.name);
        self.registered.push(rung);
    }

    /// Every encoding that can be chosen.
    pub fn registered(&self) -> &[Rung<V>] {
        &self.registered
    }

    pub(crate) fn parameters(&self) -> impl Iterator<Item = &'static Declaration> {
        self.registered.iter().flat_map(Rung::parameters)
    }

    /// The small encodings in use, in the order that a value tries them.
    pub fn small(&self) -> &[Rung<V>] {
        &self.small
    }

    /// The large encoding in use.
    pub fn large(&self) -> &Rung<V> {
        &self.large
    }

    /// Chooses the small encodings, and their order. There need not be any.
    pub fn choose_small(&mut self, names: &[impl AsRef<str>]) -> Result<(), UnknownEncoding> {
        let mut small: Vec<Rung<V>> = Vec::new();
        for name in names {
            let rung = self.named(name.as_ref(), false)?;
            if small.iter().all(|earlier| earlier.name != rung.name) {
                small.push(rung);
            }
        }
        self.small = small;
        Ok(())
    }

    /// Chooses the large encoding.
    pub fn choose_large(&mut self, name: &str) -> Result<(), UnknownEncoding> {
        self.large = self.named(name, true)?;
        Ok(())
    }

    fn named(&self, name: &str, is_large: bool) -> Result<Rung<V>, UnknownEncoding> {
        let rungs = || {
            self.registered
                .iter()
                .copied()
                .filter(|rung| rung.is_large == is_large)
        };
        rungs()
            .find(|rung| rung.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| UnknownEncoding {
                known: rungs().map(|rung| rung.name).collect(),
            })
    }

    /// What `OBJECT ENCODING` calls the rung that has `name`.
    pub(crate) fn redis_name(&self, name: &str) -> &'static str {
        match name {
            "intset" => "intset",
            _ if self.small.iter().any(|rung| rung.name == name) => "listpack",
            _ => self.redis_name,
        }
    }

    /// A value on the lowest rung where `prepare` succeeds.
    pub(crate) fn start(
        &self,
        settings: &Settings,
        prepare: impl FnMut(&mut V) -> Result<(), DoesNotFit>,
    ) -> V {
        self.start_from(0, settings, prepare)
    }

    fn start_from(
        &self,
        first: usize,
        settings: &Settings,
        mut prepare: impl FnMut(&mut V) -> Result<(), DoesNotFit>,
    ) -> V {
        let mut values = self.small[first..]
            .iter()
            .chain([&self.large])
            .map(|rung| rung.make(settings));
        values
            .find_map(|mut value| prepare(&mut value).ok().map(|()| value))
            .expect(LARGE_RUNG_REFUSED)
    }

    /// Applies `write`, and climbs until it fits.
    #[inline]
    pub(crate) fn write<R>(
        &self,
        value: &mut V,
        settings: &Settings,
        mut write: impl FnMut(&mut V) -> Result<R, DoesNotFit>,
    ) -> R
    where
        V: Climber,
    {
        loop {
            match write(value) {
                Ok(result) => return result,
                Err(cause) => self.climb(value, cause, settings),
            }
        }
    }

    #[cold]
    fn climb(&self, value: &mut V, cause: DoesNotFit, settings: &Settings)
    where
        V: Climber,
    {
        assert_ne!(value.name(), self.large.name, "{LARGE_RUNG_REFUSED}");
        let next = match (
            cause,
            self.small.iter().position(|rung| rung.name == value.name()),
        ) {
            (DoesNotFit::Item, Some(index)) => index + 1,
            _ => self.small.len(),
        };
        *value = self.start_from(next, settings, |higher| value.copy_into(higher, settings));
    }
}

const LARGE_RUNG_REFUSED: &str = "a large encoding takes every write";

/// A value that can move from one rung to another.
pub(crate) trait Climber: DerefMut<Target: Encoding> {
    /// Writes all that it holds to `empty`.
    fn copy_into(&self, empty: &mut Self, settings: &Settings) -> Result<(), DoesNotFit>;
}

/// Turns the first refusal of `write` into a break, and keeps it in `outcome`.
pub(crate) fn until_refused<T>(
    outcome: &mut Result<(), DoesNotFit>,
    write: Result<T, DoesNotFit>,
) -> crate::flow::Flow {
    *outcome = write.map(drop);
    if outcome.is_ok() {
        crate::flow::Flow::Continue(())
    } else {
        crate::flow::Flow::Break(())
    }
}

/// Declares the value of a type: one of its built-in small forms, unboxed, or any other encoding.
macro_rules! value {
    ($(#[$doc:meta])* $name:ident: $encoding:ident, [$($variant:ident($small:ty)),*]) => {
        $(#[$doc])*
        pub struct $name(Form);

        enum Form {
            $($variant($small),)*
            Boxed(Box<dyn $encoding>),
        }

        impl $name {
            /// A value that is held by `encoding`.
            pub fn boxed(encoding: impl $encoding + 'static) -> Self {
                Self(Form::Boxed(Box::new(encoding)))
            }

            /// All the memory that it owns.
            #[inline]
            pub fn memory(&self) -> usize {
                match &self.0 {
                    $(Form::$variant(small) => crate::encoding::Encoding::heap_bytes(small),)*
                    Form::Boxed(boxed) => crate::memory::allocation_size(size_of_val(&**boxed)) + boxed.heap_bytes(),
                }
            }
        }

        impl Clone for $name {
            fn clone(&self) -> Self {
                Self(match &self.0 {
                    $(Form::$variant(small) => Form::$variant(small.clone()),)*
                    Form::Boxed(boxed) => Form::Boxed(boxed.duplicate()),
                })
            }
        }

        impl std::ops::Deref for $name {
            type Target = dyn $encoding;

            #[inline]
            fn deref(&self) -> &Self::Target {
                match &self.0 {
                    $(Form::$variant(small) => small,)*
                    Form::Boxed(boxed) => &**boxed,
                }
            }
        }

        impl std::ops::DerefMut for $name {
            #[inline]
            fn deref_mut(&mut self) -> &mut Self::Target {
                match &mut self.0 {
                    $(Form::$variant(small) => small,)*
                    Form::Boxed(boxed) => &mut **boxed,
                }
            }
        }
    };
}

pub(crate) use value;
