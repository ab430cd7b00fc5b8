//! `fragconv explain`: what the page holds, and how it behaves in a browser.

use base64::prelude::*;
use npyz::WriterBuilder;
use serde_json::Value;

use crate::browser::Browser;
use crate::media::{Folder, assert_says, cat, messages};

pub const HOSTILE: &str = r#"</script><!--<img src=x onerror="document.title='owned'">{{script}}&amp;"#;

/// Runs `explain` with more words, and returns the data in the page.
fn record(folder: &Folder, words: &str) -> Value {
    folder.run(&format!("explain -o page.html {words}"));
    recording(folder)
}

fn recording(folder: &Folder) -> Value {
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    let (_, rest) = page.split_once(r#"id="recording">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

fn floats(value: &Value) -> Vec<f32> {
    list(value).iter().map(|value| value.as_f64().unwrap() as f32).collect()
}

fn plane(recording: &Value, index: &Value) -> Vec<f32> {
    let bytes = BASE64_STANDARD.decode(recording["planes"][number(index)]["data"].as_str().unwrap()).unwrap();
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

fn save_npy(folder: &Folder, name: &str, shape: &[u64], values: &[f32]) {
    let mut bytes = Vec::new();
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(shape).writer(&mut bytes).begin_nd().unwrap();
    writer.extend(values.iter().copied()).unwrap();
    writer.finish().unwrap();
    folder.write(name, bytes);
}

fn load_npy(folder: &Folder, name: &str) -> Vec<f32> {
    npyz::NpyFile::new(&folder.read(name)[..]).unwrap().into_vec().unwrap()
}

#[track_caller]
fn assert_close(got: &[f32], wanted: &[f32]) {
    assert_eq!(got.len(), wanted.len());
    assert_eq!(got.iter().zip(wanted).find(|(got, wanted)| !(0.0..1e-5).contains(&(*got - *wanted).abs())), None);
}

/// What a recorded pass should have drawn, from its recorded accumulator, inputs and kernels.
fn framebuffer_of(recording: &Value, pass: &Value) -> Vec<f32> {
    let (width, height) = (120, 80);
    let mut sums = plane(recording, &pass["accumulator"]["plane"]);
    for input in list(&pass["inputs"]) {
        let values = plane(recording, &input["plane"]);
        for (tap, weight) in floats(&input["kernel"]).into_iter().enumerate() {
            for (pixel, sum) in sums.iter_mut().enumerate() {
                let (x, y) = ((pixel % width + tap % 3).wrapping_sub(1), (pixel / width + tap / 3).wrapping_sub(1));
                *sum += if x < width && y < height { weight * values[y * width + x] } else { 0.0 };
            }
        }
    }
    let finish = |sum: f32| pass["bias"].as_f64().map_or(sum, |bias| (sum + bias as f32).max(0.0));
    sums.into_iter().map(finish).collect()
}

#[test]
fn each_framebuffer_is_its_accumulator_plus_its_convolutions_and_the_last_is_convs_result() {
    for profile in ["", "--profile gl3.0", "--profile es3.0"] {
        let folder = Folder::new();
        let recording = record(&folder, profile);
        let passes = list(&recording["story"]["passes"]);
        assert_eq!(passes.iter().map(|pass| list(&pass["inputs"]).len()).collect::<Vec<_>>(), [7, 7, 2].repeat(4));

        let (mut weights, mut bias, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for (output, passes) in passes.chunks(3).enumerate() {
            let mut sum = vec![0.0; 120 * 80];
            for (index, pass) in passes.iter().enumerate() {
                assert_eq!((number(&pass["output"]), pass["bias"].is_number()), (output, index == 2));
                assert_eq!(pass["calls"].to_string().contains("glCopyTexSubImage2D"), index < 2);
                assert!(plane(&recording, &pass["accumulator"]["plane"]) == sum, "the copy carries the sum over");
                sum = plane(&recording, &pass["framebuffer"]);
                assert_close(&sum, &framebuffer_of(&recording, pass));
                for (unit, input) in list(&pass["inputs"]).iter().enumerate() {
                    assert_eq!([number(&input["unit"]), number(&input["channel"])], [unit, 7 * index + unit]);
                    weights.extend(floats(&input["kernel"]));
                }
            }
            assert!(sum.iter().filter(|&&value| value > 0.05).count() > 1000, "there is something to see");
            bias.push(passes[2]["bias"].as_f64().unwrap() as f32);
            results.extend(sum);
        }

        let inputs = passes[..3].iter().flat_map(|pass| list(&pass["inputs"]));
        let inputs: Vec<_> = inputs.flat_map(|input| plane(&recording, &input["plane"])).collect();
        save_npy(&folder, "x.npy", &[1, 16, 80, 120], &inputs);
        save_npy(&folder, "w.npy", &[4, 16, 3, 3], &weights);
        save_npy(&folder, "b.npy", &[4], &bias);
        folder.run(&format!("conv -i x.npy --weights w.npy --bias b.npy --relu -o y.npy --engine classic {profile}"));
        assert!(load_npy(&folder, "y.npy") == results);

        let [classic, fragment, compute] = list(&recording["story"]["engines"]) else { panic!("three engines") };
        let (pixels, fetches) = (120 * 80, 120 * 80 * 4 * (16 * 9 + 3));
        let cost = ["passes", "copies", "fetches", "bytes"].map(|key| number(&classic["work"]["cost"][key]));
        assert_eq!(cost, [12, 8, fetches, 4 * (fetches + pixels * (12 + 2 * 8 + 4))]);
        assert_eq!(compute["unavailable"].is_string(), !profile.is_empty());
        for engine in [fragment, compute].into_iter().filter(|engine| engine["unavailable"].is_null()) {
            let result: Vec<_> = list(&engine["result"]).iter().flat_map(|index| plane(&recording, index)).collect();
            assert_close(&result, &results);
            assert!((pixels * 4..fetches / 4).contains(&number(&engine["work"]["cost"]["fetches"])));
        }
    }
}

#[test]
fn the_listed_gl_calls_are_made_in_that_order() {
    let folder = Folder::new();
    let script = r#"apitrace trace --api egl -o run.trace "$FRAGCONV" explain -o page.html --engine compute-naive &&
                    apitrace dump --arg-names=no --call-nos=no --color=never run.trace"#;
    let dump = folder.shell(script);
    messages(0, &dump);
    let (dump, story) = (String::from_utf8_lossy(&dump.stdout), &recording(&folder)["story"]);

    let others = list(&story["engines"]).iter().flat_map(|engine| list(&engine["work"]["passes"]));
    let listed = list(&story["passes"]).iter().chain(others).flat_map(|pass| list(&pass["calls"]));
    let (mut made, mut count) = (dump.lines(), 0);
    for call in listed.map(|call| call.as_str().unwrap()).filter(|call| call.starts_with("gl")) {
        // Up to the first argument that the page gives a name to, or leaves out.
        let (name, arguments) = call.split_once(");").unwrap().0.split_once('(').unwrap();
        let literal = |argument: &&str| argument.starts_with("GL_") || argument.parse::<i32>().is_ok();
        let start = format!("{name}({}", arguments.split(", ").take_while(literal).collect::<Vec<_>>().join(", "));
        if name.starts_with("glUniform") {
            assert!(dump.contains(&start), "{call}");
        } else {
            assert!(made.any(|line| line.starts_with(&start)), "{call}, after {count} others");
            count += 1;
        }
    }
    assert!(count > 500);
}

#[test]
fn a_reader_steps_through_the_passes_and_points_at_pixels() {
    let folder = Folder::new();
    let recording = record(&folder, "");
    let mut browser = Browser::open(&folder.path("page.html"));
    for (index, pass) in list(&recording["story"]["passes"]).iter().enumerate() {
        assert_says(&browser.texts("#position")[0], &format!("channel {}, pass {} of 3", index / 3, index % 3 + 1));
        assert_eq!(browser.texts("#units canvas").len(), list(&pass["inputs"]).len());
        assert_eq!(browser.texts("#link code")[0] == "glCopyTexSubImage2D", index % 3 < 2);
        let code = browser.texts("#code pre");
        assert!(code[0].contains("glDrawArrays") && code[1] == recording["shaders"][number(&pass["shader"])]);

        // The first pixel is in the top row, where the kernel hangs over the edge.
        let (x, y) = (115 - index * 10, index * 7);
        browser.click("#framebuffer canvas", [(x as f64 + 0.5) / 120.0, (y as f64 + 0.5) / 80.0]);
        assert_eq!(browser.texts("#sum h3"), [format!("The sum at x = {x}, y = {y}")]);
        let column = browser.texts("#sum td + td");
        let mut terms: Vec<f32> = column.iter().map(|text| text.replace('−', "-").parse().unwrap()).collect();
        let total = terms.pop().unwrap();
        assert!((total - plane(&recording, &pass["framebuffer"])[y * 120 + x]).abs() < 1e-4);
        assert!((total - terms.iter().sum::<f32>()).abs() < 5e-4, "{column:?}");

        if index % 2 == 0 { browser.press("ArrowRight") } else { browser.click("#next", [0.5; 2]) }
    }
    browser.press("ArrowLeft");
    assert_says(&browser.texts("#position")[0], "channel 3, pass 2");
    browser.click("#timeline button:nth-of-type(2)", [0.5; 2]);
    assert_says(&browser.texts("#position")[0], "channel 0, pass 2");

    // A click outlasts the pointer, a unit can be chosen by keyboard, and the address holds all of it.
    browser.click("#framebuffer canvas", [10.5 / 120.0, 20.5 / 80.0]);
    browser.mouse("#accumulator canvas", [0.9; 2], &["mouseMoved"]);
    browser.evaluate("document.querySelectorAll('#units button')[3].focus()");
    browser.press("Enter");
    for _ in 0..2 {
        assert_eq!(browser.texts("#sum h3"), ["The sum at x = 10, y = 20"]);
        assert_eq!(browser.texts(".unit.chosen b"), ["unit 3"]);
        assert_says(&browser.texts("#position")[0], "channel 0, pass 2");
        browser.reload("");
    }
    assert_eq!(browser.texts("#timeline span"), ["output 0", "output 1", "output 2", "output 3"]);

    // On a phone the pictures stay in their place, and a finger that scrolls picks no pixel.
    browser.resize(390, 700);
    browser.touch("#framebuffer canvas", 80);
    assert_eq!(browser.texts("#sum h3"), ["The sum at x = 10, y = 20"]);
    let mut places = std::iter::repeat_with(|| {
        browser.press("ArrowRight");
        ["#framebuffer canvas", "#sum"].map(|part| (browser.top(part) - browser.top("header")).round())
    });
    let first = places.next();
    assert_eq!([places.next(), places.next()], [first; 2]);
    browser.resize(1366, 768);

    assert_eq!(browser.texts("#engines h3"), ["classic", "fragment", "compute"]);
    browser.click("#engines .card:last-child summary", [0.5; 2]);
    assert_says(&browser.texts("#engines pre").concat(), "glDispatchCompute");
    browser.assert_fits("explain-layer");
    browser.assert_quiet();
}

/// An ONNX file of one Relu node, as protocol buffers.
pub fn model_with_a_node_named(name: &str) -> Vec<u8> {
    let field = |number: u8, bytes: &[u8]| {
        [&[number << 3 | 2, bytes.len() as u8 | 0x80, (bytes.len() >> 7) as u8], bytes].concat()
    };
    let float_tensor = field(2, &field(1, &[0x08, 1]));
    let port = |number, name: &[u8]| field(number, &[field(1, name), float_tensor.clone()].concat());
    let node = [field(1, b"x"), field(2, b"y"), field(3, name.as_bytes()), field(4, b"Relu")].concat();
    let graph = [field(1, &node), port(11, b"x"), port(12, b"y")].concat();
    [vec![0x08, 8], field(7, &graph), field(8, &[0x10, 13])].concat()
}

#[test]
fn hostile_names_stay_text() {
    let folder = Folder::new();
    let (model, picture) = ("<img src=x onerror=alert(1)>{{style}}.onnx", "<!--<script>'\"&lt;.png");
    folder.write(model, model_with_a_node_named(HOSTILE));
    folder.save(picture, cat(40, 30));
    for arguments in [&[model, "-i", picture][..], &["-i", picture]] {
        messages(0, &folder.command("explain -o page.html").args(arguments).output().unwrap());
        let mut browser = Browser::open(&folder.path("page.html"));
        assert_says(&browser.texts("#summary")[0], picture);
        if arguments[0] == model {
            browser.press("ArrowRight");
            assert_eq!([browser.texts("h1"), browser.texts("#layer h2")], [[model], [HOSTILE]]);
            assert_eq!(browser.texts("title"), [format!("{model} · fragconv explain")]);
            browser.assert_fits("explain-hostile");
        }
        assert_eq!([browser.texts("img").len(), browser.texts("script").len()], [0, 2]);
        browser.assert_quiet();
    }
}

#[test]
fn a_models_page_shows_every_layer_and_ends_with_runs_result() {
    let folder = Folder::new();
    folder.write("x2.onnx", include_bytes!("../../models/fragconv-x2.onnx"));
    let green: Vec<_> = cat(36, 24).pixels().map(|pixel| f32::from(pixel[1]) / 255.0).collect();
    save_npy(&folder, "x.npy", &[1, 1, 24, 36], &green);
    folder.run("run x2.onnx -i x.npy -o y.npy --engine cpu");
    for engine in ["classic", "compute", "fragment"] {
        let recording = record(&folder, &format!("x2.onnx -i x.npy --engine {engine}"));
        let [input, middle @ .., output] = list(&recording["story"]["layers"]) else { panic!("too few layers") };
        assert!(plane(&recording, &input["maps"][0]["plane"]) == green);
        assert_close(&plane(&recording, &output["maps"][0]["plane"]), &load_npy(&folder, "y.npy"));
        assert!(middle.len() > 3 && middle.iter().all(|layer| !list(&layer["work"]["passes"]).is_empty()));
    }

    // On a photograph there are more values than the page may hold.
    let recording = record(&folder, "x2.onnx");
    let values = list(&recording["planes"]).iter().map(|plane| number(&plane["width"]) * number(&plane["height"]));
    assert!((500_000..=1_500_000).contains(&values.sum::<usize>()));
    let mut browser = Browser::open(&folder.path("page.html"));
    assert_says(&browser.texts("#cap")[0], "1.5 million values");
    for layer in list(&recording["story"]["layers"]) {
        assert_eq!(browser.texts("#layer h2"), [layer["name"].as_str().unwrap()]);
        assert_eq!(browser.texts("#layer canvas").len(), list(&layer["maps"]).len());
        browser.press("ArrowRight");
    }
    browser.click("#layers button:nth-child(4)", [0.5; 2]);
    browser.click("#layer summary", [0.5; 2]);
    browser.reload("");
    assert_says(&browser.texts("#position")[0], "Layer 4 of");
    let shader = browser.texts("#layer details[open] pre").remove(1);
    assert!(shader.len() > 24_000 && shader.contains("void main()") && shader.trim_end().ends_with('}'), "{shader}");
    browser.click("#search", [0.5; 2]);
    browser.type_text("REARRANGE");
    browser.press("Enter");
    let (found, last) = (browser.texts("#layers button:not([hidden])"), list(&recording["story"]["layers"]).len());
    assert!(found.len() == 1 && found[0].starts_with(&format!("{last}. ")), "{found:?}");
    assert_says(&browser.texts("#position")[0], &format!("Layer {last} of"));
    browser.reload("");
    browser.assert_fits("explain-network");
    let size =
        format!("{}x{}", recording["story"]["layers"][0]["shape"][2], recording["story"]["layers"][0]["shape"][3]);
    let named = list(&recording["story"]["layers"])
        .iter()
        .filter(|layer| layer["name"].as_str().unwrap().contains('2'))
        .count();
    for (words, least) in [(&size[..], 2), ("2", named.max(2)), ("nothing", 0)] {
        browser.evaluate("search.focus(); search.select()");
        browser.type_text(words);
        assert!(browser.texts("#layers button:not([hidden])").len() >= least, "{words}");
        assert_eq!(browser.text("#no-match").contains("No layer"), least == 0);
    }
    browser.assert_quiet();
}

#[test]
fn a_wrong_call_or_a_bad_file_leaves_no_page() {
    let folder = Folder::new();
    folder.write("cut.onnx", &model_with_a_node_named("relu")[..20]);
    folder.save("cat.png", cat(8, 8));
    for (status, words, reason) in [
        (2, "-o page.html --engine cpu", "no passes"),
        (2, "-o page.html -i cat.png -i cat.png", "one picture"),
        (2, "-o ./cat.png -i cat.png", "would replace the input cat.png"),
        (1, "-o page.html cut.onnx", "cut.onnx"),
        (1, "-o page.html -i missing.png", "missing.png"),
        (1, "-o page.html --tile 32", "tiles"),
        (1, "-o page.html --engine compute --profile gl3.3", "4.3"),
        (1, "-o missing/page.html", "cannot write"),
    ] {
        assert_says(&folder.fail(status, &format!("explain {words}")), reason);
    }
    assert_eq!(folder.list(""), ["cat.png", "cut.onnx"]);
}
