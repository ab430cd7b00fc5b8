//! Turns the templates in `shaders/` into GLSL for one dialect. Apart from a user's own shader, only numbers
//! and fixed words go into them.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, LazyLock};

use include_dir::{Dir, File, include_dir};
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use super::software::PerDraw;
use crate::data::caps::Caps;
use crate::data::error::{Result, error};
use crate::data::hash_of;
use crate::data::program::{Name, Shader};
use crate::data::texture::Format;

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
    pub fn new(caps: &Caps) -> Self {
        let dialect = context! {
            version => caps.level.glsl(),
            es => caps.level.es,
            output_locations => caps.level.has((3, 3), (3, 0)),
            compiles_twice => caps.policy.is_software(),
            loads_images => caps.policy.is_llvmpipe(),
            buffer_lists => caps.buffer_lists,
            rectangles => caps.rectangle_textures,
        };
        Self { dialect, slow_uniforms: caps.policy.is_llvmpipe(), rendered: HashMap::new() }
    }

    /// `path` is that of a template in `shaders/`, without its extension.
    pub fn get(&mut self, path: &str, compute: bool, parameters: &(impl Serialize + Hash)) -> Result<Arc<Shader>> {
        self.with_images(path, compute, parameters, Vec::new())
    }

    /// The same for a shader that reads some tensors as images of these formats, from unit 1 on.
    pub fn with_images(
        &mut self,
        path: &str,
        compute: bool,
        parameters: &(impl Serialize + Hash),
        images: Vec<(Name, Format)>,
    ) -> Result<Arc<Shader>> {
        let key = hash_of(&(path, parameters, &images));
        if let Some(shader) = self.rendered.get(&key) {
            return Ok(shader.clone());
        }
        let uniforms = Arc::new(PerDraw { forwarding: self.slow_uniforms && !compute, ..PerDraw::default() });
        let declaring = uniforms.clone();
        let per_draw = Value::from_function(move |kind: &str, name: &str| declaring.declare(kind, name));
        let tensor = Value::from_function(move |name: &str| match images.iter().position(|image| image.0 == name) {
            Some(index) => {
                let (format, unit) = (images[index].1.qualifier(), index + 1);
                format!("layout({format}, binding = {unit}) readonly uniform highp image2DArray {name}")
            }
            None => format!("uniform sampler2DArray {name}"),
        });
        let parameters = context! { ..Value::from_serialize(parameters), ..self.dialect.clone() };
        let text = render(&format!("{path}.glsl"), context! { per_draw, tensor, ..parameters })?;
        let forwarded = Value::from_serialize(&uniforms.forwarded);
        let vertex = (!compute).then(|| render("include/quad.vert", context! { forwarded, ..self.dialect.clone() }));
        let id = xxhash_rust::xxh3::xxh3_128(text.as_bytes());
        let name = path.rsplit('/').next().unwrap_or(path).into();
        let shader = Arc::new(Shader { id, name, text, vertex: vertex.transpose()?.map(Into::into) });
        self.rendered.insert(key, shader.clone());
        Ok(shader)
    }
}

pub fn render(name: &str, context: Value) -> Result<String> {
    (TEMPLATES.get_template(name).and_then(|template| template.render(context)))
        .map_err(|cause| error!(Compile, "the shader template {name} failed: {cause}"))
}

/// A finite float as GLSL, with enough digits to read back exactly.
pub fn literal(value: f32) -> String {
    // The shortest spelling of the largest float lies above it, and ANGLE takes that for infinity.
    format!("{value:?}").replace("3.4028235e38", "3.40282346e38")
}

#[derive(Serialize, Hash)]
pub struct NoParameters {}

#[test]
fn no_literal_lies_beyond_the_largest_float() {
    for value in [f32::MAX, f32::MIN, 0.1] {
        assert_eq!(literal(value).parse(), Ok(value));
        assert!(literal(value).parse::<f64>().unwrap().abs() <= f32::MAX.into());
    }
}
