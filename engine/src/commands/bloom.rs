//! Bloom filters, with the commands and replies of Redis Stack.
//!
//! No effect depends on the directives or the arithmetic of whoever replays it. A new filter is propagated as its header, in a
//! `BF.LOADCHUNK`. A filter that gains a layer whose shape depends on the [`Sizing`] is propagated whole, in a `RESTORE`.

use mortise_encodings::parse_int;
use mortise_encodings::string::Str;
use mortise_store::Key;
use mortise_store::value::bloom::{Bloom, Layer, LayerRules, Plan, Refusal, Sizing};

use super::prelude::*;
use super::transfer::payload_of;
use crate::config::{Config, Limits};
use crate::propagation::Effects;
use crate::protocol::number::parse_double;
use crate::protocol::{ErrorKind, Source, Writer};

pub(super) const HANDLERS: &[Binding] = handlers! {
    "bf.reserve" => reserve;
    "bf.add" => |cx, args| add(cx, args[0], &args[1..], Some(default_plan(cx))).map(drop);
    "bf.madd" => |cx, args| add_many(cx, args[0], &args[1..], Some(default_plan(cx)));
    "bf.insert" => insert;
    "bf.exists" => exists;
    "bf.mexists" => |cx, args| {
        cx.reply.array(args.len() - 1);
        exists(cx, args)
    };
    "bf.card" => card;
    "bf.info" => info;
    "bf.scandump" => scandump;
    "bf.loadchunk" => loadchunk;
};

const LARGEST_CHUNK: usize = 16 << 20;
const NOT_FOUND: Error = Error::new("ERR not found");

fn capacity(capacity: i64) -> Option<u64> {
    (1..=1 << 30).contains(&capacity).then_some(capacity as u64)
}

fn expansion(expansion: i64) -> Option<u32> {
    (0..=32768).contains(&expansion).then_some(expansion as u32)
}

/// Whether Mortise has propagated the running command. Only version 0.1.0 leaves the shape of a layer to such a command.
fn is_from_mortise(source: Source) -> bool {
    matches!(
        source,
        Source::Aof(Writer::Mortise) | Source::Primary(Writer::Mortise)
    )
}

fn default_plan(cx: &Context<'_, '_>) -> Plan {
    if is_from_mortise(cx.root) {
        Plan::DEFAULT
    } else {
        cx.config.bloom
    }
}

fn layer_rules(source: Source, config: &Config) -> LayerRules<'_> {
    LayerRules {
        encodings: &config.encodings,
        max_len: Limits::of(source, config).largest_value(),
        sizing: if is_from_mortise(source) {
            Sizing::Exact
        } else {
            Sizing::RedisBloom
        },
    }
}

/// Makes an empty filter under a key that does not exist.
fn create(
    key: &mut Key<'_>,
    plan: Plan,
    rules: LayerRules<'_>,
    limits: Limits,
    effects: &mut Effects,
) -> Outcome {
    const TOO_LARGE: Error = Error::of(
        ErrorKind::Limit,
        "ERR Insufficient memory to create filter: it would be larger than proto-max-bulk-len",
    );
    let bloom = Bloom::new(plan, rules).map_err(|_| limits.error_for_larger(TOO_LARGE))?;
    if effects.is_recording() {
        effects.replace(&[b"BF.LOADCHUNK", key.name(), b"1", &bloom.header()]);
    }
    key.set(bloom, None);
    Ok(())
}

/// Makes the whole filter the running command's effect.
fn propagate_whole(key: &Key<'_>, config: &Config, effects: &mut Effects) -> Outcome {
    let time = Item::Int(key.expires_at().map_or(0, |expires_at| expires_at.0)).to_vec();
    let payload = payload_of(key.value().ok_or(NOT_FOUND)?, config)?;
    effects.replace(&[
        b"RESTORE",
        key.name(),
        &time,
        &payload,
        b"ABSTTL",
        b"REPLACE",
    ]);
    Ok(())
}

