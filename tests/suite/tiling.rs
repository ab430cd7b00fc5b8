//! Tiles give the same result as the whole, and tensors that cannot be tiled are folded into the textures there are.

use fragconv::{Engine, Model, Options, Precision, Profile, Session, Tensor};

use crate::net::Attribute::{Float, Int, Ints, Text};
use crate::net::{Net, Random};
use crate::rig::{ASSUME, Case, Rig, on};

/// Adds a node that reads `x`, which has `channels` channels, and perhaps `other`. Its sizes may not fit.
fn random_node(net: &mut Net, random: &mut Random, [x, other]: [&str; 2], channels: usize) -> String {
    let (kernel, outputs) = ([0; 2].map(|_| random.within(1, 4)), random.pick(&[1, 3, 4, 8]));
    let window = [
        ("kernel_shape", Ints(kernel.map(|side| side as i64).into())),
        ("strides", Ints([0; 2].map(|_| random.pick(&[1, 1, 2])).into())),
        ("pads", Ints([0, 1, 0, 1].map(|axis| random.within(0, kernel[axis] - 1) as i64).into())),
    ];
    let mut with = |op, operands: &[&dyn Fn(&mut Net) -> String], attributes: &[_]| {
        let operands: Vec<_> = operands.iter().map(|operand| operand(net)).collect();
        net.node(op, &Vec::from_iter([x].into_iter().chain(operands.iter().map(String::as_str))), attributes)
    };
    match random.within(0, 21) {
        0..=2 => {
            let weights = random.tensor(&[outputs, channels, kernel[0], kernel[1]]);
            with("Conv", &[&|net| net.floats(&weights)], &window)
        }
        3 => {
            let weights = random.tensor(&[channels, outputs, kernel[0], kernel[1]]);
            with("ConvTranspose", &[&|net| net.floats(&weights)], &window)
        }
        4 => with(random.pick(&["MaxPool", "AveragePool"]), &[], &window),
        5 => with(random.pick(&["DepthToSpace", "SpaceToDepth"]), &[], &[("blocksize", Int(2))]),
        6 => {
            let scales = [vec![1.0; 2], [0; 2].map(|_| random.pick(&[0.6, 1.0, 1.5, 2.0])).into()].concat();
            let (scales, mode) = (Tensor::new([4], scales).unwrap(), random.pick(&["nearest", "linear", "cubic"]));
            with("Resize", &[&|_| String::new(), &|net| net.floats(&scales)], &[("mode", Text(mode))])
        }
        7 => {
            let pads = [vec![0; 2], random.list(2, 0, 5), vec![0; 2], random.list(2, 0, 5)].concat();
            let mode = random.pick(&["constant", "edge", "reflect", "wrap"]);
            with("Pad", &[&|net| net.ints(&pads)], &[("mode", Text(mode))])
        }
        8 => {
            let (axis, step) = (random.pick(&[1, 2, 3]), random.pick(&[1, 2, -1]));
            let list = |value: i64| move |net: &mut Net| net.ints(&[value]);
            with("Slice", &[&list(step), &list(step * 1000), &list(axis), &list(step)], &[])
        }
        9 => with("Concat", &[&|_| other.to_owned()], &[("axis", Int(random.pick(&[1, 2, 3])))]),
        10 => with(random.pick(&["Add", "Mul", "Max"]), &[&|_| other.to_owned()], &[]),
        11 => with("Transpose", &[], &[("perm", Ints(vec![0, 1, 3, 2]))]),
        12 => with("Softmax", &[], &[("axis", Int(random.pick(&[1, 3])))]),
        13 => {
            let modes = [
                ("mode", Text(random.pick(&["linear", "cubic"]))),
                ("padding_mode", Text(random.pick(&["zeros", "reflection"]))),
            ];
            let grid = |net: &mut Net| {
                let [start, end, axis] = [0, 2, 1].map(|number| net.ints(&[number]));
                let two = net.node("Slice", &[other, &start, &end, &axis], &[]);
                let places = net.node("Tanh", &[&two], &[]);
                net.node("Transpose", &[&places], &[("perm", Ints(vec![0, 2, 3, 1]))])
            };
            with("GridSample", &[&grid], &modes)
        }
        14 => {
            let axis = random.pick(&[1, 2, 3]);
            // The indices come from the input, which no storage rounds.
            let indices = |net: &mut Net| net.node("ArgMin", &["x"], &[("axis", Int(axis))]);
            with("GatherElements", &[&indices], &[("axis", Int(axis))])
        }
        15 => {
            let axis = random.pick(&[1, 2, 3]);
            with("CumSum", &[&|net| net.ints(&[axis])], &[("reverse", Int(random.pick(&[0, 1])))])
        }
        16 => {
            let count = random.pick(&[1, 2, 3]);
            with("TopK", &[&|net| net.ints(&[count])], &[("axis", Int(random.pick(&[1, 2, 3])))])
        }
        17 => with(
            "Einsum",
            &[&|_| other.to_owned()],
            &[("equation", Text(random.pick(&["nchw,ncvw->nchv", "nchw,nchv->ncwv"])))],
        ),
        18 => {
            let weights = random.tensor(&[channels, outputs]);
            with("Einsum", &[&|net| net.floats(&weights)], &[("equation", Text("nchw,cd->ndhw"))])
        }
        19 => with("LayerNormalization", &[&|net| net.scalar(0.5)], &[("epsilon", Float(0.5))]),
        _ => with(random.pick(&["Relu", "Tanh", "HardSwish", "Atan", "Softsign", "Trilu"]), &[], &[]),
    }
}

