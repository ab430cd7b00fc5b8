//! `Kernel`, and `fragconv shader` on top of it.

use fragconv::{Device, DeviceOptions, ErrorKind, Kernel, Profile, Reduction, Tensor};
use npyz::WriterBuilder;

use crate::media::{Folder, assert_says, cat};

const WIDTH: usize = 19;
const HEIGHT: usize = 6;

/// Each profile that the driver reaches; the driver as it is comes first.
fn devices() -> impl Iterator<Item = Device> {
    let limited =
        Profile::ALL.iter().filter_map(|&profile| match Device::open_with(&DeviceOptions::new().profile(profile)) {
            Err(error)
                if error.to_string().contains("needs")
                    && std::env::vars().any(|(name, _)| name.starts_with("MESA_GL") || name == "GALLIUM_DRIVER") =>
            {
                None
            }
            opened => Some(opened.unwrap()),
        });
    std::iter::once(Device::open().unwrap()).chain(limited)
}

/// Small whole numbers, so that every sum is exact.
fn numbers(shape: &[usize], seed: usize) -> Tensor {
    let values = (0..shape.iter().product()).map(|at: usize| ((at * at + seed * at) % 23) as f32 - 11.0).collect();
    Tensor::new(shape, values).unwrap()
}

const COUPLED: &str = "\
uniform sampler2D u, v;
uniform float rate;
uniform ivec2 shift;
out float next_u;
out vec2 next_v;
void main() {
    ivec2 here = ivec2(gl_FragCoord.xy), there = (here + shift) % textureSize(u, 0);
    vec4 pair = texelFetch(v, here, 0);
    next_u = texelFetch(u, there, 0).r + rate * pair.g;
    next_v = vec2(pair.g + pair.a, pair.r - texelFetch(u, here, 0).r);
}";

/// `COUPLED` on the CPU, with a rate of a half and a shift of 1, 2.
fn coupled(steps: usize) -> [Vec<f32>; 2] {
    let count = WIDTH * HEIGHT;
    (0..steps).fold([numbers(&[count], 1).into_data(), numbers(&[2 * count], 2).into_data()], |[u, v], _| {
        let there = |at: usize| (at / WIDTH + 2) % HEIGHT * WIDTH + (at % WIDTH + 1) % WIDTH;
        let next_v = (0..count).map(|at| v[count + at] + 1.0).chain((0..count).map(|at| v[at] - u[at]));
        [(0..count).map(|at| u[there(at)] + 0.5 * v[count + at]).collect(), next_v.collect()]
    })
}

#[test]
fn two_inputs_feed_back_from_two_outputs_under_every_profile() {
    for device in devices() {
        let mut kernel = Kernel::new(&device, COUPLED).unwrap();
        kernel.set_uniform("rate", &[0.5]).and_then(|()| kernel.set_uniform("shift", &[1, 2])).unwrap();
        kernel.feed_back("next_u", "u").and_then(|()| kernel.feed_back("next_v", "v")).unwrap();
        // Setting the inputs starts again; running again goes on.
        for runs in [&[1][..], &[6], &[2, 1, 4]] {
            kernel.set_input("u", &numbers(&[HEIGHT, WIDTH], 1)).unwrap();
            kernel.set_input("v", &numbers(&[2, HEIGHT, WIDTH], 2)).unwrap();
            runs.iter().for_each(|&iterations| kernel.run(iterations).unwrap());
            let results = ["next_u", "next_v"].map(|name| kernel.read(name).unwrap().into_data());
            assert_eq!(results, coupled(runs.iter().sum()), "{device:?}");
        }
        drop(kernel);
        assert_eq!(device.live_objects(), 0);
    }
}

