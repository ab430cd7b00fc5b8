//! Holds the command to the flags, JSON fields and exit statuses of the last release.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::commands::{CONV, with_layer};
use crate::media::{Folder, messages};
use crate::promise::assert_kept;

fn stdout(folder: &Folder, words: &str) -> String {
    let output = folder.command(words).output().unwrap();
    messages(0, &output);
    String::from_utf8(output.stdout).unwrap()
}

/// Each flag of a line of help, with whether it takes a value, and each value that it lists.
fn flags_of(line: &str) -> Vec<String> {
    let words: Vec<_> = line.trim().split("  ").next().unwrap().split([' ', ',']).collect();
    let takes_value = if words.iter().any(|word| word.starts_with('<')) { " VALUE" } else { "" };
    let values = line.split_once("[possible values: ").map(|(_, rest)| rest.split(']').next().unwrap());
    let mut flags = Vec::new();
    for flag in words.iter().filter(|word| word.starts_with('-')).map(|flag| flag.trim_end_matches('.')) {
        flags.push(format!("{flag}{takes_value}"));
        flags.extend(values.iter().flat_map(|values| values.split(", ")).map(|value| format!("{flag} {value}")));
    }
    flags
}

#[cfg(feature = "viewer")]
#[test]
fn every_released_flag_is_there() {
    let folder = Folder::new();
    let help = stdout(&folder, "-h");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let mut flags = BTreeSet::new();
    for command in listed.map(|line| line.split_whitespace().next().unwrap()).filter(|&name| name != "help") {
        // Where flags are long, each one's text is on the next line.
        let help = stdout(&folder, &format!("{command} -h")).replace("\n          ", "  ");
        let lines = help.lines().take_while(|line| !line.starts_with("Example"));
        flags.extend(
            lines
                .filter(|line| line.trim().starts_with('-'))
                .flat_map(flags_of)
                .map(|flag| format!("{command} {flag}")),
        );
    }
    assert_kept("flags.txt", flags);
}

/// The path and the type of everything in `value`.
fn fields_of(path: String, value: &Value, fields: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => return fields.extend([path]),
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| fields_of(format!("{path}[]"), item, fields));
            "array"
        }
        Value::Object(entries) => {
            entries.iter().for_each(|(name, item)| fields_of(format!("{path}.{name}"), item, fields));
            "object"
        }
    };
    fields.extend([format!("{path}: {kind}"), path]);
}

#[test]
fn every_released_json_field_is_there_with_its_type() {
    let folder = Folder::new();
    folder.write("m.onnx", crate::operators::fixture("legacy.onnx"));
    let bench = "bench --layer in=2 --sweep size=8,9 --runs 1 --per-layer --optimize startup --profile gl3.3 \
                 --engine fragment --engine compute";
    let mut fields = BTreeSet::new();
    for (name, call) in [("info", "info --profile gl3.3"), ("info MODEL", "info m.onnx"), ("bench", bench)] {
        for line in stdout(&folder, &format!("{call} --json")).lines() {
            fields_of(format!("{name} "), &serde_json::from_str(line).unwrap(), &mut fields);
        }
    }
    assert_kept("json.txt", fields);
}

#[test]
fn every_released_exit_status_is_there() {
    let folder = with_layer();
    let calls = [
        "--version".to_owned(),
        "nonsense".to_owned(),
        format!("{CONV} --engine cpu"),
        format!("{CONV} --nonsense"),
        format!("{CONV} --groups 2"),
        format!("{CONV} --device 99"),
        format!("{CONV} --engine compute --profile gl3.3"),
        "run missing.onnx -i x.npy".to_owned(),
        "upscale missing.png -o out.png".to_owned(),
        "filter x.npy -o out.npy --kernel nonsense".to_owned(),
        "bench --only nonsense".to_owned(),
        "info x.npy".to_owned(),
    ];
    let status = |call: &String| format!("{call}: {}", folder.command(call).output().unwrap().status.code().unwrap());
    assert_kept("exits.txt", calls.iter().map(status).collect());
}
