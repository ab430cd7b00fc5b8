//! Imports go one way: down the tiers of `docs/architecture.md`, and never in a circle within a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A folder may import only from the rows before its own.
const LIBRARY: &[&[&str]] = &[
    &["data"],
    &["cpu", "driver"],
    &["graph"],
    &["onnx", "plan"],
    &["run"],
    &["api"],
    &["imaging", "timing", "trace", "user_shader"],
    &["export", "selftest"],
];
const COMMAND: &[&[&str]] = &[&["support"], &["files"], &["jobs", "pages"], &["commands"]];

/// The names from the crate's root to a module or an item.
type Names = Vec<String>;

/// Each file's module, and the paths in it that lead into its own crate.
type Imports = BTreeMap<Names, Vec<Names>>;

fn read(folder: &Path, module: &[String], imports: &mut Imports) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = ["mod", "lib", "main"].contains(&name.as_str());
        let module = if own { module.to_vec() } else { [module, &[name]].concat() };
        if path.is_dir() && module != ["bin"] {
            read(&path, &module, imports);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let tokens = std::fs::read_to_string(&path).unwrap().parse().unwrap();
            scan(tokens, &module, imports.entry(module.clone()).or_default());
        }
    }
}

fn scan(tokens: TokenStream, module: &[String], paths: &mut Vec<Names>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is = |at: usize, word: &str| tokens.get(at).is_some_and(|token| token.to_string() == word);
    for (at, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(body) if at >= 2 && is(at - 2, "mod") => {
                scan(body.stream(), &[module, &[tokens[at - 1].to_string()]].concat(), paths);
            }
            TokenTree::Group(group) => scan(group.stream(), module, paths),
            TokenTree::Ident(word) if word == "crate" || word == "super" || word == "self" => {
                let starts_path = is(at + 1, ":") && is(at + 2, ":") && !is(at.wrapping_sub(1), ":");
                if starts_path {
                    follow(&tokens[at..], module.to_vec(), paths);
                }
            }
            _ => {}
        }
    }
}

/// Follows a path from `names`, into each branch of any braces.
fn follow(tokens: &[TokenTree], mut names: Names, paths: &mut Vec<Names>) {
    match tokens.first() {
        Some(TokenTree::Ident(word)) if word == "crate" => names.clear(),
        Some(TokenTree::Ident(word)) if word == "super" => drop(names.pop()),
        Some(TokenTree::Ident(word)) => names.extend((word != "self").then(|| word.to_string())),
        Some(TokenTree::Group(braces)) if braces.delimiter() == Delimiter::Brace => {
            let branches: Vec<_> = braces.stream().into_iter().collect();
            let branches = branches.split(|token| token.to_string() == ",").filter(|branch| !branch.is_empty());
            return branches.for_each(|branch| follow(branch, names.clone(), paths));
        }
        _ => {}
    }
    match tokens.get(1) {
        Some(TokenTree::Punct(mark)) if mark.as_char() == ':' => follow(&tokens[3..], names, paths),
        _ => paths.push(names),
    }
}

/// The file that defines what `path` names, past any re-exports.
fn home<'a>(path: &[String], imports: &'a Imports) -> &'a Names {
    let (file, paths) = (0..=path.len()).rev().find_map(|length| imports.get_key_value(&path[..length])).unwrap();
    let item = path.get(file.len());
    let passed_on =
        paths.iter().find(|other| other.last() == item && other.len() > file.len() + 1 && !path.starts_with(other));
    passed_on.map_or(file, |other| home(other, imports))
}

fn assert_layered(root: &str, tiers: &[&[&str]]) {
    let mut imports = Imports::new();
    read(&PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(root), &[], &mut imports);
    let tier =
        |name: &str| tiers.iter().position(|row| row.contains(&name)).unwrap_or_else(|| panic!("{name} has no tier"));
    // Between the two entries of one folder at which the paths part.
    let mut edges = BTreeSet::new();
    for (file, paths) in imports.iter().filter(|(file, _)| !file.is_empty()) {
        for target in paths.iter().map(|path| home(path, &imports)) {
            let (from, to) = (file.join("::"), target.join("::"));
            assert!(!target.is_empty(), "{from} imports from the crate's root");
            assert!(file[0] == target[0] || tier(&target[0]) < tier(&file[0]), "{from} may not import {to}");
            if let Some(depth) = file.iter().zip(target).position(|(a, b)| a != b) {
                edges.insert((file[..=depth].join("::"), target[..=depth].join("::")));
            }
        }
    }
    assert!(edges.len() > 50, "only {} imports were found", edges.len());
    // An edge is on no circle if none leads to its start, or none on from its end.
    while let Some(loose) = edges
        .iter()
        .find(|(from, to)| !edges.iter().any(|(_, end)| end == from) || !edges.iter().any(|(start, _)| start == to))
    {
        edges.remove(&loose.clone());
    }
    assert!(edges.is_empty(), "these import each other in a circle: {edges:#?}");
}

#[test]
fn the_library_imports_one_way() {
    assert_layered("src", LIBRARY);
}

#[test]
fn the_command_imports_one_way() {
    assert_layered("src/bin/fragconv", COMMAND);
}

#[test]
fn no_file_lies_loose() {
    let loose = |folder: &str| {
        let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap().map(Result::unwrap);
        entries.filter(|entry| entry.path().is_file()).map(|entry| entry.file_name()).collect::<Vec<_>>()
    };
    assert_eq!(["src", "src/bin/fragconv", "shaders"].map(loose), [vec!["lib.rs"], vec!["main.rs"], vec![]]);
}

/// A trait object or a cell is how a lower tier would be handed a way to call upwards, which no import shows.
#[test]
fn nothing_below_the_runner_can_call_it() {
    let mut folders =
        Vec::from(["graph", "onnx", "plan"].map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name)));
    while let Some(path) = folders.pop() {
        if path.is_dir() {
            folders.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let handed = ["pub trait ", "RefCell", "Sink"].into_iter().find(|words| text.contains(words));
        assert_eq!(handed, None, "{}", path.display());
    }
}
