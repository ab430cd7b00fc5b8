//! Keeps a host's state and ours apart.
//!
//! Each piece of state that could change our results, or that we change, is read and then set as a context of our
//! own has it. Each read leaves a step that undoes the change, and the steps run backwards when the context is
//! handed back.

use std::num::NonZeroU32;
use std::rc::Rc;

use glow::{Context, HasContext};

use super::extras::Extras;
use crate::data::caps::Caps;
use crate::data::policy::Policy;
use crate::driver::take_errors;

/// Names from the compatibility profile, which glow leaves out.
mod legacy {
    pub const ALPHA_TEST: u32 = 0x0BC0;
    pub const POLYGON_STIPPLE: u32 = 0x0B42;
    pub const CLAMP_FRAGMENT_COLOR: u32 = 0x891B;
    pub const MAP_COLOR: u32 = 0x0D10;
    /// For red, green, blue and alpha. Each one's bias has the next name.
    pub const SCALES: [u32; 4] = [0x0D14, 0x0D18, 0x0D1A, 0x0D1C];
}

type Undo = Box<dyn FnOnce(&Context)>;

/// What a host had set when it called us. All methods need its context to be current.
pub struct Saved {
    extras: Rc<Extras>,
    undo: Vec<Undo>,
    /// The errors that the host had not collected yet.
    errors: Vec<u32>,
    /// The texture units below this have been saved.
    units: u32,
    pub occlusion_query_active: bool,
}

fn number(gl: &Context, name: u32) -> u32 {
    unsafe { gl.get_parameter_i32(name) as u32 }
}

fn switch(gl: &Context, name: u32, on: bool) {
    unsafe { if on { gl.enable(name) } else { gl.disable(name) } }
}

impl Saved {
    pub fn take_over(gl: &Context, extras: &Rc<Extras>, caps: &Caps) -> Self {
        let errors = take_errors(gl);
        let active = |&target: &u32| {
            let mut query = 0;
            extras.get_query.inspect(|get| unsafe { get(target, glow::CURRENT_QUERY, &mut query) });
            query != 0
        };
        let occlusion_query_active = extras.occlusion_targets.iter().any(active);
        let mut saved = Self { extras: extras.clone(), undo: Vec::new(), errors, units: 0, occlusion_query_active };
        saved.transform_feedback(gl);
        saved.rasteriser(gl);
        saved.viewports(gl);
        if caps.policy.is_software() {
            saved.scissors(gl);
        }
        saved.color_masks(gl);
        saved.blending(gl);
        saved.pixel_transfers(gl);
        saved.bindings(gl, caps);
        // A driver may not know a name that its version promises. That is no failure of the work that follows.
        take_errors(gl);
        saved
    }

    pub fn hand_back(self, gl: &Context) {
        self.undo.into_iter().rev().for_each(|undo| undo(gl));
        take_errors(gl);
        self.errors.into_iter().for_each(|code| raise(gl, code));
    }

    pub fn later(&mut self, undo: impl FnOnce(&Context) + 'static) {
        self.undo.push(Box::new(undo));
    }

    /// For a switch that nothing else of ours touches.
    fn switch(&mut self, gl: &Context, name: u32, on: bool) {
        if unsafe { gl.is_enabled(name) } != on {
            switch(gl, name, on);
            self.later(move |gl| switch(gl, name, !on));
        }
    }

    /// It would record our triangles, and forbids a change of program. So it is paused first and resumed last.
    fn transform_feedback(&mut self, gl: &Context) {
        let is = |name| number(gl, name) != 0;
        if self.extras.pausable_feedback && is(glow::TRANSFORM_FEEDBACK_ACTIVE) && !is(glow::TRANSFORM_FEEDBACK_PAUSED)
        {
            unsafe { gl.pause_transform_feedback() };
            self.later(|gl| unsafe { gl.resume_transform_feedback() });
        }
    }

