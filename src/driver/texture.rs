//! Textures, and framebuffers that draw to them.

use std::ops::Range;
use std::rc::Rc;

use glow::{Context, HasContext, PixelPackData, PixelUnpackData};

use super::{Buffer, Gl, Object};
use crate::data::caps::Caps;
use crate::data::error::{Result, ensure};
use crate::data::texture::{Area, Format, TextureKind, TextureSpec};

/// Tells live textures apart.
pub type TextureId = glow::Texture;

pub struct Texture {
    pub(super) object: Object<glow::Texture>,
    pub spec: TextureSpec,
    _buffer: Option<Buffer>,
}

/// Texels to upload, with as many lanes as the texture has.
#[derive(Clone, Copy)]
pub enum Pixels<'a> {
    Floats(&'a [f32]),
    Bytes(&'a [u8]),
}

impl<'a> Pixels<'a> {
    pub(super) fn scalar(self) -> u32 {
        if matches!(self, Self::Floats(_)) { glow::FLOAT } else { glow::UNSIGNED_BYTE }
    }

    /// Just those that fill `area`. It panics if there are fewer, where the driver would read past the end.
    pub(super) fn bytes(self, area: Area, texture: &Texture) -> &'a [u8] {
        let count = area.texels() * texture.spec.format.lanes();
        match self {
            Self::Floats(values) => bytemuck::cast_slice(&values[..count]),
            Self::Bytes(values) => &values[..count],
        }
    }
}

pub(super) fn target(kind: TextureKind) -> u32 {
    match kind {
        TextureKind::Array => glow::TEXTURE_2D_ARRAY,
        TextureKind::Rectangle => glow::TEXTURE_RECTANGLE,
        TextureKind::Plain => glow::TEXTURE_2D,
        TextureKind::Buffer => glow::TEXTURE_BUFFER,
    }
}

fn internal_format(format: Format) -> u32 {
    match format {
        Format::R8 => glow::R8,
        Format::Rgba8 => glow::RGBA8,
        Format::R16F => glow::R16F,
        Format::Rgba16F => glow::RGBA16F,
        Format::R32F => glow::R32F,
        Format::Rgba32F => glow::RGBA32F,
    }
}

fn lane_format(lanes: usize) -> u32 {
    if lanes == 1 { glow::RED } else { glow::RGBA }
}

/// A software renderer compiles a program anew for each mix of textures whose sides are powers of two or not, so there
/// none is. A row is then an odd number of cache lines, so that the rows of a column do not evict each other.
fn stored_size(spec: TextureSpec, caps: &Caps) -> [usize; 2] {
    if !caps.policy.is_software() || spec.kind != TextureKind::Array {
        return [spec.width, spec.height];
    }
    let width = (4 * (spec.width.div_ceil(4) | 1)).max(5);
    let height = if spec.height.is_power_of_two() { (spec.height + 1).max(3) } else { spec.height };
    [width, height].map(|length| length.min(caps.texture_size))
}

impl Texture {
    pub fn new(gl: &Rc<Gl>, spec: TextureSpec) -> Result<Self> {
        let object = gl.adopt(unsafe { gl.raw.create_texture() }, Context::delete_texture)?;
        let texture = Self { object, spec, _buffer: None };
        texture.bind(0);
        let (caps, raw, target, internal) = (&gl.caps, &gl.raw, target(spec.kind), internal_format(spec.format));
        let [width, height] = stored_size(spec, caps).map(|length| length as i32);
        let layers = spec.layers as i32;
        let (lanes, scalar) =
            (lane_format(spec.format.lanes()), if spec.format.is_bytes() { glow::UNSIGNED_BYTE } else { glow::FLOAT });
        let has_border = spec.kind == TextureKind::Array && !caps.level.es;
        let wrap = if has_border { glow::CLAMP_TO_BORDER } else { glow::CLAMP_TO_EDGE };
        let nothing = PixelUnpackData::Slice(None);
        unsafe {
            // The default filter wants mipmaps, without which every fetch gives black.
            raw.tex_parameter_i32(target, glow::TEXTURE_MIN_FILTER, glow::NEAREST as i32);
            raw.tex_parameter_i32(target, glow::TEXTURE_MAG_FILTER, glow::NEAREST as i32);
            raw.tex_parameter_i32(target, glow::TEXTURE_WRAP_S, wrap as i32);
            raw.tex_parameter_i32(target, glow::TEXTURE_WRAP_T, wrap as i32);
            match spec.kind {
                // ES binds only immutable textures as images.
                TextureKind::Array if caps.level.has_compute() => {
                    raw.tex_storage_3d(target, 1, internal, width, height, layers)
                }
                TextureKind::Array => {
                    raw.tex_image_3d(target, 0, internal as i32, width, height, layers, 0, lanes, scalar, nothing)
                }
                _ => raw.tex_image_2d(target, 0, internal as i32, width, height, 0, lanes, scalar, nothing),
            }
        }
        gl.check(format_args!("allocating a texture of {width}x{height}x{layers} ({} MB)", spec.bytes() >> 20))?;
        Ok(texture)
    }

