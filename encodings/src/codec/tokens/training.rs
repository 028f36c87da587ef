//! Chooses the tokens.

use super::{LONGEST, MOST_TOKENS};

/// In each round, a pair becomes a token once it has been seen so often in 256 KiB of samples.
const ROUNDS: [usize; 3] = [12, 5, 3];

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub(super) bytes: [u8; LONGEST],
    pub(super) len: u8,
}

impl Token {
    fn of(text: &[u8]) -> Self {
        let mut bytes = [0; LONGEST];
        bytes[..text.len()].copy_from_slice(text);
        Self {
            bytes,
            len: text.len() as u8,
        }
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

/// A trie that can grow, in a hash table with linear probing. A node is a byte, for the first level, or else 256 plus its slot.
struct Trie {
    slots: Vec<Slot>,
    len: usize,
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed(2))]
struct Slot {
    /// One more than the parent's node times 256 plus the byte that leads here. Zero in an empty slot.
    edge: u32,
    /// The token that ends here. Zero if none does, since that is a single byte.
    code: u16,
}

impl Trie {
    fn with_room(nodes: usize) -> Self {
        Self {
            slots: vec![Slot::default(); 2 * nodes + 1],
            len: 0,
        }
    }

    /// With room for so many more nodes than `tokens` need.
    fn of(tokens: &[Token], spare: usize) -> Self {
        let fill = |mut trie: Self| {
            for (code, token) in tokens.iter().enumerate().skip(256) {
                trie.insert(token.text(), code as u16);
            }
            trie
        };
        let most = tokens
            .iter()
            .map(|token| token.text().len() - 1)
            .sum::<usize>();
        fill(Self::with_room(fill(Self::with_room(most)).len + spare))
    }

    /// The slot that has an edge, or the empty one where it would be.
    #[inline]
    fn find(&self, node: usize, byte: u8) -> (usize, u32) {
        let edge = (node as u32) << 8 | u32::from(byte);
        let hash = edge.wrapping_mul(0x9e37_79b1);
        let mut index = ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize;
        loop {
            let own = self.slots[index].edge;
            if own == edge + 1 || own == 0 {
                return (index, edge + 1);
            }
            index = if index + 1 == self.slots.len() {
                0
            } else {
                index + 1
            };
        }
    }

    /// `text` has at least two bytes. Says whether it is new.
    fn insert(&mut self, text: &[u8], code: u16) -> bool {
        let mut node = usize::from(text[0]);
        for &byte in &text[1..] {
            let (index, edge) = self.find(node, byte);
            self.len += usize::from(self.slots[index].edge == 0);
            self.slots[index].edge = edge;
            node = 256 + index;
        }
        let slot = &mut self.slots[node - 256];
        let is_new = slot.code == 0;
        if is_new {
            slot.code = code;
        }
        is_new
    }

    /// The code and the length of the longest token that `text` starts with. `text` is not empty.
    #[inline]
    fn longest(&self, text: &[u8]) -> (u16, usize) {
        let mut node = usize::from(text[0]);
        let mut best = (u16::from(text[0]), 1);
        for (&byte, len) in text[1..].iter().zip(2..) {
            let index = self.find(node, byte).0;
            let slot = self.slots[index];
            if slot.edge == 0 {
                break;
            }
            if slot.code != 0 {
                best = (slot.code, len);
            }
            node = 256 + index;
        }
        best
    }

    #[inline]
    fn parse(&self, mut text: &[u8], mut visit: impl FnMut(u16)) {
        while !text.is_empty() {
            let (code, len) = self.longest(text);
            visit(code);
            text = &text[len..];
        }
    }
}

/// Counts pairs of codes, in the low 8 bits beside them. A pair that meets another in its slot takes one off its count.
struct PairCounts(Vec<u32>);

impl PairCounts {
    fn add(&mut self, first: u16, second: u16) -> usize {
        let pair = u32::from(first) << 12 | u32::from(second);
        let hash = pair.wrapping_mul(0x9e37_79b1);
        let index = (u64::from(hash) * self.0.len() as u64) >> 32;
        let slot = &mut self.0[index as usize];
        if *slot >> 8 == pair {
            *slot += u32::from(*slot & 0xff < 0xff);
        } else if *slot & 0xff > 1 {
            *slot -= 1;
            return 0;
        } else {
            *slot = pair << 8 | 1;
        }
        (*slot & 0xff) as usize
    }
}

/// Adds tokens until the samples end or the dictionary is full.
fn merge_pairs<'a>(
    tokens: &mut Vec<Token>,
    samples: impl Iterator<Item = &'a [u8]>,
    bytes: usize,
    threshold: usize,
) {
    let room = (MOST_TOKENS - tokens.len()).min(bytes / 2);
    let mut trie = Trie::of(tokens, room * (LONGEST - 1));
    let mut counts = PairCounts(vec![0; bytes / 4 + 1]);
    let most = tokens.len() + room;
    for sample in samples {
        // The last token, and where it starts.
        let mut last: Option<(u16, usize)> = None;
        let mut start = 0;
        while start < sample.len() && tokens.len() < most {
            let (code, len) = trie.longest(&sample[start..]);
            let end = start + len;
            last = Some(match last {
                Some((first, from))
                    if end - from <= LONGEST
                        && counts.add(first, code) >= threshold
                        && trie.insert(&sample[from..end], tokens.len() as u16) =>
                {
                    tokens.push(Token::of(&sample[from..end]));
                    (tokens.len() as u16 - 1, from)
                }
                _ => (code, start),
            });
            start = end;
        }
    }
}

/// Drops the tokens of several bytes that the samples use fewer than `least` times.
fn prune(tokens: &mut Vec<Token>, samples: &[&[u8]], least: usize) {
    let trie = Trie::of(tokens, 0);
    let mut uses = vec![0; tokens.len()];
    for sample in samples {
        trie.parse(sample, |code| uses[usize::from(code)] += 1);
    }
    let mut uses = uses.into_iter();
    tokens.retain(|token| uses.next().is_some_and(|uses| uses >= least) || token.len == 1);
}

/// The tokens by code. The first 256 are the single bytes.
pub(super) fn choose(samples: &[&[u8]]) -> Vec<Token> {
    let bytes: usize = samples.iter().map(|sample| sample.len()).sum();
    let mut tokens: Vec<_> = (0..=u8::MAX).map(|byte| Token::of(&[byte])).collect();
    for (round, times) in ROUNDS.into_iter().enumerate() {
        let threshold = (times * bytes / (256 << 10)).clamp(2, 255);
        if round > 0 {
            prune(&mut tokens, samples, threshold);
        }
        // Each round starts elsewhere, since it may fill the dictionary before it has seen all samples.
        let (front, back) = samples.split_at(round * samples.len() / ROUNDS.len());
        merge_pairs(
            &mut tokens,
            back.iter().chain(front).copied(),
            bytes,
            threshold,
        );
    }
    tokens
}
