//! The site of `explain --course`, used in a browser as a student would.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::live::{MIDDLE, edit, source};
use crate::media::{Folder, assert_says};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn site(page: &str) -> (Folder, Browser) {
    let folder = Folder::new();
    folder.run("explain --course -o site");
    let browser = Browser::open(&folder.path(&format!("site/{page}")));
    (folder, browser)
}

/// Types over the whole shader, presses Run, and gives the verdict.
fn answer(browser: &mut Browser, text: &str) -> String {
    browser.evaluate("source.focus(); source.select()");
    browser.type_text(text);
    browser.click("#run", MIDDLE);
    browser.text("#verdict")
}

fn follow(browser: &mut Browser, link: &str, arrival: &str) {
    browser.evaluate(&format!("document.querySelector({}).focus()", json!(link)));
    browser.press("Enter");
    browser.wait_for(&format!("location.href.includes('{arrival}')"));
}

#[test]
fn the_site_hangs_together_and_has_every_file_of_the_lessons_programs() {
    let (folder, mut browser) = site("index.html");
    let mut linked = BTreeSet::new();
    for page in folder
        .list("site")
        .iter()
        .filter(|page| page.ends_with(".html") && !["layer.html", "network.html"].contains(&&page[..]))
    {
        browser.visit(&folder.path(&format!("site/{page}")));
        let links = browser.evaluate(
            "[...document.querySelectorAll('a, img')].map((e) => e.getAttribute('href') ?? e.getAttribute('src'))",
        );
        linked.extend(serde_json::from_value::<Vec<String>>(links).unwrap());
        assert!(page == "index.html" || !browser.texts("pre .keyword").is_empty(), "{page} has syntax colour");
        browser.assert_fits(&format!("course-{}", page.trim_end_matches(".html")));
    }
    let lost = linked.iter().find(|link| !link.starts_with("https://") && !folder.path("site").join(link).is_file());
    assert_eq!(lost, None);
    let exercises = folder.list("site/exercises").into_iter().map(|name| format!("exercises/{name}"));
    let programs = std::fs::read_dir(format!("{ROOT}/examples")).unwrap().map(|entry| entry.unwrap().path());
    let files = programs
        .filter(|path| path.to_str().unwrap().contains("examples/lesson"))
        .flat_map(|path| path.read_dir().unwrap());
    let files = files.map(|entry| format!("{}.html", entry.unwrap().path().strip_prefix(ROOT).unwrap().display()));
    assert_eq!(exercises.chain(files).find(|page| !linked.contains(page)), None);

    browser.visit(&folder.path("site/examples/lesson5_fast/packed.frag.html"));
    assert_eq!(browser.text("pre"), include_str!("../../examples/lesson5_fast/packed.frag"));
    browser.assert_fits("course-source");
    browser.assert_quiet();
}

#[test]
fn each_exercise_names_three_mistakes_and_leads_to_the_next_once_it_is_solved() {
    take_the_course(3);
}

#[test]
#[ignore = "it takes minutes, so tests/wide/web runs it"]
fn each_exercise_names_all_its_usual_mistakes() {
    take_the_course(usize::MAX);
}

fn take_the_course(most_mistakes: usize) {
    let (folder, mut browser) = site("exercises/1-saxpy.html");
    let all = folder.list("site/exercises").len();
    for number in 1..=all {
        let exercise = browser.evaluate("recording.live.exercise");
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let (name, solution, start) = (text(&exercise["name"]), text(&exercise["solution"]), source(&mut browser));
        let (first, hints) = (browser.text("#verdict"), exercise["hints"].as_array().unwrap().len());
        assert!(
            hints > 1 && (first.starts_with("Not yet") || first.contains(&text(&exercise["start"]).replace('`', ""))),
            "{name}: {first}"
        );

        // Both are what a desktop driver takes too.
        for shader in [&start, &solution] {
            folder.write("own.frag", shader);
            let checked = Command::new("glslangValidator").arg(folder.path("own.frag")).output().unwrap();
            assert!(checked.status.success(), "{name}: {}", String::from_utf8_lossy(&checked.stdout));
        }

        // No two mistakes have one result, since each gets its own words.
        let mistakes = exercise["mistakes"].as_array().unwrap();
        for mistake in mistakes.iter().take(most_mistakes) {
            let changes: Vec<[String; 2]> = serde_json::from_value(mistake["changes"].clone()).unwrap();
            let wrong = changes.iter().fold(solution.clone(), |text, [old, new]| text.replace(old, new));
            assert_says(&answer(&mut browser, &wrong), &format!("Wrong: {}", text(&mistake["says"]).replace('`', "")));
        }
        assert!(mistakes.len() >= 3 && browser.text("#solved").is_empty(), "{name}");
        if ["4-activate", "5-targets"].contains(&&*name) {
            browser.click("#hint", MIDDLE);
            browser.assert_fits(&format!("exercise-{name}"));
        }
        assert!(
            answer(&mut browser, &solution).starts_with("Right: ") && !browser.text("#verdict").contains("0.0e+0"),
            "{name}"
        );

        let next = text(&exercise["next"].as_array().unwrap().last().unwrap()["address"]);
        assert_eq!(next == "../index.html", number == all);
        follow(&mut browser, "#verdict a:last-of-type", &next[2..]);
    }
    assert!(browser.texts(".solved").iter().all(|mark| mark == "✓ solved") && browser.texts(".solved").len() >= 6);
}

