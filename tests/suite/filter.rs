//! `filter`: kernels, edges and alpha, against sums worked out here.

use image::{GrayImage, Rgba, RgbaImage};

use crate::media::{Folder, assert_says, cat, messages, worst};

const WIDTH: usize = 9;
const HEIGHT: usize = 4;

fn npy(shape: &str, values: &[f32]) -> Vec<u8> {
    let header = format!("{:<117}\n", format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), bytemuck::cast_slice(values)].concat()
}

fn field() -> Vec<f32> {
    (0..WIDTH * HEIGHT).map(|at| (at * at * 37 % 101) as f32 - 40.0).collect()
}

fn correlate(values: &[f32], kernel: &[&[f32]], edge: &str) -> Vec<f32> {
    let source = |at: isize, length: usize| {
        let length = length as isize;
        let folded = at.rem_euclid(2 * length - 2);
        let at = match edge {
            "zero" => at,
            "clamp" => at.clamp(0, length - 1),
            "wrap" => at.rem_euclid(length),
            _ => folded.min(2 * length - 2 - folded),
        };
        (0..length).contains(&at).then_some(at as usize)
    };
    let sum = |at: usize| {
        let taps = kernel
            .iter()
            .enumerate()
            .flat_map(|(row, weights)| weights.iter().enumerate().map(move |(column, weight)| (row, column, weight)));
        taps.filter_map(|(row, column, weight)| {
            let y = source((at / WIDTH + row) as isize - (kernel.len() as isize - 1) / 2, HEIGHT)?;
            let x = source((at % WIDTH + column) as isize - (kernel[0].len() as isize - 1) / 2, WIDTH)?;
            Some(weight * values[y * WIDTH + x])
        })
        .sum()
    };
    (0..values.len()).map(sum).collect()
}

#[track_caller]
fn assert_filters_to(folder: &Folder, options: &str, wanted: &[f32]) {
    folder.write("in.npy", npy("(4, 9)", &field()));
    folder.run(&format!("filter in.npy -o out.npy {options}"));
    let file = folder.read("out.npy");
    let found: Vec<f32> = bytemuck::pod_collect_to_vec(&file[file.len() - 4 * wanted.len()..]);
    assert!(found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-3), "{options}: {found:?} is not {wanted:?}");
}

#[test]
fn every_edge_mode_is_right_on_every_engine() {
    let folder = Folder::new();
    folder.write("k.txt", "1 0 -2 0.5\n3 1 0 0\n0 -1 4 2");
    let kernel: [&[f32]; 3] = [&[1.0, 0.0, -2.0, 0.5], &[3.0, 1.0, 0.0, 0.0], &[0.0, -1.0, 4.0, 2.0]];
    let mean = [1.0 / 121.0; 11];
    for edge in ["zero", "clamp", "mirror", "wrap"] {
        // The box is separable, and reaches past the far side of the array.
        let wanted = correlate(&correlate(&field(), &kernel, edge), &[&mean[..]; 11], edge);
        for engine in ["fragment", "classic", "cpu"] {
            assert_filters_to(
                &folder,
                &format!("--kernel k.txt --kernel box:5 --edge {edge} --engine {engine}"),
                &wanted,
            );
        }
    }
}

#[test]
fn named_kernels_have_their_documented_weights() {
    let folder = Folder::new();
    let (corner, side) = (-1.0 / 6.0, -2.0 / 3.0);
    let bell = [-2.0_f32, -1.0, 0.0, 1.0, 2.0].map(|x| (-2.0 * x * x).exp());
    let gaussian = bell.map(|y| bell.map(|x| x * y / bell.iter().sum::<f32>().powi(2)));
    let kernels: [(&str, &[&[f32]]); 6] = [
        ("unsharp", &[&[corner, side, corner], &[side, 13.0 / 3.0, side], &[corner, side, corner]]),
        ("sobel-x", &[&[-1.0, 0.0, 1.0], &[-2.0, 0.0, 2.0], &[-1.0, 0.0, 1.0]]),
        ("sobel-y", &[&[-1.0, -2.0, -1.0], &[0.0; 3], &[1.0, 2.0, 1.0]]),
        ("laplacian", &[&[0.0, 1.0, 0.0], &[1.0, -4.0, 1.0], &[0.0, 1.0, 0.0]]),
        ("emboss", &[&[-2.0, -1.0, 0.0], &[-1.0, 1.0, 1.0], &[0.0, 1.0, 2.0]]),
        ("gaussian:0.5", &gaussian.each_ref().map(|row| &row[..])),
    ];
    for (name, kernel) in kernels {
        assert_filters_to(&folder, &format!("--kernel {name}"), &correlate(&field(), kernel, "zero"));
    }
}

