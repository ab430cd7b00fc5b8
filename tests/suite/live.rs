//! `explain --live`, used in a browser as a student would.

use serde_json::json;

use crate::browser::Browser;
use crate::explain::{HOSTILE, model_with_a_node_named};
use crate::media::{Folder, assert_says, cat};

pub const MIDDLE: [f64; 2] = [0.5; 2];

fn open(folder: &Folder, words: &str) -> Browser {
    folder.run(&format!("explain --live -o page.html {words}"));
    Browser::open(&folder.path("page.html"))
}

fn floats(browser: &mut Browser, expression: &str) -> Vec<f32> {
    serde_json::from_value(browser.evaluate(&format!("Array.from({expression})"))).unwrap()
}

fn output(browser: &mut Browser) -> Vec<f32> {
    floats(browser, "live.output.values")
}

fn furthest(a: &[f32], b: &[f32]) -> f32 {
    assert!(a.len() == b.len() && !a.is_empty());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

#[track_caller]
fn assert_right(browser: &mut Browser) {
    let reference = floats(browser, "live.subject.reference");
    let (error, verdict) = (furthest(&output(browser), &reference), browser.text("#verdict"));
    assert!(error < 1e-4 && reference.iter().any(|&value| value > 0.3), "off by {error}: {verdict}");
    assert_says(&browser.texts("#verdict")[0], "Right");
}

/// Types `new` over the first `old` in the shader, and waits for the run that follows.
pub fn edit(browser: &mut Browser, old: &str, new: &str) {
    assert_says(&source(browser), old);
    let old = json!(old);
    browser.evaluate(&format!("source.focus({{preventScroll: true}}); source.setSelectionRange(source.value.indexOf({old}), source.value.indexOf({old}) + {old}.length)"));
    browser.type_text(new);
    browser.evaluate("new Promise((done) => setTimeout(done, 260))");
}

pub fn source(browser: &mut Browser) -> String {
    browser.evaluate("source.value").as_str().unwrap().to_owned()
}

fn ticked(browser: &mut Browser) -> Vec<String> {
    browser.texts("#mistakes label:has(:checked) b")
}

#[test]
fn the_layer_and_the_network_equal_the_cpu_on_both_engines() {
    for (words, name, classic) in [("", "live-layer", "12 draws, 8 copies"), ("built-in", "live-network", "copies")] {
        let folder = Folder::new();
        let mut browser = open(&folder, words);
        assert!(!words.is_empty() || folder.read("page.html").len() < 2_000_000);
        assert_right(&mut browser);
        browser.click("#strip button:nth-child(2)", MIDDLE);
        browser.assert_fits(name);
        if !words.is_empty() {
            assert_says(&browser.text("#lead"), "enlarges a grey picture from 96×64 to 192×128");
            for (id, size) in [("input", "96, 64"), ("result", "192, 128")] {
                let pixels = floats(
                    &mut browser,
                    &format!("{id}.querySelector('canvas').getContext('2d').getImageData(0, 0, {size}).data"),
                );
                assert!(
                    pixels.chunks(4).all(|pixel| pixel[0] == pixel[2] && pixel[3] == 255.0),
                    "{id} is a grey picture"
                );
            }
        }
        browser.click("#engine-fragment", MIDDLE);
        assert_right(&mut browser);
        let costs = browser.texts("#engine label:not(.own) .soft");
        assert_says(&browser.text("#unsuited"), "need an accumulator");
        // The network's first pass only widens its input.
        assert_says(&browser.texts("option")[usize::from(!words.is_empty())], ", channel");
        assert!(costs[0].contains(classic) && costs[1].contains(" 0 copies") && costs[1].ends_with("ms"), "{costs:?}");
        browser.assert_quiet();
    }
}

#[test]
fn a_student_edits_the_shader_breaks_it_and_resets_it() {
    let folder = Folder::new();
    let mut browser = open(&folder, "");
    let pixels = |browser: &mut Browser| {
        floats(browser, "result.querySelector('canvas').getContext('2d').getImageData(0, 0, 120, 80).data")
    };
    let (right, shown) = (output(&mut browser), pixels(&mut browser));
    edit(&mut browser, "activate(sum + bias)", "activate(sum + bias) * 2.0");
    let doubled: Vec<_> = right.iter().map(|value| 2.0 * value).collect();
    assert!(furthest(&output(&mut browser), &doubled) < 1e-6 && pixels(&mut browser) != shown);
    assert_says(&browser.texts("#verdict")[0], "differ from the CPU's, by up to");

    edit(&mut browser, "* 2.0", "* two");
    let line = browser.evaluate("source.value.split('\\n').findIndex((line) => line.includes('* two')) + 1");
    assert_says(&browser.texts("#errors button")[0], &format!("Line {line}: 'two'"));
    assert_says(&browser.texts("#coloured .wrong")[0], "* two");
    browser.assert_fits("live-broken");

    // Nothing is left of the last result, before or after a reload.
    for _ in 0..2 {
        assert_says(&browser.text("#verdict"), &format!("does not compile, at line {line}"));
        assert!(
            browser.texts("#passes canvas, #result canvas").is_empty() && browser.texts("#target canvas").len() == 4
        );
        browser.reload("");
    }

    browser.evaluate("live.player.gl.getExtension('WEBGL_lose_context').loseContext()");
    edit(&mut browser, "* two", "* 2.0");
    assert!(furthest(&output(&mut browser), &doubled) < 1e-6);
    edit(&mut browser, "* 2.0", "* 2.0 + sqrt(-1.0 - abs(sum))");
    assert!(browser.text("#verdict").ends_with("the CPU's. Those are infinite or not a number."));
    edit(&mut browser, " + sqrt(-1.0 - abs(sum))", " ");

    // Reset takes the switches and this shader, and not another engine's. Undo outlasts a reload.
    browser.click("#engine-fragment", MIDDLE);
    edit(&mut browser, "void main", "/* mine */ void main");
    assert_right(&mut browser);
    browser.click("#engine-classic", MIDDLE);
    browser.click("#mistake-clear", MIDDLE);
    let mine = source(&mut browser);
    browser.click("#reset", MIDDLE);
    assert!(output(&mut browser) == right && pixels(&mut browser) == shown && browser.texts("#errors *").is_empty());
    assert!(ticked(&mut browser).is_empty());
    browser.reload("");
    browser.click("#undo", MIDDLE);
    assert_eq!((source(&mut browser), ticked(&mut browser)), (mine, vec!["No clear".into()]));
    browser.click("#engine-fragment", MIDDLE);
    assert_says(&source(&mut browser), "/* mine */");
}

#[test]
fn every_loop_is_bounded_and_the_line_that_is_typed_stays_in_its_place() {
    let mut browser = open(&Folder::new(), "");
    browser.resize(390, 700);
    browser.click("#editor", MIDDLE);
    let (mut last, top) = ("// Any earlier", browser.top("#editor"));
    for (typed, verdict) in [
        ("while (sum < 1e30) sum *= 0.5; //", "a loop does not end"),
        ("a b c; d = e; f = g; //", "does not compile"),
        (
            "for (;;) { do { sum += 1.0; } while /* ) */ (true); } //",
            "In pass 1, the loops of one pixel were stopped after 2,048 turns",
        ),
        ("\n#define FOREVER while\nFOREVER (sum == sum) sum += 1.0; //", "write each loop's head out"),
        ("for (int i = 0; i < 1000; i++) sum += 0.0; // while (", "Right"),
    ] {
        edit(&mut browser, last, typed);
        assert_says(&browser.texts("#verdict, #errors").concat(), verdict);
        assert_eq!(browser.top("#editor"), top, "{typed}");
        last = typed;
    }
    assert_eq!(browser.evaluate("getComputedStyle(verdict).position"), "static");
}

#[test]
fn the_address_holds_the_engine_the_pass_the_mistakes_and_the_pixel() {
    let folder = Folder::new();
    let mut browser = open(&folder, "");
    let cost = browser.text("#engine label:not(.own) .soft");
    browser.click("#mistake-feedback", MIDDLE);
    assert_eq!(browser.text("#engine label:not(.own) .soft"), cost, "refused draws are not timed");
    browser.click("#mistake-feedback", MIDDLE);
    browser.click("#mistake-bytes", MIDDLE);
    browser.click("#mistake-bytes", MIDDLE);

    // The sum adds up to what the GPU wrote, on any pass.
    browser.click("#pass-view figure + figure canvas", [10.5 / 120.0, 20.5 / 80.0]);
    browser.press("Shift+ArrowDown");
    for pass in 1..=5 {
        assert_eq!(browser.text("#sum h3"), format!("Pass {pass} at x = 10, y = 21"));
        let totals = browser.texts("#sum .total td + td");
        let [sum, written] = [0, 1].map(|row| totals[row].replace('−', "-").parse::<f32>().unwrap());
        assert!((sum - written).abs() < 2e-4 && browser.texts("#sum tr").len() > 5, "{totals:?}");
        browser.press("ArrowRight");
    }
    browser.click("#mistake-copy", MIDDLE);
    let seen = |browser: &mut Browser| (browser.texts("#verdict, #pixel, #sum, option:checked"), ticked(browser));
    let before = seen(&mut browser);
    assert!(before.0[0].starts_with("Wrong") && before.0[1].ends_with("channel 1, part 3 of 3"), "{before:?}");
    browser.reload("");
    assert_eq!(seen(&mut browser), before);
    folder.write("other.html", "");
    browser.visit(&folder.path("other.html"));
    browser.evaluate("setTimeout(() => history.back(), 50)");
    browser.wait_for("document.getElementById('verdict')");
    assert_eq!(seen(&mut browser), before);

    browser.resize(390, 700);
    browser.touch("#result canvas", 0);
    let tapped = seen(&mut browser);
    assert_ne!(tapped, before);
    browser.touch("#target figure + figure canvas", 80);
    assert_eq!(seen(&mut browser), tapped, "scrolling picks no pixel");
}

#[test]
fn each_mistake_does_what_its_switch_says() {
    let folder = Folder::new();
    let mut browser = open(&folder, "");
    let right = output(&mut browser);
    let mut with = |mistake: &str| {
        browser.click(&format!("#mistake-{mistake}"), MIDDLE);
        let wrong = output(&mut browser);
        assert!(furthest(&wrong, &right) > 0.05 && browser.texts("#verdict")[0].contains("Wrong"), "{mistake}");
        browser.click(&format!("#mistake-{mistake}"), MIDDLE);
        assert_right(&mut browser);
        wrong
    };
    let (copy, clear, activation) = (with("copy"), with("clear"), with("activation"));
    assert!(clear[..9600] == right[..9600]);
    assert!(activation.iter().zip(&right).all(|(early, right)| early + 1e-5 >= *right));
    assert!(with("feedback").iter().all(|&value| value == 0.0));
    assert!(with("bytes").iter().all(|value| (value * 255.0 - (value * 255.0).round()).abs() < 1e-3 && *value <= 1.0));
    let offset = with("offset");
    // With no sums to carry, all that the offset does is to move the picture.
    browser.click("#mistake-copy", MIDDLE);
    browser.click("#mistake-offset", MIDDLE);
    let both = output(&mut browser);
    assert!(furthest(&both[1200..1300], &copy[1321..1421]) < 1e-6 && both != offset);
    browser.click("#mistake-offset", MIDDLE);
    browser.click("#mistake-copy", MIDDLE);
    edit(&mut browser, "FETCH(accumulator, pixel)", "0.0");
    assert!(furthest(&output(&mut browser), &copy) < 1e-6);
}

#[test]
fn a_dropped_or_chosen_picture_gives_what_the_command_makes_of_it() {
    let folder = Folder::new();
    folder.save("own.png", cat(96, 64));
    let on_fragment = |words: &str| {
        folder.run(&format!("explain --live -o page.html {words}"));
        Browser::open(&folder.path("page.html#engine=fragment"))
    };
    let expected = floats(&mut on_fragment("built-in -i own.png"), "live.subject.reference");
    let mut browser = on_fragment("built-in");
    assert!(furthest(&output(&mut browser), &expected) > 0.2);
    browser.evaluate(&format!(
        "{{ const dataTransfer = new DataTransfer(); dataTransfer.items.add(new File([new Uint8Array({:?})], 'own.png'));
         dispatchEvent(new DragEvent('drop', {{ dataTransfer }})); }}
         new Promise((done) => setInterval(() => verdict.textContent.includes('unedited') && done(), 50))",
        folder.read("own.png")
    ));
    assert_right(&mut browser);
    assert!(furthest(&output(&mut browser), &expected) < 0.02);

    folder.write("cut.png", "no picture");
    browser.reload("");
    for (file, words) in [("cut.png", "cannot read cut.png"), ("own.png", "Showing own.png")] {
        browser.choose_file("own", &folder.path(file));
        browser.wait_for(&format!("byId('own-name').textContent.includes('{words}')"));
    }
    assert!(furthest(&output(&mut browser), &expected) < 0.02);
    browser.click("#mistake-offset", MIDDLE);
    assert_says(&browser.text("#verdict"), "differ from the unedited engine's");
    browser.assert_quiet();
}

#[test]
fn without_float_targets_the_recording_is_shown_and_names_stay_text() {
    let folder = Folder::new();
    folder.write("m.onnx", model_with_a_node_named(HOSTILE));
    let mut browser = open(&folder, "m.onnx");
    assert_right(&mut browser);
    assert_eq!(browser.texts("option"), [format!("Pass 1 of 1: {HOSTILE}, channels 0 to 2")]);
    assert_eq!([browser.texts("img").len(), browser.texts("script").len()], [0, 2]);
    browser.assert_quiet();

    let mut browser = open(&folder, "");
    browser.reload("WebGL2RenderingContext.prototype.getExtension = () => null");
    assert_says(&browser.texts(".notice")[0], "cannot draw to float textures, so here is a recording");
    assert_eq!(browser.texts("#units canvas").len(), 7);
    browser.assert_quiet();
}
