//! The driver matrix. Mesa reads its variables once, so each test runs itself again in a process that has them.

use std::process::Command;

use fragconv::{Engine, Profile};

use crate::rig::{ASSUME, Rig, on};
use crate::{convolution, operators};

const CHILD: &str = "FRAGCONV_TEST_CHILD";
const STRICT_GL_30: &str = "MESA_GL_VERSION_OVERRIDE=3.0;MESA_GLSL_VERSION_OVERRIDE=130;MESA_EXTENSION_OVERRIDE=\
    -GL_ARB_compute_shader -GL_ARB_uniform_buffer_object -GL_ARB_explicit_attrib_location -GL_ARB_timer_query \
    -GL_ARB_sync -GL_ARB_ES3_compatibility -GL_ARB_ES3_1_compatibility";
const STRICT_ES_30: &str = "MESA_GLES_VERSION_OVERRIDE=3.0;MESA_GLSL_VERSION_OVERRIDE=130;MESA_EXTENSION_OVERRIDE=\
    -GL_ARB_ES3_1_compatibility -GL_ARB_ES3_2_compatibility";
/// Hides every EGL driver from libglvnd.
pub const NO_EGL: (&str, &str) = ("__EGL_VENDOR_LIBRARY_FILENAMES", "/nonexistent");

/// Runs `test` in a child process, started through `launcher`, with `variables` as `NAME=VALUE;NAME=VALUE`.
fn in_child(launcher: &[&str], variables: &str, test: impl FnOnce()) {
    if std::env::var_os(CHILD).is_some() {
        return test();
    }
    let output = Command::new("env")
        .args(launcher)
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        // With its cache on, Mesa accepts shaders that are too new for the version that it claims.
        .envs([(CHILD, "1"), ("MESA_SHADER_CACHE_DISABLE", "true"), ("LIBGL_ALWAYS_SOFTWARE", "true")])
        .envs(variables.split(';').filter_map(|variable| variable.split_once('=')))
        .env_remove("WAYLAND_DISPLAY")
        .output()
        .unwrap();
    let report = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).concat();
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}

/// Runs convolutions on `classic` and on `engine`, once the driver has shown itself to be `expected`. Each driver
/// gets random ones of its own.
fn convolves(profile: Option<Profile>, expected: &str, engine: Engine) -> Rig {
    let rig = Rig::open(profile);
    let info = rig.device.info();
    let driver = format!("{}, {}, GLSL {}", info.renderer, info.level, info.glsl);
    assert!(driver.contains(expected), "{driver}");
    let first = xxhash_rust::xxh3::xxh3_64(std::thread::current().name().unwrap().as_bytes()) >> 32;
    for case in (first..first + 2).map(convolution::random).chain(convolution::pitfalls()) {
        rig.check(&case, &on(Engine::Classic));
        rig.check(&case, &on(engine));
    }
    rig
}

#[test]
fn softpipe() {
    in_child(&[], "GALLIUM_DRIVER=softpipe", || {
        operators::check_all(&convolves(None, "softpipe", Engine::Fragment), Engine::Fragment);
    });
}

#[test]
fn strict_gl_3_0() {
    in_child(&[], STRICT_GL_30, || {
        operators::check_all(&convolves(None, "OpenGL 3.0, GLSL 130", Engine::Fragment), Engine::Fragment);
    });
}

#[test]
fn strict_gl_3_1() {
    let variables = "MESA_GL_VERSION_OVERRIDE=3.1;MESA_GLSL_VERSION_OVERRIDE=140";
    in_child(&[], variables, || drop(convolves(None, "OpenGL 3.1, GLSL 140", Engine::Fragment)));
}

#[test]
fn strict_gl_3_3() {
    let variables = "MESA_GL_VERSION_OVERRIDE=3.3;MESA_GLSL_VERSION_OVERRIDE=330";
    in_child(&[], variables, || drop(convolves(None, "OpenGL 3.3, GLSL 330", Engine::Fragment)));
}

/// This is also the test of the profile, which is what asks for an ES context.
#[test]
fn strict_es_3_0() {
    in_child(&[], STRICT_ES_30, || {
        let rig = convolves(Some(Profile::Es30), "OpenGL ES 3.0, GLSL 300 es", Engine::Fragment);
        assert!(rig.device.info().version.starts_with("OpenGL ES 3.0"));
        operators::check_all(&rig, Engine::Fragment);
    });
}

#[test]
fn profile_gl_3_0() {
    convolves(Some(Profile::Gl30), "GLSL 130", Engine::Fragment);
}

#[test]
fn profile_gl_3_1() {
    convolves(Some(Profile::Gl31), "GLSL 140", Engine::Fragment);
}

#[test]
fn profile_gl_3_3() {
    convolves(Some(Profile::Gl33), "GLSL 330", Engine::Fragment);
}

