//! A program's source, its uniforms, and the ways to start it.

use std::borrow::Cow;
use std::sync::Arc;

use super::tensor::MAX_AXIS;

/// What the name of a uniform starts with when the vertex shader hands it on.
pub const FORWARDED: &str = "given_";

/// The source of one program.
#[derive(Debug)]
pub struct Shader {
    /// A hash of the text.
    pub id: u128,
    /// The template's name, without its extension.
    pub name: String,
    /// A fragment shader, or a compute shader if there is no vertex shader.
    pub text: String,
    pub vertex: Option<Arc<str>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Uniform {
    Int(i32),
    Ivec2([i32; 2]),
    Ivec4([i32; 4]),
    Float(f32),
    /// One `vec4`, or an array of them.
    Vec4s(Arc<[f32]>),
}

impl Uniform {
    pub fn int(value: usize) -> Self {
        Self::Int(value as i32)
    }

    /// A pair that has its row first, as GLSL's `ivec2`, which has its column first.
    pub fn xy([y, x]: [usize; 2]) -> Self {
        Self::Ivec2([x as i32, y as i32])
    }

    pub fn ivec4(values: [usize; 4]) -> Self {
        Self::Ivec4(values.map(|value| value as i32))
    }
}

pub type Name = Cow<'static, str>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Two triangles.
    Quad,
    /// One triangle that overhangs the viewport. It has no diagonal, along which fragments would be shaded twice.
    Triangle,
    /// The same, added to what the target holds.
    Blend,
    /// The same, with a shader that discards some fragments.
    Partial,
    /// The same, with a shader that discards all fragments unless a value breaks the rule.
    Check(Rule),
    Dispatch(Dispatch),
}

/// A compute shader's invocations: one for each texel of the area, for each of `depth` ranges of layers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dispatch {
    /// The width, height and depth of a work group.
    pub local_size: [usize; 3],
    pub depth: usize,
}

/// What must hold of a tensor's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// Each is an index into an axis of this length, from either end.
    Index(usize),
    /// Each is an integer that is no less than this, and was not rounded.
    Exact(i64),
    NoNan,
    /// None has hit the largest 16-bit float.
    NoOverflow,
    /// None is so much larger than its neighbours that Winograd's method would drown them in its rounding.
    NoOutlier,
}

impl Rule {
    /// The least and the largest value that it allows anywhere.
    pub fn bounds(self) -> [f64; 2] {
        let largest = (MAX_AXIS - 1) as f64;
        match self {
            Self::Index(length) => [-(length as f64), length as f64 - 1.0],
            Self::Exact(least) => [(least as f64).max(-largest), largest],
            Self::NoNan | Self::NoOverflow | Self::NoOutlier => [f64::NEG_INFINITY, f64::INFINITY],
        }
    }
}