/// A graph of a few nodes with two outputs, and a tile size for it.
fn random_graph(seed: u64) -> (Case, usize) {
    let (mut random, mut net) = (Random(seed), Net::new());
    let shape = [random.pick(&[1, 1, 2]), random.pick(&[1, 3, 4, 6]), random.within(9, 32), random.within(9, 32)];
    let (input, count) = (random.tensor(&shape), random.within(3, 8));
    let mut values = vec![("x".to_owned(), shape[1])];
    while values.len() < count {
        let ((last, channels), (other, _)) = (&values[values.len() - 1], &values[random.within(0, values.len() - 1)]);
        let mut longer = net.clone();
        let value = random_node(&mut longer, &mut random, [last, other], *channels);
        let (mut oracle, inputs) = (Session::on_cpu(&longer.model(&[&value])), std::slice::from_ref(&input));
        if let Ok(estimate) = oracle.estimate(inputs)
            && (1..40_000).contains(&estimate.output_shapes[0].iter().product::<usize>())
            // An index may be outside its axis.
            && (!longer.text[net.text.len()..].contains("Gather") || oracle.run(inputs).is_ok())
        {
            values.push((value, estimate.output_shapes[0][1]));
            net = longer;
        }
    }
    let model = net.model(&[&values[count - 1].0, &values[random.within(1, count - 2)].0]);
    // With these, each tile computes most of the picture again.
    let sees_far = ["TopK", "GridSample", "Einsum", "CumSum"].iter().any(|operator| net.text.contains(operator));
    let side = random.within(if sees_far { 8 } else { 2 }, 16);
    (Case { name: format!("seed {seed} on {shape:?}{}", net.text), model, input }, side)
}

#[test]
fn tiled_equals_untiled_on_the_cpu() {
    let rig = Rig::open(None);
    for (case, side) in (0..400).map(random_graph) {
        assert_eq!(rig.run(&case, &on(Engine::Cpu).tile(side)), case.oracle(), "tiles of {side}: {}", case.name);
    }
}

#[test]
fn tiled_equals_untiled_on_every_engine() {
    let (rig, mut tiled) = (Rig::open(None), 0);
    for (seed, &engine) in (1000..1020).zip(rig.engines().iter().cycle()) {
        let (case, side) = random_graph(seed);
        let mut session = rig.session(&case.model, &on(engine).tile(side));
        tiled += usize::from(session.estimate(case.inputs()).unwrap().tiles > 1);
        let what = format!("{engine} in tiles of {side}: {}", case.name);
        case.assert_near(&session.run(case.inputs()).unwrap(), 1e-4, &what);
    }
    assert!(tiled >= 15, "only {tiled} graphs were tiled");
}

#[test]
fn f16_is_close_to_the_oracle_on_any_graph() {
    let (rig, rounds) = (Rig::open(None), std::env::var("GRAPHS").map_or(12, |rounds| rounds.parse().unwrap()));
    for (seed, engine) in (2000..2000 + rounds).zip([Engine::Fragment, Engine::Compute].into_iter().cycle()) {
        let (case, side) = random_graph(seed);
        let options = on(engine).precision(Precision::F16).tile(if seed % 4 < 2 { side + 8 } else { 1000 });
        case.assert_near(&rig.run(&case, &options), 2e-2, &format!("{engine}: {}", case.name));
    }
}