fn reserve(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let error_rate =
        Plan::cap_error_rate(parse_double(args[1]).ok_or(Error::new("ERR bad error rate"))?)
            .ok_or(Error::new(
                "ERR error rate must be in the range (0.000000, 1.000000)",
            ))?;
    let capacity = capacity(parse::int_or(args[2], "ERR bad capacity")?).ok_or(Error::new(
        "ERR capacity must be in the range [1, 1073741824]",
    ))?;
    let default = default_plan(cx);
    let (mut options, mut chosen, mut is_fixed) =
        (Options::new(&args[3..]), None, default.expansion == 0);
    while let Some(option) = options.keyword() {
        match &*option {
            b"nonscaling" => is_fixed = true,
            b"expansion" => {
                let word = options
                    .value()
                    .map_err(|_| Error::new("ERR no expansion"))?;
                chosen = Some(parse::int_or(word, "ERR bad expansion")?);
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    let expansion = match chosen {
        Some(chosen) if is_fixed && chosen != 0 => {
            return Err(Error::new("Nonscaling filters cannot expand"));
        }
        Some(chosen) => {
            expansion(chosen).ok_or(Error::new("ERR expansion must be in the range [0, 32768]"))?
        }
        None => default.expansion,
    };
    let rules = layer_rules(cx.root, cx.config);
    let limits = cx.limits();
    let mut key = cx.keys.write(args[0]);
    if key.get::<Bloom>()?.is_some() {
        return Err(Error::new("ERR item exists"));
    }
    create(
        &mut key,
        Plan {
            capacity,
            error_rate,
            expansion,
            is_fixed,
        },
        rules,
        limits,
        &mut *cx.effects,
    )?;
    key.changed(Class::MODULE.event(cx.name));
    cx.reply.ok();
    Ok(())
}

/// Replies for each item up to the first that is refused, and counts the replies.
fn add(
    cx: &mut Context<'_, '_>,
    name: &[u8],
    items: Args<'_>,
    plan: Option<Plan>,
) -> Result<usize, Error> {
    let rules = layer_rules(cx.root, cx.config);
    let limits = cx.limits();
    let mut key = cx.keys.write(name);
    let is_new = !key.exists();
    if is_new {
        create(
            &mut key,
            plan.ok_or(NOT_FOUND)?,
            rules,
            limits,
            &mut *cx.effects,
        )?;
    }
    let bloom = key.get_mut::<Bloom>()?.ok_or(NOT_FOUND)?;
    let items_before = bloom.items();
    let layers_before = bloom.layers.len();
    let refused = items.iter().position(|item| {
        let outcome = bloom.insert(item, rules);
        match outcome {
            Ok(is_new) => cx.reply.boolean(is_new),
            Err(Refusal::Full) => cx.reply.error("ERR non scaling filter is full"),
            Err(Refusal::TooLarge) => {
                let too_long = Error::new(
                    "ERR problem inserting into filter: it would be larger than proto-max-bulk-len",
                );
                cx.reply.error(limits.error_for_larger(too_long).text());
            }
        }
        outcome.is_err()
    });
    let has_changed = bloom.items() > items_before;
    let depends_on_sizing = bloom.layers[layers_before..]
        .iter()
        .any(Layer::depends_on_sizing);
    if has_changed {
        key.changed(Class::MODULE.event(cx.name));
    }
    if depends_on_sizing && cx.effects.is_recording() {
        propagate_whole(&key, cx.config, &mut *cx.effects)?;
    } else if has_changed && (is_new || refused.is_some()) {
        // A replay has no limit, and would add the items that were refused.
        cx.effects.replace_with_list(
            &[b"BF.MADD", name],
            &items[..refused.unwrap_or(items.len())],
        );
    }
    Ok(refused.map_or(items.len(), |index| index + 1))
}

fn add_many(cx: &mut Context<'_, '_>, name: &[u8], items: Args<'_>, plan: Option<Plan>) -> Outcome {
    let (header, count) = (cx.reply.defer(), add(cx, name, items, plan)?);
    cx.reply.resolve(header, |reply| reply.array(count));
    Ok(())
}

fn insert(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (mut options, mut plan, mut may_create) =
        (Options::new(&args[1..]), default_plan(cx), true);
    plan.is_fixed = plan.expansion == 0;
    while let Some(option) = options.keyword() {
        let mut value = || options.value().map_err(|_| cx.arity_error());
        match &*option {
            b"capacity" => {
                plan.capacity = parse_int(value()?)
                    .and_then(capacity)
                    .ok_or(Error::new("Bad capacity"))?
            }
            b"error" => {
                plan.error_rate = parse_double(value()?)
                    .and_then(Plan::cap_error_rate)
                    .ok_or(Error::new("Bad error rate"))?
            }
            b"expansion" => {
                plan.expansion = parse_int(value()?)
                    .and_then(expansion)
                    .ok_or(Error::new("Bad expansion"))?
            }
            b"nocreate" => may_create = false,
            b"nonscaling" => plan.is_fixed = true,
            b"items" => break,
            _ => return Err(Error::new("Unknown argument received")),
        }
    }
    if options.rest().is_empty() {
        return Err(cx.arity_error());
    }
    add_many(cx, args[0], options.rest(), may_create.then_some(plan))
}

/// A key of another type holds no item.
fn exists(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let bloom = cx.keys.get::<Bloom>(args[0]).ok().flatten();
    args[1..].iter().for_each(|item| {
        cx.reply
            .boolean(bloom.is_some_and(|bloom| bloom.contains(item)))
    });
    Ok(())
}

fn card(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    cx.reply
        .count(cx.keys.get::<Bloom>(args[0])?.map_or(0, Bloom::items) as usize);
    Ok(())
}

fn info(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    if args.len() > 2 {
        return Err(cx.arity_error());
    }
    let bloom = cx.keys.get::<Bloom>(args[0])?.ok_or(NOT_FOUND)?;
    let facts = [
        (
            "capacity",
            "Capacity",
            Some(
                bloom
                    .layers
                    .iter()
                    .map(|layer| layer.capacity as usize)
                    .sum(),
            ),
        ),
        ("size", "Size", Some(bloom.memory())),
        ("filters", "Number of filters", Some(bloom.layers.len())),
        (
            "items",
            "Number of items inserted",
            Some(bloom.items() as usize),
        ),
        (
            "expansion",
            "Expansion rate",
            Some(bloom.expansion as usize).filter(|_| bloom.can_grow()),
        ),
    ];
    let chosen = args.get(1).map(|word| {
        facts
            .iter()
            .find(|fact| word.eq_ignore_ascii_case(fact.0.as_bytes()))
    });
    let facts = chosen
        .map_or(Some(&facts[..]), |fact| fact.map(std::slice::from_ref))
        .ok_or(Error::new("Invalid information value"))?;
    let has_names = chosen.is_none() || cx.reply.is_resp3();
    if has_names {
        cx.reply.map(facts.len())
    } else {
        cx.reply.array(1)
    }
    for &(_, name, value) in facts {
        if has_names {
            cx.reply.status(name);
        }
        match value {
            Some(value) => cx.reply.count(value),
            None => cx.reply.null(),
        }
    }
    Ok(())
}

/// The header goes with the iterator 1, and any other chunk with one more than the offset of its end.
fn scandump(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let bloom = cx.keys.get::<Bloom>(args[0])?.ok_or(NOT_FOUND)?;
    let iterator = parse::int_or(args[1], "Second argument must be numeric")? as usize;
    let (next, chunk) = match iterator.checked_sub(1).map(|offset| bloom.locate(offset)) {
        None => (1, bloom.header()),
        Some(None) => (0, Vec::new()),
        Some(Some((layer, start))) => {
            let bits = Str::Edited(&*bloom.layers[layer].bits);
            let mut chunk = vec![0; LARGEST_CHUNK.min(bits.len() - start)];
            mortise_store::value::bits::read(bits, start, &mut chunk);
            (iterator + chunk.len(), chunk)
        }
    };
    cx.reply.array(2);
    cx.reply.count(next);
    cx.reply.bulk(chunk);
    Ok(())
}

fn loadchunk(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    const BAD_DATA: Error = Error::new("ERR received bad data");
    let (iterator, chunk) = (
        parse::int_or(args[1], "ERR Second argument must be numeric")?,
        args[2],
    );
    let (config, mut key) = (cx.config, cx.keys.write(args[0]));
    if iterator == 1 && !key.exists() {
        key.set(
            Bloom::from_header(chunk, layer_rules(cx.root, config)).ok_or(BAD_DATA)?,
            None,
        );
    } else {
        let bloom = key.get_mut::<Bloom>()?.ok_or(NOT_FOUND)?;
        let offset = usize::try_from(iterator)
            .ok()
            .and_then(|end| end.checked_sub(chunk.len() + 1))
            .ok_or(BAD_DATA)?;
        let (layer, start) = bloom
            .locate(offset)
            .ok_or(Error::new("ERR invalid offset - no link found"))?;
        let bits = &mut bloom.layers[layer].bits;
        if start + chunk.len() > bits.len() {
            return Err(Error::new("ERR invalid chunk - Too big for current filter"));
        }
        bits.write(start, chunk, &config.encodings);
    }
    key.changed(Class::MODULE.event(cx.name));
    cx.reply.ok();
    Ok(())
}
