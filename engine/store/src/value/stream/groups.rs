//! A stream's consumer groups by name, with the sum of their memory at hand however many there are.

use std::ops::{Deref, DerefMut};

use mortise_encodings::stream::StreamId;
use mortise_encodings::{Defrag, Flow};

use super::{Group, Name, move_name, name_size};
use crate::value::cow_map::CowMap;

/// It is read as a map, and cloned in constant time.
#[derive(Clone, Default)]
pub struct Groups {
    by_name: CowMap<Name, Group>,
    /// The memory that the names and the groups own.
    owned_bytes: usize,
}

/// A group that is borrowed for change. Its memory is counted again when this is dropped.
pub struct GroupMut<'a> {
    group: &'a mut Group,
    owned_bytes: &'a mut usize,
}

impl Groups {
    pub fn get_mut(&mut self, name: &[u8]) -> Option<GroupMut<'_>> {
        let (_, group) = self.by_name.get_mut(name)?;
        self.owned_bytes -= group.heap_bytes();
        Some(GroupMut {
            group,
            owned_bytes: &mut self.owned_bytes,
        })
    }

    /// Adds a group unless its name is taken, and says whether it has.
    pub fn add(&mut self, name: &[u8], group: Group) -> bool {
        if self.by_name.contains_key(name) {
            return false;
        }
        self.owned_bytes += name_size(name) + group.heap_bytes();
        self.by_name.insert(name.into(), group);
        true
    }

    /// Says whether the group was there.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        let Some(group) = self.by_name.remove(name) else {
            return false;
        };
        self.owned_bytes -= name_size(name) + group.heap_bytes();
        true
    }

    /// Acknowledges an entry in every group in which it is pending, and returns their names.
    pub(super) fn acknowledge_in_all(&mut self, id: StreamId) -> Vec<Name> {
        let holders = self
            .by_name
            .iter()
            .filter(|(_, group)| group.pending().contains_key(&id));
        let names: Vec<Name> = holders.map(|(name, _)| name.clone()).collect();
        for name in &names {
            if let Some(mut group) = self.get_mut(name) {
                group.acknowledge(id);
            }
        }
        names
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.by_name.heap_bytes() + self.owned_bytes
    }

    pub(super) fn defragment(&mut self, defrag: &mut Defrag<'_>) -> Flow {
        self.by_name.defragment(defrag, &mut |defrag, name, group| {
            group.defragment(defrag)?;
            move_name(name, defrag);
            Flow::Continue(())
        })
    }
}

impl Deref for Groups {
    type Target = CowMap<Name, Group>;

    fn deref(&self) -> &Self::Target {
        &self.by_name
    }
}

impl Deref for GroupMut<'_> {
    type Target = Group;

    fn deref(&self) -> &Group {
        self.group
    }
}

impl DerefMut for GroupMut<'_> {
    fn deref_mut(&mut self) -> &mut Group {
        self.group
    }
}

impl Drop for GroupMut<'_> {
    fn drop(&mut self) {
        *self.owned_bytes += self.group.heap_bytes();
    }
}