/// The expected values come from one model for each node, which leaves nothing to fuse.
#[test]
fn padding_that_joins_a_convolution_gives_the_same_in_any_tiles() {
    let (rig, mut random) = (Rig::open(None), Random(5));
    let engines = rig.engines();
    for round in 0..120 {
        let (inputs, outputs, kernel) = random.pick(&[(1, 8, 5), (3, 2, 3), (5, 1, 2)]);
        let size = [0; 2].map(|_| random.pick(&[1, 2, 7, 12]));
        let (input, weights) =
            (random.tensor(&[1, inputs, size[0], size[1]]), random.tensor(&[outputs, inputs, kernel, kernel]));
        let pads = [0; 2].map(|_| {
            let amounts = [vec![0; 2], random.list(2, 1, 4), vec![0; 2], random.list(2, 1, 4)].concat();
            (amounts, random.pick(&["edge", "edge", "constant"]))
        });
        let own_pads = vec![random.pick(&[0, 0, 1]); 4];
        let step = |index: usize, net: &mut Net, x: &str| match pads.get(index) {
            Some((amounts, mode)) => {
                let amounts = net.ints(amounts);
                net.node("Pad", &[x, &amounts], &[("mode", Text(mode))])
            }
            None => {
                let weights = net.floats(&weights);
                net.node("Conv", &[x, &weights], &[("pads", Ints(own_pads.clone()))])
            }
        };
        let case_of = |steps: std::ops::Range<usize>, input: Tensor| {
            let mut net = Net::new();
            let output = steps.fold("x".to_owned(), |x, index| step(index, &mut net, &x));
            Case::new("padded", &net, &output, input)
        };
        let want = [(0..3).fold(input.clone(), |x, index| case_of(index..index + 1, x).oracle().remove(0))];
        let case = case_of(0..3, input);
        let engine = if round < 4 * engines.len() { engines[round % engines.len()] } else { Engine::Cpu };
        case.assert_near(&want, 1e-6, &case.name);
        case.assert_near(&rig.run(&case, &on(engine).tile(random.pick(&[3, 64]))), 9e-6, &case.name);
    }
}

/// A convolution whose every output depends on the whole picture, so that tiles cannot help.
fn normalised_conv(shape: [usize; 4]) -> Case {
    let (mut random, mut net) = (Random(3), Net::new());
    let (weights, scale) = (net.floats(&random.tensor(&[2, shape[1], 3, 3])), net.floats(&random.tensor(&[2])));
    let sums = net.node("Conv", &["x", &weights], &[("pads", Ints(vec![1; 4]))]);
    let output = net.node("InstanceNormalization", &[&sums, &scale, &scale], &[]);
    Case::new("normalised", &net, &output, random.tensor(&shape))
}

#[test]
fn tensors_past_the_texture_limit_are_folded_and_paged() {
    let rig = Rig::open(Some(Profile::Gl30));
    // Wider than a texture; taller; more pixels than one layer has; more channel groups than there are layers.
    for case in [[1, 5, 3, 2500], [2, 1, 2500, 3], [1, 1, 1100, 1100], [1, 1100, 3, 4]].map(normalised_conv) {
        for engine in [Engine::Fragment, Engine::Classic] {
            assert_eq!(rig.session(&case.model, &on(engine)).estimate(case.inputs()).unwrap().tiles, 1);
            rig.check(&case, &on(engine));
        }
    }
}

#[test]
fn a_new_picture_size_compiles_no_new_shader() {
    let (rig, mut random) = (Rig::open(None), Random(4));
    let options = Options::new().optimize(fragconv::Optimize::Startup).tile(48);
    let mut session = rig.session(&Model::upscaler(), &options);
    // For a GPU, maps of under 512 pixels and of over 8192 have variants of their own.
    let for_gpu = std::env::var(ASSUME).is_ok_and(|kind| kind == "gpu") || !rig.device.info().software;
    let sizes =
        if for_gpu { [[32, 48], [37, 45], [100, 61], [33, 33]] } else { [[24, 32], [17, 45], [100, 61], [9, 9]] };
    let counts = sizes.map(|[height, width]| {
        let case = Case { name: String::new(), model: Model::upscaler(), input: random.tensor(&[1, 1, height, width]) };
        case.assert_near(&session.run(case.inputs()).unwrap(), 2e-5, "the upscaler");
        rig.shader_count()
    });
    assert_eq!(counts, [counts[0]; 4]);
}