#[test]
fn a_kernel_file_may_be_npy_or_any_unicode() {
    let folder = Folder::new();
    let text = "\u{feff}Kernel;;\r\n1;0,5;-2\r\n0;0;3\r\n";
    folder.write("k.csv", text);
    folder.write("k.txt", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    folder.write("k.npy", npy("(2, 3)", &[1.0, 0.5, -2.0, 0.0, 0.0, 3.0]));
    for name in ["k.csv", "k.txt", "k.npy"] {
        assert_filters_to(
            &folder,
            &format!("--kernel {name}"),
            &correlate(&field(), &[&[1.0, 0.5, -2.0], &[0.0, 0.0, 3.0]], "zero"),
        );
    }
    folder.write("ragged.txt", "1 2 1\n2 4\n");
    assert_says(&folder.fail(1, "filter in.npy -o out.npy --kernel ragged.txt"), "ragged.txt: line 2 has 2 numbers");
    assert_says(&folder.fail(2, "filter in.npy -o out.npy --kernel sharpen"), "identity, unsharp, box:R");
    assert_says(&folder.fail(2, "filter in.npy -o out.npy --kernel box:x"), "as in box:2");
}

#[test]
fn pictures_are_clamped_by_default_and_exr_keeps_the_sign() {
    let folder = Folder::new();
    folder.save("in.png", GrayImage::from_raw(3, 1, vec![255, 204, 204]).unwrap());
    folder.run("filter in.png -o out.exr --kernel sobel-x");
    let out = folder.open("out.exr").into_rgb32f();
    assert!(out.pixels().zip([-0.8, -0.8, 0.0]).all(|(pixel, wanted)| (pixel[0] - wanted).abs() < 1e-5), "{out:?}");
}

#[test]
fn tiles_leave_no_seams_even_where_edges_wrap() {
    let folder = Folder::new();
    folder.save("in.png", cat(70, 50));
    folder.run("filter in.png -o whole.png --kernel gaussian:1 --kernel emboss --edge wrap");
    folder.run("filter in.png -o tiled.png --kernel gaussian:1 --kernel emboss --edge wrap --tile 24");
    assert!(worst(folder.open("whole.png").as_bytes(), folder.open("tiled.png").as_bytes()) <= 1);
}

#[test]
fn hidden_colours_do_not_leak_into_a_result() {
    let folder = Folder::new();
    let picture = RgbaImage::from_fn(8, 1, |x, _| Rgba(if x < 4 { [200, 100, 50, 255] } else { [0; 4] }));
    folder.save("in.png", picture.clone());
    folder.run("filter in.png -o blurred.png --kernel box:1");
    assert_eq!(folder.open("blurred.png").as_bytes()[8..20], [200, 100, 50, 255, 200, 100, 50, 170, 200, 100, 50, 85]);
    folder.run("filter in.png -o sharp.png --kernel unsharp");
    assert_eq!(folder.open("sharp.png").as_bytes()[..16], picture.as_raw()[..16]);
    folder.run("filter in.png -o edges.png --kernel laplacian");
    assert_eq!(folder.open("edges.png").as_bytes()[12..16], [0, 0, 0, 255]);
}

#[test]
fn bash_completes_commands_and_options() {
    let script = "source <(fragconv completions bash); COMP_WORDS=(fragconv filter --ke); COMP_CWORD=2
        _fragconv fragconv --ke filter; echo \"${COMPREPLY[@]}\"";
    let output = Folder::new().shell(script);
    messages(0, &output);
    assert_eq!(output.stdout, b"--kernel\n");
}

#[test]
fn a_large_picture_wraps_around_its_corners() {
    let folder = Folder::new();
    let code = |x: u32, y: u32| image::Luma([(x % 1031 * 7 + y % 1026 * 13) as u8]);
    folder.save("in.bmp", GrayImage::from_fn(1031, 1026, code));
    folder.write("left.txt", "0 0 0 0 1");
    folder.write("down.txt", "1\n0\n0");
    folder.run("filter in.bmp -o out.png --kernel left.txt --kernel down.txt --kernel left.txt --edge wrap");
    assert!(folder.open("out.png") == GrayImage::from_fn(1031, 1026, |x, y| code(x + 4, y + 1025)).into());
}
