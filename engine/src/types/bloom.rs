//! A scalable Bloom filter (Almeida, Baquero, Preguiça and Hutchison, 2007), with RedisBloom's hashing.
//!
//! When a layer has as many items as it was made for, a larger one with half its error rate is added. The
//! first has half the rate that was asked for, so all together stay within it. A dump is a header, and then
//! the layers' bits, lowest of each byte first. All is little-endian:
//!
//! ```text
//! | items u64 | layers u32 | options u32 | expansion u32 |   then for each layer:
//! | bytes u64 | bits u64 | items u64 | error f64 | bits per item f64 | probes u32 | capacity u64 | 0 u8 |
//! ```

use std::f64::consts::LN_2;

use mortise_encodings::string::{Str, Text};
use mortise_encodings::{Encodings, allocation_size};

use super::{bits, murmur};
use crate::Config;

/// The options that every filter has: sizes that are not rounded to a power of two, and 64-bit hashes.
const OPTIONS: u32 = 1 | 4;
const NON_SCALING: u32 = 8;
/// What the smallest error rate that a double can hold needs.
const MOST_PROBES: u32 = 1075;

/// What a filter is made for.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub(crate) capacity: u64,
    pub(crate) error_rate: f64,
    /// How many times larger each layer is than the last. With 0, there is only one.
    pub(crate) expansion: u32,
}

#[derive(Clone)]
pub(crate) struct Layer {
    pub(crate) bits: Text,
    pub(crate) items: u64,
    pub(crate) capacity: u64,
    pub(crate) error_rate: f64,
    pub(crate) probes: u32,
}

/// Its layers together are never longer than `proto-max-bulk-len` was when the last was added.
#[derive(Clone)]
pub(crate) struct Bloom {
    pub(crate) layers: Vec<Layer>,
    pub(crate) expansion: u32,
}

pub(crate) enum Refusal {
    Full,
    TooLarge,
}

fn zeros(len: usize, encodings: &Encodings) -> Text {
    let mut text = Text::new(b"", encodings);
    text.write(len - 1, &[0], encodings);
    text
}

fn bits_per_item(error_rate: f64) -> f64 {
    -error_rate.ln() / (LN_2 * LN_2)
}

fn hashes(item: &[u8]) -> (u64, u64) {
    let first = murmur::hash(item, murmur::MULTIPLIER);
    (first, murmur::hash(item, first))
}

impl Layer {
    fn new(capacity: u64, error_rate: f64, room: usize, encodings: &Encodings) -> Result<Self, Refusal> {
        let len = ((capacity as f64 * bits_per_item(error_rate)) as usize).max(1).div_ceil(64) * 8;
        let probes = (LN_2 * bits_per_item(error_rate)).ceil() as u32;
        (len <= room)
            .then(|| Self { bits: zeros(len, encodings), items: 0, capacity, error_rate, probes })
            .ok_or(Refusal::TooLarge)
    }

    pub(crate) fn bits_per_item(&self) -> f64 {
        bits_per_item(self.error_rate)
    }

    /// The bits of an item, numbered as in a bitmap.
    fn places(&self, (start, stride): (u64, u64)) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let len = self.bits.len() as u64 * 8;
        let places = (0..u64::from(self.probes))
            .map(move |probe| start.wrapping_add(probe.wrapping_mul(stride)) % len);
        places.map(|place| place as usize ^ 7).map(|place| place..place + 1)
    }

    fn contains(&self, hashes: (u64, u64)) -> bool {
        self.places(hashes).all(|place| bits::get(Str::Edited(&*self.bits), place) == 1)
    }

    /// Whether a layer from a file or a client is one that this code can work with.
    pub(crate) fn is_sound(&self) -> bool {
        let has_rate = self.error_rate > 0.0 && self.error_rate < 1.0;
        let len = self.bits.len() as u64 * 8;
        has_rate
            && (1..=MOST_PROBES).contains(&self.probes)
            && (1..=len).contains(&self.capacity)
            && self.items <= self.capacity
    }
}

impl Bloom {
    pub(crate) fn new(
        Plan { capacity, error_rate, expansion }: Plan,
        config: &Config,
    ) -> Result<Self, Refusal> {
        let error_rate = if expansion == 0 { error_rate } else { error_rate / 2.0 };
        Ok(Self {
            layers: vec![Layer::new(capacity, error_rate, config.proto_max_bulk_len, &config.encodings)?],
            expansion,
        })
    }

