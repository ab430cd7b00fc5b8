//! A program's source, its uniforms, and the ways to start it.

use std::borrow::Cow;
use std::sync::Arc;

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
    /// The same, with a shader that discards all fragments unless a value has overflowed.
    OverflowCheck,
    /// Work groups of this width and height.
    Dispatch([usize; 2]),
}
