//! `fragconv bench`, on workloads so small that nothing is learnt about speed.

use std::process::Output;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::media::{Folder, assert_says, cat, messages};

const QUICKLY: &str = "bench --optimize startup --runs 2";
const LAYER: &str = "--layer in=9,out=2,size=12x10";
const UPSCALER: &[u8] = include_bytes!("../../models/fragconv-x2.onnx");

#[track_caller]
fn printed(status: i32, output: &Output) -> String {
    messages(status, output);
    String::from_utf8(output.stdout.clone()).unwrap()
}

fn rows(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn bench(folder: &Folder, words: &str) -> String {
    printed(0, &folder.command(&format!("{QUICKLY} {words}")).output().unwrap())
}

fn column(rows: &[Value], field: &str) -> Value {
    rows.iter().map(|row| row[field].clone()).collect()
}

#[test]
fn one_model_on_one_engine_is_one_line_of_json() {
    let folder = Folder::new();
    folder.write("m.onnx", UPSCALER);
    folder.save("cat.png", cat(16, 12));
    let words = "bench m.onnx -i cat.png --engine fragment --optimize startup --json";
    let row: Value = serde_json::from_str(&printed(0, &folder.command(words).output().unwrap())).unwrap();
    let number = |field: &str| row[field].as_f64().unwrap();
    assert_eq!([&row["model"], &row["engine"], &row["status"]], ["m.onnx", "fragment", "ok"]);
    assert_eq!(row["input_shapes"], json!([[1, 1, 12, 16]]));
    assert!(row["renderer"].is_string() && number("max_error") < 1e-4 && number("runs") >= 5.0);
    assert!(number("min_ms") <= number("median_ms") && number("load_ms") < number("first_ms"));
    assert!((number("gflops") * number("median_ms") * 1e6 / number("multiply_adds") - 2.0).abs() < 1e-9);
}

#[test]
fn every_engine_gets_a_row_with_the_documented_fields() {
    let rows = rows(&bench(&Folder::new(), &format!("{LAYER} --json --per-layer")));
    assert_eq!(column(&rows, "engine"), json!(["fragment", "classic", "compute", "compute-naive", "cpu"]));
    assert_eq!(column(&rows, "runs"), json!([2, 2, 2, 2, 2]));
    assert_eq!(column(&rows, "uploaded_bytes"), json!([4320, 4320, 4320, 4320, null]));
    let classic = &rows[1];
    assert_eq!([&classic["draws"], &classic["dispatches"], &classic["copies"]], [4, 0, 2]);
    assert_eq!(classic["layers"][0]["multiply_adds"], 12 * 10 * 9 * 9 * 2);
    assert!(rows[2]["draws"] == 0 && rows[2]["dispatches"] != 0);
    for field in classic.as_object().unwrap().keys() {
        assert_says(include_str!("../../docs/benchmarks.md"), &format!("`{field}`"));
        assert_eq!(classic[field].is_null(), ["reason", "sweep"].contains(&field.as_str()), "{field}");
    }
}

/// Mesa can write out the shaders that it is given, and take others in their place.
#[test]
fn a_wrong_result_is_reported_and_gets_no_time() {
    let folder = Folder::new();
    let run = |variable: &str, more: &str| {
        let mut command = folder.command(&format!("{QUICKLY} {LAYER} --engine classic --engine fragment {more}"));
        command.env(variable, folder.path("shaders")).env("MESA_SHADER_CACHE_DISABLE", "true").output().unwrap()
    };
    std::fs::create_dir(folder.path("shaders")).unwrap();
    let honest = rows(&printed(0, &run("MESA_SHADER_DUMP_PATH", "--json")));
    assert_eq!(column(&honest, "status"), json!(["ok", "ok"]));
    for name in folder.list("shaders").iter().map(|name| format!("shaders/{name}")) {
        let text = String::from_utf8(folder.read(&name)).unwrap();
        if text.contains("uniform Channel accumulator") {
            let renamed = text.replace("void main()", "void honest()");
            folder.write(&name, renamed + "void main() { honest(); if (gl_FragCoord.x < 1.0) results += 0.25; }\n");
        }
    }

    let output = run("MESA_SHADER_READ_PATH", "--json");
    assert_says(&messages(1, &output), "on classic: the output is off by");
    let rows = rows(&printed(1, &output));
    assert_eq!(column(&rows, "status"), json!(["ok", "wrong"]));
    assert!(rows[0]["median_ms"].is_f64() && rows[1]["median_ms"].is_null() && rows[1]["first_ms"].is_null());
    assert!(rows[1]["max_error"].as_f64().unwrap() >= 0.25);

    let table = printed(1, &run("MESA_SHADER_READ_PATH", "--html page.html"));
    assert_says(&table, "classic   wrong: the output is off by");
    assert_says(&table, "Verdict: fragment had no rival");
    assert_says(&String::from_utf8(folder.read("page.html")).unwrap(), "1 result is wrong");
}

#[test]
fn an_older_driver_marks_compute_unavailable_and_goes_on() {
    let folder = Folder::new();
    let table = bench(&folder, &format!("{LAYER} --profile gl3.3"));
    assert_eq!(table.matches("engine needs OpenGL 4.3 or ES 3.1").count(), 2, "{table}");
    assert_says(&table, "compute        unavailable: ");
    assert!(table.lines().last().unwrap().starts_with("Verdict: compute is unavailable on this driver; "));
    assert_says(&folder.fail(1, &format!("bench {LAYER} --profile gl3.3 --engine compute")), "needs OpenGL 4.3");
}

/// softpipe takes the path of timer queries. It miscounts fragments after every 256 timestamps, so none may be used.
#[test]
fn many_timer_queries_leave_the_run_intact() {
    let folder = Folder::new();
    let mut command = folder.command(&format!("{QUICKLY} --layer kernel=1,in=1,out=64,size=1 --engine classic --json"));
    let rows = rows(&printed(0, &command.env("GALLIUM_DRIVER", "softpipe").output().unwrap()));
    assert_eq!([&rows[0]["status"], &rows[0]["renderer"]], ["ok", "softpipe"]);
    assert!(rows[0]["gpu_ms"].as_f64().unwrap() > 0.0);
}

#[test]
fn half_precision_is_held_to_its_own_tolerance() {
    let folder = Folder::new();
    folder.write("m.onnx", UPSCALER);
    let rows = rows(&bench(&folder, "m.onnx --size 12 --precision f16 --engine fragment --json"));
    assert_eq!([&rows[0]["status"], &rows[0]["precision"]], ["ok", "f16"]);
}

#[test]
fn sweeps_vary_one_thing() {
    let folder = Folder::new();
    folder.write("m.onnx", UPSCALER);
    let sweep = |words: &str, field| column(&rows(&bench(&folder, &format!("{words} --engine cpu --json"))), field);
    assert_eq!(sweep("--layer in=2,size=4 --sweep kernel=3,1", "multiply_adds"), json!([64, 576]));
    assert_eq!(sweep("--layer size=4,depthwise --sweep channels=1,5", "multiply_adds"), json!([144, 720]));
    assert_eq!(sweep("m.onnx --sweep size=4,6", "input_shapes"), json!([[[1, 1, 4, 4]], [[1, 1, 6, 6]]]));

    let table = bench(&folder, "--layer in=2 --sweep size=4,8 --engine fragment --engine compute --html page.html");
    assert_says(&table, "Verdict: fragment against compute: ");
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert_eq!(page.matches("<circle").count(), 4);
    assert!(!page.contains("NaN") && !page.contains("inf%"));
    assert!(table.contains("x slower") || table.contains("tie, 1."), "{table}");
    Browser::open(&folder.path("page.html")).assert_fits("bench-report");
}

#[test]
fn a_workload_of_the_suite_runs_by_name() {
    let rows = rows(&bench(&Folder::new(), "--only unsharp --engine fragment --json"));
    assert_eq!([column(&rows, "model"), column(&rows, "status")], [json!(["unsharp"]), json!(["ok"])]);
}

#[test]
fn names_stay_text_in_the_page_and_in_the_terminal() {
    let folder = Folder::new();
    // Names of the same length leave the file's structure as it is.
    let mut model = UPSCALER.to_vec();
    for at in 0..model.len() {
        if model[at..].starts_with(b"conv0") {
            model[at..at + 5].copy_from_slice(b"<q>\x1b\n");
        }
    }
    folder.write("<script>", model);
    let table = bench(&folder, "<script> --size 8 --engine fragment --engine cpu --per-layer --html page.html");
    assert!(table.contains("<q>") && !table.contains('\x1b'), "{table}");

    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert_says(&page, "<h3>&lt;script&gt; ");
    assert_says(&page, "&lt;q&gt;");
    for markup in ["<script", "<q>", "<link", "src=", "href=", "url("] {
        assert!(!page.contains(markup), "{markup}");
    }
    let info = fragconv::Device::open().unwrap().info();
    assert_says(&page, &info.renderer.replace('/', "&#x2f;"));
    assert_eq!([&page, &table].map(|text| text.contains("This is a software renderer")), [info.software; 2]);
}

#[test]
fn wrong_calls_are_refused_before_any_work() {
    let folder = Folder::new();
    folder.write("m.onnx", UPSCALER);
    folder.save("cat.png", cat(8, 8));
    for (status, words, message) in [
        (2, "--layer kernel=0", "kernel: \"0\" is not a number from 1"),
        (2, "--layer width=3", "\"width=3\" is none of kernel=N"),
        (2, "--layer in=4,in=8", "in is set twice"),
        (2, "--layer in=6,groups=4", "do not divide into 4 groups"),
        (2, "--layer groups=4 --sweep channels", "do not divide into 4 groups"),
        (2, "--sweep depth", "size, channels or kernel"),
        (2, "--sweep size=8", "two or more values"),
        (2, "--layer in=1 --layer in=2 --sweep size", "varies one --layer"),
        (2, "m.onnx --sweep kernel", "over size only"),
        (2, "m.onnx -i cat.png --sweep size", "no file"),
        (2, "m.onnx --layer in=1", "cannot be used with"),
        (2, "--layer in=1 --size 8", "cannot be used with"),
        (2, "m.onnx --html m.onnx", "would replace the input"),
        (2, "--only resnet", "conv3-64"),
        (2, "--verify", "checks every output"),
        (1, "--html missing/page.html", "cannot write missing/page.html"),
        (1, "--layer in=100000,size=1", "past the limit"),
        (1, "missing.onnx", "missing.onnx"),
    ] {
        assert_says(&folder.fail(status, &format!("bench {words}")), message);
    }
}

#[test]
fn saved_results_stand_side_by_side_whichever_release_wrote_them() {
    let folder = Folder::new();
    let released = include_str!("../../fixtures/released/bench-1.json");
    // As PowerShell saves it.
    folder.write(
        "old.json",
        "\u{feff}".encode_utf16().chain(released.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let call = "bench --layer in=2,size=8 --runs 1 --optimize startup --engine fragment --engine classic --json";
    folder.write("<new>.json", printed(0, &folder.command(call).output().unwrap()));
    let table = printed(0, &folder.command("bench --compare old.json <new>.json --html both.html").output().unwrap());
    let line = |start: &str| {
        table
            .lines()
            .map(str::trim)
            .find(|line| line.starts_with(start))
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
    };
    let median = rows(released)[1]["median_ms"].as_f64().unwrap();
    assert!(
        (line("compute")[1].parse::<f64>().unwrap() / median - 1.0).abs() < 0.01 && line("compute")[2] == "-",
        "{table}"
    );
    assert_eq!((line("classic")[1], table.matches("median ms").count()), ("-", 1));
    assert_says(&table, "a CPU that was not recorded");
    assert_says(&String::from_utf8(folder.read("both.html")).unwrap(), "&lt;new&gt;.json");

    // The same results on an older machine, which takes five times as long and has no compute shaders.
    let older = rows(released).into_iter().map(|mut line| {
        (line["level"], line["median_ms"]) = ("OpenGL 3.3".into(), (5.0 * line["median_ms"].as_f64().unwrap()).into());
        if line["engine"] == "compute" {
            (line["status"], line["reason"], line["median_ms"]) =
                ("unavailable".into(), "it needs 4.3".into(), Value::Null);
        }
        line.to_string()
    });
    folder.write("older.json", older.collect::<String>());
    let table = printed(0, &folder.command("bench --compare old.json older.json --html both.html").output().unwrap());
    let mut browser = Browser::open(&folder.path("both.html"));
    for words in
        ["OpenGL 4.5 on", "OpenGL 3.3 on", "5.00x slower", "older.json (fragment) is", "unavailable: it needs 4.3"]
    {
        assert_says(&table, words);
        assert_says(&browser.text("body"), words);
    }
    browser.assert_fits("bench-compare");

    folder.write("cut.json", &released[..100]);
    assert_says(&folder.fail(1, "bench --compare old.json cut.json"), "cut.json: this is not what");
}