#[test]
fn nine_outputs_and_their_reductions_are_right_under_every_profile() {
    let kinds = ["float", "vec2", "vec3", "vec4"];
    let declarations: String = (0..9).map(|k| format!("out {} o{k};\n", kinds[k % 4])).collect();
    let statements: String =
        (0..9).map(|k| format!("o{k} = {}(here * {k}.0 + gl_FragCoord.y);\n", kinds[k % 4])).collect();
    let source = format!(
        "uniform sampler2D x;\n{declarations}void main() {{ vec4 here = texelFetch(x, ivec2(gl_FragCoord.xy), 0);\n{statements}}}"
    );
    let input = numbers(&[4, HEIGHT, WIDTH], 3);
    for device in devices() {
        let mut kernel = Kernel::new(&device, &source).unwrap();
        kernel.set_input("x", &input).and_then(|()| kernel.run(1)).unwrap();
        for k in 0..9 {
            let (name, values) = (format!("o{k}"), &input.data()[..(k % 4 + 1) * HEIGHT * WIDTH]);
            let expected: Vec<_> =
                values.iter().enumerate().map(|(at, x)| x * k as f32 + (at / WIDTH % HEIGHT) as f32 + 0.5).collect();
            assert_eq!(kernel.read(&name).unwrap().data(), expected, "{name} on {device:?}");
            let sum: fn(f32, f32) -> f32 = |a, b| a + b;
            for (reduction, combine) in [(Reduction::Sum, sum), (Reduction::Min, f32::min), (Reduction::Max, f32::max)]
            {
                let each = expected.chunks(HEIGHT * WIDTH).map(|plane| plane.iter().copied().reduce(combine).unwrap());
                assert_eq!(
                    kernel.reduce(&name, reduction).unwrap(),
                    each.collect::<Vec<_>>(),
                    "{reduction:?} of {name}"
                );
            }
        }
    }
}

#[test]
fn compile_errors_give_the_users_line_under_every_profile() {
    for device in devices() {
        for header in ["// none", "#version 130", "\u{feff}#version 330 core", "#version 300 es"] {
            let source =
                format!("{header}\r\n/* two\r\nlines */ out float y;\r\nvoid main() {{\r\n    y = misspelt;\r\n}}");
            let error = Kernel::new(&device, &source).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Compile);
            assert_says(&error.to_string(), "\nline 5: ");
            assert_says(&error.to_string(), "\n    y = misspelt;");
        }
    }
}

#[test]
fn every_type_of_uniform_arrives_and_discarded_pixels_are_zero() {
    let source = "
        struct Light { float power; };
        const int TAPS = 3;
        uniform Light light; uniform bool on; uniform uint big; uniform mat2 turn; uniform float taps[TAPS], unused;
        out vec4 results;
        void main() {
            if (gl_FragCoord.x > light.power) discard;
            results = vec4(on, big >> 30, turn[1].x, taps[1]);
        }";
    let mut kernel = Kernel::new(&Device::open().unwrap(), source).unwrap();
    kernel.set_uniform("on", &[true]).and_then(|()| kernel.set_uniform("big", &[u32::MAX])).unwrap();
    kernel.set_uniform("turn", &[1, 2, 7, 4]).and_then(|()| kernel.set_uniform("taps", &[4, 5, 6])).unwrap();
    kernel.set_uniform("unused", &[1]).and_then(|()| kernel.set_size(2, 1)).unwrap();
    for power in [9, 1] {
        kernel.set_uniform("light.power", &[power]).and_then(|()| kernel.run(1)).unwrap();
    }
    assert_eq!(kernel.read("results").unwrap().data(), [1.0, 0.0, 3.0, 0.0, 7.0, 0.0, 5.0, 0.0]);
}

#[test]
fn one_nan_spoils_every_reduction() {
    let source = "uniform sampler2D x; out float y; void main() { y = texelFetch(x, ivec2(gl_FragCoord.xy), 0).r; }";
    let (mut kernel, mut input) = (Kernel::new(&Device::open().unwrap(), source).unwrap(), numbers(&[70, 9], 1));
    input.data_mut()[333] = f32::NAN;
    kernel.set_input("x", &input).and_then(|()| kernel.run(1)).unwrap();
    assert!(
        [Reduction::Sum, Reduction::Min, Reduction::Max]
            .iter()
            .all(|&kind| kernel.reduce("y", kind).unwrap()[0].is_nan())
    );
}

fn write_array(folder: &Folder, name: &str, tensor: &Tensor) {
    let (mut bytes, shape) = (Vec::new(), tensor.shape().iter().map(|&length| length as u64).collect::<Vec<_>>());
    let mut writer =
        npyz::WriteOptions::<f32>::new().default_dtype().shape(&shape).writer(&mut bytes).begin_nd().unwrap();
    writer.extend(tensor.data().iter().copied()).and_then(|()| writer.finish()).unwrap();
    folder.write(name, bytes);
}

