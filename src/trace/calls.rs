//! Spells out the GL calls that the executor makes for a step. A test holds them to what apitrace records.

use crate::data::caps::Caps;
use crate::data::program::{Mode, Uniform};
use crate::data::texture::{Area, TextureKind};
use crate::plan::{Action, Binding, Block, Download, Pass, Plan};

pub fn of(plan: &Plan, action: &Action, caps: &Caps) -> Vec<String> {
    match *action {
        Action::Upload { ref to, .. } => {
            let axes = if plan.textures[to.texture()].kind == TextureKind::Array { 3 } else { 2 };
            let upload = format!("glTexSubImage{axes}D({}, ...);", target(plan, to.texture()));
            [bind(plan, 0, to.texture()).as_slice(), &[upload]].concat()
        }
        Action::Clear { texture } => vec![framebuffer(texture), "glClearBufferfv(GL_COLOR, 0, {0, 0, 0, 0});".into()],
        Action::Pass(ref pass) => of_pass(plan, pass, caps),
        Action::Copy { from, to, area: Area { x, y, width, height } } => {
            let copy = format!("glCopyTexSubImage2D({}, 0, {x}, {y}, {x}, {y}, {width}, {height});", target(plan, to));
            [&[framebuffer(from)], bind(plan, 0, to).as_slice(), &[copy]].concat()
        }
        Action::Barrier => vec!["glMemoryBarrier(...);".into()],
        Action::Download(Download { ref from, .. }) => vec![framebuffer(from.texture()), "glReadPixels(...);".into()],
    }
}

fn of_pass(plan: &Plan, pass: &Pass, caps: &Caps) -> Vec<String> {
    let mut calls = vec![format!("glUseProgram({});", pass.setup.shader.name)];
    calls.extend(pass.setup.uniforms.iter().chain(&pass.uniforms).map(|(name, value)| uniform(name, value)));
    if let Some(Block { floats, is_storage, .. }) = &pass.block {
        let (start, bytes) = (4 * floats.start, 4 * floats.len());
        let point = if *is_storage { "GL_SHADER_STORAGE_BUFFER, 1" } else { "GL_UNIFORM_BUFFER, 0" };
        calls.push(format!("glBindBufferRange({point}, weights, {start}, {bytes});"));
    }
    let Area { x, y, width, height } = pass.area;
    if let Mode::Dispatch(dispatch) = pass.mode {
        calls.push(format!("glBindImageTexture(0, texture{}, 0, GL_TRUE, 0, GL_WRITE_ONLY, ...);", pass.target));
        calls.extend(samplers(plan, pass, caps));
        let [x, y, z] = pass.area.work_groups(dispatch);
        calls.push(format!("glDispatchCompute({x}, {y}, {z});"));
        return calls;
    }
    calls.push(framebuffer(pass.target));
    calls.extend(samplers(plan, pass, caps));
    let room = caps.roomy_viewport(pass.area).filter(|_| pass.mode != Mode::Quad);
    let switches = [("GL_BLEND", pass.mode == Mode::Blend), ("GL_SCISSOR_TEST", room.is_some())];
    let switch = |call| switches.iter().filter(|(_, used)| *used).map(move |(name, _)| format!("{call}({name});"));
    calls.extend(room.map(|[x, y, width, height]| format!("glViewport({x}, {y}, {width}, {height});")));
    calls.push(format!("{}({x}, {y}, {width}, {height});", if room.is_some() { "glScissor" } else { "glViewport" }));
    calls.extend(switch("glEnable"));
    calls.push(match (pass.mode, room) {
        (Mode::Quad, _) => "glDrawArrays(GL_TRIANGLE_STRIP, 0, 4);".into(),
        (_, None) => "glDrawArrays(GL_TRIANGLES, 4, 3);".into(),
        (_, Some(_)) => "glDrawArrays(GL_TRIANGLES, 7, 3);".into(),
    });
    calls.extend(switch("glDisable"));
    calls
}

fn samplers(plan: &Plan, pass: &Pass, caps: &Caps) -> Vec<String> {
    let mut calls = Vec::new();
    for (unit, binding) in (1..).zip(&pass.setup.images) {
        let name =
            if let Binding::Texture(texture) = binding { format!("texture{texture}") } else { "constants".into() };
        calls.push(format!("glBindImageTexture({unit}, {name}, 0, GL_TRUE, 0, GL_READ_ONLY, ...);"));
    }
    for (unit, (name, binding)) in pass.setup.samplers.iter().enumerate() {
        let [activate, bind] = match *binding {
            Binding::Texture(texture) => bind(plan, unit, texture),
            Binding::List(_) | Binding::HalfList(_) if caps.buffer_lists => {
                [activate(unit), "glBindTexture(GL_TEXTURE_BUFFER, list);".into()]
            }
            _ => [activate(unit), "glBindTexture(GL_TEXTURE_2D_ARRAY, constants);".into()],
        };
        calls.extend([activate, format!("{bind}  // {name}")]);
    }
    calls
}

fn uniform(name: &str, value: &Uniform) -> String {
    match value {
        Uniform::Int(value) => format!("glUniform1i({name}, {value});"),
        Uniform::Ivec2([x, y]) => format!("glUniform2iv({name}, 1, {{{x}, {y}}});"),
        Uniform::Ivec4([x, y, z, w]) => format!("glUniform4iv({name}, 1, {{{x}, {y}, {z}, {w}}});"),
        Uniform::Float(value) => format!("glUniform1f({name}, {value});"),
        Uniform::Vec4s(values) => {
            let first: Vec<_> = values.iter().take(4).map(f32::to_string).collect();
            let rest = if values.len() > 4 { ", ..." } else { "" };
            format!("glUniform4fv({name}, {}, {{{}{rest}}});", values.len() / 4, first.join(", "))
        }
    }
}

fn target(plan: &Plan, texture: usize) -> &'static str {
    match plan.textures[texture].kind {
        TextureKind::Array => "GL_TEXTURE_2D_ARRAY",
        TextureKind::Rectangle => "GL_TEXTURE_RECTANGLE",
        TextureKind::Plain => "GL_TEXTURE_2D",
        TextureKind::Buffer => "GL_TEXTURE_BUFFER",
    }
}

fn activate(unit: usize) -> String {
    format!("glActiveTexture(GL_TEXTURE{unit});")
}

fn bind(plan: &Plan, unit: usize, texture: usize) -> [String; 2] {
    [activate(unit), format!("glBindTexture({}, texture{texture});", target(plan, texture))]
}

fn framebuffer(texture: usize) -> String {
    format!("glBindFramebuffer(GL_FRAMEBUFFER, holding_texture{texture});")
}