    /// A buffer texture of `vec4`s.
    pub fn list(gl: &Rc<Gl>, values: &[f32], in_halves: bool) -> Result<Self> {
        let halves = in_halves.then(|| values.iter().copied().map(half::f16::from_f32).collect::<Vec<_>>());
        let buffer = Buffer::list(gl, halves.as_deref().map_or(bytemuck::cast_slice(values), bytemuck::cast_slice))?;
        let (kind, format) = (TextureKind::Buffer, if in_halves { Format::Rgba16F } else { Format::Rgba32F });
        let spec = TextureSpec { kind, format, width: values.len() / 4, height: 1, layers: 1 };
        let (object, storage) =
            (gl.adopt(unsafe { gl.raw.create_texture() }, Context::delete_texture)?, buffer.object.raw);
        let texture = Self { object, spec, _buffer: Some(buffer) };
        texture.bind(0);
        unsafe { gl.raw.tex_buffer(glow::TEXTURE_BUFFER, internal_format(format), Some(storage)) };
        gl.check("making a buffer texture").map(|()| texture)
    }

    pub fn id(&self) -> TextureId {
        self.object.raw
    }

    pub fn bind(&self, unit: usize) {
        self.object.gl.select_unit(unit);
        unsafe { self.object.gl.raw.bind_texture(target(self.spec.kind), Some(self.object.raw)) }
    }

    /// Binds it to unit 0, with the filter that blends neighbouring texels from now on.
    pub fn bind_interpolating(&self) {
        self.bind(0);
        for filter in [glow::TEXTURE_MIN_FILTER, glow::TEXTURE_MAG_FILTER] {
            unsafe { self.object.gl.raw.tex_parameter_i32(target(self.spec.kind), filter, glow::LINEAR as i32) };
        }
    }

    pub fn bind_image(&self, unit: u32, write: bool) {
        let access = if write { glow::WRITE_ONLY } else { glow::READ_ONLY };
        unsafe {
            self.object.gl.raw.bind_image_texture(
                unit,
                Some(self.object.raw),
                0,
                true,
                0,
                access,
                internal_format(self.spec.format),
            )
        }
    }

    pub fn write(&self, layer: usize, area: Area, pixels: Pixels) {
        self.write_from(layer, area, pixels.scalar(), PixelUnpackData::Slice(Some(pixels.bytes(area, self))));
    }

    pub(super) fn write_from(&self, layer: usize, area: Area, scalar: u32, data: PixelUnpackData) {
        self.bind(0);
        let (gl, target, lanes) = (&self.object.gl.raw, target(self.spec.kind), lane_format(self.spec.format.lanes()));
        let [x, y, width, height] = area.to_array();
        match self.spec.kind {
            TextureKind::Array => unsafe {
                gl.tex_sub_image_3d(target, 0, x, y, layer as i32, width, height, 1, lanes, scalar, data)
            },
            _ => unsafe { gl.tex_sub_image_2d(target, 0, x, y, width, height, lanes, scalar, data) },
        }
    }

    /// Copies an area of the bound framebuffer to the same place in this texture.
    pub fn copy_from_framebuffer(&self, area: Area) {
        self.bind(0);
        let [x, y, width, height] = area.to_array();
        unsafe { self.object.gl.raw.copy_tex_sub_image_2d(target(self.spec.kind), 0, x, y, x, y, width, height) }
    }

