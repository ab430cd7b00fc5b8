//! Exported shaders, played in a real mpv and held to `upscale`.

use std::process::Command;

use fragconv::Tensor;
use image::DynamicImage;

use crate::media::{Folder, assert_says, cat, messages, worst};
use crate::net::Attribute::{Float, Int, Ints, Text};
use crate::net::{Message, Net, Random};

const OUTPUTS: [&str; 2] = ["--vo=gpu", "--vo=gpu-next"];
const SCREENSHOT: &str = r#"mp.register_event("playback-restart", function()
    mp.commandv("screenshot-to-file", "shot.png", "window")
    mp.command("quit")
end)"#;

/// The window of an mpv that plays `input`. `words` are further options, and variables as `NAME=VALUE`.
fn shot(folder: &Folder, input: &str, [width, height]: [u32; 2], words: &str) -> DynamicImage {
    folder.write("shot.lua", SCREENSHOT);
    let (options, variables): (Vec<_>, Vec<_>) = words.split_whitespace().partition(|word| word.starts_with('-'));
    let output = (Command::new("env").args(variables).args(["xvfb-run", "--auto-servernum", "mpv", "--no-config"]))
        .args("--msg-level=all=error --gpu-context=x11egl --gpu-sw=yes --ao=null --pause --no-osc".split(' '))
        .args(["--dither-depth=no", "--script=shot.lua", &format!("--geometry={width}x{height}"), input])
        .args(options)
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "", "{}", messages(0, &output));
    let picture = folder.open("shot.png");
    std::fs::remove_file(folder.path("shot.png")).unwrap();
    picture
}

/// Exports `m.onnx`, or with no `flags` the built-in model, and plays `in.png` with each of `players`.
#[track_caller]
fn assert_plays_as_upscale(folder: &Folder, flags: Option<&str>, players: &[&str], what: &str) {
    let model = flags.map_or(String::new(), |flags| format!("m.onnx {flags}"));
    folder.run(&format!("export {model} --to mpv -o s.glsl"));
    folder.run(&format!("upscale in.png -o want.png --engine cpu {} {model}", flags.map_or("", |_| "--model")));
    let want = folder.open("want.png").into_rgb8();
    let spread = want.iter().max().unwrap() - want.iter().min().unwrap();
    assert!(spread > 16, "the result is nearly flat: {what}");
    for player in players {
        let got = shot(folder, "in.png", want.dimensions().into(), &format!("--glsl-shader=s.glsl {player}"));
        let difference = worst(&got.into_rgb8(), &want);
        assert!(difference <= 1, "{player} is {difference} levels off: {what}");
    }
    assert_old_compilers_accept(folder);
}

/// Gives each pass what mpv puts around it.
fn assert_old_compilers_accept(folder: &Folder) {
    let (text, mut files) = (String::from_utf8(folder.read("s.glsl")).unwrap(), Vec::new());
    for (index, pass) in text.split("//!DESC").skip(1).enumerate() {
        let binds: Vec<_> = pass.lines().filter_map(|line| line.strip_prefix("//!BIND ")).collect();
        assert!(binds.len() <= 15);
        let declare = |it: &&str| {
            format!(
                "uniform sampler2D {it}_raw; uniform vec2 {it}_size, {it}_pos;\n#define {it}_tex(at) texture({it}_raw, at)\n"
            )
        };
        let declared: String = binds.iter().map(declare).collect();
        for version in ["130", "300 es"] {
            files.push(format!("{index}-{}.frag", &version[..3]));
            let main = "out vec4 colour; void main() { colour = hook(); }";
            let shader = format!("#version {version}\nprecision highp float;\n{declared}//{pass}\n{main}");
            folder.write(&files[files.len() - 1], shader);
        }
    }
    let verdict = Command::new("glslangValidator").args(files).current_dir(folder.path("")).output().unwrap();
    assert!(verdict.status.success(), "{}", String::from_utf8_lossy(&verdict.stdout));
}

fn with_picture(channels: usize, [width, height]: [u32; 2]) -> Folder {
    let (folder, picture) = (Folder::new(), DynamicImage::from(cat(width, height)));
    folder.save("in.png", if channels == 1 { picture.grayscale() } else { picture });
    folder
}

