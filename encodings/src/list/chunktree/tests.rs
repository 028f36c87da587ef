use super::*;

const ELEMENT: &[u8] = b"an element that repeats";

fn filled(count: usize, settings: &Settings) -> ChunkTree {
    let mut list = ChunkTree::new(settings);
    for end in [End::Head, End::Tail].repeat(count / 2) {
        list.push(end, ELEMENT, settings).unwrap();
    }
    list
}

fn counts(list: &ChunkTree) -> Vec<usize> {
    list.trunk.nodes(End::Head).map(Node::count).collect()
}

#[test]
fn exactly_the_inner_chunks_are_compressed_after_any_write() {
    let settings = Settings {
        list_listpack_size: 10,
        list_compress_depth: 2,
        ..Settings::default()
    };
    let (mut list, mut rng) = (filled(400, &settings), crate::random::Rng::new(1));
    for _ in 0..2000 {
        let index = rng.below(list.len() - 3);
        match rng.below(7) {
            0 | 1 => list
                .push([End::Head, End::Tail][index % 2], ELEMENT, &settings)
                .unwrap(),
            2 => list.pop([End::Head, End::Tail][index % 2], &mut |_| {}),
            3 => list.insert(index, ELEMENT, &settings).unwrap(),
            4 => list
                .replace(index, b"another element that repeats", &settings)
                .unwrap(),
            5 => list.remove_range(index..index + 1),
            _ => _ = list.remove_equal(b"another element that repeats", End::Tail, 1),
        }
        let [head, tail] = list.margins();
        let inner = head..counts(&list).len() - tail;
        for (position, node) in list
            .trunk
            .nodes(End::Head)
            .enumerate()
            .filter(|(_, node)| node.count() > 3)
        {
            assert_eq!(node.is_compressed(), inner.contains(&position));
        }
    }
}

#[test]
fn a_full_chunk_splits_and_thin_ones_join() {
    let settings = Settings {
        list_listpack_size: 10,
        ..Settings::default()
    };
    let mut list = filled(60, &settings);
    list.insert(25, b"new", &settings).unwrap();
    assert_eq!(counts(&list), [10, 6, 5, 10, 10]);
    list.remove_range(32..45);
    assert_eq!(counts(&list), [10, 6, 5, 7]);
    assert_eq!(list.remove_equal(ELEMENT, End::Head, 18), 18);
    assert_eq!(counts(&list), [8, 5, 7]);
}
