//! The uniforms of a program that a user wrote, whose types only the driver knows.

use glow::HasContext;

use super::Program;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Float,
    Int,
    Uint,
    Bool,
}

/// The types that can be set: GL's name, GLSL's name, and what and how many numbers one holds.
const TYPES: [(u32, &str, Scalar, usize); 19] = [
    (glow::FLOAT, "float", Scalar::Float, 1),
    (glow::FLOAT_VEC2, "vec2", Scalar::Float, 2),
    (glow::FLOAT_VEC3, "vec3", Scalar::Float, 3),
    (glow::FLOAT_VEC4, "vec4", Scalar::Float, 4),
    (glow::FLOAT_MAT2, "mat2", Scalar::Float, 4),
    (glow::FLOAT_MAT3, "mat3", Scalar::Float, 9),
    (glow::FLOAT_MAT4, "mat4", Scalar::Float, 16),
    (glow::INT, "int", Scalar::Int, 1),
    (glow::INT_VEC2, "ivec2", Scalar::Int, 2),
    (glow::INT_VEC3, "ivec3", Scalar::Int, 3),
    (glow::INT_VEC4, "ivec4", Scalar::Int, 4),
    (glow::UNSIGNED_INT, "uint", Scalar::Uint, 1),
    (glow::UNSIGNED_INT_VEC2, "uvec2", Scalar::Uint, 2),
    (glow::UNSIGNED_INT_VEC3, "uvec3", Scalar::Uint, 3),
    (glow::UNSIGNED_INT_VEC4, "uvec4", Scalar::Uint, 4),
    (glow::BOOL, "bool", Scalar::Bool, 1),
    (glow::BOOL_VEC2, "bvec2", Scalar::Bool, 2),
    (glow::BOOL_VEC3, "bvec3", Scalar::Bool, 3),
    (glow::BOOL_VEC4, "bvec4", Scalar::Bool, 4),
];

#[derive(Debug, Clone, Copy)]
pub struct ValueType {
    pub name: &'static str,
    pub scalar: Scalar,
    pub numbers: usize,
}

/// A uniform that the compiler has kept.
#[derive(Debug, Clone)]
pub struct ActiveUniform {
    pub name: String,
    /// `None` for a sampler, and for a type that cannot be set.
    pub kind: Option<ValueType>,
    /// For an array, how many elements are read.
    pub length: Option<usize>,
}

impl Program {
    pub fn active_uniforms(&self) -> Vec<ActiveUniform> {
        let gl = &self.object.gl.raw;
        let describe = |uniform: glow::ActiveUniform| {
            let kind = TYPES.iter().find(|known| known.0 == uniform.utype);
            let array = uniform.name.strip_suffix("[0]");
            ActiveUniform {
                name: array.unwrap_or(&uniform.name).to_owned(),
                kind: kind.map(|&(_, name, scalar, numbers)| ValueType { name, scalar, numbers }),
                length: (array.is_some() || uniform.size > 1).then_some(uniform.size as usize),
            }
        };
        unsafe {
            (0..gl.get_active_uniforms(self.object.raw))
                .filter_map(|index| gl.get_active_uniform(self.object.raw, index))
        }
        .map(describe)
        .collect()
    }

    /// The program must be bound.
    pub fn set_numbers(&self, name: &str, kind: ValueType, values: &[f64]) {
        let gl = &self.object.gl.raw;
        let Some(location) = (unsafe { gl.get_uniform_location(self.object.raw, name) }) else { return };
        let floats: Vec<_> = values.iter().map(|&value| value as f32).collect();
        let ints: Vec<_> = values.iter().map(|&value| value as i64 as i32).collect();
        let (at, uints) = (Some(&location), bytemuck::cast_slice(&ints));
        unsafe {
            match (kind.scalar, kind.numbers) {
                _ if kind.name == "mat2" => gl.uniform_matrix_2_f32_slice(at, false, &floats),
                (_, 9) => gl.uniform_matrix_3_f32_slice(at, false, &floats),
                (_, 16) => gl.uniform_matrix_4_f32_slice(at, false, &floats),
                (Scalar::Float, 1) => gl.uniform_1_f32_slice(at, &floats),
                (Scalar::Float, 2) => gl.uniform_2_f32_slice(at, &floats),
                (Scalar::Float, 3) => gl.uniform_3_f32_slice(at, &floats),
                (Scalar::Float, _) => gl.uniform_4_f32_slice(at, &floats),
                (Scalar::Uint, 1) => gl.uniform_1_u32_slice(at, uints),
                (Scalar::Uint, 2) => gl.uniform_2_u32_slice(at, uints),
                (Scalar::Uint, 3) => gl.uniform_3_u32_slice(at, uints),
                (Scalar::Uint, _) => gl.uniform_4_u32_slice(at, uints),
                (_, 1) => gl.uniform_1_i32_slice(at, &ints),
                (_, 2) => gl.uniform_2_i32_slice(at, &ints),
                (_, 3) => gl.uniform_3_i32_slice(at, &ints),
                (_, _) => gl.uniform_4_i32_slice(at, &ints),
            }
        }
    }
}
