use mortise_encodings::Rng;

use super::*;

#[test]
fn cells_never_overlap_keep_their_bytes_when_moved_and_give_back_their_pages() {
    let mut slabs = Slabs::default();
    let mut rng = Rng::new(5);
    let mut cells = Vec::new();
    let mut moved = 0;
    for step in 0..80_000 {
        if step < 40_000 {
            let size = [8, 39, 72, LARGEST_CELL, LARGEST_CELL + 8][rng.below(5)];
            let (number, cell) = slabs.allocate(size);
            // SAFETY: the cell has `size` bytes.
            unsafe { cell.write_bytes(step as u8, size) };
            cells.push((number, size, step as u8));
        }
        if step % 500 == 0 {
            for old in slabs.give_up_page().unwrap_or_default() {
                let (number, ..) = cells.iter_mut().find(|cell| cell.0 == old).unwrap();
                // SAFETY: the cell is live, and its number is replaced.
                *number = unsafe { slabs.move_cell(old) };
                moved += 1;
            }
        }
        if !cells.is_empty() && (step >= 40_000 || step % 3 == 0) {
            let (number, size, mark) = cells.swap_remove(rng.below(cells.len()));
            // SAFETY: the cell is live and filled, and is forgotten here.
            unsafe {
                let bytes = std::slice::from_raw_parts(slabs.address(number).as_ptr(), size);
                assert_eq!(bytes, vec![mark; size]);
                slabs.free(number, size);
            }
        }
    }
    assert!(moved > 1000);
    assert_eq!((slabs.used(), slabs.slack(), slabs.spare()), (0, PAGE, 0));
    assert_eq!(slabs.free_runs.len(), slabs.runs.len());
}
