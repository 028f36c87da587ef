//! How the tree takes in a leaf, and gives one up.

use super::branch::{Branch, FANOUT};
use super::{Leaf, LeafId, Linked, NONE, Tree};

/// Two branches join when they would fill this much of one, well short of its next split.
const JOIN_AT: usize = FANOUT * 3 / 4;

impl<L: Leaf> Tree<L> {
    /// Adds a leaf that is not empty, after `previous` or else before all.
    pub(crate) fn insert(&mut self, previous: Option<LeafId>, leaf: L) -> LeafId {
        let id = self.leaves.len() as u32;
        let next = previous.map_or(self.first, |previous| self.leaves[previous.0 as usize].next);
        self.len += leaf.len();
        self.leaf_bytes += leaf.heap_bytes();
        self.leaves.push(Linked {
            parent: NONE,
            previous: NONE,
            next: NONE,
            leaf,
        });
        self.link(previous.map_or(NONE, |previous| previous.0), id);
        self.link(id, next);
        match previous {
            Some(previous) => self.attach(id, 0, previous.0, 1),
            None if next != NONE => self.attach(id, 0, next, 0),
            None => self.root = id,
        }
        LeafId(id)
    }

    /// Takes out a leaf. The leaf with the highest number, if that is another, then has this one's number.
    pub(crate) fn remove(&mut self, id: LeafId) -> L {
        let Linked {
            parent,
            previous,
            next,
            ..
        } = self.leaves[id.0 as usize];
        self.link(previous, next);
        if parent == NONE {
            self.root = NONE;
        } else {
            self.detach(parent, id.0);
        }
        let leaf = self.leaves.swap_remove(id.0 as usize).leaf;
        if let Some(&Linked {
            parent,
            previous,
            next,
            ..
        }) = self.leaves.get(id.0 as usize)
        {
            self.link(previous, id.0);
            self.link(id.0, next);
            self.renumber(parent, self.leaves.len() as u32, id.0);
        }
        self.len -= leaf.len();
        self.leaf_bytes -= leaf.heap_bytes();
        leaf
    }

    /// The number that the next leaf will get. After a removal, it is the one that a leaf has had to give up.
    pub(crate) fn next_id(&self) -> LeafId {
        LeafId(self.leaves.len() as u32)
    }

    /// The first key under a node, and the number of items.
    pub(super) fn summary(&self, node: u32, height: u8) -> (L::Key, usize) {
        match height {
            0 => (
                self.leaf(LeafId(node)).first_key(),
                self.leaf(LeafId(node)).len(),
            ),
            _ => (
                self.branch(node).keys()[0],
                self.branch(node).counts().iter().sum(),
            ),
        }
    }

    /// Gives `node` a parent: that of `sibling`, before which (0) or after which (1) it stands.
    fn attach(&mut self, node: u32, height: u8, sibling: u32, side: usize) {
        if height == self.height {
            let (key, count) = self.summary(sibling, height);
            (self.root, self.height) = (self.branches.len() as u32, height + 1);
            self.branches.push(Branch::new(height + 1));
            self.branches[self.root as usize].insert(0, (sibling, key, count));
            *self.parent_of(sibling, height) = self.root;
        }
        let parent = *self.parent_of(sibling, height);
        if self.branch(parent).len() == FANOUT {
            let upper = self.branches.len() as u32;
            self.branches.push(Branch::new(height + 1));
            self.hand_over(parent, FANOUT / 2, upper);
            self.attach(upper, height + 1, parent, 1);
        }
        let (parent, (key, count)) = (*self.parent_of(sibling, height), self.summary(node, height));
        let branch = &mut self.branches[parent as usize];
        branch.insert(branch.position_of(sibling) + side, (node, key, 0));
        *self.parent_of(node, height) = parent;
        self.report(parent, node, count as isize, Some(key));
    }

    /// Takes `node` from its parent, which then goes or joins a sibling if it can.
    fn detach(&mut self, id: u32, node: u32) {
        let branch = &mut self.branches[id as usize];
        let (position, above) = (branch.position_of(node), branch.parent);
        let count = branch.counts()[position];
        branch.remove(position..position + 1);
        let key = branch.keys().first().copied();
        self.report(above, id, -(count as isize), key);
        if above == NONE {
            while self.height > 0
                && let &[only] = self.branch(self.root).children()
            {
                let old = std::mem::replace(&mut self.root, only);
                self.height -= 1;
                *self.parent_of(only, self.height) = NONE;
                self.free(old);
            }
        } else if key.is_none() {
            self.dissolve(id);
        } else if let Some([lower, upper]) = self.joinable(id) {
            self.hand_over(upper, 0, lower);
            self.dissolve(upper);
        }
    }

    /// A branch and a sibling beside it, in order, if one can take the children of both.
    fn joinable(&self, id: u32) -> Option<[u32; 2]> {
        let parent = self.branch(self.branch(id).parent);
        let pairs = parent.children()[parent.position_of(id).saturating_sub(1)..]
            .array_windows()
            .copied();
        pairs
            .take_while(|pair: &[u32; 2]| pair.contains(&id))
            .find(|&[lower, upper]| self.branch(lower).len() + self.branch(upper).len() <= JOIN_AT)
    }

    /// Moves the children of one branch, from position `first` on, to the end of another.
    fn hand_over(&mut self, from: u32, first: usize, to: u32) {
        let (positions, mut count) = (first..self.branch(from).len(), 0);
        for position in positions.clone() {
            let child = self.branch(from).child(position);
            let heir = &mut self.branches[to as usize];
            heir.insert(heir.len(), child);
            *self.parent_of(child.0, self.branch(to).height - 1) = to;
            count += child.2 as isize;
        }
        self.branches[from as usize].remove(positions);
        self.report(self.branch(from).parent, from, -count, None);
        self.report(self.branch(to).parent, to, count, None);
    }

    /// Removes a branch that has no children. It is freed first, since removing it may renumber others.
    fn dissolve(&mut self, id: u32) {
        let parent = self.branch(id).parent;
        self.branches[parent as usize].renumber(id, NONE);
        self.free(id);
        self.detach(
            if parent as usize == self.branches.len() {
                id
            } else {
                parent
            },
            NONE,
        );
    }

    /// Frees a branch that nothing refers to. The one with the highest number takes its place.
    fn free(&mut self, id: u32) {
        self.branches.swap_remove(id as usize);
        if let Some(moved) = self.branches.get(id as usize).cloned() {
            self.renumber(moved.parent, self.branches.len() as u32, id);
            for &child in moved.children().iter().filter(|&&child| child != NONE) {
                *self.parent_of(child, moved.height - 1) = id;
            }
        }
    }

    fn renumber(&mut self, parent: u32, old: u32, new: u32) {
        match parent {
            NONE => self.root = new,
            _ => self.branches[parent as usize].renumber(old, new),
        }
    }

    fn link(&mut self, previous: u32, next: u32) {
        *(if previous == NONE {
            &mut self.first
        } else {
            &mut self.leaves[previous as usize].next
        }) = next;
        *(if next == NONE {
            &mut self.last
        } else {
            &mut self.leaves[next as usize].previous
        }) = previous;
    }

    fn parent_of(&mut self, node: u32, height: u8) -> &mut u32 {
        match height {
            0 => &mut self.leaves[node as usize].parent,
            _ => &mut self.branches[node as usize].parent,
        }
    }
}
