//! Strings against a `Vec<u8>`.

use std::sync::Arc;

use proptest::prelude::*;

use super::{Subject, check, item, range_within};
use crate::encoding::DoesNotFit;
use crate::ladder::Rung;
use crate::settings::Settings;
use crate::string::{Str, Text};

/// Panics unless the encoding behaves as a string.
pub fn check_string(rung: &Rung<Text>) {
    check::<Modelled>(rung);
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Write(usize, Vec<u8>),
    /// So many varied bytes, at an offset.
    WriteLong(usize, usize),
    Append(Vec<u8>),
    /// So many varied bytes, whose allocation has another owner from then on.
    Adopt(usize),
    /// Shares the string with another owner.
    Share,
    /// Checks what the other owners hold, and drops them.
    Release,
    Read(usize, usize),
}

#[derive(Clone)]
pub(super) struct Modelled {
    value: Text,
    model: Vec<u8>,
    adopted: Option<Arc<Box<[u8]>>>,
    shared: Option<(Text, Vec<u8>)>,
}

/// Bytes that do not repeat at any power of two.
fn varied(len: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(1..=251).repeat(len.div_ceil(251));
    bytes.truncate(len);
    bytes
}

impl Modelled {
    fn write_model(&mut self, offset: usize, bytes: &[u8]) {
        self.model
            .resize(self.model.len().max(offset + bytes.len()), 0);
        self.model[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl Subject for Modelled {
    type Value = Text;
    type Step = Step;

    fn steps() -> impl Strategy<Value = Step> {
        // Pages of any power of two up to 64 KiB meet near these positions.
        let far = || {
            (0..6_usize, -3..=3_isize)
                .prop_map(|(pages, step)| (pages << 16).saturating_add_signed(step))
        };
        let offset = prop_oneof![20 => 0..300_usize, 4 => far(), 2 => 0..200_000_usize];
        prop_oneof![
            20 => (offset, item()).prop_map(|(offset, bytes)| Step::Write(offset, bytes)),
            1 => (far(), far()).prop_map(|(offset, len)| Step::WriteLong(offset, len)),
            10 => item().prop_map(Step::Append),
            2 => (far(), 1..3_usize).prop_map(|(len, times)| Step::Adopt(len * times)),
            1 => Just(Step::Share),
            3 => Just(Step::Release),
            10 => any::<(usize, usize)>().prop_map(|(one, other)| Step::Read(one, other)),
        ]
    }

    fn new(value: Text) -> Self {
        Self {
            value,
            model: Vec::new(),
            adopted: None,
            shared: None,
        }
    }

    fn apply(&mut self, step: Step, settings: &Settings) -> Result<(), DoesNotFit> {
        match step {
            Step::Write(offset, bytes) => {
                (*self.value).write(offset, &bytes, settings)?;
                self.write_model(offset, &bytes);
            }
            Step::WriteLong(offset, len) => {
                self.apply(Step::Write(offset, varied(len)), settings)?
            }
            Step::Adopt(len) => {
                let bytes = Arc::new(varied(len).into_boxed_slice());
                self.value.adopt(&bytes, settings)?;
                self.write_model(0, &bytes);
                self.adopted = Some(bytes);
            }
            Step::Share => self.shared = Some((self.value.clone(), self.model.clone())),
            Step::Release => {
                let is_intact = self
                    .adopted
                    .take()
                    .is_none_or(|bytes| **bytes == varied(bytes.len()))
                    && self
                        .shared
                        .take()
                        .is_none_or(|(text, model)| Str::Edited(&*text).to_bytes() == model);
                assert!(is_intact, "a write has changed what another owner holds");
            }
            Step::Append(bytes) => self.apply(Step::Write(self.model.len(), bytes), settings)?,
            Step::Read(one, other) => {
                let (range, mut bytes) = (range_within(self.model.len(), (one, other)), Vec::new());
                self.value
                    .read(range.clone(), &mut |piece| bytes.extend_from_slice(piece));
                expect!("read", bytes[..], self.model[range]);
            }
        }
        Ok(())
    }

    fn compare(&self) {
        expect!("len", self.value.len(), self.model.len());
        expect!(
            "all bytes",
            Str::Edited(&*self.value).to_bytes()[..],
            self.model[..]
        );
    }

    fn fork(&self) -> Self {
        self.clone()
    }

    fn value(&self) -> &Text {
        &self.value
    }

    fn value_mut(&mut self) -> &mut Text {
        &mut self.value
    }

    fn memory(value: &Text) -> usize {
        value.memory()
    }

    fn into_value(self) -> Text {
        self.value
    }
}
