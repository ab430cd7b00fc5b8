//! The colour scale for signed values, which `explain` and `view` share.

/// From the most negative value, through zero, to the most positive.
pub const COLOURS: [[u8; 3]; 5] = [[190, 232, 255], [44, 123, 212], [17, 19, 26], [217, 98, 30], [255, 232, 170]];

/// The value at which the scale ends. It passes over the rarest extremes, which would leave the rest dark.
pub fn limit<'a>(values: impl IntoIterator<Item = &'a f32>) -> f32 {
    let mut sizes: Vec<_> = values.into_iter().map(|value| value.abs()).filter(|size| size.is_normal()).collect();
    if sizes.is_empty() {
        return 1.0;
    }
    let rank = sizes.len() * 199 / 200;
    *sizes.select_nth_unstable_by(rank, f32::total_cmp).1
}
