//! Motion-adaptive deinterlacing: the rows that a field lacks, from its own and from the fields before and after it.

use super::plane::Plane;

/// Row `y`, of the second field of the frame in the middle, as it was at the time of the first.
pub fn missing_row(plane: Plane, [previous, frame, next]: [&[u8]; 3], y: usize) -> impl Iterator<Item = f32> {
    let own = [-3, -1, 1, 3].map(|offset| plane.read(frame, y, offset));
    let [earlier, later] = [previous, next].map(|frame| [-1, 1].map(|offset| plane.read(frame, y, offset)));
    let [before, after] = [previous, frame].map(|frame| [-2, 0, 2].map(|offset| plane.read(frame, y, offset)));
    // A frame that stands in for its own neighbour shows less motion than there is.
    let [is_first, is_last] = [previous, next].map(|other| std::ptr::eq(other, frame));
    (0..own[0].len()).map(move |x| {
        let (above, below) = (own[1][x], own[2][x]);
        let cubic = (9.0 * (above + below) - own[0][x] - own[3][x]) / 16.0;
        let still = |row: usize| (before[row][x] + after[row][x]) / 2.0;
        let change = |row: usize| (before[row][x] - after[row][x]).abs();
        let drift = |rows: &[Vec<f32>; 2]| ((rows[0][x] - above).abs() + (rows[1][x] - below).abs()) / 2.0;
        let motion = change(1).max((change(0) + change(2)) / 2.0).max(drift(&earlier)).max(drift(&later));
        // One field cannot hold the finest detail, which the others lend it.
        let detail = (2.0 * still(1) - still(0) - still(2)) / 10.0;
        let reach = match (is_first, is_last) {
            (true, true) => return cubic,
            (true, false) => 4.0 * motion,
            _ => motion,
        };
        (cubic + detail).max(still(1) - reach).min(still(1) + reach)
    })
}
