//! A radix tree over 16-byte keys, with path compression: a node exists only where keys part.
//!
//! ```text
//! 00 .. 01 8f  --+-- 2a -->  leaf 00 .. 01 8f 2a 07 ..
//!                '-- 2b -->  00 .. 01 8f 2b  --+-- 00 -->  leaf
//!                                              '-- 64 -->  leaf
//! ```
//!
//! # Invariants
//! - A branch has at least two children, in order. They share its first `depth` bytes and differ in the next.

use crate::encoding::{Corrupt, Direction};
use crate::memory::allocation_size;

#[derive(Clone)]
struct Node<V> {
    /// A leaf's key. In a branch, only the first `depth` bytes count.
    key: [u8; 16],
    body: Body<V>,
}

#[derive(Clone)]
enum Body<V> {
    Leaf(V),
    Branch { depth: u8, children: Box<[Node<V>]> },
}

#[derive(Clone)]
pub(super) struct Radix<V> {
    root: Option<Node<V>>,
    leaves: usize,
    branches: usize,
    bytes: usize,
}

impl<V> Default for Radix<V> {
    fn default() -> Self {
        Self {
            root: None,
            leaves: 0,
            branches: 0,
            bytes: 0,
        }
    }
}

impl<V> Node<V> {
    fn depth(&self) -> usize {
        if let Body::Branch { depth, .. } = self.body {
            depth.into()
        } else {
            16
        }
    }

    fn children(&self) -> &[Self] {
        if let Body::Branch { children, .. } = &self.body {
            children
        } else {
            &[]
        }
    }

    fn shared_bytes(&self, key: u128) -> usize {
        (u128::from_be_bytes(self.key) ^ key).leading_zeros() as usize / 8
    }

    /// The position of the child that `key` would be under, or at which that child belongs.
    fn position(&self, key: u128) -> Result<usize, usize> {
        let depth = self.depth();
        self.children()
            .binary_search_by_key(&key.to_be_bytes()[depth], |child| child.key[depth])
    }

    fn nearest(&self, key: u128, direction: Direction) -> Option<(u128, &V)> {
        let (own, is_forward) = (
            u128::from_be_bytes(self.key),
            direction == Direction::Forward,
        );
        let is_within = self.shared_bytes(key) >= self.depth();
        match &self.body {
            _ if !is_within && (own > key) != is_forward => None,
            Body::Leaf(value) => Some((own, value)),
            Body::Branch { children, .. } => {
                let position = is_within.then(|| self.position(key));
                let nearest = |child| Self::nearest(child, key, direction);
                if is_forward {
                    children[position.map_or(0, |position| position.unwrap_or_else(|gap| gap))..]
                        .iter()
                        .find_map(nearest)
                } else {
                    children[..position.map_or(children.len(), |position| {
                        position.map_or_else(|gap| gap, |at| at + 1)
                    })]
                        .iter()
                        .rev()
                        .find_map(nearest)
                }
            }
        }
    }

    /// Changes a branch's children, and keeps `bytes` up to date.
    fn edit<R>(&mut self, bytes: &mut usize, edit: impl FnOnce(&mut Vec<Self>) -> R) -> R {
        let Body::Branch { children, .. } = &mut self.body else {
            unreachable!("only a branch has children")
        };
        *bytes -= allocation_size(size_of_val(&**children));
        let mut list = std::mem::take(children).into_vec();
        let result = edit(&mut list);
        *children = list.into();
        *bytes += allocation_size(size_of_val(&**children));
        result
    }

    fn child_mut(&mut self, position: usize) -> &mut Self {
        let Body::Branch { children, .. } = &mut self.body else {
            unreachable!("only a branch has children")
        };
        &mut children[position]
    }

    fn is_sound(&self) -> bool {
        let (children, depth) = (self.children(), self.depth());
        let belongs = |child: &Self| {
            child.key[..depth] == self.key[..depth] && child.depth() > depth && child.is_sound()
        };
        depth == 16
            || children.len() >= 2
                && children.is_sorted_by(|a, b| a.key[depth] < b.key[depth])
                && children.iter().all(belongs)
    }
}

impl<V> Radix<V> {
    /// The numbers of keys and of nodes.
    pub(super) fn shape(&self) -> (usize, usize) {
        (self.leaves, self.leaves + self.branches)
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.bytes
    }

    /// The entry that has `key`, or else the first beyond it in `direction`.
    pub(super) fn nearest(&self, key: u128, direction: Direction) -> Option<(u128, &V)> {
        self.root.as_ref()?.nearest(key, direction)
    }

    pub(super) fn get_mut(&mut self, key: u128) -> Option<&mut V> {
        let mut node = self.root.as_mut()?;
        while node.depth() < 16 {
            node = node.child_mut(node.position(key).ok()?);
        }
        match node {
            Node {
                key: own,
                body: Body::Leaf(value),
            } if *own == key.to_be_bytes() => Some(value),
            _ => None,
        }
    }

    /// Adds a key that is not there.
    pub(super) fn insert(&mut self, key: u128, value: V) {
        let leaf = Node {
            key: key.to_be_bytes(),
            body: Body::Leaf(value),
        };
        self.leaves += 1;
        let Some(mut node) = self.root.as_mut() else {
            return self.root = Some(leaf);
        };
        loop {
            let shared = node.shared_bytes(key);
            if shared < node.depth() {
                let branch = Node {
                    key: leaf.key,
                    body: Body::Branch {
                        depth: shared as u8,
                        children: Box::default(),
                    },
                };
                let old = std::mem::replace(node, branch);
                node.edit(&mut self.bytes, |children| children.push(old));
                self.branches += 1;
            }
            match node.position(key) {
                Ok(position) => node = node.child_mut(position),
                Err(gap) => {
                    return node.edit(&mut self.bytes, |children| children.insert(gap, leaf));
                }
            }
        }
    }

    /// Removes a key that is there.
    pub(super) fn remove(&mut self, key: u128) {
        self.leaves -= 1;
        let Some(mut node) = self.root.as_mut().filter(|root| root.depth() < 16) else {
            return self.root = None;
        };
        while let Ok(position) = node.position(key) {
            if node.children()[position].depth() < 16 {
                node = node.child_mut(position);
                continue;
            }
            let only_child = node.edit(&mut self.bytes, |children| {
                children.remove(position);
                (children.len() == 1).then(|| children.remove(0))
            });
            if let Some(child) = only_child {
                *node = child;
                self.branches -= 1;
            }
            return;
        }
    }

    pub(super) fn validate(&self) -> Result<(), Corrupt> {
        Corrupt::unless(
            self.root.iter().all(Node::is_sound),
            "a branch of the radix tree is out of order or needless",
        )
    }
}