fn coupled_folder() -> Folder {
    let folder = Folder::new();
    folder.write("k.frag", COUPLED);
    write_array(&folder, "u.npy", &numbers(&[HEIGHT, WIDTH], 1));
    write_array(&folder, "v.npy", &numbers(&[2, HEIGHT, WIDTH], 2));
    folder
}

#[test]
fn the_command_iterates_and_saves_the_last_draw() {
    let folder = coupled_folder();
    folder.run(
        "shader k.frag -i u=u.npy -i v=v.npy -o next_u=a.npy -o next_v=b.npy --set rate=0.5 --set shift=ivec2(1,2) \
         --feedback next_u=u --feedback next_v=v --iterations 5",
    );
    for ((name, shape), expected) in [("a.npy", &[6, 19][..]), ("b.npy", &[2, 6, 19])].into_iter().zip(coupled(5)) {
        let bytes = folder.read(name);
        let file = npyz::NpyFile::new(&bytes[..]).unwrap();
        assert_eq!(file.shape(), shape);
        assert_eq!(file.into_vec::<f32>().unwrap(), expected);
    }
}

#[test]
fn the_command_takes_and_makes_pictures() {
    let (folder, photo) = (Folder::new(), image::DynamicImage::from(cat(21, 10)));
    folder.write(
        "k.frag",
        "uniform sampler2D p; out vec3 c; void main() { c = 1.0 - texelFetch(p, ivec2(gl_FragCoord.xy), 0).rgb; }",
    );
    for picture in [photo.clone(), photo.grayscale(), photo.to_rgb16().into()] {
        folder.save("in.png", picture.clone());
        folder.run("shader k.frag -i p=in.png -o c=out.png");
        let (mut expected, result) = (picture.to_rgb16(), folder.open("out.png"));
        image::imageops::invert(&mut expected);
        assert_eq!(result.to_rgb16(), expected);
        assert_eq!(result.color() == image::ColorType::Rgb16, picture.color() == image::ColorType::Rgb16);
    }
}

#[test]
fn the_command_names_each_mistake_and_writes_nothing() {
    let folder = coupled_folder();
    write_array(&folder, "five.npy", &numbers(&[5, 2, 2], 1));
    let whole = "k.frag -i u=u.npy -i v=v.npy -o next_u=y.npy";
    for (status, call, words) in [
        (2, "k.frag -i w=u.npy -o next_u=y.npy".into(), "no input named \"w\"; it has u, v"),
        (2, "k.frag -i u=u.npy -o next=y.npy".into(), "no output named \"next\"; it has next_u, next_v"),
        (2, "k.frag -i u=u.npy -o next_u=y.npy".into(), "\"v\" has not been given"),
        (2, "k.frag -i u.npy -o next_u=y.npy".into(), "NAME=FILE"),
        (2, format!("{whole} --set rat=1"), "no uniform named \"rat\"; it has rate, shift"),
        (2, format!("{whole} --set shift=1"), "takes 2 number(s), not 1"),
        (2, format!("{whole} --set shift=1,0.5"), "whole numbers"),
        (2, format!("{whole} --set rate=fast"), "not a number"),
        (2, format!("{whole} --feedback u=next_u"), "no output named \"u\""),
        (2, format!("{whole} --feedback next_u=u --feedback next_v=u"), "already fed"),
        (2, format!("{whole} -i u=v.npy"), "given twice"),
        (1, format!("{whole} --size 99999x2"), "past this device's textures"),
        (1, "k.frag -i u=five.npy -o next_u=y.npy".into(), "[5, 2, 2]"),
    ] {
        assert_says(&folder.fail(status, &format!("shader {call}")), words);
    }
    for (source, words) in [
        ("void main() { gl_FragColor = vec4(1.0); }", "in place of gl_FragColor"),
        ("out vec4 y\nvoid main() {}", "line 1: a semicolon is missing"),
        ("\nout int y;", "line 2: an output is one float"),
        ("in vec2 uv; out vec4 y;", "gl_FragCoord"),
        ("out vec4 y; uniform sampler3D volume;", "one sampler2D"),
        ("out vec4 y; /* open", "never ends"),
    ] {
        folder.write("bad.frag", source);
        assert_says(&folder.fail(1, "shader bad.frag --size 2x2 -o y=y.npy"), words);
    }
    assert!(!folder.path("y.npy").exists());
}
