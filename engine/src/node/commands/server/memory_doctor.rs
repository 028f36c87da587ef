//! `MEMORY DOCTOR`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mortise_encodings::Cursor;
use mortise_persistence::resp::quote_word;
use mortise_store::eviction::Scope;
use mortise_store::{Database, DbIndex};

use super::info::human;
use super::memory::{Figures, ratio};
use crate::node::commands::prelude::*;

pub(super) fn doctor(cx: &mut Context<'_>, _: Args<'_>) -> Outcome {
    /// Less than this is not worth a word.
    const NOTABLE: usize = 16 << 20;
    let Figures {
        account,
        used,
        resident,
        keys,
        ..
    } = Figures::of(cx);
    let settings = &cx.core.config.memory;
    let is_near_limit = settings.limit > 0 && account.counted() > settings.limit / 10 * 9;
    let lasting = keys
        - cx.keys
            .occupied()
            .map(|(_, database)| database.volatile_len())
            .sum::<usize>();
    let (policy, fill) = (
        settings.policy,
        100.0 * ratio(account.counted(), settings.limit),
    );
    let mut findings = Vec::new();
    if is_near_limit && policy.scope == Scope::Nothing {
        findings.push(format!(
            "Memory is at {fill:.0}% of maxmemory under noeviction, so writes are refused at the limit. Raise it, or \
             choose a maxmemory-policy."
        ));
    }
    if settings.limit > 0 && policy.scope == Scope::Volatile && lasting > keys / 2 {
        findings.push(format!(
            "{lasting} of {keys} keys have no time to live, so {policy} cannot evict them. Give them one, or choose \
             an allkeys policy."
        ));
    }
    if account.clients > NOTABLE.max(used / 4)
        || is_near_limit && account.clients > settings.limit / 4
    {
        findings.push(format!(
            "Clients take {} of the {} in use. CLIENT LIST shows whose buffers are large.",
            human(account.clients),
            human(used)
        ));
    }
    if resident > used + NOTABLE.max(used / 4) {
        let advice = if settings.compacts {
            "Try MEMORY PURGE"
        } else {
            "Set activedefrag to yes"
        };
        findings.push(format!(
            "{} are resident, and only {} in use. {advice}.",
            human(resident),
            human(used)
        ));
    }
    findings.extend(
        cx.keys
            .occupied()
            .flat_map(|(db, database)| examine(db, database)),
    );
    if findings.is_empty() {
        findings.push(format!("Nothing is amiss: {} are in use.", human(used)));
    }
    cx.reply.verbatim(findings.join("\n") + "\n");
    Ok(())
}

/// Looks for big keys, and for many that expire in one second, among a sample of a database.
fn examine(db: DbIndex, database: &Database) -> Vec<String> {
    const SAMPLE: usize = 4000;
    const BIG: usize = 8 << 20;
    const CROWD: usize = 10_000;
    let (mut cursor, mut seen, mut seconds) = (Cursor::START, 0, BTreeMap::<i64, usize>::new());
    let mut big: Vec<_> = database
        .grown_keys()
        .filter_map(|name| database.entry_named(name))
        .collect();
    while seen < SAMPLE {
        cursor = database.scan(cursor, usize::MAX, |entry| {
            seen += 1;
            big.extend(Some(entry).filter(|entry| entry.memory() >= BIG));
            entry
                .expires_at()
                .inspect(|expires_at| *seconds.entry(expires_at.0 / 1000).or_default() += 1);
        });
        if cursor == Cursor::START {
            break;
        }
    }
    big.retain(|entry| entry.memory() >= BIG);
    big.sort_by_key(|entry| (Reverse(entry.memory()), entry.key()));
    big.dedup_by_key(|entry| entry.key());
    let big = big.into_iter().take(5).map(|entry| {
        format!(
            "The {} {} in database {db} takes {}. To read all of it holds up every client. Split it, or read it in parts.",
            entry.type_name(),
            quote_word(&entry.key()[..entry.key().len().min(128)]),
            human(entry.memory())
        )
    });
    // A few in the sample may be chance.
    let busiest = seconds
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .filter(|&(_, count)| count >= 20);
    let crowd = busiest
        .map(|(second, count)| (second, count * database.len() / seen))
        .filter(|&(_, keys)| keys >= CROWD);
    let crowd = crowd.map(|(second, keys)| {
        format!(
            "About {keys} keys of database {db} expire in one second, at Unix time {second}, and their readers will all \
             miss at once. Add a random part to each time to live."
        )
    });
    big.chain(crowd).collect()
}
