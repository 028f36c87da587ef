//! The keys and the memory of a data set, by type, by key prefix and by size.

use std::collections::BTreeMap;
use std::fmt;

use indicatif::{HumanBytes, HumanCount};
use mortise_engine::Engine;

use crate::error::Outcome;

const SEPARATORS: &[u8] = b":/|.#_- ";

/// A prefix has up to this many parts, and bytes.
const MOST_PARTS: usize = 3;
const LONGEST_PREFIX: usize = 48;

/// A prefix that has more longer ones than this is followed by names, and not by kinds of key.
const MOST_BRANCHES: usize = 12;

/// Beyond this, new prefixes are not told apart.
const MOST_PREFIXES: usize = 100_000;

const SHOWN_PREFIXES: usize = 15;

#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    pub(super) keys: u64,
    pub(super) bytes: u64,
}

impl std::ops::AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.keys += other.keys;
        self.bytes += other.bytes;
    }
}

#[derive(Default)]
pub(super) struct Census {
    pub(super) all: Sum,
    /// By type, and by what `OBJECT ENCODING` says.
    pub(super) types: BTreeMap<(String, String), Sum>,
    prefixes: Node,
    prefix_count: usize,
    /// By the power of four that the size is below.
    sizes: BTreeMap<u32, Sum>,
}

/// The keys that have a prefix and no longer one, and the longer ones by their next part.
#[derive(Default)]
struct Node {
    own: Sum,
    branches: BTreeMap<Vec<u8>, Node>,
}

impl Node {
    fn total(&self) -> Sum {
        let mut sum = self.own;
        for branch in self.branches.values() {
            sum += branch.total();
        }
        sum
    }

    fn collect(&self, prefix: &[u8], rows: &mut Vec<(String, Sum)>) {
        let is_kinds = prefix.is_empty() || self.branches.len() <= MOST_BRANCHES;
        let sum = if is_kinds { self.own } else { self.total() };
        if sum.keys > 0 {
            let text = String::from_utf8_lossy(prefix);
            let name = match prefix {
                [] => "(no prefix)".into(),
                _ => format!("{}*", text.escape_debug()),
            };
            rows.push((name, sum));
        }
        for (part, branch) in self.branches.iter().filter(|_| is_kinds) {
            branch.collect(&[prefix, part].concat(), rows);
        }
    }
}

impl Census {
    pub(super) fn of(engine: &mut Engine) -> Outcome<Self> {
        let mut census = Self::default();
        crate::keys::for_each(engine, |key, engine| census.add(key, engine))?;
        Ok(census)
    }

    fn add(&mut self, key: &[u8], engine: &mut Engine) {
        let mut ask = |words: &[&[u8]]| engine.execute(&[words, &[key]].concat());
        let bytes = ask(&[b"MEMORY", b"USAGE"]).as_i64().unwrap_or(0) as u64;
        let [kind, encoding] = [ask(&[b"TYPE"]), ask(&[b"OBJECT", b"ENCODING"])]
            .map(|reply| reply.as_str().unwrap_or_default().to_owned());
        let sum = Sum { keys: 1, bytes };
        self.all += sum;
        *self.types.entry((kind, encoding)).or_default() += sum;
        *self.sizes.entry(bytes.max(1).ilog(4) + 1).or_default() += sum;

        // A prefix ends before the first part that has a digit, unless that is the first and starts with a letter.
        let start = &key[..key.len().min(LONGEST_PREFIX)];
        let parts = start.split_inclusive(|byte| SEPARATORS.contains(byte));
        let mut node = &mut self.prefixes;
        for (index, part) in parts.take(MOST_PARTS).enumerate() {
            let is_name = if index == 0 {
                part[0].is_ascii_digit()
            } else {
                part.iter().any(u8::is_ascii_digit)
            };
            let is_new = !node.branches.contains_key(part);
            let is_last = !SEPARATORS.contains(&part[part.len() - 1]);
            if is_name || is_last || is_new && self.prefix_count == MOST_PREFIXES {
                break;
            }
            self.prefix_count += usize::from(is_new);
            node = node.branches.entry(part.into()).or_default();
        }
        node.own += sum;
    }

    fn write_rows(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &str,
        rows: &[(String, Sum)],
    ) -> fmt::Result {
        let names = rows.iter().map(|(name, _)| name.chars().count());
        let width = names.max().unwrap_or(0).max(24);
        writeln!(
            f,
            "\n{title:width$} {:>13} {:>11} {:>6}",
            "keys", "memory", "share"
        )?;
        for (name, sum) in rows {
            let share = sum.bytes as f64 / self.all.bytes.max(1) as f64;
            let line = format!(
                "{name:width$} {:>13} {:>11} {:>5.1}% {}",
                HumanCount(sum.keys).to_string(),
                HumanBytes(sum.bytes).to_string(),
                100.0 * share,
                "#".repeat((30.0 * share).round() as usize),
            );
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by_bytes = |(_, sum): &(String, Sum)| std::cmp::Reverse(sum.bytes);
        let mut types: Vec<_> = self
            .types
            .iter()
            .map(|((kind, encoding), &sum)| (format!("{kind} ({encoding})"), sum))
            .collect();
        types.sort_by_key(by_bytes);
        self.write_rows(f, "By type", &types)?;

        let mut prefixes = Vec::new();
        self.prefixes.collect(b"", &mut prefixes);
        prefixes.sort_by_key(by_bytes);
        if prefixes.len() > SHOWN_PREFIXES + 1 {
            let mut others = Sum::default();
            for (_, sum) in prefixes.drain(SHOWN_PREFIXES..) {
                others += sum;
            }
            prefixes.push(("(other prefixes)".into(), others));
        }
        self.write_rows(f, "By key prefix", &prefixes)?;

        let sizes: Vec<_> = self
            .sizes
            .iter()
            .map(|(&power, &sum)| (format!("under {}", HumanBytes(4_u64.pow(power))), sum))
            .collect();
        self.write_rows(f, "By size of a key", &sizes)
    }
}
