//! llvmpipe loads a uniform anew for each fragment, but a flat input once.

use std::sync::{Mutex, PoisonError};

/// The uniforms that every fragment needs for its addresses. Templates declare them through `per_draw`.
#[derive(Default)]
pub struct PerDraw {
    /// Whether they come from the vertex shader, as flat inputs.
    pub forwarding: bool,
    /// The types and the names of those that do.
    pub forwarded: Mutex<Vec<(String, String)>>,
}

impl PerDraw {
    /// More would not fit the 128 components that a fragment shader's inputs may have.
    const MAX_LAYOUTS: usize = 6;

    pub fn declare(&self, kind: &str, name: &str) -> String {
        let mut forwarded = self.forwarded.lock().unwrap_or_else(PoisonError::into_inner);
        let layouts = forwarded.iter().filter(|(kind, _)| kind == "Layout").count();
        if !self.forwarding || (kind == "Layout" && layouts == Self::MAX_LAYOUTS) {
            return format!("uniform {kind} {name}");
        }
        forwarded.push((kind.into(), name.into()));
        format!("flat in {kind} {name}")
    }
}
