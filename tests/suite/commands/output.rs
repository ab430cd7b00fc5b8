//! What every command does with `-`, a closed pipe, odd names and the shell's limits.

use std::process::Stdio;

use super::{CONV, convolved, with_layer};
use crate::media::{Folder, assert_says, cat, holds, messages, with_fixtures, with_network};
use crate::rig::read_npy;

const BENCH: &str = "bench --layer in=1,out=1,size=4 --engine cpu --runs 1";
const FORGED: &str = "a\u{1b}[2K\nerror: forged";

fn stdout(folder: &Folder, words: &str) -> Vec<u8> {
    let output = folder.command(words).output().unwrap();
    messages(0, &output);
    assert!(!folder.path("-").exists(), "{words}");
    output.stdout
}

#[test]
fn a_dash_is_stdout() {
    let folder = with_layer();
    assert_eq!(read_npy(&stdout(&folder, "conv -i x.npy --weights w.npy -o - --engine cpu")), convolved());
    assert!(holds(&stdout(&folder, "export --to mpv -o -"), b"//!HOOK"));
    let page = stdout(&folder, &format!("{BENCH} --html -")).to_ascii_lowercase();
    assert!(page.starts_with(b"<!doctype html>") && page.trim_ascii_end().ends_with(b"</html>"));
    assert_says(&folder.fail(2, &format!("{BENCH} --html - --json")), "both write to stdout");
}

#[test]
fn the_page_is_written_though_nobody_reads_the_tables() {
    let (folder, (_, unread)) = (Folder::new(), std::io::pipe().unwrap());
    let mut command = folder.command(&format!("{BENCH} --html page.html"));
    messages(0, &command.stdout(unread).stderr(Stdio::piped()).output().unwrap());
    assert!(holds(&folder.read("page.html"), b"</html>"));
}

#[test]
fn results_may_be_gathered_in_an_array() {
    let folder = Folder::new();
    let line = stdout(&folder, &format!("{BENCH} --json"));
    let compare = |file: &[u8]| {
        folder.write("saved.json", file);
        stdout(&folder, "bench --compare saved.json")
    };
    assert_eq!(compare(&[b"[", &line[..], b",", &line, b"]"].concat()), compare(&line));
}

#[test]
fn names_and_labels_cannot_forge_a_line() {
    let folder = with_network("mean-colour");
    folder.save(&format!("in/{FORGED}.png"), cat(8, 8));
    folder.save("in/b.png", cat(8, 8));
    folder.write(&format!("bad/{FORGED}.png"), "damaged");
    folder.write(&format!("bad/{FORGED}.txt"), "passed over");
    folder.write("labels.txt", "\u{1b}]0;title\u{7}\nb\nc");
    for (status, words, name) in [
        (0, "run m.onnx --engine cpu --labels labels.txt -i", "in"),
        (1, "filter --kernel identity --engine cpu -v -o out", "bad"),
        (1, "info", FORGED),
        (2, "info m.onnx", FORGED),
    ] {
        let output = folder.command(words).arg(name).output().unwrap();
        let text = messages(status, &output) + &String::from_utf8_lossy(&output.stdout);
        assert_says(&text, r"a\u{1b}[2K\nerror: forged");
        assert!(!text.contains(['\u{1b}', '\u{7}']) && !text.contains("\nerror: forged"), "{text}");
    }
}

#[test]
fn labels_in_an_older_encoding_are_refused() {
    let folder = with_network("mean-colour");
    folder.save("in.png", cat(8, 8));
    folder.write("labels.txt", b"caf\xe9\nb\nc");
    assert_says(&folder.fail(1, "run m.onnx -i in.png --labels labels.txt"), "labels.txt is not valid UTF-8");
}

#[test]
fn a_limit_on_file_size_is_an_error_for_stdout_too() {
    let folder = with_layer();
    for words in ["completions bash >out", &format!("{CONV} --engine cpu")] {
        assert_says(&messages(1, &folder.shell(&format!("ulimit -f 0; fragconv {words}"))), "File too large");
    }
}

#[test]
fn a_limit_on_memory_ends_in_a_result_or_a_message() {
    let folder = with_fixtures(&["cat.png"]);
    for megabytes in [450, 550, 800] {
        // llvmpipe's threads each have a stack, and machines differ in how many there are.
        let script = format!("ulimit -v {megabytes}000; LP_NUM_THREADS=2 fragconv upscale cat.png -o {megabytes}.png");
        let (output, name) = (folder.shell(&script), format!("{megabytes}.png"));
        if output.status.success() {
            assert_eq!(folder.open(&name).width(), 2 * folder.open("cat.png").width());
            std::fs::remove_file(folder.path(&name)).unwrap();
        } else {
            assert_says(&messages(1, &output), "memory");
        }
        assert_eq!(folder.list("."), ["cat.png"]);
    }
}

#[test]
fn a_pattern_keeps_names_that_are_not_utf8() {
    let folder = with_network("mean-colour");
    folder.save("a.png", cat(8, 8));
    let script = r"mkdir in; cp a.png in/$'\xe8'.png; cp a.png in/$'\xe9'.png
                   fragconv run m.onnx --engine cpu -i in -o $'\xff'-{}.npy && ls $'\xff'-{$'\xe8',$'\xe9'}.npy";
    messages(0, &folder.shell(script));
}
