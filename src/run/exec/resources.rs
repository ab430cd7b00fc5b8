//! The textures, buffers and framebuffers behind a plan's indices and constants.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::rc::Rc;

use super::upload::Uploader;
use crate::data::error::Result;
use crate::data::memory::{Region, Source};
use crate::data::op::{Blob, Dims, offset_of, positions, strides_of};
use crate::data::texture::{Area, TextureSpec};
use crate::driver::{Buffer, Framebuffer, Gl, Pixels, Texture, TextureId};
use crate::plan::{Binding, Block, HOST_TARGET, LIST_SIDE, Pass, Plan, StateTexture};

pub struct Resources {
    gl: Rc<Gl>,
    /// First the textures of the current plan, in its order, then spare ones.
    textures: Vec<Texture>,
    framebuffers: HashMap<(TextureId, Range<usize>), Framebuffer>,
    /// Each with whether it has been needed since the last trim.
    constants: HashMap<Binding, (Texture, bool)>,
    blocks: HashMap<(Blob, bool), (Buffer, bool)>,
    state: HashMap<StateTexture, Texture>,
    /// The current plan's first index that stands for one of those, and which they are.
    state_indices: (usize, Vec<StateTexture>),
    /// What stands behind [`HOST_TARGET`].
    pub host_target: Option<Rc<Framebuffer>>,
    /// The same plans come again and again, as they do for frames, so textures should grow to suit them all.
    pub recurring: bool,
}

impl Resources {
    pub fn new(gl: &Rc<Gl>) -> Self {
        Self {
            gl: gl.clone(),
            textures: Vec::new(),
            framebuffers: HashMap::new(),
            constants: HashMap::new(),
            blocks: HashMap::new(),
            state: HashMap::new(),
            state_indices: (0, Vec::new()),
            host_target: None,
            recurring: false,
        }
    }

    pub fn assign_for(&mut self, plan: &Plan) -> Result<()> {
        let (own, state) = plan.textures.split_at(plan.textures.len() - plan.state.len());
        for (&which, &spec) in plan.state.iter().zip(state) {
            if self.state.get(&which).is_none_or(|texture| texture.spec != spec) {
                self.framebuffers.clear();
                self.state.insert(which, Texture::new(&self.gl, spec)?);
            }
        }
        self.assign(own)?;
        self.state_indices.0 = own.len();
        self.state_indices.1.clone_from(&plan.state);
        Ok(())
    }

    /// Makes what a run has left in so many slots the last state.
    pub fn advance_state(&mut self, slots: usize) {
        for slot in 0..slots {
            let [last, next] = [StateTexture::Last(slot), StateTexture::Next(slot)];
            let swapped = [(last, self.state.remove(&next)), (next, self.state.remove(&last))];
            self.state.extend(swapped.into_iter().filter_map(|(which, texture)| Some((which, texture?))));
        }
    }

    /// The last state in a slot, as a row-major tensor.
    pub fn read_state(&self, slot: usize, dims @ [_, channels, height, width]: Dims) -> Result<Vec<f32>> {
        let (texture, groups) = (&self.state[&StateTexture::Last(slot)], channels.div_ceil(4));
        let (mut values, mut texels) = (vec![0.0; dims.iter().product()], vec![[0.0; 4]; height * width]);
        for layer in 0..texture.spec.layers {
            Framebuffer::new(texture, layer..layer + 1)?.read(Area::of([height, width]), 4, texels.as_flattened_mut());
            let (n, first) = (layer / groups, layer % groups * 4);
            for [_, lane, y, x] in positions([1, (channels - first).min(4), height, width]) {
                values[offset_of([n, first + lane, y, x], dims)] = texels[y * width + x][lane];
            }
        }
        self.gl.check("reading the state").map(|()| values)
    }

    /// Finds a texture for each spec. Tiles and pictures of like size so share one set.
    pub fn assign(&mut self, specs: &[TextureSpec]) -> Result<()> {
        self.state_indices.1.clear();
        if self.textures.len() >= specs.len()
            && self.textures.iter().zip(specs).all(|(texture, spec)| texture.spec.covers(spec))
        {
            return Ok(());
        }
        if self.recurring {
            return self.grow_to(specs);
        }
        let mut spare = std::mem::take(&mut self.textures);
        let mut reuse = |spec: &TextureSpec| {
            let fitting = (0..spare.len()).filter(|&at| spare[at].spec.covers(spec));
            fitting.min_by_key(|&at| spare[at].spec.bytes()).map(|at| spare.swap_remove(at))
        };
        let reused: Vec<_> = specs.iter().map(&mut reuse).collect();
        if reused.iter().any(Option::is_none) {
            // What does not suit goes before more is allocated.
            self.framebuffers.clear();
            spare.clear();
        }
        let texture = |(reused, &spec): (Option<Texture>, _)| reused.map_or_else(|| Texture::new(&self.gl, spec), Ok);
        self.textures = reused.into_iter().zip(specs).map(texture).collect::<Result<_>>()?;
        self.textures.extend(spare);
        Ok(())
    }

