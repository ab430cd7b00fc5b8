//! Checks of all that is not a convolution's variant: the other operators, and the ways in and out.

use std::rc::Rc;

use super::layers::constant;
use super::problem::compare;
use crate::api::device::Device;
use crate::api::model::Model;
use crate::api::session::Session;
use crate::data::error::{ErrorKind, Result, bail, ensure};
use crate::data::op::{Binary, Unary};
use crate::data::options::{Engine, Optimize, Options, Precision};
use crate::data::picture::{Picture, Samples};
use crate::data::port::Port;
use crate::data::tensor::{Tensor, noise};
use crate::data::texture::{Area, Format, Surface, TextureKind, TextureSpec};
use crate::driver::{Framebuffer, Pixels, Texture};
use crate::graph::{Builder, Fusion, PadMode, Padding, Reduction, Sliding, Value};
use crate::plan::{Choices, HOST_UNIT, Memo, Settings, connect, lower};
use crate::run::exec::Executor;
use crate::user_shader::{self, Kernel};

type Build = fn(&mut Builder, &Value) -> Result<Value>;
type EngineCheck = fn(&Device, Engine) -> Result<()>;

pub const CHECKS: [(&str, EngineCheck); 11] = [
    ("functions", |device, engine| agrees(device, functions, options(engine))),
    ("rounding and comparing", rounding),
    ("rearrangements", |device, engine| agrees(device, rearrangements, options(engine))),
    ("wide concatenations", |device, engine| agrees(device, concatenations, options(engine))),
    ("reductions", |device, engine| agrees(device, reductions, options(engine))),
    ("matrix products", |device, engine| agrees(device, products, options(engine))),
    ("tiles", |device, engine| agrees(device, two_layers, options(engine).tile(6))),
    ("16-bit storage", |device, engine| agrees(device, two_layers, options(engine).precision(Precision::F16))),
    ("16-bit overflow", overflow),
    ("8-bit pictures", picture),
    ("textures in and out", textures),
];

fn options(engine: Engine) -> Options {
    Options::new().engine(engine).optimize(Optimize::Startup).cache(false)
}

fn model(build: Build) -> Model {
    let port = |name| vec![Port::new(name, None)];
    Model::from_recipe(port("x"), port("y"), move |b, inputs| Ok(vec![build(b, &inputs[0])?]))
}

fn input(shape: [usize; 4]) -> Result<[Tensor; 1]> {
    Ok([Tensor::new(shape, noise(shape.iter().product()))?])
}

fn agrees(device: &Device, build: Build, options: Options) -> Result<()> {
    let (model, input) = (model(build), input([2, 6, 8, 10])?);
    let (got, expected) =
        (Session::with_options(device, &model, &options)?.run(&input)?, Session::on_cpu(&model).run(&input)?);
    compare(got[0].data(), expected[0].data(), device.gl.caps.float_targets && options.precision == Precision::F32)
}

fn conv(b: &mut Builder, x: &Value, outputs: usize) -> Result<Value> {
    b.conv(x, &constant(&[outputs, x.shape()[1], 2, 2]), None, 1, &Sliding::padded(Padding::SameUpper))
}

fn two_layers(b: &mut Builder, x: &Value) -> Result<Value> {
    let sums = conv(b, x, 5)?;
    let hidden = b.unary(Unary::Tanh, &sums)?;
    let sums = conv(b, &hidden, 3)?;
    b.unary(Unary::Sigmoid, &sums)
}

fn functions(b: &mut Builder, x: &Value) -> Result<Value> {
    use Unary::{Abs, Erf, Exp, Log, Neg, Relu, Sigmoid, Softplus, Sqrt, Tanh};
    let (wide, positive) = (b.eval(x * 2.0)?, b.eval(x + 1.5)?);
    let mut terms = Vec::new();
    for op in [Abs, Neg, Exp, Relu, Sigmoid, Tanh, Softplus, Erf, Log, Sqrt] {
        terms.push(b.unary(op, if matches!(op, Log | Sqrt) { &positive } else { &wide })?);
    }
    for op in [Binary::Div, Binary::Pow, Binary::Min, Binary::Max, Binary::Leaky, Binary::Mask] {
        let other = if op == Binary::Div { &positive } else { &constant(&[6, 1, 10]) };
        terms.push(b.binary(op, if op == Binary::Pow { &positive } else { x }, other)?);
    }
    terms[1..].iter().try_fold(terms[0].clone(), |total, term| b.binary(Binary::Add, &total, term))
}

