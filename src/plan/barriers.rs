//! Memory barriers. What a draw writes is visible to later commands by itself; what a compute shader stores is not.

use super::{Action, Download, Pass, Step};
use crate::data::program::Mode;

/// Puts a barrier before each step that touches what a dispatch has stored since the last one, and before each
/// dispatch that stores into what has been read since.
pub fn insert(steps: Vec<Step>) -> Vec<Step> {
    let is_dispatch = |pass: &Pass| matches!(pass.mode, Mode::Dispatch(_));
    if !steps.iter().any(|step| matches!(&step.action, Action::Pass(pass) if is_dispatch(pass))) {
        return steps;
    }
    let (mut stores, mut reads, mut result) = (Vec::<Pass>::new(), Vec::<usize>::new(), Vec::new());
    for step in steps {
        let stored = |texture: usize| stores.iter().any(|store| store.target == texture);
        let conflicts = match &step.action {
            Action::Pass(pass) if is_dispatch(pass) => {
                pass.reads().any(stored)
                    || reads.contains(&pass.target)
                    || stores.iter().any(|store| overlap(store, pass))
            }
            Action::Pass(pass) => pass.reads().any(stored) || stored(pass.target),
            Action::Upload { to: piece, .. } | Action::Download(Download { from: piece, .. }) => {
                stored(piece.texture())
            }
            Action::Clear { .. } | Action::Copy { .. } | Action::Barrier => true,
        };
        if conflicts {
            result.push(Step { layer: step.layer, action: Action::Barrier });
            stores.clear();
            reads.clear();
        }
        match &step.action {
            Action::Pass(pass) => {
                reads.extend(pass.reads());
                stores.extend(is_dispatch(pass).then(|| pass.clone()));
            }
            Action::Download(Download { from, .. }) => reads.push(from.texture()),
            _ => {}
        }
        result.push(step);
    }
    // The next run starts with these textures.
    result.extend(result.last().map(|step| Step { layer: step.layer, action: Action::Barrier }));
    result
}

fn overlap(a: &Pass, b: &Pass) -> bool {
    let layers = a.array_layers.start < b.array_layers.end && b.array_layers.start < a.array_layers.end;
    let rows = a.area.y < b.area.y + b.area.height && b.area.y < a.area.y + a.area.height;
    a.target == b.target && layers && rows
}
