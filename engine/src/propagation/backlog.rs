//! The recent part of the replication stream, which all replicas read from.

use std::collections::VecDeque;

/// Bytes are kept in pages, so that neither growing nor trimming moves any.
const PAGE: usize = 16 << 10;

/// The stream's bytes from [`start`](Self::start) to [`end`](Self::end). An offset counts the bytes before it.
#[derive(Default)]
pub(crate) struct Backlog {
    /// All but the last are full.
    pages: VecDeque<Vec<u8>>,
    start: u64,
    end: u64,
}

impl Backlog {
    pub(crate) fn starting_at(offset: u64) -> Self {
        Self {
            pages: VecDeque::new(),
            start: offset,
            end: offset,
        }
    }

    pub(crate) fn start(&self) -> u64 {
        self.start
    }

    #[inline]
    pub(crate) fn end(&self) -> u64 {
        self.end
    }

    pub(crate) fn memory(&self) -> usize {
        self.pages.len() * PAGE
    }

    pub(crate) fn append(&mut self, mut bytes: &[u8]) {
        self.end += bytes.len() as u64;
        while !bytes.is_empty() {
            let mut page = self
                .pages
                .pop_back_if(|page| page.len() < PAGE)
                .unwrap_or_else(|| Vec::with_capacity(PAGE));
            let fitting;
            (fitting, bytes) = bytes.split_at(bytes.len().min(PAGE - page.len()));
            page.extend_from_slice(fitting);
            self.pages.push_back(page);
        }
    }

    /// The next few bytes from `offset`, which it must not have forgotten. There are none only at the end.
    pub(crate) fn at(&self, offset: u64) -> &[u8] {
        let index = (offset - self.start) as usize;
        self.pages
            .get(index / PAGE)
            .map_or(&[], |page| &page[index % PAGE..])
    }

    /// Drops the pages that lie wholly before `offset`.
    pub(crate) fn forget_before(&mut self, offset: u64) {
        while let Some(page) = self
            .pages
            .pop_front_if(|page| self.start + page.len() as u64 <= offset)
        {
            self.start += page.len() as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use mortise_encodings::Rng;

    use super::*;

    #[test]
    fn it_gives_back_all_that_it_has_not_been_told_to_forget() {
        let (mut rng, mut backlog, mut model) = (Rng::new(1), Backlog::default(), Vec::new());
        for _ in 0..200 {
            let bytes: Vec<_> = (0..rng.below(2 * PAGE)).map(|_| rng.bits() as u8).collect();
            backlog.append(&bytes);
            model.extend(bytes);
            let kept = backlog
                .end()
                .saturating_sub((rng.below(4) * rng.below(PAGE)) as u64)
                .max(backlog.start());
            backlog.forget_before(kept);
            assert!((backlog.start()..backlog.start() + PAGE as u64).contains(&kept));
            let mut read = Vec::new();
            while let bytes @ [_, ..] = backlog.at(kept + read.len() as u64) {
                read.extend_from_slice(bytes);
            }
            assert_eq!(read, model[kept as usize..]);
        }
    }
}