#[test]
fn a_wrong_answer_that_nobody_foresaw_is_described_and_shown() {
    let (folder, mut browser) = site("exercises/1-saxpy.html");
    let start = source(&mut browser);
    for (result, words) in [
        ("0.5 * x - texelFetch(picture, here).g", "your result is 0.5 × red − 1 × green"),
        ("0.5 * x + 2.0 * texelFetch(picture, here).b", "your result is 2 × the target"),
        ("dot(texelFetch(picture, here + ivec2(1, 0)), vec4(0.25, 0, 1, 0))", "belongs at here + ivec2(1, 0)"),
        ("0.25", "every value is 0.25"),
        ("x / 4", "write 2.0 for 2"),
        ("texelFetch(picture, here)", "take a lane"),
        ("x * x", "none of the usual mistakes"),
    ] {
        assert_says(&answer(&mut browser, &start.replace("result = x", &format!("result = {result}"))), words);
    }
    browser.click("#target canvas", [10.5 / 120.0, 20.5 / 80.0]);
    let [red, blue] =
        [0, 2].map(|lane| browser.evaluate(&format!("live.subject.input[{lane} * 9600 + 2410]")).as_f64().unwrap());
    let shown: Vec<f64> = browser.texts("#pixel b").iter().map(|number| number.parse().unwrap()).collect();
    assert_says(&browser.text("#pixel"), "At column 10, row 20: you gave");
    assert!((shown[0] - red * red).abs() < 1e-4 && (shown[1] - 0.25 * red - blue).abs() < 1e-4, "{shown:?}");
    for given in 0..3 {
        assert_eq!(browser.texts("#hints li").len(), given);
        browser.click("#hint", MIDDLE);
    }

    // Each lesson's own shader compiles, and so does a line that is taken from it.
    for file in
        ["lesson1_saxpy/saxpy", "lesson2_convolution/convolve", "lesson3_feedback/diffuse", "lesson4_layer/accumulate"]
    {
        let shader = std::fs::read_to_string(format!("{ROOT}/examples/{file}.frag")).unwrap();
        assert!(
            answer(&mut browser, &shader).starts_with("Wrong: ") && browser.texts("#errors *").is_empty(),
            "{file}"
        );
    }
    browser.visit(&folder.path("site/exercises/4-accumulate.html"));
    // A pass has no other channel to add up in the accumulator's place.
    edit(
        &mut browser,
        "result = sum;",
        "for (int i = 1; i < 4; i++) sum += texelFetch(channel, here)[i];\nresult = sum;",
    );
    assert_says(&browser.text("#verdict"), "Wrong");
    browser.click("#reset", MIDDLE);
    edit(&mut browser, "result = sum;", "result = sum + texelFetch(accumulator, ivec2(gl_FragCoord.xy)).r;");
    assert_says(&browser.text("#verdict"), "Right");
    follow(&mut browser, "#back", "4-layer.html#exercises");
    assert!(browser.top("#exercises") < 700.0 && browser.top("h1") < 0.0);
    assert_eq!(browser.texts(".solved"), ["✓ solved", ""]);

    browser.visit(&folder.path("site/exercises/5-targets.html"));
    let lit = "[...difference.querySelectorAll('canvas')].map((map) => map.getContext('2d').getImageData(0, 0, 120, 80).data.some((level, at) => at % 4 < 3 && level > 99))";
    assert_eq!(browser.evaluate(lit), json!([false, false, false, false, true, true, true, true]));
    edit(
        &mut browser,
        "first +=",
        "second += matrix(1, tap) * fetch(picture, here + ivec2(tap % 3 - 1, tap / 3 - 1));\nfirst +=",
    );
    assert_says(&browser.text("#verdict"), "the values are right, but an invocation makes 18 fetches");
}

#[test]
fn no_button_and_no_other_tab_loses_a_students_work() {
    let page = "exercises/1-mirror.html";
    let (folder, mut browser) = site(page);
    edit(&mut browser, "void main", "/* first */ void main");
    let first = source(&mut browser);
    browser.click("#solve", MIDDLE);
    assert_says(&browser.text("#solution:not([hidden]) .differs ~ .differs"), "size.x - 1 - here.x");
    assert_eq!(source(&mut browser), first);
    for button in ["#take", "#reset"] {
        browser.click(button, MIDDLE);
        assert!(!source(&mut browser).contains("first"));
    }
    browser.reload("");
    (0..2).for_each(|_| browser.click("#undo", MIDDLE));
    assert_eq!(source(&mut browser), first);

    let older = browser.open_tab(&folder.path(&format!("site/{page}")));
    edit(&mut browser, "first", "newer");
    let newer = browser.switch_tab(older);
    browser.wait_for("kept.get(currentState().draft.key).text.includes('newer')");
    for control in ["#run", "#hint", "#result canvas"] {
        browser.click(control, MIDDLE);
    }
    assert_says(&source(&mut browser), "newer");
    browser.switch_tab(newer);
    browser.reload("");
    assert_says(&source(&mut browser), "newer");
}
