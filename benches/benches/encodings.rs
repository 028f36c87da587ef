//! The operations of the lab's `encodings` suite under criterion, each encoding at one size that suits its rung.

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use mortise_bench::suites::encodings::entrants;
use mortise_encodings::Encodings;

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const PROBES: usize = 256;

fn race(criterion: &mut Criterion) {
    for entrant in entrants(&Encodings::default()) {
        let (size, mut rng) = (
            if entrant.is_large { 10_000 } else { 100 },
            fastrand::Rng::with_seed(1),
        );
        let items = entrant.items(size, &mut rng);
        let settings = mortise_encodings::Settings::default();
        let Some(mut specimen) = entrant.fill(&items, 1, &settings) else {
            continue;
        };
        let mut group = criterion.benchmark_group(format!(
            "{}/{}/{}/{size}",
            entrant.kind, entrant.shape.name, entrant.name
        ));
        group.throughput(Throughput::Elements(size as u64));
        group.bench_function("fill and free", |bencher| {
            bencher.iter(|| entrant.fill(&items, 1, &settings))
        });
        group.throughput(Throughput::Elements(PROBES as u64));
        for (index, &operation) in entrant.operations.iter().enumerate() {
            group.bench_function(operation, |bencher| {
                let probes = || entrant.probes(PROBES, 1, size, &mut rng);
                bencher.iter_batched_ref(
                    probes,
                    |probes| assert!(specimen.run(index, probes)),
                    BatchSize::NumIterations(16),
                );
            });
        }
    }
}

criterion_group!(benches, race);
criterion_main!(benches);
