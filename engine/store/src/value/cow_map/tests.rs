use std::collections::BTreeMap;

use mortise_encodings::Rng;

use super::*;

/// Checks the invariants under a node, and returns its height and its memory.
fn validate(node: &Node<usize, usize>) -> (usize, usize) {
    assert!((1..=FANOUT).contains(&node.len()));
    let Node::Branch(children) = node else {
        return (0, node.heap_bytes());
    };
    let mut bytes = node.heap_bytes();
    let mut heights = Vec::new();
    for (first, child) in children {
        assert_eq!(first, child.first_key());
        let (height, child_bytes) = validate(child);
        heights.push(height);
        bytes += child_bytes;
    }
    assert!(heights.iter().all(|&height| height == heights[0]));
    (heights[0] + 1, bytes)
}

fn check(map: &CowMap<usize, usize>, model: &BTreeMap<usize, usize>) {
    assert_eq!(
        map.heap_bytes(),
        map.root.as_deref().map_or(0, |root| validate(root).1)
    );
    assert_eq!(map.len(), model.len());
    assert!(map.iter().eq(model));
    assert_eq!(map.first_key(), model.keys().next());
    assert_eq!(map.last_key(), model.keys().next_back());
}

#[test]
fn it_agrees_with_a_model_and_its_clones_do_not_change() {
    let mut rng = Rng::new(1);
    let mut map = CowMap::default();
    let mut model = BTreeMap::new();
    let mut clones = Vec::new();
    for step in 0..30_000 {
        let key = rng.below(600);
        let is_growing = step / 5000 % 2 == 0;
        match rng.below(10) {
            0 => {
                assert_eq!(map.get(&key), model.get(&key));
                assert!(map.iter_from(&key).take(20).eq(model.range(key..).take(20)));
            }
            1 => {
                let old = map
                    .get_mut(&key)
                    .map(|(_, value)| std::mem::replace(value, step));
                assert_eq!(
                    old,
                    model
                        .get_mut(&key)
                        .map(|value| std::mem::replace(value, step))
                );
            }
            2..8 if is_growing => assert_eq!(map.insert(key, step), model.insert(key, step)),
            _ => assert_eq!(map.remove(&key), model.remove(&key)),
        }
        if step % 200 == 0 {
            check(&map, &model);
            clones.push((map.clone(), model.clone()));
        }
    }
    clones.iter().for_each(|(map, model)| check(map, model));
}

#[test]
fn rising_keys_fill_their_leaves() {
    let mut map = CowMap::default();
    (0..4096_usize).for_each(|key| _ = map.insert(key, key));
    let full_node = Node::Leaf(vec![(0_usize, 0_usize); FANOUT]).heap_bytes();
    assert_eq!(map.heap_bytes(), (4096 - 1) / (FANOUT - 1) * full_node);
}
