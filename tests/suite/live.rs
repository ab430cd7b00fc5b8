//! `explain --live` and `--course`, used in a browser as a student would.

use serde_json::json;

use crate::browser::Browser;
use crate::explain::{HOSTILE, model_with_a_node_named};
use crate::media::{Folder, assert_says, cat};

const MIDDLE: [f64; 2] = [0.5; 2];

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
    let reference = floats(browser, "live.reference");
    assert!(furthest(&output(browser), &reference) < 1e-4 && reference.iter().any(|&value| value > 0.3));
    assert_says(&browser.texts("#verdict")[0], "Right");
}

/// Types `new` over the first `old` in the shader, and waits for the run that follows.
fn edit(browser: &mut Browser, old: &str, new: &str) {
    let old = json!(old);
    browser.evaluate(&format!("source.focus(); source.setSelectionRange(source.value.indexOf({old}), source.value.indexOf({old}) + {old}.length)"));
    browser.type_text(new);
    browser.evaluate("new Promise((done) => setTimeout(done, 400))");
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
        browser.click("#engine-fragment", MIDDLE);
        assert_right(&mut browser);
        let costs = browser.texts(".cost");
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

    // Neither a lost context nor a run that never ended takes the edit away.
    browser.evaluate("live.player.gl.getExtension('WEBGL_lose_context').loseContext()");
    edit(&mut browser, "* two", "* 2.0");
    assert!(furthest(&output(&mut browser), &doubled) < 1e-6);
    browser.evaluate("saved.store({ edits: live.edits, running: true })");
    browser.reload("");
    assert_says(&browser.texts("#verdict")[0], "never ended");
    browser.click("#run", MIDDLE);
    assert!(furthest(&output(&mut browser), &doubled) < 1e-6);

    browser.click("#reset", MIDDLE);
    assert!(output(&mut browser) == right && pixels(&mut browser) == shown && browser.texts("#errors *").is_empty());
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
fn a_dropped_picture_gives_what_the_command_makes_of_it() {
    let folder = Folder::new();
    folder.save("own.png", cat(96, 64));
    let on_fragment = |words: &str| {
        folder.run(&format!("explain --live -o page.html {words}"));
        Browser::open(&folder.path("page.html#engine=fragment"))
    };
    let expected = floats(&mut on_fragment("built-in -i own.png"), "live.reference");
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
}

#[test]
fn without_float_targets_the_recording_is_shown_and_names_stay_text() {
    let folder = Folder::new();
    folder.write("m.onnx", model_with_a_node_named(HOSTILE));
    let mut browser = open(&folder, "m.onnx");
    assert_right(&mut browser);
    assert_eq!(browser.texts("option"), [format!("Pass 1 of 1: {HOSTILE}")]);
    assert_eq!([browser.texts("img").len(), browser.texts("script").len()], [0, 2]);
    browser.assert_quiet();

    let mut browser = open(&folder, "");
    browser.reload("WebGL2RenderingContext.prototype.getExtension = () => null");
    assert_says(&browser.texts(".notice")[0], "cannot draw to float textures, so here is a recording");
    assert_eq!(browser.texts("#units canvas").len(), 7);
    browser.assert_quiet();
}

#[test]
fn the_course_hangs_together_and_each_exercise_fails_until_it_is_solved() {
    let folder = Folder::new();
    folder.run("explain --course -o site");
    let mut browser = Browser::open(&folder.path("site/index.html"));
    let mut exercises = Vec::new();
    for page in folder
        .list("site")
        .iter()
        .filter(|page| page.ends_with(".html") && !["layer.html", "network.html"].contains(&&page[..]))
    {
        browser.visit(&folder.path(&format!("site/{page}")));
        let links = browser.evaluate(
            "[...document.querySelectorAll('a, img')].map((e) => e.getAttribute('href') ?? e.getAttribute('src'))",
        );
        let links: Vec<String> = serde_json::from_value(links).unwrap();
        assert!(
            links.iter().all(|link| link.starts_with("https://") || folder.path("site").join(link).is_file()),
            "{links:?}"
        );
        exercises.extend(links.into_iter().filter(|link| link.starts_with("exercises/")));
        if page.starts_with('4') {
            browser.assert_fits("course-lesson");
        }
    }
    assert_eq!((exercises.len(), folder.list("site/exercises").len()), (12, 12));
    for exercise in exercises {
        browser.visit(&folder.path(&format!("site/{exercise}")));
        assert!(
            browser.texts("#verdict")[0].starts_with("Wrong: "),
            "{exercise}: {:?}",
            browser.texts("#verdict, #errors")
        );
        if exercise.contains("4-activate") {
            browser.assert_fits("course-exercise");
        }
        browser.click("#solve", MIDDLE);
        assert!(
            browser.texts("#verdict")[0].starts_with("Right: "),
            "{exercise}: {:?}",
            browser.texts("#verdict, #errors")
        );
        browser.assert_quiet();
    }
}
