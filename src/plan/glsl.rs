//! Turns the templates in `shaders/` into GLSL for one dialect. Apart from a kernel's own source, only numbers
//! and fixed words go into them.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, LazyLock};

use include_dir::{Dir, File, include_dir};
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use crate::data::caps::Caps;
use crate::data::error::{Result, error};
use crate::data::hash_of;
use crate::data::op::{Binary, Formula, Term, Unary};
use crate::data::program::Shader;

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/shaders");

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.set_keep_trailing_newline(true);
    // A checkout on Windows may have other line ends.
    environment
        .set_loader(|path| Ok(SOURCES.get_file(path).and_then(File::contents_utf8).map(|text| text.replace('\r', ""))));
    environment
});

/// Renders templates for one driver, each set of parameters once.
pub struct Shaders {
    dialect: Value,
    slow_uniforms: bool,
    rendered: HashMap<u64, Arc<Shader>>,
}

impl Shaders {
    pub fn new(caps: &Caps) -> Result<Self> {
        let dialect = context! {
            version => caps.level.glsl(),
            es => caps.level.es,
            output_locations => caps.level.has((3, 3), (3, 0)),
            rectangles => caps.rectangle_textures,
        };
        Ok(Self { dialect, slow_uniforms: caps.slow_uniforms, rendered: HashMap::new() })
    }

    /// `path` is that of a template in `shaders/`, without its extension.
    pub fn get(&mut self, path: &str, compute: bool, parameters: &(impl Serialize + Hash)) -> Result<Arc<Shader>> {
        let key = hash_of(&(path, parameters));
        if let Some(shader) = self.rendered.get(&key) {
            return Ok(shader.clone());
        }
        let mut text =
            render(&format!("{path}.glsl"), context! { ..Value::from_serialize(parameters), ..self.dialect.clone() })?;
        let forwarded = if self.slow_uniforms && !compute { forward_uniforms(&mut text) } else { Vec::new() };
        let vertex = (!compute).then(|| render("include/quad.vert", context! { forwarded, ..self.dialect.clone() }));
        let id = xxhash_rust::xxh3::xxh3_128(text.as_bytes());
        let name = path.rsplit('/').next().unwrap_or(path).into();
        let shader = Arc::new(Shader { id, name, text, vertex: vertex.transpose()?.map(Into::into) });
        self.rendered.insert(key, shader.clone());
        Ok(shader)
    }
}

/// Turns the uniforms that every fragment needs for its addresses into flat inputs, and returns their types and
/// names for the vertex shader, which has them as uniforms whose names start with `FORWARDED`.
fn forward_uniforms(text: &mut String) -> Vec<(&'static str, &'static str)> {
    let layouts = ["target", "source_layout", "source0_layout", "source1_layout", "operand0_layout", "operand1_layout"];
    let others = [("ivec4", "part"), ("ivec4", "starts"), ("ivec4", "band"), ("ivec2", "origin")];
    if !text.contains("uniform Layout target;") {
        return Vec::new();
    }
    let mut forward = |&(kind, name): &(&str, &str)| {
        let start = text.find(&format!("uniform {kind} {name};"));
        start.inspect(|&start| text.replace_range(start..start + "uniform".len(), "flat in")).is_some()
    };
    layouts.map(|name| ("Layout", name)).into_iter().chain(others).filter(&mut forward).collect()
}

fn render(name: &str, context: Value) -> Result<String> {
    (TEMPLATES.get_template(name).and_then(|template| template.render(context)))
        .map_err(|cause| error!(Compile, "the shader template {name} failed: {cause}"))
}

/// A finite float as GLSL, with enough digits to read back exactly.
pub fn literal(value: f32) -> String {
    format!("{value:?}")
}

/// A formula as statements that update `result`, and the names of the helper functions that they call.
pub fn statements(formula: &Formula) -> (Vec<String>, Vec<&'static str>) {
    let (mut lines, mut functions, mut names) = (Vec::new(), Vec::new(), Vec::<String>::new());
    for (index, &term) in formula.0.iter().enumerate() {
        let mut call = |function: &'static str, arguments: &[usize]| {
            functions.push(function);
            format!("{function}({})", arguments.iter().map(|&at| names[at].as_str()).collect::<Vec<_>>().join(", "))
        };
        let expression = match term {
            Term::Result => "result".to_owned(),
            Term::Operand(operand) => format!("x{operand}"),
            Term::Scalar(value) => format!("vec4({})", literal(value)),
            Term::Unary(op, a) => match op {
                Unary::Neg => format!("-{}", names[a]),
                Unary::NonZero => format!("vec4(notEqual({}, vec4(0.0)))", names[a]),
                Unary::Abs => call("abs", &[a]),
                Unary::Exp => call("exp", &[a]),
                Unary::Log => call("log", &[a]),
                Unary::Sqrt => call("sqrt", &[a]),
                Unary::Floor => call("floor", &[a]),
                Unary::Ceil => call("ceil", &[a]),
                Unary::Trunc => call("trunc", &[a]),
                Unary::Relu => call("relu", &[a]),
                Unary::Sigmoid => call("sigmoid", &[a]),
                Unary::Tanh => call("safe_tanh", &[a]),
                Unary::Softplus => call("softplus", &[a]),
                Unary::Erf => call("erf", &[a]),
            },
            Term::Binary(op, a, b) => match op {
                Binary::Add => format!("{} + {}", names[a], names[b]),
                Binary::Sub => format!("{} - {}", names[a], names[b]),
                Binary::Mul => format!("{} * {}", names[a], names[b]),
                Binary::Div => format!("{} / {}", names[a], names[b]),
                Binary::Pow if formula.0[b] == Term::Scalar(2.0) => format!("{0} * {0}", names[a]),
                Binary::Pow => call("safe_pow", &[a, b]),
                Binary::Min => call("min", &[a, b]),
                Binary::Max => call("max", &[a, b]),
                Binary::Leaky => call("leaky", &[a, b]),
                Binary::Equal => format!("vec4({})", call("equal", &[a, b])),
                Binary::Less => format!("vec4({})", call("lessThan", &[a, b])),
                Binary::Mask => call("mask", &[a, b]),
            },
        };
        if index + 1 == formula.0.len() && term != Term::Result {
            lines.push(format!("result = {expression};"));
        } else if matches!(term, Term::Unary(..) | Term::Binary(..)) {
            lines.push(format!("vec4 t{} = {expression};", lines.len()));
            names.push(format!("t{}", lines.len() - 1));
        } else {
            names.push(expression);
        }
    }
    (lines, functions)
}
