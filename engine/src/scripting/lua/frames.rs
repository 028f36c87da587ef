//! The calls in progress, for error messages and the debugger.

use std::ffi::{CStr, c_char, c_int};

use mlua_sys::{self as ffi, lua_Debug};

use super::{Raise, Stack};

pub(crate) struct Frame {
    /// The name of its chunk.
    pub(crate) source: Vec<u8>,
    /// The line that it is at, unless it is not Lua's.
    pub(crate) line: Option<usize>,
    /// The name that its function was called by.
    pub(crate) name: Option<Vec<u8>>,
}

impl Stack<'_> {
    /// The calls, from the running one outwards.
    pub(crate) fn frames(&self) -> impl Iterator<Item = Frame> {
        (0..)
            .map_while(|level| self.record(level))
            .map(|mut record| {
                // SAFETY: the record is that of a live call, and these options push nothing.
                unsafe {
                    ffi::lua_getinfo(self.raw, c"Snl".as_ptr(), &raw mut record);
                    Frame {
                        source: owned(record.source).unwrap_or_default(),
                        line: record.currentline.try_into().ok(),
                        name: owned(record.name),
                    }
                }
            })
    }

    /// Pushes the local variable at `index`, from 1, of the call at `level`, from 0, and gives its name.
    pub(crate) fn local(&self, level: usize, index: usize) -> Result<Option<Vec<u8>>, Raise> {
        self.make_room(0)?;
        // SAFETY: the record is that of a live call, and there is room.
        Ok(self.record(level).and_then(|record| unsafe {
            owned(ffi::lua_getlocal(
                self.raw,
                &raw const record,
                index as c_int,
            ))
        }))
    }

    fn record(&self, level: usize) -> Option<lua_Debug> {
        // SAFETY: the record is numbers and raw pointers, for which zero will do.
        unsafe {
            let mut record = std::mem::zeroed();
            (ffi::lua_getstack(self.raw, level as c_int, &raw mut record) != 0).then_some(record)
        }
    }
}

/// # Safety
/// `text` is null, or ends with a zero byte.
unsafe fn owned(text: *const c_char) -> Option<Vec<u8>> {
    // SAFETY: by the caller's word.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes().into())
}