#[test]
fn profile_gl_4_3() {
    convolves(Some(Profile::Gl43), "GLSL 430", Engine::Fragment);
}

#[test]
fn profile_es_3_1() {
    let rig = convolves(Some(Profile::Es31), "GLSL 310 es", Engine::Compute);
    operators::check_all(&rig, Engine::Compute);
    rig.engines().into_iter().for_each(|engine| rig.check(&convolution::random(2), &on(engine)));
}

#[test]
fn a_driver_with_only_half_float_targets_works_in_f16_and_says_so() {
    in_child(&[], &format!("{STRICT_ES_30} -GL_EXT_color_buffer_float"), || {
        let rig = Rig::open(Some(Profile::Es30));
        assert!(!rig.device.info().features.contains(&"float32-targets".to_owned()));
        for case in (0..4).map(convolution::random).chain(convolution::pitfalls().pop()) {
            for engine in rig.engines() {
                case.assert_near(&rig.run(&case, &on(engine)), 5e-2, &format!("{engine}: {}", case.name));
            }
        }
        let messages = crate::commands::with_layer().run(&format!("{} --profile es3.0", crate::commands::CONV));
        assert!(messages.contains("warning: this driver cannot draw to 32-bit floats"), "{messages}");
    });
}

#[cfg(feature = "window")]
#[test]
fn without_egl_a_hidden_glx_window_serves() {
    in_child(&["xvfb-run", "--auto-servernum"], &format!("{}={}", NO_EGL.0, NO_EGL.1), || {
        for rig in [Rig::open(None), Rig::open(Some(Profile::Gl31))] {
            assert_eq!(rig.device.info().context, "a hidden window");
            rig.engines().into_iter().for_each(|engine| rig.check(&convolution::random(3), &on(engine)));
        }
        let convolve = || Rig::open(None).check(&convolution::random(3), &on(Engine::Fragment));
        std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(convolve))));
    });
}

#[test]
fn what_gpus_get_passes_the_same_tests() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command
        .args(["convolution::", "operators::", "tiling::", "precision::", "--skip", "on_the_cpu"])
        .env(ASSUME, "gpu")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.matches("... ok").count() > 10, "{report}");
}

#[test]
fn the_kind_of_driver_that_is_assumed_shapes_the_shaders() {
    let folder = crate::media::Folder::new();
    folder.write("x.npy", crate::rig::npy(&fragconv::Tensor::zeros([1, 4, 192, 192]).unwrap()));
    folder.write("w.npy", crate::rig::npy(&fragconv::Tensor::zeros([4, 4, 3, 3]).unwrap()));
    for (kind, has_blocks) in [("gpu", true), ("software", false)] {
        let shaders = folder.run(&format!("{} -vv --assume {kind}", crate::commands::CONV));
        assert_eq!(shaders.contains("uniform Weights"), has_blocks, "{kind}");
    }
}

#[test]
fn the_work_that_is_reported_is_what_a_trace_shows() {
    const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
    let folder = crate::media::Folder::new();
    for engine in ["fragment", "compute"] {
        let words = format!(
            "{FIXTURES}/operators/exported.onnx -i {FIXTURES}/operators/input.npy --assume gpu --engine {engine}"
        );
        let report = folder.shell(&format!(r#""$FRAGCONV" info --compile --json {words}"#));
        let report: serde_json::Value = serde_json::from_slice(&report.stdout).unwrap();
        let sum = |field| {
            report["programs"].as_array().unwrap().iter().map(|it| it["run"][field].as_u64().unwrap()).sum::<u64>()
        };
        // Under a trace the driver offers less, and so is tried anew. The first command caches what that finds.
        let script = format!(
            r#"apitrace trace --api egl -o first.trace "$FRAGCONV" info --assume gpu >/dev/null &&
               apitrace trace --api egl -o {engine}.trace "$FRAGCONV" run {words} >/dev/null &&
               apitrace dump --arg-names=no --call-nos=no --color=never {engine}.trace"#
        );
        let (mut viewport, mut passes, mut invocations) = (0, 0, 0);
        for line in String::from_utf8_lossy(&folder.shell(&script).stdout).lines() {
            let Some((name, arguments)) = line.trim_end_matches(')').split_once('(') else { continue };
            let product =
                |skipped| arguments.split(", ").skip(skipped).map(|it| it.parse::<u64>().unwrap()).product::<u64>();
            match name {
                "glViewport" => viewport = product(2),
                "glDrawArrays" => (passes, invocations) = (passes + 1, invocations + viewport),
                "glDispatchCompute" => (passes, invocations) = (passes + 1, invocations + 64 * product(0)),
                _ => {}
            }
        }
        assert_eq!([passes, invocations], ["passes", "invocations"].map(sum), "{engine}");
    }
}
