//! The header is what cbindgen makes of the source, and still has all that was released.

#[path = "../../../tests/suite/promise.rs"]
mod promise;

#[test]
fn the_header_is_current_and_keeps_its_promises() {
    let (path, mut made) = (concat!(env!("CARGO_MANIFEST_DIR"), "/include/fragconv.h"), Vec::new());
    cbindgen::generate(env!("CARGO_MANIFEST_DIR")).unwrap().write(&mut made);
    let made = String::from_utf8(made).unwrap();
    if std::fs::read_to_string(path).unwrap() != made {
        std::fs::write(path, made).unwrap();
        panic!("{path} was out of date, and has been rewritten");
    }
    // A line for each function and structure, and for each status, since those may become more.
    let code = made.lines().map(str::trim).filter(|line| !line.starts_with("//") && !line.contains("__cplusplus"));
    let (mut lines, mut line) = (std::collections::BTreeSet::new(), String::new());
    for part in code.filter(|line| !line.is_empty() && !line.contains("extern \"C\"")) {
        line += part;
        let in_structure = line.starts_with("typedef struct") && line.contains('{') && !line.contains('}');
        if !in_structure && (!part.ends_with(',') || part.contains(" = ")) {
            lines.insert(std::mem::take(&mut line));
        }
    }
    promise::assert_kept("c.txt", lines);
}