    fn rasteriser(&mut self, gl: &Context) {
        let extras = self.extras.clone();
        let everywhere = [
            glow::CULL_FACE,
            glow::DEPTH_TEST,
            glow::STENCIL_TEST,
            glow::DITHER,
            glow::RASTERIZER_DISCARD,
            glow::SAMPLE_ALPHA_TO_COVERAGE,
            glow::SAMPLE_COVERAGE,
        ];
        let desktop = [glow::COLOR_LOGIC_OP, glow::POLYGON_SMOOTH].into_iter().filter(|_| !extras.level.es);
        let old = [legacy::ALPHA_TEST, legacy::POLYGON_STIPPLE].into_iter().filter(|_| extras.compatibility);
        let planes = (glow::CLIP_DISTANCE0..).take(extras.clip_distances as usize);
        everywhere.into_iter().chain(desktop).chain(old).chain(planes).for_each(|name| self.switch(gl, name, false));
        if extras.srgb_switch {
            // Reading an sRGB texture decodes it, so writing one must encode, as it always does on ES.
            self.switch(gl, glow::FRAMEBUFFER_SRGB, true);
        }
        if extras.level.es {
            return;
        }
        // A core profile has one mode for both faces, and may report just that one.
        let mut modes = [glow::FILL as i32; 2];
        unsafe { gl.get_parameter_i32_slice(glow::POLYGON_MODE, &mut modes) };
        let [front, back] = modes.map(|mode| mode as u32);
        if [front, back] != [glow::FILL; 2] {
            unsafe { gl.polygon_mode(glow::FRONT_AND_BACK, glow::FILL) };
            self.later(move |gl| unsafe {
                gl.polygon_mode(glow::FRONT_AND_BACK, front);
                if extras.compatibility {
                    gl.polygon_mode(glow::BACK, back);
                }
            });
        }
    }

    fn viewports(&mut self, gl: &Context) {
        let (Some(viewports), Some(indexed)) = (self.extras.viewports, self.extras.masks) else {
            let mut corners = [0; 4];
            unsafe { gl.get_parameter_i32_slice(glow::VIEWPORT, &mut corners) };
            self.later(move |gl| unsafe { gl.viewport(corners[0], corners[1], corners[2], corners[3]) });
            return self.switch(gl, glow::SCISSOR_TEST, false);
        };
        let mut all = vec![[0.0; 4]; viewports.count as usize];
        (0..).zip(&mut all).for_each(|(index, corners)| unsafe { (viewports.get)(glow::VIEWPORT, index, corners) });
        self.later(move |_| unsafe { (viewports.set)(0, all.len() as i32, all.as_ptr()) });
        if unsafe { gl.is_enabled(glow::SCISSOR_TEST) } {
            unsafe { (indexed.disable)(glow::SCISSOR_TEST, 0) };
            self.later(move |_| unsafe { (indexed.enable)(glow::SCISSOR_TEST, 0) });
        }
    }

    /// For draws that use the scissor test. They overwrite its box and its switch for every viewport.
    fn scissors(&mut self, gl: &Context) {
        let (Some(viewports), Some(indexed)) = (self.extras.viewports, self.extras.masks) else {
            let mut corners = [0; 4];
            unsafe { gl.get_parameter_i32_slice(glow::SCISSOR_BOX, &mut corners) };
            return self.later(move |gl| unsafe { gl.scissor(corners[0], corners[1], corners[2], corners[3]) });
        };
        let mut all = vec![[0; 4]; viewports.count as usize];
        (0..).zip(&mut all).for_each(|(index, corners)| unsafe { (indexed.get)(glow::SCISSOR_BOX, index, corners) });
        self.later(move |_| unsafe { (viewports.set_boxes)(0, all.len() as i32, all.as_ptr()) });
        for index in 1..viewports.count {
            if unsafe { (indexed.is_enabled)(glow::SCISSOR_TEST, index) } != 0 {
                self.later(move |_| unsafe { (indexed.enable)(glow::SCISSOR_TEST, index) });
            }
        }
    }

    fn color_masks(&mut self, gl: &Context) {
        let Some(indexed) = self.extras.masks else {
            let [red, green, blue, alpha] = unsafe { gl.get_parameter_bool_array(glow::COLOR_WRITEMASK) };
            unsafe { gl.color_mask(true, true, true, true) };
            self.later(move |gl| unsafe { gl.color_mask(red, green, blue, alpha) });
            return self.switch(gl, glow::BLEND, false);
        };
        for buffer in 0..self.extras.draw_buffers {
            let mut mask = [1; 4];
            unsafe { (indexed.get)(glow::COLOR_WRITEMASK, buffer, &mut mask) };
            if mask.contains(&0) {
                let [red, green, blue, alpha] = mask.map(|lane| u8::from(lane != 0));
                unsafe { (indexed.color_mask)(buffer, 1, 1, 1, 1) };
                self.later(move |_| unsafe { (indexed.color_mask)(buffer, red, green, blue, alpha) });
            }
            if unsafe { (indexed.is_enabled)(glow::BLEND, buffer) } != 0 {
                unsafe { (indexed.disable)(glow::BLEND, buffer) };
                self.later(move |_| unsafe { (indexed.enable)(glow::BLEND, buffer) });
            }
        }
    }

