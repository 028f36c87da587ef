//! What a table holds, and how a bucket packs it.

/// 48 bits that stand for an entry: an index, or an address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed(2))]
pub struct Handle {
    low: u32,
    high: u16,
}

impl Handle {
    /// Panics if `bits` needs more than 48. No address does, unless a program asks the kernel for one.
    #[inline]
    pub fn new(bits: usize) -> Self {
        assert!(bits as u64 >> 48 == 0, "a handle has 48 bits");
        Self {
            low: bits as u32,
            high: (bits as u64 >> 32) as u16,
        }
    }

    /// The bits that it was made from.
    #[inline]
    pub fn bits(self) -> usize {
        (u64::from(self.high) << 32 | u64::from(self.low)) as usize
    }

    /// One that fits a [`Narrow`] bucket, which keeps two bits of `flags`.
    #[inline]
    pub fn narrow(index: u32, flags: u8) -> Self {
        Self {
            low: index,
            high: flags.into(),
        }
    }

    /// The index and the flags of a [narrow](Self::narrow) one.
    #[inline]
    pub fn parts(self) -> (u32, u8) {
        (self.low, self.high as u8)
    }
}

/// The handles of one bucket.
pub trait Handles: Copy + Default {
    /// What a lane holds.
    type Handle: Copy + Eq;

    /// The handle in a lane.
    fn get(&self, lane: usize) -> Self::Handle;

    /// Puts a handle in a lane.
    fn set(&mut self, lane: usize, handle: Self::Handle);
}

impl<H: Copy + Eq, const N: usize> Handles for [H; N]
where
    Self: Default,
{
    type Handle = H;

    #[inline]
    fn get(&self, lane: usize) -> H {
        self[lane]
    }

    #[inline]
    fn set(&mut self, lane: usize, handle: H) {
        self[lane] = handle;
    }
}

/// Twelve handles of 34 bits.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Narrow {
    /// Two bits a lane.
    flags: [u8; 3],
    indexes: [[u8; 4]; 12],
}

impl Handles for Narrow {
    type Handle = Handle;

    #[inline]
    fn get(&self, lane: usize) -> Handle {
        let index = u32::from_ne_bytes(self.indexes[lane]);
        Handle::narrow(index, self.flags[lane / 4] >> (lane % 4 * 2) & 0b11)
    }

    #[inline]
    fn set(&mut self, lane: usize, handle: Handle) {
        debug_assert!(handle.bits() >> 34 == 0);
        let (index, flags) = handle.parts();
        self.indexes[lane] = index.to_ne_bytes();
        let shift = lane % 4 * 2;
        self.flags[lane / 4] = self.flags[lane / 4] & !(0b11 << shift) | flags << shift;
    }
}
