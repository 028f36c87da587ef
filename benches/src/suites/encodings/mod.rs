//! Every registered encoding, at each operation, size and shape of item.

mod digest;
mod kinds;
mod specimen;

use std::time::Duration;

use indicatif::HumanCount;
pub use kinds::entrants;
use mortise_encodings::HashSeed;
pub use specimen::{Batch, Entrant, Shape, Specimen};

use super::{Job, Lab, Scale};
use crate::cpu::thread_time;
use crate::error::Outcome;
use crate::results::{Layout, Results, Source, Table};

/// A small encoding may take quadratic time to fill, so it is tried only up to this size.
const LARGEST_SMALL: usize = 2048;

pub(super) fn jobs(entrants: Vec<Entrant>, scale: Scale) -> Vec<Job<'static>> {
    let sizes: &[usize] = scale.pick([
        &[8, 64],
        &[8, 32, 128, 2048, 65_536],
        &[8, 32, 128, 512, 2048, 65_536, 1_000_000],
    ]);
    let mut jobs = Vec::new();
    for field in entrants.chunk_by(|a, b| group(a) == group(b)) {
        for &size in sizes {
            let fit: Vec<_> = field
                .iter()
                .filter(|entrant| entrant.is_large || size <= LARGEST_SMALL)
                .cloned()
                .collect();
            let (path, all) = (format!("{}/{size}", group(&field[0])), field.to_vec());
            if !fit.is_empty() {
                jobs.push(Job::new(path, move |lab, results| {
                    race(&fit, size, lab, results).map(|()| digest::rewrite(&all, results))
                }));
            }
        }
    }
    jobs
}

fn group(entrant: &Entrant) -> String {
    format!("encodings/{}/{}", entrant.kind, entrant.shape.name)
}

fn race(field: &[Entrant], size: usize, lab: &Lab<'_>, results: &mut Results) -> Outcome {
    // One small value alone would never leave the nearest cache.
    let population = lab.scale.pick([128, 16_384, 65_536]);
    let (copies, seed, case) = (
        (population / size).max(1),
        lab.options.seed,
        HumanCount(size as u64).to_string(),
    );
    let budget = Duration::from_micros(lab.scale.pick([10, 2000, 8000]));
    let first = &field[0];
    let blank = |what: &str, unit, method: &str| {
        let (id, title) = (
            format!("{}/{}", group(first), what.replace(' ', "-")),
            format!("{}, {}: {what}", first.kind, first.shape.name),
        );
        Table::new(id, title, unit, Layout::Curves("items".into()))
            .method(format!("Items are {}. {method}", first.shape.about))
    };
    let timed = format!(
        "One at a time, with no prefetch, on items picked at random from values that have at least {} in all.",
        HumanCount(population as u64)
    );
    let mut settings = lab.base.encodings().settings.clone();
    settings.seed = HashSeed(seed);
    let mut rng = fastrand::Rng::with_seed(seed);
    let items = first.items(size, &mut rng);
    for entrant in lab.turns(field.len()).map(|turn| &field[turn]) {
        let (started, count) = (thread_time(), (copies * size) as f64);
        let Some(mut specimen) = entrant.fill(&items, copies, &settings) else {
            if entrant.is_large {
                return Err(format!(
                    "{} has refused an item, or has said that it had it",
                    entrant.name
                )
                .into());
            }
            continue;
        };
        let filled_in = thread_time() - started;
        let bytes = blank(
            "bytes",
            "bytes an item",
            "Allocations are rounded as the allocator rounds them.",
        );
        let cell = results
            .open(bytes.source(Source::Counted))
            .cell(entrant.name, &case);
        cell.samples.clear();
        cell.add(specimen.memory() as f64 / count);
        let fill = blank(
            "fill",
            "ns of CPU an item",
            "Sets and hashes get them in random order.",
        );
        results
            .open(fill)
            .cell(entrant.name, &case)
            .add(filled_in.as_nanos() as f64 / count);
        for (index, operation) in entrant.operations.iter().enumerate() {
            let (mut spent, mut done) = (Duration::ZERO, 0);
            while spent < budget {
                let count = (done + 32).min(2048);
                let (probes, started) =
                    (entrant.probes(count, copies, size, &mut rng), thread_time());
                if !specimen.run(index, &probes) {
                    return Err(format!(
                        "{} has given a wrong answer to \"{operation}\"",
                        entrant.name
                    )
                    .into());
                }
                (spent, done) = (spent + (thread_time() - started), done + count);
            }
            let nanos = spent.as_nanos() as f64 / done as f64;
            results
                .open(blank(operation, "ns of CPU", &timed))
                .cell(entrant.name, &case)
                .add(nanos);
        }
    }
    Ok(())
}
