//! Codecs, which compress values one by one with a model that they have learnt from others.

mod fsst;
mod lz4;
mod tokens;
#[cfg(feature = "zstd")]
mod zstd;

use std::fmt;

use crate::parameter::{Declaration, Parameters};

/// The most bytes that a codec is given at once. A longer string is cut into blocks.
pub const LONGEST_BLOCK: usize = 4096;

/// The built-in codecs.
const SCHEMES: &[Scheme] = &[
    Scheme::of::<tokens::Tokens>("tokens"),
    Scheme::of::<fsst::Fsst>("fsst"),
    Scheme::of::<lz4::Lz4>("lz4"),
    #[cfg(feature = "zstd")]
    Scheme::of::<zstd::Zstd>("zstd"),
];

/// A trained model. It never changes what it makes of a value, and several threads may use it at once.
pub trait Codec: Send + Sync + 'static {
    /// Learns from some values, on a thread of its own. With `None`, values like these stay plain.
    ///
    /// There is at least one sample, and each has from 1 to [`LONGEST_BLOCK`] bytes.
    fn train(samples: &[&[u8]], parameters: &Parameters) -> Option<Self>
    where
        Self: Sized;

    /// Its parameters, which become directives.
    fn parameters() -> &'static [Declaration]
    where
        Self: Sized,
    {
        &[]
    }

    /// Appends the encoded form of any 1 to [`LONGEST_BLOCK`] bytes, however unlike the samples they are. It may be longer
    /// than they are.
    fn encode(&self, plain: &[u8], output: &mut Vec<u8>);

    /// Appends the `len` bytes that [`encode`](Self::encode) has made `encoded` of. It is given nothing else.
    fn decode(&self, encoded: &[u8], len: usize, output: &mut Vec<u8>);

    /// The memory that it owns, not counting `Self`. It may be too high, but not too low.
    fn heap_bytes(&self) -> usize;
}

type Train = fn(&[&[u8]], &Parameters) -> Option<Box<dyn Codec>>;

/// A [`Codec`] under the name by which `value-codec` chooses it.
#[derive(Clone, Copy)]
pub struct Scheme {
    name: &'static str,
    train: Train,
    parameters: fn() -> &'static [Declaration],
}

impl Scheme {
    /// `name` is in lower case, and is not `none`.
    pub const fn of<C: Codec>(name: &'static str) -> Self {
        Self {
            name,
            train: |samples, parameters| Some(Box::new(C::train(samples, parameters)?)),
            parameters: C::parameters,
        }
    }

    /// The name by which `value-codec` chooses it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The parameters that it has declared.
    pub fn parameters(&self) -> &'static [Declaration] {
        (self.parameters)()
    }

    /// See [`Codec::train`].
    pub fn train(&self, samples: &[&[u8]], parameters: &Parameters) -> Option<Box<dyn Codec>> {
        (self.train)(samples, parameters)
    }
}

impl fmt::Debug for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The codecs that are registered, and the one that is in use.
#[derive(Clone, Debug)]
pub struct Codecs {
    registered: Vec<Scheme>,
    chosen: Option<Scheme>,
}

impl Default for Codecs {
    fn default() -> Self {
        let named = [
            ("tokens", cfg!(feature = "codec-tokens")),
            ("zstd", cfg!(feature = "codec-zstd")),
            ("fsst", cfg!(feature = "codec-fsst")),
            ("lz4", cfg!(feature = "codec-lz4")),
            (
                "none",
                cfg!(any(feature = "codec-none", feature = "classic")),
            ),
        ];
        let name = named
            .iter()
            .find(|(_, is_named)| *is_named)
            .map_or("tokens", |(name, _)| name);
        Self {
            registered: SCHEMES.into(),
            chosen: SCHEMES.iter().copied().find(|scheme| scheme.name == name),
        }
    }
}

impl Codecs {
    /// Makes a codec available to be chosen, in place of any that has its name.
    pub fn register(&mut self, scheme: Scheme) {
        self.registered.retain(|other| other.name != scheme.name);
        self.registered.push(scheme);
    }

    /// Every codec that can be chosen.
    pub fn registered(&self) -> &[Scheme] {
        &self.registered
    }

    /// The codec that new models are trained with, unless that is `none`.
    pub fn chosen(&self) -> Option<Scheme> {
        self.chosen
    }

    /// Chooses a registered codec, or `none`. Says whether there is one of that name.
    pub fn choose(&mut self, name: &str) -> bool {
        let is_named = |scheme: &Scheme| scheme.name.eq_ignore_ascii_case(name);
        let found = self.registered.iter().copied().find(is_named);
        let is_known = found.is_some() || name.eq_ignore_ascii_case("none");
        if is_known {
            self.chosen = found;
        }
        is_known
    }
}

/// Lets `fill` write up to `most` bytes at the end of `output`, and keeps as many as it says.
fn append_with(output: &mut Vec<u8>, most: usize, fill: impl FnOnce(&mut [u8]) -> usize) {
    let start = output.len();
    output.resize(start + most, 0);
    let len = fill(&mut output[start..]);
    output.truncate(start + len);
}