/// A network whose input has this many channels.
fn net_for(channels: usize) -> Net {
    let axis = |length: Option<i64>| {
        length.map_or(Message::default().bytes(2, "side"), |it| Message::default().ints(1, &[it]))
    };
    let axes = [Some(1), Some(channels as i64), None, None].map(axis);
    let shape = axes.iter().fold(Message::default(), |shape, axis| shape.bytes(1, axis));
    let kind = Message::default().bytes(1, Message::default().ints(1, &[1]).bytes(2, shape));
    Net { graph: Message::default().bytes(11, Message::default().bytes(1, "x").bytes(2, kind)), ..Net::new() }
}

/// Weights that keep the size of values.
fn weights(net: &mut Net, random: &mut Random, shape: [usize; 4], terms: usize) -> String {
    let values = random.tensor(&shape).into_data().into_iter().map(|value| value * (2.0 / terms as f32).sqrt());
    net.floats(&Tensor::new(shape, values.collect()).unwrap())
}

fn conv(net: &mut Net, random: &mut Random, x: &str, [inputs, outputs, side]: [usize; 3]) -> String {
    let (weights, bias) =
        (weights(net, random, [outputs, inputs, side, side], inputs * side * side), random.tensor(&[outputs]));
    let bias = net.floats(&Tensor::new([outputs], bias.data().iter().map(|bias| bias / 4.0).collect()).unwrap());
    net.node("Conv", &[x, &weights, &bias], &[("pads", Ints(vec![side as i64 / 2; 4]))])
}

#[test]
fn the_built_in_model_plays_on_both_outputs_and_on_gl_3_0() {
    let old = "--vo=gpu MESA_GL_VERSION_OVERRIDE=3.0 MESA_GLSL_VERSION_OVERRIDE=130 MESA_SHADER_CACHE_DISABLE=true";
    assert_plays_as_upscale(&with_picture(1, [45, 37]), None, &[OUTPUTS[0], OUTPUTS[1], old], "built-in");
}

#[test]
fn the_fast_model_plays_with_its_level_of_denoising() {
    let folder = with_picture(1, [45, 37]);
    folder.run("export --fast --denoise medium --to mpv -o s.glsl");
    folder.run("upscale in.png -o want.png --fast --denoise medium");
    let got = shot(&folder, "in.png", [90, 74], "--glsl-shader=s.glsl").into_rgb8();
    assert!(worst(&got, &folder.open("want.png").into_rgb8()) <= 1);
}

#[test]
fn a_residual_colour_network_of_48_channels_plays() {
    let (mut net, mut random, folder) = (net_for(3), Random(1), with_picture(3, [41, 33]));
    let first = conv(&mut net, &mut random, "x", [3, 48, 3]);
    let inner = conv(&mut net, &mut random, &first, [48, 48, 1]);
    let inner = net.node("Relu", &[&inner], &[]);
    let sum = net.node("Add", &[&first, &inner], &[]);
    // Twice 48 channels are more textures than a pass can bind.
    let joined = net.node("Concat", &[&sum, &first], &[("axis", Int(1))]);
    let last = conv(&mut net, &mut random, &joined, [96, 12, 3]);
    let large = net.node("DepthToSpace", &[&last], &[("blocksize", Int(2)), ("mode", Text("CRD"))]);
    let output = net.node("Sigmoid", &[&large], &[]);
    folder.write("m.onnx", net.file(&[&output]));
    assert_plays_as_upscale(&folder, Some("--bgr --range -1..1"), &OUTPUTS, "48 channels");
}

