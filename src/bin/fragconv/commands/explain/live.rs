//! What a page needs to run a model by itself.

use anyhow::Result;
use fragconv::trace::WebPlan;
use fragconv::{Engine, Model, Session, Tensor};

use crate::pages::explain::{Live, Page};

/// `prepare` makes an input of RGB of the given height and width, for a reader's own picture.
pub fn of(
    page: &mut Page,
    title: String,
    model: &Model,
    input: &Tensor,
    prepare: Option<(Model, [usize; 2])>,
) -> Result<Live> {
    let plan = |engine: Engine| anyhow::Ok((engine.name(), WebPlan::new(model, input.shape(), engine)?));
    let plans = [Engine::Classic, Engine::Fragment].into_iter().map(plan).collect::<Result<_>>()?;
    let reference = Session::on_cpu(model).run(std::slice::from_ref(input))?.swap_remove(0);
    // Plane by plane, so that those which the recording holds are not stored again.
    let mut planes = |tensor: &Tensor| {
        let size = if let [.., height, width] = *tensor.shape() { [height, width] } else { [1, tensor.data().len()] };
        tensor.data().chunks((size[0] * size[1]).max(1)).map(|values| page.plane(size, values)).collect()
    };
    let prepare =
        prepare.map(|(model, [height, width])| WebPlan::new(&model, &[1, 3, height, width], Engine::Fragment));
    let lead = "These are the real engine's passes and shaders, running in your browser. Edit the shader or throw a switch, \
                and see what becomes of the result.";
    Ok(Live {
        title,
        lead: lead.into(),
        plans,
        input: planes(input),
        reference: planes(&reference),
        prepare: prepare.transpose()?,
        colours: [0, 1, 2],
    })
}
