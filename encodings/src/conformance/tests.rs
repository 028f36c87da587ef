use std::ops::Range;

use super::*;
use crate::choice::Encodings;
use crate::encoding::Corrupt;
use crate::random::Rng;
use crate::string::{StringEncoding, Text};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn every_string_encoding_conforms() {
    Encodings::default()
        .string
        .registered()
        .iter()
        .for_each(check_string);
}

#[test]
fn every_list_encoding_conforms() {
    Encodings::default()
        .list
        .registered()
        .iter()
        .for_each(check_list);
}

#[test]
fn every_hash_encoding_conforms() {
    Encodings::default()
        .hash
        .registered()
        .iter()
        .for_each(check_hash);
}

#[test]
fn every_set_encoding_conforms() {
    Encodings::default()
        .set
        .registered()
        .iter()
        .for_each(check_set);
}

#[test]
fn every_sorted_set_encoding_conforms() {
    Encodings::default()
        .zset
        .registered()
        .iter()
        .for_each(check_zset);
}

#[test]
fn every_stream_encoding_conforms() {
    Encodings::default()
        .stream
        .registered()
        .iter()
        .for_each(check_stream);
}

#[test]
fn every_encoding_follows_a_script_of_random_bytes() {
    let (encodings, mut rng) = (Encodings::default(), Rng::new(1));
    for (kind, rung) in (0..6).flat_map(|kind| (0..8).map(move |rung| (kind, rung))) {
        let script = [kind, rung]
            .into_iter()
            .chain((0..60).map(|_| rng.bits() as u8));
        check_script(&encodings, &script.collect::<Vec<_>>());
    }
}

/// Right in all but its `heap_bytes`.
#[derive(Clone)]
struct Boastful(Text);

impl Encoding for Boastful {
    fn name(&self) -> &'static str {
        "boastful"
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn heap_bytes(&self) -> usize {
        self.0.memory() - 8
    }

    fn validate(&self) -> Result<(), Corrupt> {
        self.0.validate()
    }
}

impl StringEncoding for Boastful {
    fn read(&self, range: Range<usize>, visit: &mut dyn FnMut(&[u8])) {
        self.0.read(range, visit);
    }

    fn write(
        &mut self,
        offset: usize,
        bytes: &[u8],
        settings: &Settings,
    ) -> Result<(), DoesNotFit> {
        (*self.0).write(offset, bytes, settings)
    }

    fn duplicate(&self) -> Box<dyn StringEncoding> {
        Box::new(self.clone())
    }
}

const BOASTFUL: Rung<Text> = Rung::large("boastful", |_| {
    Text::boxed(Boastful(Text::new(b"", &Encodings::default())))
});

#[test]
#[should_panic(expected = "heap_bytes is not what the allocator saw")]
fn an_encoding_that_understates_its_memory_fails() {
    check_string(&BOASTFUL);
}

#[test]
#[should_panic(expected = "heap_bytes is not what the allocator saw")]
fn a_script_reaches_an_encoding_that_is_registered_from_outside() {
    let mut encodings = Encodings::default();
    let position = encodings.string.registered().len() as u8;
    encodings.string.register(BOASTFUL);
    check_script(&encodings, &[0, position, 0, 0, 1, 2, 3, 4]);
}
