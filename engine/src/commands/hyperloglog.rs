//! Counting distinct elements, approximately.

use mortise_encodings::string::{Str, Text};
use mortise_store::value::hyperloglog::{self, Registers, Sketch, Union, sighting};
use mortise_store::{Key, Object};

use super::prelude::*;
use crate::config::Config;

pub(super) const HANDLERS: &[Binding] = handlers! {
    "pfadd" => pfadd;
    "pfcount" => pfcount;
    "pfmerge" => pfmerge;
    "pfdebug" => pfdebug;
    "pfselftest" => pfselftest;
};

const PFADD: Event = Class::STRING.event("pfadd");

fn store(key: &mut Key<'_>, bytes: &[u8], config: &Config) {
    key.set(
        Object::Text(Text::new(bytes, &config.encodings)),
        key.expires_at(),
    );
}

/// Ends a change to the registers.
fn announce(key: &mut Key<'_>, config: &Config) -> Outcome {
    hyperloglog::cache(key.edit_string(&config.encodings)?, None, &config.encodings);
    key.changed(PFADD);
    Ok(())
}

fn pfadd(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (config, mut key) = (cx.config, cx.keys.write(args[0]));
    let (sketch, sightings) = (
        Sketch::of(key.string()?)?,
        args[1..].iter().map(|element| sighting(element)),
    );
    let has_changed = if sketch.is_dense() {
        let text = key.edit_string(&config.encodings)?;
        sightings
            .filter(|&sighting| hyperloglog::raise_dense(text, sighting, &config.encodings))
            .count()
            > 0
    } else {
        let raised = sketch.raised(sightings, config.hll_sparse_max_bytes)?;
        let bytes = raised.or_else(|| (!key.exists()).then(|| sketch.bytes().into()));
        bytes.map(|bytes| store(&mut key, &bytes, config)).is_some()
    };
    cx.reply.flag(has_changed);
    if has_changed {
        announce(&mut key, config)
    } else {
        Ok(())
    }
}

fn union(cx: &mut Context<'_, '_>, keys: Args<'_>) -> Result<Union, Error> {
    let mut union = Union::default();
    for key in keys {
        union.add(&Sketch::of(cx.keys.string(key)?)?)?;
    }
    Ok(union)
}

fn pfcount(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let count = if let [name] = args {
        let may_cache = !cx.is_replica || cx.is_replayed();
        let sketch = Sketch::of(cx.keys.string(name)?)?;
        if let Some(count) = sketch.cached_count() {
            count
        } else if !may_cache {
            Registers::of(&sketch)?.estimate()
        } else {
            let count = Registers::of(&sketch)?.estimate();
            let (encodings, mut key) = (&cx.config.encodings, cx.keys.write(name));
            hyperloglog::cache(key.edit_string(encodings)?, Some(count), encodings);
            key.changed_quietly();
            cx.effects.replace(&[b"PFCOUNT", name]);
            count
        }
    } else {
        union(cx, args)?.into_registers().estimate()
    };
    cx.reply.int(count as i64);
    Ok(())
}

fn pfmerge(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let union = union(cx, args)?;
    let (config, mut key) = (cx.config, cx.keys.write(args[0]));
    let sketch = Sketch::of(key.string()?)?;
    let bytes = if union.is_dense() {
        union.into_dense_like(&sketch)
    } else {
        sketch
            .raised(
                union.into_registers().sightings(),
                config.hll_sparse_max_bytes,
            )?
            .unwrap_or_else(|| sketch.bytes().into())
    };
    store(&mut key, &bytes, config);
    cx.reply.ok();
    announce(&mut key, config)
}

fn pfdebug(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let mut key = cx.keys.write(args[1]);
    let sketch = Sketch::of(Some(
        key.string()?
            .ok_or(Error::new("ERR The specified key does not exist"))?,
    ))?;
    let subcommand = Keyword::of(args[0]);
    match &*subcommand {
        b"encoding" => cx
            .reply
            .status(if sketch.is_dense() { "dense" } else { "sparse" }),
        b"decode" if sketch.is_dense() => return Err(Error::new("ERR HLL encoding is not sparse")),
        b"decode" => cx.reply.bulk(hyperloglog::describe(&sketch.bytes())),
        b"todense" => cx.reply.flag(!sketch.is_dense()),
        b"getreg" => {
            let registers = Registers::of(&sketch)?;
            cx.reply.array(registers.ranks().len());
            registers
                .ranks()
                .iter()
                .for_each(|&rank| cx.reply.count(rank.into()));
        }
        _ => {
            return Err(Error::unsupported(
                "ERR Unknown PFDEBUG subcommand '",
                args[0],
                "'",
            ));
        }
    }
    if !sketch.is_dense() && matches!(&*subcommand, b"todense" | b"getreg") {
        let dense = sketch.to_dense()?;
        store(&mut key, &dense, cx.config);
        key.changed_quietly();
    }
    Ok(())
}

fn pfselftest(cx: &mut Context<'_, '_>, _: Args<'_>) -> Outcome {
    for count in [10, 1000, 100_000] {
        let sightings: Vec<_> = (0..count)
            .map(|_| sighting(&cx.rng.bits().to_le_bytes()))
            .collect();
        let mut plain = Registers::default();
        sightings.iter().for_each(|&sighting| plain.raise(sighting));
        let coded = Sketch::of(None)?
            .raised(sightings.into_iter(), 3000)?
            .unwrap_or_default();
        if Registers::of(&Sketch::of(Some(Str::Bytes(&coded)))?)? != plain {
            return Err(Error::new("TESTFAILED coded and plain registers differ"));
        }
        // Six standard errors.
        if plain.estimate().abs_diff(count) > 1 + count / 20 {
            return Err(format!(
                "TESTFAILED {count} elements were estimated as {}",
                plain.estimate()
            )
            .into());
        }
    }
    cx.reply.ok();
    Ok(())
}