    fn blending(&mut self, gl: &Context) {
        let names = [
            glow::BLEND_SRC_RGB,
            glow::BLEND_DST_RGB,
            glow::BLEND_SRC_ALPHA,
            glow::BLEND_DST_ALPHA,
            glow::BLEND_EQUATION_RGB,
            glow::BLEND_EQUATION_ALPHA,
        ];
        let first = names.map(|name| number(gl, name));
        if let Some(indexed) = self.extras.blending {
            for buffer in 1..self.extras.draw_buffers {
                let own = names.map(|name| unsafe { gl.get_parameter_indexed_i32(name, buffer) } as u32);
                if own != first {
                    self.later(move |_| unsafe {
                        (indexed.factors)(buffer, own[0], own[1], own[2], own[3]);
                        (indexed.equations)(buffer, own[4], own[5]);
                    });
                }
            }
        }
        self.later(move |gl| unsafe {
            gl.blend_func_separate(first[0], first[1], first[2], first[3]);
            // The advanced equations can be set only for colour and alpha together.
            if first[4] == first[5] {
                gl.blend_equation(first[4])
            } else {
                gl.blend_equation_separate(first[4], first[5])
            }
        });
        unsafe {
            gl.blend_func(glow::ONE, glow::ONE);
            gl.blend_equation(glow::FUNC_ADD);
        }
    }

    /// Everything that changes how texels travel to and from the host's memory.
    fn pixel_transfers(&mut self, gl: &Context) {
        let extras = self.extras.clone();
        let zeros = [
            glow::UNPACK_ROW_LENGTH,
            glow::UNPACK_IMAGE_HEIGHT,
            glow::UNPACK_SKIP_PIXELS,
            glow::UNPACK_SKIP_ROWS,
            glow::UNPACK_SKIP_IMAGES,
            glow::PACK_ROW_LENGTH,
            glow::PACK_SKIP_PIXELS,
            glow::PACK_SKIP_ROWS,
        ];
        let swaps = [glow::UNPACK_SWAP_BYTES, glow::PACK_SWAP_BYTES].into_iter().filter(|_| !extras.level.es);
        let zeros = zeros.into_iter().chain(swaps).map(|name| (name, 0));
        for (name, ours) in zeros.chain([(glow::UNPACK_ALIGNMENT, 1), (glow::PACK_ALIGNMENT, 1)]) {
            let theirs = number(gl, name) as i32;
            unsafe { gl.pixel_store_i32(name, ours) };
            self.later(move |gl| unsafe { gl.pixel_store_i32(name, theirs) });
        }
        if let Some(clamp) = extras.clamp_color {
            let old = extras.compatibility.then_some(legacy::CLAMP_FRAGMENT_COLOR);
            for name in old.into_iter().chain([glow::CLAMP_READ_COLOR]).filter(|&name| number(gl, name) == 1) {
                unsafe { clamp(name, glow::FIXED_ONLY) };
                self.later(move |_| unsafe { clamp(name, 1) });
            }
        }
        if let Some(transfer) = extras.pixel_transfer {
            let scales_and_biases = legacy::SCALES.into_iter().flat_map(|scale| [(scale, 1.0), (scale + 1, 0.0)]);
            for (name, ours) in scales_and_biases.chain([(legacy::MAP_COLOR, 0.0)]) {
                let theirs = unsafe { gl.get_parameter_f32(name) };
                if theirs != ours {
                    unsafe { transfer(name, ours) };
                    self.later(move |_| unsafe { transfer(name, theirs) });
                }
            }
        }
    }

    fn bindings(&mut self, gl: &Context, caps: &Caps) {
        unsafe {
            let (program, vertices) = (
                gl.get_parameter_program(glow::CURRENT_PROGRAM),
                gl.get_parameter_vertex_array(glow::VERTEX_ARRAY_BINDING),
            );
            let [draw, read] = [glow::DRAW_FRAMEBUFFER_BINDING, glow::READ_FRAMEBUFFER_BINDING]
                .map(|name| gl.get_parameter_framebuffer(name));
            let unit = number(gl, glow::ACTIVE_TEXTURE);
            self.later(move |gl| {
                // A program that was deleted while in use ended when we bound ours.
                gl.use_program(program.filter(|&program| gl.is_program(program)));
                gl.bind_vertex_array(vertices);
                gl.bind_framebuffer(glow::DRAW_FRAMEBUFFER, draw);
                gl.bind_framebuffer(glow::READ_FRAMEBUFFER, read);
                gl.active_texture(unit);
            });
        }
        self.buffer(gl, glow::ARRAY_BUFFER, glow::ARRAY_BUFFER_BINDING);
        // While one of these three is bound, our pointers would count as offsets into it.
        self.buffer(gl, glow::PIXEL_PACK_BUFFER, glow::PIXEL_PACK_BUFFER_BINDING);
        self.buffer(gl, glow::PIXEL_UNPACK_BUFFER, glow::PIXEL_UNPACK_BUFFER_BINDING);
        if self.extras.query_buffers {
            self.buffer(gl, glow::QUERY_BUFFER, glow::QUERY_BUFFER_BINDING);
        }
        if caps.block_bytes > 0 {
            let names = [glow::UNIFORM_BUFFER_BINDING, glow::UNIFORM_BUFFER_START, glow::UNIFORM_BUFFER_SIZE];
            self.binding_point(gl, glow::UNIFORM_BUFFER, 0, names);
        }
        if caps.level.has_compute() {
            let names = [
                glow::SHADER_STORAGE_BUFFER_BINDING,
                glow::SHADER_STORAGE_BUFFER_START,
                glow::SHADER_STORAGE_BUFFER_SIZE,
            ];
            (0..2).for_each(|point| self.binding_point(gl, glow::SHADER_STORAGE_BUFFER, point, names));
            let units = if caps.policy.is_llvmpipe() { Policy::IMAGE_UNITS as u32 } else { 2 };
            (0..units).for_each(|unit| self.image_unit(gl, unit));
        }
    }

