use super::*;
use crate::random::Rng;

/// So many items with one key.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Run(u64, usize);

impl Leaf for Run {
    type Key = u64;

    fn len(&self) -> usize {
        self.1
    }

    fn first_key(&self) -> u64 {
        self.0
    }

    fn heap_bytes(&self) -> usize {
        self.1 * 8
    }
}

fn compare(tree: &Tree<Run>, model: &[Run]) {
    tree.validate().unwrap();
    assert!(
        tree.walk(tree.last(), Direction::Backward)
            .eq(model.iter().rev())
    );
    let mut rank = 0;
    for run in model {
        let (id, position) = tree.locate(rank + run.1 - 1).unwrap();
        assert_eq!(
            (tree.leaf(id), position, tree.rank_of(id)),
            (run, run.1 - 1, rank)
        );
        assert_eq!(tree.search(run.0, |_| true), Some(id));
        assert_eq!(
            tree.search(run.0, |_| false),
            tree.neighbour(id, Direction::Backward).or(Some(id))
        );
        rank += run.1;
    }
    assert_eq!(tree.locate(rank), None);
}

#[test]
fn it_follows_a_plain_list_of_leaves_as_it_swells_and_shrinks() {
    let (mut tree, mut model, mut rng) = (Tree::default(), Vec::<Run>::new(), Rng::new(1));
    for step in 0..12_000 {
        let run = Run(rng.bits(), 1 + rng.below(5));
        let position = model.partition_point(|other| other.0 < run.0);
        let previous = tree.search(run.0, |_| true).filter(|_| position > 0);
        if rng.below(10) < [7, 1][step / 1000 % 2] {
            tree.insert(previous, run);
            model.insert(position, run);
        } else if let Some(id) = previous.filter(|_| step % 4 == 0) {
            tree.edit(id, |old| *old = run);
            model[position - 1] = run;
        } else if let Some(id) = previous.or(tree.first()) {
            assert_eq!(tree.remove(id), model.remove(position.saturating_sub(1)));
        }
        if step % 40 == 0 || model.len() < 20 {
            compare(&tree, &model);
        }
    }
    assert_eq!((model.len(), tree.heap_bytes()), (0, 0));
}
