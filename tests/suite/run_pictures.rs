//! `run` with pictures, and its summary.

use image::{DynamicImage, Rgb, RgbImage};

use crate::media::{assert_says, cat, messages, repeated, with_network};

#[test]
fn run_takes_a_picture_and_names_its_class() {
    let folder = with_network("mean-colour");
    folder.save("in.png", RgbImage::from_pixel(20, 12, Rgb([51, 255, 102])));
    folder.write("labels.txt", "\u{feff}first\rsecond\r\nthird\r\n");
    let top = |options: &str| {
        let output =
            folder.command(&format!("run m.onnx -i in.png --labels labels.txt --top 2 {options}")).output().unwrap();
        assert_says(&messages(0, &output), "20x12 to the model's 8x8");
        let text = String::from_utf8(output.stdout).unwrap();
        text.lines().skip(1).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(top(""), ["1 1.0000 second", "2 0.4000 third"]);
    assert_eq!(top("--bgr --range 0..255 --mean 2,250,1 --std 2"), ["0 50.0000 first", "2 25.0000 third"]);
}

#[test]
fn run_writes_a_picture_in_either_layout() {
    for network in ["nhwc-x2", "trims-x2"] {
        let (folder, picture) = (with_network(network), DynamicImage::from(cat(9, 7)));
        folder.save("in.png", picture.clone());
        folder.run("run m.onnx -i in.png -o out.png --bgr --range 0..255 --mean 1,2,3");
        let seen = if network == "trims-x2" { picture.crop_imm(2, 2, 5, 3) } else { picture };
        assert!(folder.open("out.png") == repeated(&seen, 2), "{network}");
    }
}

#[test]
fn run_finds_or_takes_the_range_of_an_output() {
    let folder = with_network("gives-255-x1");
    folder.save("in.png", cat(6, 5));
    for flags in ["", "--output-range 0..255"] {
        folder.run(&format!("run m.onnx -i in.png -o out.png {flags}"));
        assert_eq!(folder.open("out.png"), folder.open("in.png"));
    }
}

#[test]
fn run_refuses_options_that_do_not_fit() {
    let folder = with_network("mean-colour");
    folder.save("in.png", cat(8, 8));
    folder.write("four.txt", "background\na\nb\nc\n");
    for (status, options, words) in [
        (1, "--labels four.txt", "has 4 lines, but the model scores 3 classes"),
        (2, "--mean 1,2", "--mean has 2 numbers, but there are 3"),
        (2, "--std 0", "cannot be 0"),
        (2, "-o in.png", "would replace the input"),
    ] {
        assert_says(&folder.fail(status, &format!("run m.onnx -i in.png {options}")), words);
    }
}