/// Adds some nodes that keep the `channels` of `x`, and its size or a whole multiple of that.
fn random_block(kind: usize, net: &mut Net, random: &mut Random, x: &str, channels: usize) -> String {
    let resize = |net: &mut Net, x: &str, scale: f32, mode| {
        let scales = net.floats(&Tensor::new([4], vec![1.0, 1.0, scale, scale]).unwrap());
        net.node("Resize", &[x, "", &scales], &[("mode", Text(mode))])
    };
    let pad = |net: &mut Net, random: &mut Random, x: &str| {
        let (pads, value) = (net.ints(&[0, 0, 1, 3, 0, 0, 3, 1]), net.scalar(0.25));
        let padded = net.node(
            "Pad",
            &[x, &pads, &value],
            &[("mode", Text(random.pick(&["constant", "edge", "reflect", "wrap"])))],
        );
        let weights = weights(net, random, [channels, 1, 3, 3], 9);
        net.node("Conv", &[&padded, &weights], &[("group", Int(channels as i64)), ("dilations", Ints(vec![2, 2]))])
    };
    let halving = [("kernel_shape", Ints(vec![3, 3])), ("strides", Ints(vec![2, 2])), ("pads", Ints(vec![1; 4]))];
    match kind {
        0 => {
            let (groups, kernel) = (random.pick(&[1, 2, channels / 2]), random.pick(&[[1, 5], [2, 2], [4, 3]]));
            let inputs = channels / groups;
            let weights =
                weights(net, random, [channels, inputs, kernel[0], kernel[1]], inputs * kernel[0] * kernel[1]);
            net.node("Conv", &[x, &weights], &[("group", Int(groups as i64)), ("auto_pad", Text("SAME_UPPER"))])
        }
        1 => {
            let [down, up] = [3, 4].map(|side| weights(net, random, [channels, channels, side, side], 6 * channels));
            let small = net.node("Conv", &[x, &down], &halving);
            net.node("ConvTranspose", &[&small, &up], &halving[1..])
        }
        2 => {
            let small = net.node("SpaceToDepth", &[x], &[("blocksize", Int(2))]);
            let mixed = conv(net, random, &small, [4 * channels, 4 * channels, 1]);
            net.node("DepthToSpace", &[&mixed], &[("blocksize", Int(2)), ("mode", Text(random.pick(&["DCR", "CRD"])))])
        }
        3 => {
            let small = net.node(random.pick(&["MaxPool", "AveragePool"]), &[x], &halving);
            resize(net, &small, 2.0, random.pick(&["nearest", "linear", "cubic"]))
        }
        4 => {
            let (small, size) = (net.node("MaxPool", &[x], &halving), net.node("Shape", &[x], &[]));
            let (mode, places) =
                random.pick(&[("linear", "align_corners"), ("linear", "half_pixel"), ("nearest", "asymmetric")]);
            let modes = [
                ("mode", Text(mode)),
                ("coordinate_transformation_mode", Text(places)),
                ("nearest_mode", Text("floor")),
            ];
            net.node("Resize", &[&small, "", "", &size], &modes)
        }
        5 => pad(net, random, x),
        6 => {
            let large = resize(net, x, random.pick(&[2.0, 3.0]), "nearest");
            pad(net, random, &large)
        }
        7 => {
            let (more, gate) = (conv(net, random, x, [channels, 3, 3]), conv(net, random, x, [channels, 1, 1]));
            let joined = net.node("Concat", &[&more, x], &[("axis", Int(1))]);
            let mixed = conv(net, random, &joined, [channels + 3, channels, 1]);
            let gate = net.node("Exp", &[&gate], &[]);
            net.node(random.pick(&["Mul", "Add"]), &[&mixed, &gate], &[])
        }
        8 => {
            let weights = weights(net, random, [channels, channels, 3, 3], 9 * channels);
            net.node("Conv", &[x, &weights], &[])
        }
        _ => {
            let slopes = net.floats(&random.tensor(&[channels, 1, 1]));
            let bent = net.node("PRelu", &[x, &slopes], &[]);
            net.node(random.pick(&["Elu", "LeakyRelu", "HardSigmoid"]), &[&bent], &[("alpha", Float(0.5))])
        }
    }
}

#[test]
fn random_networks_play() {
    for seed in 0..std::env::var("GRAPHS").map_or(10, |count| count.parse().unwrap()) {
        let mut random = Random(seed as u64);
        let (colours, channels) = (random.pick(&[1, 3]), random.pick(&[4, 6, 10]));
        let (mut net, folder) = (net_for(colours), with_picture(colours, [0; 2].map(|_| random.within(17, 40) as u32)));
        let mut x = conv(&mut net, &mut random, "x", [colours, channels, 3]);
        for kind in [seed % 10, random.within(0, 9)] {
            x = random_block(kind, &mut net, &mut random, &x, channels);
            x = net.node("Tanh", &[&x], &[]);
        }
        let last = conv(&mut net, &mut random, &x, [channels, colours, 3]);
        let gain = net.scalar(3.0);
        let last = net.node("Mul", &[&last, &gain], &[]);
        let output = net.node("Sigmoid", &[&last], &[]);
        folder.write("m.onnx", net.file(&[&output]));
        assert_plays_as_upscale(&folder, Some(""), &[OUTPUTS[seed % 2]], &format!("seed {seed}{}", net.text));
    }
}

#[test]
fn padding_that_is_computed_from_the_shape_plays() {
    let folder = with_picture(3, [37, 28]);
    folder.write("m.onnx", crate::brought::with_case("mpv-pad-from-shape").read("net.onnx"));
    assert_plays_as_upscale(
        &folder,
        Some("--range 0..1 --output-range -1..1"),
        &OUTPUTS,
        "a mirror to a multiple of 4",
    );
}

