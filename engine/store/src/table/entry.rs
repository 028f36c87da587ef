//! A key, its expiry time and its value, in one piece of memory.
//!
//! ```text
//! 0         4       5         6           7
//! |  mark   | flags | key len | value len | key | expiry time, if any | value |   padded to 8 bytes
//!
//! flags:  bits 7..5 countdown, bits 4..3 epochs, bit 2 has an expiry time, bits 1..0 the value's form
//! ```
//!
//! A 16-byte key with a 16-byte value takes 40 bytes, or 48 with an expiry time. A key of 255 bytes or more
//! has 255 as its length, and its true length in the 8 bytes before it. The value is an integer, up to
//! 255 bytes of text, [compressed](Compressed) bytes, or an aligned [`Object`] that owns the rest. Compressed bytes
//! that come to 255 or more have 255 as their length, and their true length in the 2 bytes before them.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::slice;

use mortise_encodings::parse_int;
use mortise_encodings::segmented::Handle;
use mortise_encodings::string::Str;

use super::slab::{self, GRAIN, Slabs};
use crate::base::clock::UnixMillis;
use crate::table::mark::{Countdown, Mark};
use crate::value::compressed::{Compressed, Kind, LONGEST_LEFT_PLAIN};
use crate::value::object::{Object, Stored, Typed};
use crate::value::timed_hash::TimedHash;

/// The longest string that is kept inside its entry.
pub const LONGEST_INLINE: usize = u8::MAX as usize;

const LONG_KEY: u8 = u8::MAX;
const LONG_VALUE: u8 = u8::MAX;

const FORM: u8 = 0b11;
const FORM_INT: u8 = 0;
const FORM_INLINE: u8 = 1;
const FORM_OBJECT: u8 = 2;
const FORM_COMPRESSED: u8 = 3;
const COUNTDOWN_SHIFT: u8 = 5;
const HAS_EXPIRY: u8 = 1 << 2;
const EPOCHS: u8 = Epoch::Snapshot as u8 | Epoch::Policy as u8;

/// A bit that a database flips to put all its entries behind at once. Each then catches up in its own time.
///
/// It belongs to the key and not to its value, so it survives every rewrite of the entry.
#[derive(Clone, Copy)]
pub(super) enum Epoch {
    /// An entry that lags is not yet saved by the running snapshot.
    Snapshot = 1 << 3,
    /// An entry that lags has a mark of the former eviction policy.
    Policy = 1 << 4,
}

/// Set in the handle of an entry that has something to expire, so that a sweep reads no other entry.
const TIMED: usize = 1;
/// Set by a sweep in the handle of an entry that does not expire for a long while.
const DISTANT: usize = 2;

const _: () = assert!(align_of::<Object>() <= GRAIN);

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Header {
    mark: Mark,
    flags: u8,
    key_len: u8,
    value_len: u8,
}

