//! `bindgen FOLDER MODULE.wasm...` writes each module's JavaScript glue, and the module that goes with that.

/// A test keeps the tiers below `run/` from being handed a way to call these.
const MAY_WAIT: [&str; 9] = ["driver", "run", "api", "imaging", "timing", "trace", "user_shader", "export", "selftest"];

/// Asyncify takes any call through a pointer for one that may wait for the GPU, and each function that it prepares for
/// that grows by half. A generic function's name has those of its types and closures in it.
fn never_waits(name: &str) -> bool {
    let is_high = name.contains("fragconv_web[") || MAY_WAIT.iter().any(|tier| name.contains(&format!("]::{tier}::")));
    let is_drop = name.split_once("]::").is_some_and(|(_, path)| path.starts_with("ptr::drop_in_place::"));
    name.contains("]::") && (!is_high || is_drop)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, folder, modules @ ..] = &Vec::from_iter(std::env::args_os())[..] else {
        return Err("usage: bindgen FOLDER MODULE.wasm...".into());
    };
    for module in modules {
        let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
        bindgen.input_path(module).no_modules(true)?.omit_default_module_path(true).typescript(false);
        let mut output = bindgen.generate_output()?;
        for (index, function) in output.wasm_mut().funcs.iter_mut().enumerate() {
            if function.name.as_deref().is_some_and(never_waits) {
                function.name = Some(format!("never_waits{index}"));
            }
        }
        output.emit(folder)?;
    }
    Ok(())
}