    pub(crate) fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.items).sum()
    }

    pub(crate) fn memory(&self) -> usize {
        let layers = allocation_size(self.layers.len() * size_of::<Layer>());
        allocation_size(size_of::<Self>())
            + layers
            + self.layers.iter().map(|layer| layer.bits.memory()).sum::<usize>()
    }

    pub(crate) fn contains(&self, item: &[u8]) -> bool {
        let hashes = hashes(item);
        self.layers.iter().rev().any(|layer| layer.contains(hashes))
    }

    /// Says whether the item is new.
    pub(crate) fn insert(&mut self, item: &[u8], config: &Config) -> Result<bool, Refusal> {
        if self.contains(item) {
            return Ok(false);
        }
        if let Some(full) = self.layers.last().filter(|layer| layer.items >= layer.capacity) {
            if self.expansion == 0 {
                return Err(Refusal::Full);
            }
            let room = config
                .proto_max_bulk_len
                .saturating_sub(self.layers.iter().map(|layer| layer.bits.len()).sum());
            let capacity = full.capacity.saturating_mul(self.expansion.into());
            self.layers.push(Layer::new(capacity, full.error_rate / 2.0, room, &config.encodings)?);
        }
        let layer = self.layers.last_mut().expect("a filter has a layer");
        layer.places(hashes(item)).for_each(|place| bits::set(&mut layer.bits, place, 1, &config.encodings));
        layer.items += 1;
        Ok(true)
    }

    /// The layer that holds a byte of the dump after its header, and the byte's place in it.
    pub(crate) fn locate(&self, mut offset: usize) -> Option<(usize, usize)> {
        let holds_it =
            |layer: &Layer| offset.checked_sub(layer.bits.len()).map(|rest| offset = rest).is_none();
        self.layers.iter().position(holds_it).map(|layer| (layer, offset))
    }

    /// The bits that RedisBloom keeps its options in.
    pub(crate) fn options(&self) -> u32 {
        OPTIONS | if self.expansion == 0 { NON_SCALING } else { 0 }
    }

    /// A filter of layers from a file or a client, if they are sound.
    pub(crate) fn assemble(layers: Vec<Layer>, options: u32, expansion: u32) -> Option<Self> {
        let bloom = Self { layers, expansion: if options & NON_SCALING == 0 { expansion } else { 0 } };
        (bloom.options() == options && !bloom.layers.is_empty() && bloom.layers.iter().all(Layer::is_sound))
            .then_some(bloom)
    }

    pub(crate) fn header(&self) -> Vec<u8> {
        let mut header = self.items().to_le_bytes().to_vec();
        header.extend(
            [self.layers.len() as u32, self.options(), self.expansion].map(u32::to_le_bytes).as_flattened(),
        );
        for layer in &self.layers {
            let len = layer.bits.len() as u64;
            let words =
                [len, len * 8, layer.items, layer.error_rate.to_bits(), layer.bits_per_item().to_bits()];
            header.extend(words.map(u64::to_le_bytes).as_flattened());
            header.extend([&layer.probes.to_le_bytes()[..], &layer.capacity.to_le_bytes(), &[0]].concat());
        }
        header
    }

    /// A filter of the shape that a header gives, with no bit set.
    pub(crate) fn from_header(mut header: &[u8], config: &Config) -> Option<Self> {
        let mut take = |len: usize| {
            Some(header.split_off(..len)?.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
        };
        let (items, count, options, expansion) = (take(8)?, take(4)?, take(4)? as u32, take(4)? as u32);
        let mut room = config.proto_max_bulk_len as u64;
        let layers = (0..count).map(|_| {
            let (len, bits, items, error_rate, _) =
                (take(8)?, take(8)?, take(8)?, f64::from_bits(take(8)?), take(8)?);
            let (probes, capacity, _) = (take(4)? as u32, take(8)?, take(1)?);
            room = room.checked_sub(len).filter(|_| len > 0 && len.checked_mul(8) == Some(bits))?;
            Some(Layer { bits: zeros(len as usize, &config.encodings), items, capacity, error_rate, probes })
        });
        Self::assemble(layers.collect::<Option<_>>()?, options, expansion)
            .filter(|bloom| header.is_empty() && bloom.items() == items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn false_positives_stay_within_the_rate_that_was_asked_for() {
        const ITEMS: u32 = 10_000;
        const TRIALS: u32 = 100_000;
        for (capacity, error_rate, expansion) in [(10_000, 0.01, 0), (10_000, 0.001, 0), (500, 0.01, 2)] {
            let config = Config::default();
            let mut bloom = Bloom::new(Plan { capacity, error_rate, expansion }, &config).ok().unwrap();
            (0..ITEMS).for_each(|n| assert!(bloom.insert(&n.to_le_bytes(), &config).is_ok()));
            assert!((0..ITEMS).all(|n| bloom.contains(&n.to_le_bytes())));
            let wrong = (ITEMS..ITEMS + TRIALS).filter(|n| bloom.contains(&n.to_le_bytes())).count() as f64;
            let expected = error_rate * f64::from(TRIALS);
            // Beside the luck of the trials, there is that of how full a small layer gets.
            assert!(
                (expected / 2.0..1.1 * expected + 2.0 * expected.sqrt()).contains(&wrong),
                "{wrong} for {expected}"
            );
        }
    }
}
