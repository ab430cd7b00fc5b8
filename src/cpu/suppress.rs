//! Non-maximum suppression: of boxes that overlap, only the one with the best score stays.

/// The least and the greatest coordinate along each of two axes.
pub type Extent = [[f32; 2]; 2];

pub struct Suppression {
    /// The most boxes to keep.
    pub most: usize,
    /// A box goes if its intersection with a better one is more than this share of their union.
    pub overlap: f32,
    /// Only boxes with a higher score count.
    pub least_score: Option<f32>,
}

impl Suppression {
    /// The indices of the boxes that stay, best first.
    pub fn keep(&self, boxes: &[Extent], scores: &[f32]) -> Vec<usize> {
        let counts = |&index: &usize| self.least_score.is_none_or(|least| scores[index] > least);
        let mut ranked: Vec<usize> = (0..boxes.len()).filter(counts).collect();
        ranked.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let mut kept: Vec<usize> = Vec::new();
        for index in ranked {
            if kept.len() == self.most {
                break;
            }
            if !kept.iter().any(|&better| overlap(boxes[better], boxes[index]) > self.overlap) {
                kept.push(index);
            }
        }
        kept
    }
}

fn overlap(a: Extent, b: Extent) -> f32 {
    let area = |extent: Extent| extent.iter().map(|[least, most]| (most - least).max(0.0)).product::<f32>();
    let shared = area([0, 1].map(|axis| [a[axis][0].max(b[axis][0]), a[axis][1].min(b[axis][1])]));
    if shared > 0.0 { shared / (area(a) + area(b) - shared) } else { 0.0 }
}
