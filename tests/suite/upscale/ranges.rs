//! The range of a network's values is found, or asked for, in the library as in the command.

use fragconv::imaging::{Effect, Levels};
use fragconv::{Model, Options, Picture, Remedy, Samples};

use crate::defaults::with_case;
use crate::media::{Folder, assert_says, cat, worst};
use crate::net::Net;
use crate::rig::Rig;

#[test]
fn the_library_refuses_a_range_that_it_only_assumed_and_finds_the_right_one() {
    let (folder, rig) = (with_case("range-255"), Rig::open(None));
    let picture = Picture::new(40, 24, 3, Samples::U8(folder.open("in.png").into_rgb8().into_raw())).unwrap();
    let effect = Effect::network(&Model::load(folder.path("net.onnx")).unwrap(), Levels::default()).unwrap();
    let mut session = rig.session(effect.model(), &Options::default());
    assert_eq!(effect.apply(&mut session, &picture).unwrap_err().remedy(), Some(Remedy::InputRange));

    let effect = effect.with_found_levels(&mut session).unwrap();
    let result = effect.apply(&mut rig.session(effect.model(), &Options::default()), &picture).unwrap();
    let Samples::U8(bytes) = result.samples() else { panic!("bytes come back") };
    assert!(worst(bytes, folder.open("right.png").as_bytes()) <= 1);
}

#[test]
fn a_result_that_fits_no_range_is_refused_until_one_is_given() {
    let (folder, mut net) = (Folder::new(), Net::new());
    let (gain, offset) = (net.scalar(-700.0), net.scalar(-300.0));
    let scaled = net.node("Mul", &["x", &gain], &[]);
    let output = net.node("Add", &[&scaled, &offset], &[]);
    folder.write("m.onnx", net.file(&[&output]));
    folder.save("in.png", cat(9, 7));
    for command in ["upscale in.png --model m.onnx -o out.png", "run m.onnx -i in.png -o out.png"] {
        assert_says(&folder.fail(1, command), "--output-range");
        assert!(!folder.path("out.png").exists());
        folder.run(&format!("{command} --output-range -300..-1000"));
        assert!(worst(folder.open("out.png").as_bytes(), folder.open("in.png").as_bytes()) <= 1, "{command}");
        std::fs::remove_file(folder.path("out.png")).unwrap();
    }
}
