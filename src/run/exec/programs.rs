//! Compiles each shader once, or loads it from the cache.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::data::error::{Result, error};
use crate::data::program::Shader;
use crate::driver::cache::Cache;
use crate::driver::{Gl, Program};

pub struct Programs {
    gl: Rc<Gl>,
    cache: Cache,
    /// Where the text of each shader is written.
    dump: Option<PathBuf>,
    compiled: HashMap<u128, Program>,
    /// Those that the driver may still be compiling, and what it has said of each.
    started: HashMap<u128, (Program, Vec<String>)>,
    /// What the compiler has said, until someone takes it.
    pub said: Vec<String>,
}

impl Programs {
    pub fn new(gl: &Rc<Gl>, cache: &Cache, dump: Option<PathBuf>) -> Self {
        let cache = if gl.caps.program_binaries { cache.clone() } else { Cache::default() };
        Self { gl: gl.clone(), cache, dump, compiled: HashMap::new(), started: HashMap::new(), said: Vec::new() }
    }

    /// Has the driver begin on a shader, unless it is known.
    pub fn start(&mut self, shader: &Shader) -> Result<()> {
        if self.compiled.contains_key(&shader.id) || self.started.contains_key(&shader.id) {
            return Ok(());
        }
        log::trace!("{} shader:\n{}", shader.name, shader.text);
        if let Some(folder) = &self.dump {
            let path = folder.join(format!("{}-{:08x}", shader.name, shader.id as u32));
            let write = |extension, text: &str| std::fs::write(path.with_extension(extension), text);
            std::fs::create_dir_all(folder)
                .and_then(|()| write(if shader.vertex.is_some() { "frag" } else { "comp" }, &shader.text))
                .and_then(|()| shader.vertex.iter().try_for_each(|text| write("vert", text)))
                .map_err(|cause| error!(Io, "cannot write shaders to {}: {cause}", folder.display()))?;
        }
        if let Some(program) = self.cache.read(&name(shader)).and_then(|binary| Program::from_binary(&self.gl, &binary))
        {
            self.compiled.insert(shader.id, program);
        } else {
            let (program, said) = self.gl.listening(|| Program::start(&self.gl, shader));
            self.started.insert(shader.id, (program?, said));
        }
        Ok(())
    }

    pub fn get(&mut self, shader: &Shader) -> Result<&mut Program> {
        self.start(shader)?;
        if let Some((program, said)) = self.started.remove(&shader.id) {
            let (finished, said_since) = self.gl.listening(|| program.finish(shader));
            self.said.extend(said.into_iter().chain(said_since));
            // What was begun along with a failure may have failed for the same passing reason.
            let program = finished.inspect_err(|_| self.started.clear())?;
            if self.cache.is_open()
                && let Some(binary) = program.binary()
            {
                self.cache.write(&name(shader), &binary);
            }
            self.compiled.insert(shader.id, program);
        }
        Ok(self.compiled.get_mut(&shader.id).expect("it was loaded or finished"))
    }
}

/// In the cache.
fn name(shader: &Shader) -> String {
    format!("program-{:032x}", shader.id)
}
