//! Holds the API that the library's docs show to that of the last release, as cargo-public-api lists it.

#[path = "suite/promise.rs"]
mod promise;

use std::process::Command;

#[test]
fn every_released_item_is_there_with_its_signature() {
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/api");
    let status = Command::new(env!("CARGO"))
        .args(["rustdoc", "--lib", "--no-default-features", "--target-dir", target])
        .args(["--", "-Zunstable-options", "--output-format", "json"])
        .env("RUSTC_BOOTSTRAP", "1")
        .env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION")
        .status();
    assert!(status.unwrap().success());
    let api = public_api::Builder::from_rustdoc_json(format!("{target}/doc/fragconv.json"));
    // `host::lifetime` holds the types that threads may share to that.
    let items = api.omit_blanket_impls(true).omit_auto_trait_impls(true).build().unwrap();
    // A trait's line stands for its methods.
    let methods = ["::clone(", "::default(", "::eq(", "::fmt(", "::hash<", "::serialize<", "StructuralPartialEq"];
    let binds = |line: &String| !methods.iter().any(|words| line.contains(words));
    let lines = items.items().map(ToString::to_string).filter(binds);
    promise::assert_kept("api.txt", lines.collect());
}
