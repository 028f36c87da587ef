//! The records of one segment, end to end.
//!
//! ```text
//! short:  | key length | value length | key | value |      a set's has no value length
//! long:   | 255 | index |  -->  longs[index]               if a length does not fit its byte
//! ```

use crate::defrag::Defrag;
use crate::flow::Flow;
use crate::memory::reserve_class;
use crate::memory::{allocation_size, prefetch};

const LONG: u8 = u8::MAX;

/// The bytes that stand for a long record.
const STUB: usize = 1 + size_of::<u16>();

/// Where a record starts.
pub(super) type Offset = u16;

#[derive(Clone, Default)]
struct Long {
    bytes: Box<[u8]>,
    key_len: usize,
}

#[derive(Clone, Default)]
pub(super) struct Arena<const HAS_VALUES: bool> {
    bytes: Vec<u8>,
    longs: Option<Box<Longs>>,
    /// The weight of the records that have been discarded.
    garbage: u32,
}

#[derive(Clone, Default)]
struct Longs {
    records: Vec<Long>,
    heap_bytes: usize,
}

impl<const HAS_VALUES: bool> Arena<HAS_VALUES> {
    const HEADER: usize = 1 + HAS_VALUES as usize;

    pub(super) fn with_capacity(bytes: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(allocation_size(bytes)),
            ..Self::default()
        }
    }

    /// Its bytes, discarded ones too. While they fit an [`Offset`], it takes another record.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let of_longs = |longs: &Longs| {
            allocation_size(size_of::<Longs>())
                + allocation_size(longs.records.capacity() * size_of::<Long>())
                + longs.heap_bytes
        };
        allocation_size(self.bytes.capacity()) + self.longs.as_deref().map_or(0, of_longs)
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        if let Some(longs) = &mut self.longs {
            defrag.each(longs.records.len(), |defrag, index| {
                defrag.slice(&mut longs.records[index].bytes);
                Flow::Continue(())
            })?;
            defrag.vec(&mut longs.records);
            defrag.boxed(longs);
        }
        defrag.vec(&mut self.bytes);
        Flow::Continue(())
    }

    /// Whether so much has been discarded that it is worth rebuilding.
    #[inline]
    pub(super) fn is_wasteful(&self) -> bool {
        let longs = self
            .longs
            .as_ref()
            .map_or(0, |longs| size_of_val(&longs.records[..]));
        self.garbage as usize > 128 + (self.len() + longs) / 4
    }

    /// The key and the value.
    #[inline]
    pub(super) fn record(&self, offset: Offset) -> (&[u8], &[u8]) {
        let bytes = &self.bytes[offset.into()..];
        if bytes[0] == LONG {
            let long = &self.longs.as_ref().expect("a stub has its record").records
                [self.long_index(offset)];
            return long.bytes.split_at(long.key_len);
        }
        let (key, rest) = bytes[Self::HEADER..].split_at(bytes[0].into());
        (
            key,
            if HAS_VALUES {
                &rest[..bytes[1].into()]
            } else {
                &[]
            },
        )
    }

    /// The bytes that a record takes here.
    #[inline]
    pub(super) fn size(&self, offset: Offset) -> usize {
        match &self.bytes[offset.into()..] {
            [LONG, ..] => STUB,
            bytes => {
                Self::HEADER
                    + bytes[..Self::HEADER]
                        .iter()
                        .map(|&len| usize::from(len))
                        .sum::<usize>()
            }
        }
    }

    /// The bytes that a record would take here.
    pub(super) fn size_of(key: &[u8], value: &[u8]) -> usize {
        if is_short(key, value) {
            Self::HEADER + key.len() + value.len()
        } else {
            STUB
        }
    }

    /// Starts loading a record, or else the position of the next.
    #[inline]
    pub(super) fn prefetch(&self, offset: Option<Offset>) {
        let start = self
            .bytes
            .as_ptr()
            .wrapping_add(offset.map_or(self.len(), usize::from));
        prefetch(start);
        prefetch(start.wrapping_add(if HAS_VALUES { 56 } else { 24 }));
    }

    #[inline]
    pub(super) fn push(&mut self, key: &[u8], value: &[u8]) -> Offset {
        if !is_short(key, value) {
            return self.push_long(Long {
                bytes: [key, value].concat().into(),
                key_len: key.len(),
            });
        }
        let offset = self.make_room(Self::size_of(key, value));
        self.bytes
            .extend_from_slice(&[key.len() as u8, value.len() as u8][..Self::HEADER]);
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
        offset
    }

    /// Gives a record another value, if that is as long as the old. Says whether it has.
    #[inline]
    pub(super) fn overwrite(&mut self, offset: Offset, value: &[u8]) -> bool {
        let (key, old) = self.record(offset);
        let (start, fits) = (
            usize::from(offset) + Self::HEADER + key.len(),
            old.len() == value.len(),
        );
        match self.long_mut(offset) {
            _ if !fits => {}
            Some(long) => long.bytes[long.key_len..].copy_from_slice(value),
            None => self.bytes[start..start + value.len()].copy_from_slice(value),
        }
        fits
    }

    /// Notes that a record is not read again.
    #[inline]
    pub(super) fn discard(&mut self, offset: Offset) {
        let beside = self.take_long(offset).map_or(0, |_| size_of::<Long>());
        self.garbage += (self.size(offset) + beside) as u32;
    }

    /// Takes over a record of an arena that is being replaced.
    #[inline]
    pub(super) fn adopt(&mut self, old: &mut Self, offset: Offset) -> Offset {
        if let Some(long) = old.take_long(offset) {
            return self.push_long(long);
        }
        let record = &old.bytes[offset.into()..][..old.size(offset)];
        let offset = self.make_room(record.len());
        self.bytes.extend_from_slice(record);
        offset
    }

    /// Whether the records at `offsets` and those that were discarded account for all that it holds.
    pub(super) fn is_covered_by(&self, offsets: impl Iterator<Item = Offset>) -> bool {
        let (mut weight, mut long_bytes) = (self.garbage as usize, 0);
        for offset in offsets {
            let (key, value) = self.record(offset);
            weight += self.size(offset);
            if !is_short(key, value) {
                weight += size_of::<Long>();
                long_bytes += allocation_size(key.len() + value.len());
            }
        }
        let longs = self.longs.as_ref().map_or((0, 0), |longs| {
            (size_of_val(&longs.records[..]), longs.heap_bytes)
        });
        (weight, long_bytes) == (self.len() + longs.0, longs.1)
    }

    #[inline]
    fn make_room(&mut self, size: usize) -> Offset {
        reserve_class(&mut self.bytes, size);
        Offset::try_from(self.len()).expect("a segment splits long before")
    }

    fn push_long(&mut self, long: Long) -> Offset {
        let (offset, longs) = (self.make_room(STUB), self.longs.get_or_insert_default());
        let [low, high] = (longs.records.len() as u16).to_le_bytes();
        self.bytes.extend([LONG, low, high]);
        longs.heap_bytes += allocation_size(long.bytes.len());
        reserve_class(&mut longs.records, 1);
        longs.records.push(long);
        offset
    }

    #[inline]
    fn take_long(&mut self, offset: Offset) -> Option<Long> {
        let long = std::mem::take(self.long_mut(offset)?);
        self.longs.as_mut()?.heap_bytes -= allocation_size(long.bytes.len());
        Some(long)
    }

    #[inline]
    fn long_mut(&mut self, offset: Offset) -> Option<&mut Long> {
        let index = (self.bytes[usize::from(offset)] == LONG).then(|| self.long_index(offset))?;
        self.longs.as_mut()?.records.get_mut(index)
    }

    fn long_index(&self, offset: Offset) -> usize {
        u16::from_le_bytes([1, 2].map(|position| self.bytes[usize::from(offset) + position])).into()
    }
}

#[inline]
fn is_short(key: &[u8], value: &[u8]) -> bool {
    key.len() < LONG.into() && value.len() <= u8::MAX.into()
}