/// Whole quotients and roots must be whole. A driver with only 16-bit targets must refuse to try.
fn rounding(device: &Device, engine: Engine) -> Result<()> {
    let whole: Build = |b, x| {
        let wide = b.eval(x * 1024.0)?;
        let (number, factor) = (b.eval(wide.trunc())?, b.eval(wide.abs().apply(Unary::Ceil) + 2.0)?);
        let quotient = b.eval(&number * &factor / &factor)?;
        let rounded = quotient.floor() + (&number * 0.25).round() + number.apply(Unary::NonZero);
        let total = b.eval(rounded + (&factor * &factor).sqrt().equal(&factor) + number.less(&quotient))?;
        b.keep_exact(&total);
        Ok(total)
    };
    match agrees(device, whole, options(engine)) {
        Err(error) if error.kind() == ErrorKind::Unsupported && !device.gl.caps.float_targets => Ok(()),
        outcome => outcome,
    }
}

fn rearrangements(b: &mut Builder, x: &Value) -> Result<Value> {
    let (turned, some) = (b.transpose(x, &[0, 3, 2, 1])?, b.slice(x, 1, 1..4)?);
    let padded = b.pad(&turned, 3, [1, 3], PadMode::Constant(0.5))?;
    let joined = b.concat(&[some, padded.clone(), padded], 1)?;
    let doubled = b.concat(&[joined.clone(), joined], 2)?;
    let reshaped = b.reshape(&doubled, &[2, 16, 5, 46])?;
    let shuffled = b.depth_to_space(&reshaped, [2, 2], true)?;
    b.unary(Unary::Neg, &shuffled)
}

fn concatenations(b: &mut Builder, x: &Value) -> Result<Value> {
    let (wide, narrow) = (b.reshape(x, &[2, 48, 2, 5])?, b.reshape(x, &[2, 16, 6, 5])?);
    let narrow = b.slice(&narrow, 2, 1..3)?;
    let joined = b.concat(&[narrow.clone(), wide, narrow], 1)?;
    b.unary(Unary::Neg, &joined)
}

fn reductions(b: &mut Builder, x: &Value) -> Result<Value> {
    let (mean, shares) = (b.reduce(x, &[2, 3], Reduction::Mean)?, b.softmax(x, &[1])?);
    let (_, variance) = b.moments(x, &[3])?;
    b.eval(&mean + &shares + &variance)
}

fn products(b: &mut Builder, x: &Value) -> Result<Value> {
    let turned = b.transpose_matrices(x)?;
    b.matmul(x, &turned)
}

/// A value that does not fit must be an error. The classic engine keeps 32 bits wherever it can.
fn overflow(device: &Device, engine: Engine) -> Result<()> {
    let huge: Build = |b, x| {
        let sums = conv(b, x, 4)?;
        let large = b.eval(&sums * 1e6)?;
        let turned = b.transpose_matrices(&large)?;
        let stored = b.stored(&turned)?;
        conv(b, &stored, 2)
    };
    match Session::with_options(device, &model(huge), &options(engine).precision(Precision::F16))?
        .run(&input([1, 2, 4, 5])?)
    {
        Err(error) if error.kind() == ErrorKind::Numeric => Ok(()),
        Err(error) => Err(error),
        Ok(_) => bail!(Numeric, "values past 65504 were stored in 16 bits, and that went unnoticed"),
    }
}