/// A value on its way into an entry.
pub(crate) enum Content<'a> {
    Int(i64),
    /// At most [`LONGEST_INLINE`] bytes.
    Inline(&'a [u8]),
    Compressed(Compressed<'a>),
    Object(Object),
}

impl<'a> Content<'a> {
    #[inline]
    pub(crate) fn string(bytes: &'a [u8]) -> Self {
        match parse_int(bytes) {
            Some(value) => Self::Int(value),
            None if bytes.len() <= LONGEST_INLINE => Self::Inline(bytes),
            None => Self::Object(Object::Bytes(bytes.into())),
        }
    }

    /// Shows `store` a value in the form that an entry keeps it in.
    #[inline]
    pub(crate) fn with(value: Object, store: impl FnOnce(Content<'_>)) {
        match value {
            Object::Int(value) => store(Content::Int(value)),
            Object::Bytes(bytes) if bytes.len() <= LONGEST_INLINE => store(Content::Inline(&bytes)),
            object => store(Content::Object(object)),
        }
    }
}

/// A value as an entry holds it.
#[derive(Clone, Copy)]
pub(crate) enum Form<'a> {
    Plain(Stored<'a>),
    Compressed(Compressed<'a>),
}

/// The offsets within an entry.
#[derive(Clone, Copy)]
struct Shape {
    key: usize,
    expires_at: usize,
    value: usize,
    value_len: usize,
    size: usize,
}

impl Shape {
    #[inline]
    fn new(key_len: usize, flags: u8, value_len: usize) -> Self {
        let key = size_of::<Header>()
            + if key_len < LONG_KEY.into() {
                0
            } else {
                size_of::<usize>()
            };
        let expires_at = key + key_len;
        let mut value = expires_at
            + if flags & HAS_EXPIRY == 0 {
                0
            } else {
                size_of::<UnixMillis>()
            };
        if flags & FORM == FORM_OBJECT {
            value = value.next_multiple_of(GRAIN);
        } else if has_long_value(flags, value_len) {
            value += size_of::<u16>();
        }
        Self {
            key,
            expires_at,
            value,
            value_len,
            size: (value + value_len).next_multiple_of(GRAIN),
        }
    }
}

#[inline]
fn has_long_value(flags: u8, value_len: usize) -> bool {
    flags & FORM == FORM_COMPRESSED && value_len >= LONG_VALUE.into()
}

/// The flags and the value length of an entry that holds these.
#[inline]
fn describe(content: &Content<'_>, expires_at: Option<UnixMillis>) -> (u8, usize) {
    let (form, len, may_shrink) = match content {
        Content::Int(_) => (FORM_INT, size_of::<i64>(), false),
        Content::Inline(bytes) => {
            assert!(bytes.len() <= LONGEST_INLINE, "an inline value is short");
            (FORM_INLINE, bytes.len(), bytes.len() > LONGEST_LEFT_PLAIN)
        }
        Content::Compressed(Compressed(bytes)) => {
            assert!(
                bytes.len() <= u16::MAX.into(),
                "a compressed value is short"
            );
            (FORM_COMPRESSED, bytes.len(), false)
        }
        Content::Object(object) => (FORM_OBJECT, size_of::<Object>(), Kind::of(object).is_some()),
    };
    let countdown = if may_shrink {
        Countdown::WRITTEN
    } else {
        Countdown::SETTLED
    };
    let expiry = if expires_at.is_some() { HAS_EXPIRY } else { 0 };
    (form | expiry | countdown.0 << COUNTDOWN_SHIFT, len)
}

/// Whether the entry behind `handle` has something to expire.
#[inline]
pub(super) fn is_timed(handle: Handle) -> bool {
    handle.bits() & TIMED != 0
}

#[inline]
pub(super) fn is_distant(handle: Handle) -> bool {
    handle.bits() & DISTANT != 0
}

#[inline]
pub(super) fn with_distance(handle: Handle, is_distant: bool) -> Handle {
    Handle::new(handle.bits() & !DISTANT | if is_distant { DISTANT } else { 0 })
}

#[inline]
pub(super) fn prefetch_head(handle: Handle) {
    mortise_encodings::prefetch(ptr::without_provenance::<u8>(handle.bits()));
}

/// Starts loading an entry's first 64 bytes, which may lie in two cache lines.
#[inline]
pub(super) fn prefetch(handle: Handle) {
    prefetch_head(handle);
    mortise_encodings::prefetch(ptr::without_provenance::<u8>(handle.bits() + 56));
}

/// A view of a live entry.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    start: NonNull<u8>,
    database: PhantomData<&'a Object>,
}

impl<'a> Entry<'a> {
    /// # Safety
    /// `handle` is that of a live entry, which during `'a` is changed only through this view.
    #[inline]
    pub(super) unsafe fn of(handle: Handle) -> Self {
        // SAFETY: a handle is the exposed address of an allocation, with flags in its low bits.
        let start = unsafe {
            NonNull::new_unchecked(ptr::with_exposed_provenance_mut(
                handle.bits() & !(TIMED | DISTANT),
            ))
        };
        Self {
            start,
            database: PhantomData,
        }
    }

    /// Allocates an entry. It lives until [`free`](Self::free) or [`rewrite`](Self::rewrite).
    #[inline]
    pub(super) fn create(
        slabs: &mut Slabs,
        key: &[u8],
        content: Content<'_>,
        expires_at: Option<UnixMillis>,
        epochs: u8,
    ) -> Handle {
        let (flags, value_len) = describe(&content, expires_at);
        let flags = flags | epochs;
        let shape = Shape::new(key.len(), flags, value_len);
        let entry = Entry {
            start: slabs.allocate(shape.size),
            database: PhantomData,
        };
        let key_len = u8::try_from(key.len()).unwrap_or(LONG_KEY);
        // SAFETY: the cell is new, and has room for all that `shape` lays out.
        unsafe {
            entry.write(
                0,
                Header {
                    mark: 0,
                    flags,
                    key_len,
                    value_len: u8::try_from(value_len).unwrap_or(LONG_VALUE),
                },
            );
            if key_len == LONG_KEY {
                entry.write(size_of::<Header>(), key.len());
            }
            ptr::copy_nonoverlapping(key.as_ptr(), entry.start.add(shape.key).as_ptr(), key.len());
            entry.fill(shape, content, expires_at);
        }
        entry.handle()
    }

    /// The handle under which the table keeps it.
    #[inline]
    pub(super) fn handle(self) -> Handle {
        Handle::new(
            self.start.as_ptr().expose_provenance()
                | if self.next_expiry().is_some() {
                    TIMED
                } else {
                    0
                },
        )
    }

    /// The key's name.
    #[inline]
    pub fn key(self) -> &'a [u8] {
        let shape = self.shape();
        // SAFETY: `shape` gives the range of the key within this live entry, and a key never changes.
        unsafe { self.bytes(shape.key, shape.expires_at - shape.key) }
    }

    /// The key's expiry time, if it has one.
    #[inline]
    pub fn expires_at(self) -> Option<UnixMillis> {
        // SAFETY: `HAS_EXPIRY` is set only if an expiry time was written at that offset.
        (self.header().flags & HAS_EXPIRY != 0)
            .then(|| unsafe { self.read(self.shape().expires_at) })
    }

    /// The earliest of its own expiry time and its fields'. `None` only if it can have nothing to expire.
    #[inline]
    pub(crate) fn next_expiry(self) -> Option<UnixMillis> {
        match (
            self.expires_at(),
            self.object().and_then(Object::field_expiry),
        ) {
            (Some(own), Some(field)) => Some(own.min(field)),
            (own, field) => own.or(field),
        }
    }

    /// Whether its expiry time has passed.
    #[inline]
    pub fn has_expired(self, now: UnixMillis) -> bool {
        self.expires_at()
            .is_some_and(|expires_at| expires_at.has_passed(now))
    }

    /// Whether its TTL has passed, or that of every field of its hash.
    #[inline]
    pub fn is_gone(self, now: UnixMillis) -> bool {
        self.has_expired(now)
            || self
                .object()
                .and_then(TimedHash::of)
                .is_some_and(|timed| timed.earliest().has_passed(now) && timed.is_all_expired(now))
    }

    /// What `TYPE` calls the value.
    #[inline]
    pub fn type_name(self) -> &'static str {
        match self.form() {
            Form::Plain(value) => value.type_name(),
            Form::Compressed(value) => value.kind().type_name(),
        }
    }

    /// The key's value, unless only its database can decode it. A stream never needs that.
    #[inline]
    pub fn plain(self) -> Option<Stored<'a>> {
        match self.form() {
            Form::Plain(value) => Some(value),
            Form::Compressed(_) => None,
        }
    }

    #[inline]
    pub(crate) fn compressed(self) -> Option<Compressed<'a>> {
        (self.header().flags & FORM == FORM_COMPRESSED).then(|| {
            let shape = self.shape();
            // SAFETY: the flags say that compressed bytes were written at `shape.value`.
            Compressed(unsafe { self.bytes(shape.value, shape.value_len) })
        })
    }

    #[inline(always)]
    pub(crate) fn form(self) -> Form<'a> {
        if let Some(value) = self.compressed() {
            return Form::Compressed(value);
        }
        let shape = self.shape();
        // SAFETY: the flags name the form in which the value was written at `shape.value`.
        Form::Plain(unsafe {
            match self.header().flags & FORM {
                FORM_INT => Stored::Str(Str::Int(self.read(shape.value))),
                FORM_INLINE => Stored::Str(Str::Bytes(self.bytes(shape.value, shape.value_len))),
                _ => self.start.add(shape.value).cast::<Object>().as_ref().view(),
            }
        })
    }

    #[inline]
    pub(crate) fn countdown(self) -> Countdown {
        Countdown(self.header().flags >> COUNTDOWN_SHIFT)
    }

    /// The memory that it would take with another value.
    pub(crate) fn memory_with(self, content: &Content<'_>) -> usize {
        let (flags, value_len) = describe(content, self.expires_at());
        let owned = match content {
            Content::Object(object) => object.memory(),
            _ => 0,
        };
        slab::footprint(Shape::new(self.key().len(), flags, value_len).size) + owned
    }

    /// The value, unless it is inside the entry.
    #[inline]
    pub fn object(self) -> Option<&'a Object> {
        // SAFETY: the object is live, and unchanged during `'a`.
        self.object_pointer()
            .map(|object| unsafe { object.as_ref() })
    }

    /// The memory of the entry and its value.
    #[inline]
    pub fn memory(self) -> usize {
        slab::footprint(self.shape().size) + self.object().map_or(0, Object::memory)
    }

    #[inline]
    pub(crate) fn mark(self) -> Mark {
        self.header().mark
    }

    /// Whether its bit differs from that among the database's `epochs`.
    #[inline]
    pub(super) fn lags(self, epoch: Epoch, epochs: u8) -> bool {
        (self.header().flags ^ epochs) & epoch as u8 != 0
    }

    /// # Safety
    /// No other thread reads the entry.
    #[inline]
    pub(super) unsafe fn flip(self, epoch: Epoch) {
        let header = self.header();
        // SAFETY: no reference is ever made to the header.
        unsafe {
            self.write(
                0,
                Header {
                    flags: header.flags ^ epoch as u8,
                    ..header
                },
            )
        }
    }

    /// # Safety
    /// No other thread reads the entry.
    #[inline]
    pub(super) unsafe fn set_mark(self, mark: Mark) {
        // SAFETY: it starts the header, to which no reference is ever made.
        unsafe { self.write(0, mark) }
    }

    /// # Safety
    /// No other thread reads the entry.
    #[inline]
    pub(super) unsafe fn set_countdown(self, countdown: Countdown) {
        let header = self.header();
        let flags = header.flags & !(u8::MAX << COUNTDOWN_SHIFT) | countdown.0 << COUNTDOWN_SHIFT;
        // SAFETY: no reference is ever made to the header.
        unsafe { self.write(0, Header { flags, ..header }) }
    }

    /// # Safety
    /// Nothing else refers to the value during `'a`.
    #[inline]
    pub(super) unsafe fn object_mut(self) -> Option<&'a mut Object> {
        // SAFETY: the object is live, and the caller has it alone.
        self.object_pointer()
            .map(|mut object| unsafe { object.as_mut() })
    }

    /// Moves the object out, if there is one.
    ///
    /// # Safety
    /// Nothing refers to the value, and the entry is rewritten or freed before its value is read again.
    #[inline]
    pub(super) unsafe fn take_object(self) -> Option<Object> {
        // SAFETY: the object is live, and this copy becomes its only owner.
        self.object_pointer().map(|object| unsafe { object.read() })
    }

    /// Takes a string of the form and length of its own, unless it has an expiry time. Says whether it has.
    ///
    /// # Safety
    /// Nothing refers into the entry.
    #[inline]
    pub(super) unsafe fn refill(self, content: &Content<'_>) -> bool {
        let header = self.header();
        let fits = (header.flags & !EPOCHS, header.value_len.into()) == describe(content, None);
        let alike = match *content {
            Content::Int(value) if fits => Content::Int(value),
            Content::Inline(bytes) if fits => Content::Inline(bytes),
            _ => return false,
        };
        // SAFETY: the shape is that of this content too.
        unsafe { self.fill(self.shape(), alike, None) };
        true
    }

    /// Gives the key another value and expiry time, in place if the size stays. The old value is not dropped.
    ///
    /// # Safety
    /// The entry came from `slabs`, nothing refers into it, and only the returned handle is used hereafter.
    #[inline]
    pub(super) unsafe fn rewrite(
        self,
        slabs: &mut Slabs,
        content: Content<'_>,
        expires_at: Option<UnixMillis>,
    ) -> Handle {
        let (old, (flags, value_len)) = (self.header(), describe(&content, expires_at));
        let shape = Shape::new(self.key().len(), flags, value_len);
        // SAFETY: `entry` has room for `shape`, and its header and key are as long as the old ones.
        unsafe {
            let mut entry = self;
            if shape.size != self.shape().size {
                entry.start = slabs.allocate(shape.size);
                entry
                    .start
                    .copy_from_nonoverlapping(self.start, shape.expires_at);
                self.free(slabs);
            }
            entry.write(
                0,
                Header {
                    flags: flags | old.flags & EPOCHS,
                    value_len: u8::try_from(value_len).unwrap_or(LONG_VALUE),
                    ..old
                },
            );
            entry.fill(shape, content, expires_at);
            entry.handle()
        }
    }

    /// Whether it is too long for a cell, and so comes from the global allocator.
    #[inline]
    pub(super) fn is_oversized(self) -> bool {
        self.shape().size > slab::LARGEST_CELL
    }

    /// Moves it to newly allocated memory.
    ///
    /// # Safety
    /// The entry came from `slabs`, nothing refers into it, and only the returned handle is used hereafter.
    #[inline]
    pub(super) unsafe fn relocate(self, slabs: &mut Slabs) -> Handle {
        let size = self.shape().size;
        let moved = Self {
            start: slabs.allocate(size),
            ..self
        };
        // SAFETY: both have `size` bytes, and nothing in an entry points into it.
        unsafe {
            moved.start.copy_from_nonoverlapping(self.start, size);
            self.free(slabs);
        }
        moved.handle()
    }

    /// Frees the entry, but not its object.
    ///
    /// # Safety
    /// The entry came from `slabs`, and is not used again.
    #[inline]
    pub(super) unsafe fn free(self, slabs: &mut Slabs) {
        // SAFETY: the shape's size is what was allocated.
        unsafe { slabs.free(self.start, self.shape().size) }
    }

    #[inline]
    fn header(self) -> Header {
        // SAFETY: every live entry starts with an initialised `Header`.
        unsafe { self.read(0) }
    }

    #[inline]
    fn shape(self) -> Shape {
        let header = self.header();
        let key_len = match header.key_len {
            // SAFETY: a long key's length follows the header.
            LONG_KEY => unsafe { self.read(size_of::<Header>()) },
            len => len.into(),
        };
        let shape = Shape::new(key_len, header.flags, header.value_len.into());
        if !has_long_value(header.flags, header.value_len.into()) {
            return shape;
        }
        // SAFETY: a long value's length is before it.
        let value_len: u16 = unsafe { self.read(shape.value - size_of::<u16>()) };
        Shape::new(key_len, header.flags, value_len.into())
    }

    #[inline]
    fn object_pointer(self) -> Option<NonNull<Object>> {
        // SAFETY: the value's offset lies within the entry.
        (self.header().flags & FORM == FORM_OBJECT)
            .then(|| unsafe { self.start.add(self.shape().value).cast() })
    }

    /// # Safety
    /// The entry has room for `shape`, which was made for this content and expiry time.
    #[inline]
    unsafe fn fill(self, shape: Shape, content: Content<'_>, expires_at: Option<UnixMillis>) {
        // SAFETY: `shape` has room of the right size for the expiry time and the value.
        unsafe {
            if let Some(expires_at) = expires_at {
                self.write(shape.expires_at, expires_at);
            }
            match content {
                Content::Int(value) => self.write(shape.value, value),
                Content::Object(object) => self.write(shape.value, object),
                Content::Inline(bytes) => self.copy_in(shape.value, bytes),
                Content::Compressed(Compressed(bytes)) => {
                    if has_long_value(FORM_COMPRESSED, bytes.len()) {
                        self.write(shape.value - size_of::<u16>(), bytes.len() as u16);
                    }
                    self.copy_in(shape.value, bytes);
                }
            }
        }
    }

    /// # Safety
    /// There is room for `bytes` at `offset`, and nothing refers to it.
    #[inline]
    unsafe fn copy_in(self, offset: usize, bytes: &[u8]) {
        // SAFETY: the entry has room at `offset`, and `bytes` are not in it, since nothing refers to that room.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.start.add(offset).as_ptr(), bytes.len())
        }
    }

    /// # Safety
    /// A `T` lies at `offset`.
    #[inline]
    unsafe fn read<T: Copy>(self, offset: usize) -> T {
        // SAFETY: an initialised `T` lies at `offset` within this live entry, as this function requires.
        unsafe { self.start.add(offset).cast().read_unaligned() }
    }

    /// # Safety
    /// There is room for a `T` at `offset`, and nothing refers to it.
    #[inline]
    unsafe fn write<T>(self, offset: usize, value: T) {
        // SAFETY: the entry has room for a `T` at `offset`, and no reference to those bytes exists.
        unsafe { self.start.add(offset).cast().write_unaligned(value) }
    }

    /// # Safety
    /// `len` initialised bytes lie at `offset`.
    #[inline]
    unsafe fn bytes(self, offset: usize, len: usize) -> &'a [u8] {
        // SAFETY: `len` initialised bytes lie at `offset` within the entry, and do not change during `'a`.
        unsafe { slice::from_raw_parts(self.start.add(offset).as_ptr(), len) }
    }
}
