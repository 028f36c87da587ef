use std::ops::Range;

use super::*;
use crate::string::{StringEncoding, Text};
use crate::{Corrupt, Encodings};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn every_string_encoding_conforms() {
    Encodings::default().string.registered().iter().for_each(check_string);
}

#[test]
fn every_list_encoding_conforms() {
    Encodings::default().list.registered().iter().for_each(check_list);
}

#[test]
fn every_hash_encoding_conforms() {
    Encodings::default().hash.registered().iter().for_each(check_hash);
}

#[test]
fn every_set_encoding_conforms() {
    Encodings::default().set.registered().iter().for_each(check_set);
}

#[test]
fn every_sorted_set_encoding_conforms() {
    Encodings::default().zset.registered().iter().for_each(check_zset);
}

#[test]
fn every_stream_encoding_conforms() {
    Encodings::default().stream.registered().iter().for_each(check_stream);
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

    fn write(&mut self, offset: usize, bytes: &[u8], settings: &Settings) -> Result<(), DoesNotFit> {
        (*self.0).write(offset, bytes, settings)
    }

    fn duplicate(&self) -> Box<dyn StringEncoding> {
        Box::new(self.clone())
    }
}

#[test]
#[should_panic(expected = "heap_bytes is not what the allocator saw")]
fn an_encoding_that_understates_its_memory_fails() {
    check_string(&Rung::large("boastful", |_| Text::boxed(Boastful(Text::new(b"", &Encodings::default())))));
}
