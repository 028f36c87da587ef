//! The methods of [`Text`] that choose its encoding.

use std::sync::Arc;

use super::Encodings;
use crate::string::Text;

impl Text {
    /// A copy of `bytes`.
    pub fn new(bytes: &[u8], encodings: &Encodings) -> Self {
        encodings.string.start(&encodings.settings, |text| {
            (**text).write(0, bytes, &encodings.settings)
        })
    }

    /// The string `bytes`, in their own allocation if the encoding can use it.
    pub fn adopting(bytes: &Arc<Box<[u8]>>, encodings: &Encodings) -> Self {
        encodings.string.start(&encodings.settings, |text| {
            text.adopt(bytes, &encodings.settings)
        })
    }

    /// Overwrites the bytes from `offset` on. A string that is too short is first padded with zeros.
    pub fn write(
        &mut self,
        offset: usize,
        bytes: &[u8],
        Encodings {
            string, settings, ..
        }: &Encodings,
    ) {
        string.write(self, settings, |text| {
            (**text).write(offset, bytes, settings)
        });
    }

    /// What Redis calls the rung that it is on.
    #[doc(hidden)]
    pub fn redis_name(&self, encodings: &Encodings) -> &'static str {
        encodings.string.redis_name(self.name())
    }
}
