//! Holds the costs that a plan states to its GLSL. Each shader is made to count what it does, and to store that.

use std::rc::Rc;
use std::sync::Arc;

use super::layers::{KINDS, constant, variants};
use crate::data::caps::Caps;
use crate::data::options::Engine;
use crate::data::policy::Policy;
use crate::data::program::{Mode, Shader};
use crate::data::texture::Area;
use crate::driver::{self, Gl};
use crate::graph::{Builder, Fusion, Graph, Reduction};
use crate::plan::{Action, Choices, Memo, Pass, Plan, Settings, Setup, Step, lower};
use crate::run::exec::Executor;

fn counting(plan: &Plan, pass: &Pass) -> Pass {
    let mut counters = String::from("int fetched = 0, turns = 0;\n");
    for (name, binding) in &pass.setup.samplers {
        counters += &format!("const int {name}_bytes = {};\n", binding.texel_bytes(&plan.textures));
    }
    let Shader { id, name, text, vertex } = &*pass.setup.shader;
    let counted = "vec4(fetched + 65536 * max(turns, 1))";
    let mut text = (text.replace("struct Layout {", &(counters + "struct Layout {")))
        .replace("texelFetch(tensor, texel, 0)", "(fetched += tensor##_bytes, texelFetch(tensor, texel, 0))")
        .replace("return texelFetch(list", "fetched += 16; return texelFetch(list")
        .replace("iteration++,", "iteration++, turns++,")
        .replace("i++)", "i++, turns++)")
        .replace("results[index] = value", &format!("results[index] = {counted}"))
        .replace("+ index), value)", &format!("+ index), {counted})"));
    if pass.block.as_ref().is_some_and(|block| block.is_storage) {
        text = text.replace("weights[first + index]", "(fetched += 16, weights[first + index])");
    }
    let shader = Arc::new(Shader { id: !id, name: name.clone(), text, vertex: vertex.clone() });
    let mode = if pass.mode == Mode::Blend { Mode::Triangle } else { pass.mode };
    Pass { setup: Arc::new(Setup { shader, ..(*pass.setup).clone() }), mode, ..pass.clone() }
}

fn assert_costs(gl: &Rc<Gl>, graph: &Graph, choices: &Choices, settings: &Settings) {
    let plan = lower(graph, settings, choices, &mut Memo::new(&settings.caps)).unwrap();
    let (_entered, mut executor) = (gl.enter().unwrap(), Executor::uncached(gl).unwrap());
    let passes: Vec<_> = plan.passes().map(|pass| counting(&plan, pass)).collect();
    let mut plan = plan;
    for pass in passes {
        let steps = [Action::Pass(pass.clone()), Action::Barrier];
        plan.steps = steps.map(|action| Step { layer: 0, action }).into();
        executor.prepare(&plan).and_then(|()| executor.run(&plan, &[], &mut [])).unwrap();
        let (layer, mut texel) = (pass.array_layers.start, [0.0; 4]);
        let framebuffer = executor.resources.framebuffer(pass.target, layer..layer + 1).unwrap();
        framebuffer.read(Area { width: 1, height: 1, ..pass.area }, 4, &mut texel);
        let (counted, variant) = (texel[0] as usize, plan.layers.iter().find_map(|layer| layer.variant));
        let stated = [pass.cost.fetched_bytes, pass.cost.iterations];
        assert_eq!(stated, [counted % 65536, counted / 65536], "{}: {variant:?}", pass.setup.shader.name);
    }
}

#[test]
fn shaders_fetch_and_loop_as_their_plans_say() {
    let gl = driver::open(None, None).unwrap();
    let caps = Caps { policy: Policy::GPU, ..gl.caps.clone() };
    for engine in [Engine::Fragment, Engine::Compute] {
        for kind in [0, 1, 3, 4].map(|index| KINDS[index]).iter().take(if engine.is_compute() { 1 } else { 4 }) {
            let graph = kind.graph(engine).unwrap();
            for variant in variants(&graph, engine, &caps).into_iter().filter(|variant| !variant.transforms()) {
                assert_costs(&gl, &graph, &Choices::by(&graph, |_, _| variant), &Settings::new(&caps, engine));
            }
        }
    }
    let mut b = Builder::default();
    let x = b.input(0, &[1, 8, 6, 6], false).unwrap();
    let joined = b.concat(&[x, constant(&[1, 4, 6, 6])], 1).unwrap();
    let turned = b.transpose(&joined, &[0, 2, 1, 3]).unwrap();
    let means = b.reduce(&turned, &[3], Reduction::Mean).unwrap();
    let graph = b.finish(&[means], Fusion::Any).unwrap();
    assert_costs(&gl, &graph, &Choices::default(), &Settings::new(&caps, Engine::Fragment));
}
