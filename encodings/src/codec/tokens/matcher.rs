//! Finds the longest token at the start of a text, with one load a byte: a double-array trie (Aoe, 1989).
//!
//! The child of a node for a byte is at the node's *base* plus that byte, if the node there has that byte as its *label*. No two
//! nodes with children have the same base. The first 256 nodes are the single bytes, and have no label. A leaf has the base 0.
//!
//! ```text
//! | base: 22 bits | a token ends here: 1 bit | label: 9 bits |
//! ```

use std::hint::select_unpredictable;

use crate::memory::buffer_size;

const LABEL: u32 = 0x1ff;
const NO_LABEL: u32 = LABEL;
const IS_TOKEN: u32 = 1 << 9;
const BASE_SHIFT: u32 = 10;

/// A base is looked for only so far before the end of the array.
const SEARCHED: usize = 768;

pub(super) struct Matcher {
    nodes: Vec<u32>,
    /// That of the token which ends at each node.
    codes: Vec<u16>,
}

impl Matcher {
    /// `tokens` are distinct and by code, and the first 256 are the single bytes.
    pub(super) fn new<'a>(tokens: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut sorted: Vec<_> = tokens.zip(0..).collect();
        sorted.sort_unstable();
        let mut matcher = Self {
            nodes: vec![NO_LABEL; 256],
            codes: vec![0; 256],
        };
        let mut is_base = Vec::new();
        for (byte, below) in sorted
            .chunk_by(|one, other| one.0[0] == other.0[0])
            .enumerate()
        {
            matcher.fill(byte, below, 1, &mut is_base);
        }
        matcher.nodes.shrink_to_fit();
        matcher.codes.shrink_to_fit();
        matcher
    }

    /// Completes a node and adds its descendants. `tokens` are those that start with its `depth` bytes, in order.
    fn fill(
        &mut self,
        node: usize,
        mut tokens: &[(&[u8], u16)],
        depth: usize,
        is_base: &mut Vec<bool>,
    ) {
        if let [(text, code), longer @ ..] = tokens
            && text.len() == depth
        {
            self.nodes[node] |= IS_TOKEN;
            self.codes[node] = *code;
            tokens = longer;
        }
        if tokens.is_empty() {
            return;
        }
        let children: Vec<_> = tokens
            .chunk_by(|one, other| one.0[depth] == other.0[depth])
            .collect();
        let labels: Vec<_> = children
            .iter()
            .map(|below| usize::from(below[0].0[depth]))
            .collect();
        let is_vacant = |index: usize| self.nodes.get(index).is_none_or(|&node| node == NO_LABEL);
        let mut base = self.nodes.len().saturating_sub(SEARCHED).max(256);
        while is_base.get(base) == Some(&true)
            || !labels.iter().all(|label| is_vacant(base + label))
        {
            base += 1;
        }
        let len = self.nodes.len().max(base + 256);
        self.nodes.resize(len, NO_LABEL);
        self.codes.resize(len, 0);
        is_base.resize(len, false);
        is_base[base] = true;
        self.nodes[node] |= (base as u32) << BASE_SHIFT;
        for &label in &labels {
            self.nodes[base + label] = label as u32;
        }
        for (label, below) in labels.into_iter().zip(children) {
            self.fill(base + label, below, depth + 1, is_base);
        }
    }

    /// Takes the longest token off `text`, which is not empty, and returns its code.
    #[inline]
    pub(super) fn take(&self, text: &mut &[u8]) -> u16 {
        let mut best = usize::from(text[0]);
        let mut best_len = 1;
        let mut node = self.nodes[best];
        for (&byte, len) in text[1..].iter().zip(2..) {
            let index = (node >> BASE_SHIFT) as usize + usize::from(byte);
            node = self.nodes[index];
            if node & LABEL != byte.into() {
                break;
            }
            best = select_unpredictable(node & IS_TOKEN != 0, index, best);
            best_len = select_unpredictable(node & IS_TOKEN != 0, len, best_len);
        }
        *text = &text[best_len..];
        self.codes[best]
    }

    pub(super) fn heap_bytes(&self) -> usize {
        buffer_size(&self.nodes) + buffer_size(&self.codes)
    }
}