fn picture(device: &Device, engine: Engine) -> Result<()> {
    let (model, allowed) = (model(two_layers), if device.gl.caps.float_targets { 1 } else { 3 });
    for channels in [1, 3] {
        let bytes = noise(7 * 9 * channels).iter().map(|value| (value * 255.0).abs() as u8).collect();
        let picture = Picture::new(7, 9, channels, Samples::U8(bytes))?;
        let got = Session::with_options(device, &model, &options(engine))?.run_picture(&picture)?;
        let expected = Session::on_cpu(&model).run_picture(&picture)?;
        let close = match (got.samples(), expected.samples()) {
            (Samples::U8(got), Samples::U8(expected)) => {
                got.iter().zip(expected).all(|(a, b)| a.abs_diff(*b) <= allowed)
            }
            _ => false,
        };
        ensure!(close, Numeric, "a picture of {channels} channel(s) differs from the CPU's");
    }
    Ok(())
}

/// The passes that serve a host's textures, here on two of our own.
fn textures(device: &Device, engine: Engine) -> Result<()> {
    let (gl, [height, width]) = (&device.gl, [7, 9]);
    if engine.is_compute() && !gl.caps.float_targets {
        return Ok(());
    }
    let (mut b, planes) = (Builder::default(), input([1, 4, height, width])?);
    let x = b.input(0, planes[0].shape(), true)?;
    let y = two_layers(&mut b, &x)?;
    let graph = b.finish(&[y], if engine == Engine::Classic { Fusion::Activations } else { Fusion::Any })?;
    let settings = Settings::new(&gl.caps, engine);
    let (surface, mut memo) =
        (Surface { kind: TextureKind::Plain, width, height, bottom_up: false }, Memo::new(&gl.caps));
    let plan = lower(&graph, &settings, &Choices::defaults(&graph, &settings), &mut memo)?;
    let plan = connect(plan, surface, Some(surface), &settings, &mut memo.shaders)?;

    let _entered = gl.enter()?;
    let (area, count) = (Area::of([height, width]), height * width);
    let texture = |format| Texture::new(gl, TextureSpec { kind: surface.kind, format, width, height, layers: 1 });
    let (source, target) = (texture(Format::Rgba32F)?, texture(Format::Rgba8)?);
    let texels: Vec<_> = (0..4 * count).map(|at| planes[0].data()[at % 4 * count + at / 4]).collect();
    source.write(0, area, Pixels::Floats(&texels));
    source.bind(HOST_UNIT);
    let framebuffer = Rc::new(Framebuffer::new(&target, 0..1)?);
    let mut executor = Executor::uncached(gl)?;
    executor.resources.host_target = Some(framebuffer.clone());
    executor.prepare(&plan)?;
    executor.run(&plan, &[], &mut [])?;
    let mut bytes = vec![0; 4 * count];
    framebuffer.read_bytes(area, &mut bytes);
    let got: Vec<_> = (0..3 * count).map(|at| f32::from(bytes[at % count * 4 + at / count]) / 255.0).collect();
    compare(&got, Session::on_cpu(&model(two_layers)).run(&planes)?[0].data(), false)
}

pub fn user_shader(device: &Device) -> Result<()> {
    let source = "uniform sampler2D now; uniform float rate; out float next; out vec2 both;
        void main() { next = texelFetch(now, ivec2(gl_FragCoord.xy), 0).r + rate; both = vec2(next, -next); }";
    let (mut kernel, start) = (Kernel::new(device, source)?, noise(5 * 9));
    kernel.set_input("now", &Tensor::new([5, 9], start.clone())?)?;
    kernel.set_uniform("rate", &[0.25])?;
    kernel.feed_back("next", "now")?;
    kernel.run(4)?;
    let (expected, exact): (Vec<_>, _) =
        (start.iter().map(|value| value + 1.0).collect(), device.gl.caps.float_targets);
    compare(kernel.read("next")?.data(), &expected, exact)?;
    let [least, most] = [f32::min, f32::max].map(|pick| expected.iter().copied().fold(expected[0], pick));
    compare(&kernel.reduce("both", user_shader::Reduction::Max)?, &[most, -least], exact)
}