/// A network that enlarges twofold, and inverts so that its work is plain to see.
fn with_inverter() -> Folder {
    let (mut net, folder) = (net_for(1), with_picture(1, [40, 32]));
    let (weights, bias) = (net.floats(&Tensor::new([4, 1, 1, 1], vec![-1.0; 4]).unwrap()), net.scalar(1.0));
    net.named("a\n//!HOOK OUTPUT", "Conv", &["x", &weights], &[]);
    let inverse = net.node("Add", &["a\n//!HOOK OUTPUT", &bias], &[]);
    let output = net.node("DepthToSpace", &[&inverse], &[("blocksize", Int(2))]);
    folder.write("m.onnx", net.file(&[&output]));
    folder
}

#[test]
fn a_network_s_range_is_found_for_the_shader() {
    let folder = crate::defaults::with_case("range-255");
    folder.write("m.onnx", folder.read("net.onnx"));
    assert_plays_as_upscale(&folder, Some(""), &["--vo=gpu"], "0..255");
}

#[test]
fn a_4_2_0_video_is_shaded_in_a_larger_window_or_always() {
    let folder = with_inverter();
    let frame = [vec![40; 40 * 32], vec![128; 40 * 32 / 2]].concat();
    folder.write("in.y4m", [b"YUV4MPEG2 W40 H32 F24:1 C420jpeg XCOLORRANGE=FULL\nFRAME\n", &frame[..]].concat());
    for (flags, window, shade) in [("", [80, 64], 215), ("", [40, 32], 40), ("--always", [40, 32], 215)] {
        folder.run(&format!("export m.onnx --to mpv -o s.glsl {flags}"));
        for output in OUTPUTS {
            let got = shot(&folder, "in.y4m", window, &format!("--glsl-shader=s.glsl {output}")).into_rgb8();
            assert!(worst(&got, &vec![shade; got.len()]) <= 1, "{flags} {window:?} {output}");
        }
    }
}

#[test]
fn the_work_is_told_and_names_stay_out_of_the_shader() {
    let folder = with_inverter();
    assert_says(&folder.run("export m.onnx --to mpv -o s.glsl"), "3 passes on the luma, 4 multiply-adds a pixel");
    assert!(!String::from_utf8(folder.read("s.glsl")).unwrap().contains("HOOK OUTPUT"));
    assert_says(&folder.fail(2, "export m.onnx --to mpv -o m.onnx"), "would replace the input");
}

#[test]
fn what_no_pass_can_do_is_refused_by_name_and_nothing_is_written() {
    let (axes, turned) = ([("axes", Ints(vec![1]))], [("perm", Ints(vec![0, 1, 3, 2]))]);
    for (operator, attributes) in
        [("GlobalAveragePool", &[][..]), ("ReduceMax", &axes), ("Trilu", &[]), ("Transpose", &turned)]
    {
        let (mut net, folder) = (Net { opset: 17, ..net_for(3) }, Folder::new());
        net.named("culprit", operator, &["x"], attributes);
        let back = if operator == "Transpose" {
            // Around an element-wise step alone, the two would cancel.
            let weights = net.floats(&Tensor::new([3, 3, 1, 1], vec![0.25; 9]).unwrap());
            let mixed = net.node("Conv", &["culprit", &weights], &[]);
            net.node(operator, &[&mixed], attributes)
        } else {
            "culprit".into()
        };
        let output = net.node("Mul", &["x", &back], &[]);
        folder.write("m.onnx", net.file(&[&output]));
        assert_says(&folder.fail(1, "export m.onnx --to mpv -o s.glsl"), "culprit\" cannot be exported");
        assert_eq!(folder.list(""), ["m.onnx"]);
    }
}

#[test]
fn overflow_and_drift_in_half_floats_are_warned_of() {
    for (offset, warning) in [(1e5, "overflows the 16-bit floats"), (100.0, "move the result by"), (0.0, "")] {
        let (mut net, folder) = (net_for(1), Folder::new());
        let one = net.floats(&Tensor::new([1, 1, 1, 1], vec![1.0]).unwrap());
        let [up, down] = [offset, -offset].map(|bias| net.floats(&Tensor::new([1], vec![bias]).unwrap()));
        let raised = net.node("Conv", &["x", &one, &up], &[]);
        let output = net.node("Conv", &[&raised, &one, &down], &[]);
        folder.write("m.onnx", net.file(&[&output]));
        let messages = folder.run("export m.onnx --to mpv -o s.glsl");
        assert!(messages.contains(warning) && messages.contains("warning") != warning.is_empty(), "{messages}");
    }
}
