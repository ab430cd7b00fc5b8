//! Compiled programs and their uniforms.

use std::collections::HashMap;
use std::rc::Rc;

use glow::{Context, HasContext};

use super::{Gl, Object};
use crate::data::error::{Result, bail};
use crate::data::program::{FORWARDED, Shader, Uniform};

pub struct Program {
    pub(super) object: Object<glow::Program>,
    stages: Vec<Object<glow::Shader>>,
    /// Each uniform's location, unless the compiler dropped it, and the value that it has.
    uniforms: HashMap<String, (Option<glow::UniformLocation>, Option<Uniform>)>,
}

impl Program {
    fn empty(gl: &Rc<Gl>) -> Result<Self> {
        let object = gl.adopt(unsafe { gl.raw.create_program() }, Context::delete_program)?;
        Ok(Self { object, stages: Vec::new(), uniforms: HashMap::new() })
    }

    pub fn compile(gl: &Rc<Gl>, shader: &Shader) -> Result<Self> {
        Self::start(gl, shader)?.finish(shader)
    }

    /// Compiles and links without asking how that went, which would make the driver finish first.
    pub fn start(gl: &Rc<Gl>, shader: &Shader) -> Result<Self> {
        let mut program = Self::empty(gl)?;
        match &shader.vertex {
            Some(vertex) => {
                program.attach(glow::VERTEX_SHADER, vertex)?;
                program.attach(glow::FRAGMENT_SHADER, &shader.text)?;
            }
            None => program.attach(glow::COMPUTE_SHADER, &shader.text)?,
        }
        unsafe {
            gl.raw.bind_attrib_location(program.object.raw, 0, "corner");
            if !gl.caps.level.es {
                // A user's kernel may have a use of its own for the plain name.
                let outputs = if shader.name == "kernel" { "fragconv_results" } else { "results" };
                gl.raw.bind_frag_data_location(program.object.raw, 0, outputs);
            }
            if gl.caps.program_binaries {
                gl.raw.program_binary_retrievable_hint(program.object.raw, true);
            }
            gl.raw.link_program(program.object.raw);
        }
        Ok(program)
    }

    /// Waits for what [`Program::start`] began.
    pub fn finish(self, shader: &Shader) -> Result<Self> {
        self.object.gl.await_program(self.object.raw);
        let gl = &self.object.gl.raw;
        for (stage, name) in self.stages.iter().rev().map(|stage| stage.raw).zip([&shader.name, "vertex"]) {
            if !unsafe { gl.get_shader_compile_status(stage) } {
                let log = unsafe { gl.get_shader_info_log(stage) };
                self.object.gl.check(format_args!("compiling the {name} shader"))?;
                bail!(Compile, "the driver could not compile the {name} shader: {}", log.trim());
            }
        }
        self.object.gl.check(format_args!("compiling the {} shader", shader.name))?;
        if !unsafe { gl.get_program_link_status(self.object.raw) } {
            let log = unsafe { gl.get_program_info_log(self.object.raw) };
            bail!(Compile, "the driver could not link the {} shader: {}", shader.name, log.trim());
        }
        Ok(self)
    }

    fn attach(&mut self, stage: u32, text: &str) -> Result<()> {
        let gl = &self.object.gl;
        let shader = gl.adopt(unsafe { gl.raw.create_shader(stage) }, Context::delete_shader)?;
        unsafe {
            gl.raw.shader_source(shader.raw, text);
            gl.raw.compile_shader(shader.raw);
            gl.raw.attach_shader(self.object.raw, shader.raw);
        }
        self.stages.push(shader);
        Ok(())
    }

    /// `None` if the driver no longer accepts what [`Program::binary`] gave.
    pub fn from_binary(gl: &Rc<Gl>, binary: &[u8]) -> Option<Self> {
        let (format, buffer) = binary.split_first_chunk()?;
        let program = Self::empty(gl).ok()?;
        let linked = unsafe {
            gl.raw.program_binary(
                program.object.raw,
                &glow::ProgramBinary { format: u32::from_le_bytes(*format), buffer: buffer.to_vec() },
            );
            gl.raw.get_program_link_status(program.object.raw)
        };
        (gl.check("loading a cached program").is_ok() && linked).then_some(program)
    }

    pub fn binary(&self) -> Option<Vec<u8>> {
        let binary = unsafe { self.object.gl.raw.get_program_binary(self.object.raw) }?;
        Some([&binary.format.to_le_bytes(), &binary.buffer[..]].concat())
    }

    pub fn bind(&self) {
        unsafe { self.object.gl.raw.use_program(Some(self.object.raw)) }
    }

    /// The program must be bound.
    pub fn set(&mut self, name: &str, value: &Uniform) {
        let gl = &self.object.gl.raw;
        let locate = |name: &str| unsafe { gl.get_uniform_location(self.object.raw, name) };
        let (location, current) = match self.uniforms.get_mut(name) {
            Some(known) => known,
            None => {
                let location = locate(name).or_else(|| locate(&format!("{FORWARDED}{name}")));
                self.uniforms.entry(name.to_owned()).or_insert((location, None))
            }
        };
        let Some(location) = location.as_ref().filter(|_| current.as_ref() != Some(value)) else { return };
        unsafe {
            match value {
                Uniform::Int(value) => gl.uniform_1_i32(Some(location), *value),
                Uniform::Ivec2(values) => gl.uniform_2_i32_slice(Some(location), values),
                Uniform::Ivec4(values) => gl.uniform_4_i32_slice(Some(location), values),
                Uniform::Float(value) => gl.uniform_1_f32(Some(location), *value),
                Uniform::Vec4s(values) => gl.uniform_4_f32_slice(Some(location), values),
            }
        }
        *current = Some(value.clone());
    }
}