    /// The lanes of each texel that is read back. ES only promises to read all four.
    pub fn read_lanes(&self) -> usize {
        if self.object.gl.caps.level.es { 4 } else { self.spec.format.lanes() }
    }
}

pub struct Framebuffer {
    pub(super) object: Object<glow::Framebuffer>,
    targets: u32,
}

impl Framebuffer {
    /// One with nothing attached yet.
    pub fn empty(gl: &Rc<Gl>) -> Result<Self> {
        gl.adopt(unsafe { gl.raw.create_framebuffer() }, Context::delete_framebuffer)
            .map(|object| Self { object, targets: 1 })
    }

    /// A framebuffer whose draw buffers are these layers of `texture`. It is left bound.
    pub fn new(texture: &Texture, layers: Range<usize>) -> Result<Self> {
        Self::with_targets(&layers.map(|layer| (texture, layer)).collect::<Vec<_>>())
    }

    /// The same with a texture for each draw buffer.
    pub fn of(textures: &[Texture]) -> Result<Self> {
        Self::with_targets(&textures.iter().map(|texture| (texture, 0)).collect::<Vec<_>>())
    }

    fn with_targets(targets: &[(&Texture, usize)]) -> Result<Self> {
        let (texture, _) = targets[0];
        texture.object.gl.catch_up();
        let mut framebuffer = Self::empty(&texture.object.gl)?;
        framebuffer.targets = targets.len() as u32;
        framebuffer.bind();
        let gl = &framebuffer.object.gl.raw;
        let attachments: Vec<_> = (glow::COLOR_ATTACHMENT0..).take(targets.len()).collect();
        let status = unsafe {
            for (&attachment, &(texture, layer)) in attachments.iter().zip(targets) {
                let name = Some(texture.object.raw);
                match texture.spec.kind {
                    TextureKind::Array => {
                        gl.framebuffer_texture_layer(glow::FRAMEBUFFER, attachment, name, 0, layer as i32)
                    }
                    kind => gl.framebuffer_texture_2d(glow::FRAMEBUFFER, attachment, target(kind), name, 0),
                }
            }
            gl.draw_buffers(&attachments);
            gl.check_framebuffer_status(glow::FRAMEBUFFER)
        };
        framebuffer.object.gl.check("making a framebuffer")?;
        ensure!(
            status == glow::FRAMEBUFFER_COMPLETE,
            Unsupported with FewerDemands,
            "the framebuffer is incomplete (status {status:#x}): the driver cannot draw to {} {:?} target(s) at once",
            attachments.len(),
            texture.spec.format
        );
        Ok(framebuffer)
    }

    pub fn bind(&self) {
        unsafe { self.object.gl.raw.bind_framebuffer(glow::FRAMEBUFFER, Some(self.object.raw)) }
    }

    pub fn clear(&self) {
        self.bind();
        (0..self.targets)
            .for_each(|target| unsafe { self.object.gl.raw.clear_buffer_f32_slice(glow::COLOR, target, &[0.0; 4]) });
    }

    /// Reads an area of a draw buffer of bytes, as RGBA.
    pub fn read_bytes(&self, area: Area, bytes: &mut [u8]) {
        assert!(bytes.len() >= area.texels() * 4, "the driver would write past the end");
        self.object.gl.catch_up();
        self.bind();
        let ([x, y, width, height], data) = (area.to_array(), PixelPackData::Slice(Some(bytes)));
        unsafe { self.object.gl.raw.read_pixels(x, y, width, height, glow::RGBA, glow::UNSIGNED_BYTE, data) }
    }

    /// Reads an area of the first draw buffer.
    pub fn read(&self, area: Area, lanes: usize, values: &mut [f32]) {
        assert!(values.len() >= area.texels() * lanes, "the driver would write past the end");
        self.object.gl.catch_up();
        self.read_into(area, lanes, PixelPackData::Slice(Some(bytemuck::cast_slice_mut(values))));
    }

    pub(super) fn read_into(&self, area: Area, lanes: usize, data: PixelPackData) {
        self.bind();
        let [x, y, width, height] = area.to_array();
        unsafe { self.object.gl.raw.read_pixels(x, y, width, height, lane_format(lanes), glow::FLOAT, data) }
    }
}
