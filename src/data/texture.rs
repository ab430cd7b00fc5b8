//! What textures are like, and rectangles of them.

use super::memory::Region;
use super::program::{Dispatch, Name, Uniform};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    R8,
    Rgba8,
    R16F,
    Rgba16F,
    R32F,
    Rgba32F,
}

impl Format {
    pub fn lanes(self) -> usize {
        if matches!(self, Self::R8 | Self::R16F | Self::R32F) { 1 } else { 4 }
    }

    pub fn texel_bytes(self) -> usize {
        self.lanes()
            * if self.is_bytes() {
                1
            } else if self.is_half() {
                2
            } else {
                4
            }
    }

    pub fn is_bytes(self) -> bool {
        matches!(self, Self::R8 | Self::Rgba8)
    }

    pub fn is_half(self) -> bool {
        matches!(self, Self::R16F | Self::Rgba16F)
    }

    /// The format's qualifier in GLSL.
    pub fn qualifier(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TextureKind {
    Array,
    Rectangle,
    Plain,
    /// One row, in a buffer. It cannot be drawn to.
    Buffer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TextureSpec {
    pub kind: TextureKind,
    pub format: Format,
    pub width: usize,
    pub height: usize,
    pub layers: usize,
}

impl TextureSpec {
    pub fn bytes(&self) -> u64 {
        [self.width, self.height, self.layers, self.format.texel_bytes()].iter().map(|&factor| factor as u64).product()
    }

    /// Shaders address texels from the corner, so a larger texture will do.
    pub fn covers(&self, other: &Self) -> bool {
        self.covering(other) == Some(*self)
    }

    /// The smallest that covers both, if they are of one kind and format.
    pub fn covering(&self, other: &Self) -> Option<Self> {
        let (width, height, layers) =
            (self.width.max(other.width), self.height.max(other.height), self.layers.max(other.layers));
        ((self.kind, self.format) == (other.kind, other.format)).then_some(Self { width, height, layers, ..*self })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Area {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

impl Area {
    pub fn of([height, width]: [usize; 2]) -> Self {
        Self { x: 0, y: 0, width, height }
    }

    pub fn corner(&self) -> Uniform {
        Uniform::xy([self.y, self.x])
    }

    pub fn size(&self) -> Uniform {
        Uniform::xy([self.height, self.width])
    }

    /// As OpenGL takes a rectangle.
    pub fn to_array(self) -> [i32; 4] {
        [self.x, self.y, self.width, self.height].map(|value| value as i32)
    }

    pub fn work_groups(self, Dispatch { local_size, depth }: Dispatch) -> [usize; 3] {
        [0, 1, 2].map(|axis| [self.width, self.height, depth][axis].div_ceil(local_size[axis]))
    }

    pub fn texels(&self) -> usize {
        self.width * self.height
    }
}

/// All that a plan depends on in a host's texture.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Surface {
    pub kind: TextureKind,
    pub width: usize,
    pub height: usize,
    /// The picture's top row is the texture's last.
    pub bottom_up: bool,
}

impl Surface {
    /// How a shader finds a rectangle that starts at this row and column of the picture.
    pub fn uniforms(&self, [y, x]: [i32; 2]) -> [(Name, Uniform); 2] {
        let (y, down) = if self.bottom_up { (self.height as i32 - 1 - y, -1) } else { (y, 1) };
        [("first_texel".into(), Uniform::Ivec2([x, y])), ("texel_step".into(), Uniform::Ivec2([1, down]))]
    }

    pub fn area(&self, region: &Region) -> Area {
        let ([y, x], [.., height, width]) = (region.origin, region.dims);
        Area { x, y: if self.bottom_up { self.height - y - height } else { y }, width, height }
    }
}
