//! Lets a reply keep a large string while the key goes on changing.

use mortise_persistence::resp::SharedString;

use super::Keyspace;
use crate::value::object::Object;

impl Keyspace {
    /// The string of a key in the selected database, unless it is kept inside its entry. This counts as no access.
    pub fn share_string(&mut self, key: &[u8]) -> Option<SharedString> {
        let database = &mut self.databases[self.selected];
        database.get_mut(key)?.edit(|object| match object {
            Object::Text(text) => Some(SharedString::Edited(text.clone())),
            _ => object.share_bytes().cloned().map(SharedString::Whole),
        })?
    }
}