    fn buffer(&mut self, gl: &Context, target: u32, binding: u32) {
        let theirs = unsafe { gl.get_parameter_buffer(binding) };
        unsafe { gl.bind_buffer(target, None) };
        self.later(move |gl| unsafe { gl.bind_buffer(target, theirs) });
    }

    fn binding_point(&mut self, gl: &Context, target: u32, point: u32, names: [u32; 3]) {
        self.buffer(gl, target, names[0]);
        let [name, start, size] = names.map(|name| unsafe { gl.get_parameter_indexed_i32(name, point) });
        let buffer = NonZeroU32::new(name as u32).map(glow::NativeBuffer);
        self.later(move |gl| match size {
            1.. => unsafe { gl.bind_buffer_range(target, point, buffer, start, size) },
            _ => unsafe { gl.bind_buffer_base(target, point, buffer) },
        });
    }

    fn image_unit(&mut self, gl: &Context, unit: u32) {
        let [name, level, layered, layer, access, format] = [
            glow::IMAGE_BINDING_NAME,
            glow::IMAGE_BINDING_LEVEL,
            glow::IMAGE_BINDING_LAYERED,
            glow::IMAGE_BINDING_LAYER,
            glow::IMAGE_BINDING_ACCESS,
            glow::IMAGE_BINDING_FORMAT,
        ]
        .map(|name| unsafe { gl.get_parameter_indexed_i32(name, unit) });
        let texture = NonZeroU32::new(name as u32).map(glow::NativeTexture);
        self.later(move |gl| unsafe {
            gl.bind_image_texture(unit, texture, level, layered != 0, layer, access as u32, format as u32)
        });
    }

    /// Texture units are saved only as they are needed, since there are many.
    pub fn units_up_to(&mut self, gl: &Context, last: u32) {
        let targets = [
            (glow::TEXTURE_2D, glow::TEXTURE_BINDING_2D),
            (glow::TEXTURE_2D_ARRAY, glow::TEXTURE_BINDING_2D_ARRAY),
            (glow::TEXTURE_RECTANGLE, glow::TEXTURE_BINDING_RECTANGLE),
            (glow::TEXTURE_BUFFER, glow::TEXTURE_BINDING_BUFFER),
        ];
        let has_all = !self.extras.level.es && self.extras.level.version >= (3, 1);
        for unit in self.units..=last {
            unsafe { gl.active_texture(glow::TEXTURE0 + unit) };
            for &(target, binding) in &targets[..if has_all { 4 } else { 2 }] {
                let theirs = unsafe { gl.get_parameter_texture(binding) };
                self.later(move |gl| unsafe { gl.bind_texture(target, theirs) });
            }
            self.later(move |gl| unsafe { gl.active_texture(glow::TEXTURE0 + unit) });
            // A sampler object overrides a texture's own filter, and can so make it read as black.
            if self.extras.samplers
                && let Some(theirs) = unsafe { gl.get_parameter_sampler(glow::SAMPLER_BINDING) }
            {
                unsafe { gl.bind_sampler(unit, None) };
                self.later(move |gl| unsafe { gl.bind_sampler(unit, Some(theirs)) });
            }
            self.units = unit + 1;
        }
    }
}

/// There is no call that sets the error flag, so this makes a harmless mistake of the same kind.
fn raise(gl: &Context, code: u32) {
    unsafe {
        match code {
            glow::INVALID_ENUM => gl.front_face(0),
            glow::INVALID_VALUE => gl.line_width(-1.0),
            glow::INVALID_OPERATION => gl.bind_vertex_array(Some(glow::NativeVertexArray(NonZeroU32::MAX))),
            _ => log::warn!("the host's context had the error {code:#x} pending, which is now cleared"),
        }
    }
}