    /// Gives each spec the next texture of its format, and enlarges that if need be. It can hold more memory than
    /// the best fit, but once every tile has had its turn, nothing is allocated again.
    fn grow_to(&mut self, specs: &[TextureSpec]) -> Result<()> {
        let mut spare = std::mem::take(&mut self.textures);
        let mut framebuffers = std::mem::take(&mut self.framebuffers);
        for &spec in specs {
            let alike =
                spare.iter().position(|texture| (texture.spec.kind, texture.spec.format) == (spec.kind, spec.format));
            self.textures.push(match alike.map(|at| spare.remove(at)) {
                Some(texture) if texture.spec.covers(&spec) => texture,
                Some(small) => {
                    framebuffers.retain(|(id, _), _| *id != small.id());
                    let grown = small.spec.covering(&spec).unwrap_or(spec);
                    drop(small);
                    Texture::new(&self.gl, grown)?
                }
                None => Texture::new(&self.gl, spec)?,
            });
        }
        self.textures.extend(spare);
        self.framebuffers = framebuffers;
        Ok(())
    }

    pub fn upload_constants(&mut self, pass: &Pass) -> Result<()> {
        for binding in pass.setup.bindings() {
            if let Some((_, needed)) = self.constants.get_mut(binding) {
                *needed = true;
            } else if let Some(texture) = self.constant(binding)? {
                self.constants.insert(binding.clone(), (texture, true));
            }
        }
        if let Some(Block { values, is_storage, .. }) = &pass.block {
            match self.blocks.entry((values.clone(), *is_storage)) {
                Entry::Occupied(mut known) => known.get_mut().1 = true,
                Entry::Vacant(slot) => _ = slot.insert((Buffer::constants(&self.gl, values, *is_storage)?, true)),
            }
        }
        Ok(())
    }

    fn constant(&self, binding: &Binding) -> Result<Option<Texture>> {
        if let (Binding::List(values) | Binding::HalfList(values), true) = (binding, self.gl.caps.buffer_lists) {
            return Texture::list(&self.gl, values, matches!(binding, Binding::HalfList(_))).map(Some);
        }
        let texture = binding.constant_texture().map(|spec| Texture::new(&self.gl, spec)).transpose()?;
        match (binding, &texture) {
            (Binding::Constant(values, layout), Some(texture)) => {
                let region = Region { strides: strides_of(layout.dims, false), origin: [0, 0], dims: layout.dims };
                Uploader::default().write_packed(Source::F32(values), &region, layout, texture);
            }
            (Binding::List(values) | Binding::HalfList(values), Some(texture)) => {
                for (row, values) in values.chunks(4 * LIST_SIDE).enumerate() {
                    let area = Area { x: 0, y: row % LIST_SIDE, width: values.len() / 4, height: 1 };
                    // A driver may round toward zero.
                    let round = |&value: &f32| {
                        if texture.spec.format.is_half() { half::f16::from_f32(value).to_f32() } else { value }
                    };
                    texture.write(row / LIST_SIDE, area, Pixels::Floats(&values.iter().map(round).collect::<Vec<_>>()));
                }
            }
            _ => {}
        }
        Ok(texture)
    }

    pub fn release(&mut self) {
        *self = Self {
            host_target: self.host_target.take(),
            state: std::mem::take(&mut self.state),
            ..Self::new(&self.gl)
        };
    }

    /// Frees the constants that no plan has needed since the last call.
    pub fn trim(&mut self) {
        self.constants.retain(|_, (_, needed)| std::mem::take(needed));
        self.blocks.retain(|_, (_, needed)| std::mem::take(needed));
    }

    pub fn texture(&self, index: usize) -> &Texture {
        self.state_at(index).map_or_else(|| &self.textures[index], |which| &self.state[&which])
    }

    fn state_at(&self, index: usize) -> Option<StateTexture> {
        self.state_indices.1.get(index.checked_sub(self.state_indices.0)?).copied()
    }

    /// Binds the textures and the uniform block that a pass reads.
    pub fn bind_inputs(&self, pass: &Pass) {
        let texture = |binding: &Binding| match binding {
            Binding::Texture(index) => self.texture(*index),
            constant => &self.constants[constant].0,
        };
        (1..).zip(&pass.setup.images).for_each(|(unit, binding)| texture(binding).bind_image(unit, false));
        pass.setup.samplers.iter().enumerate().for_each(|(unit, (_, binding))| texture(binding).bind(unit));
        if let Some(Block { values, floats, is_storage }) = &pass.block {
            // The first binding point for storage has the draw checks' counter.
            self.blocks[&(values.clone(), *is_storage)].0.bind(u32::from(*is_storage), floats.clone());
        }
    }

    /// The framebuffer of a pass, which [`Resources::framebuffer`] must have made, and its texture if that is ours.
    pub fn target(&self, pass: &Pass) -> (&Framebuffer, Option<&Texture>) {
        if let (HOST_TARGET, Some(framebuffer)) = (pass.target, &self.host_target) {
            return (framebuffer, None);
        }
        let texture = self.texture(pass.target);
        (&self.framebuffers[&(texture.id(), pass.array_layers.clone())], Some(texture))
    }

    pub fn framebuffer(&mut self, texture: usize, layers: Range<usize>) -> Result<&Framebuffer> {
        if let (HOST_TARGET, Some(framebuffer)) = (texture, &self.host_target) {
            return Ok(framebuffer);
        }
        let texture = self.state_at(texture).map_or_else(|| &self.textures[texture], |which| &self.state[&which]);
        Ok(match self.framebuffers.entry((texture.id(), layers.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(Framebuffer::new(texture, layers)?),
        })
    }
}
