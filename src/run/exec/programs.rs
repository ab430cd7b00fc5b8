//! Compiles each shader once, or loads it from the cache.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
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
    /// What the compiler has said, until someone takes it.
    pub said: Vec<String>,
}

impl Programs {
    pub fn new(gl: &Rc<Gl>, cache: &Cache, dump: Option<PathBuf>) -> Self {
        let cache = if gl.caps.program_binaries { cache.clone() } else { Cache::default() };
        Self { gl: gl.clone(), cache, dump, compiled: HashMap::new(), said: Vec::new() }
    }

    pub fn get(&mut self, shader: &Shader) -> Result<&mut Program> {
        let slot = match self.compiled.entry(shader.id) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(slot) => slot,
        };
        log::trace!("{} shader:\n{}", shader.name, shader.text);
        if let Some(folder) = &self.dump {
            let path = folder.join(format!("{}-{:08x}", shader.name, shader.id as u32));
            let write = |extension, text: &str| std::fs::write(path.with_extension(extension), text);
            std::fs::create_dir_all(folder)
                .and_then(|()| write(if shader.vertex.is_some() { "frag" } else { "comp" }, &shader.text))
                .and_then(|()| shader.vertex.iter().try_for_each(|text| write("vert", text)))
                .map_err(|cause| error!(Io, "cannot write shaders to {}: {cause}", folder.display()))?;
        }
        let name = format!("program-{:032x}", shader.id);
        if let Some(program) = self.cache.read(&name).and_then(|binary| Program::from_binary(&self.gl, &binary)) {
            return Ok(slot.insert(program));
        }
        let (program, said) = self.gl.listening(|| Program::compile(&self.gl, shader));
        self.said.extend(said);
        let program = program?;
        if self.gl.caps.program_binaries
            && let Some(binary) = program.binary()
        {
            self.cache.write(&name, &binary);
        }
        Ok(slot.insert(program))
    }
}
