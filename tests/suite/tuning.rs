//! Tuning and its cache, as a user meets them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use npyz::WriterBuilder;

/// A small layer on disk, with a cache folder of its own.
struct Layer(tempfile::TempDir);

impl Layer {
    fn new() -> Self {
        let layer = Self(tempfile::tempdir().unwrap());
        for (name, shape) in [("x.npy", [1, 4, 48, 48]), ("w.npy", [4, 4, 1, 2])] {
            let file = std::fs::File::create(layer.path(name)).unwrap();
            let mut writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd().unwrap();
            // Small integers, so that every order of summing gives the same bits.
            writer.extend((0..shape.iter().product()).map(|index: u64| (index * 7 % 11) as f32 - 5.0)).unwrap();
            writer.finish().unwrap();
        }
        layer
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, output: &str, flags: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fragconv"));
        command
            .current_dir(self.0.path())
            .args(["conv", "-i", "x.npy", "--weights", "w.npy", "-v", "-o", output])
            .args(flags);
        // Mesa offers program binaries only while its own cache is on.
        command.env("XDG_CACHE_HOME", self.path("cache")).env("MESA_SHADER_CACHE_DIR", self.0.path());
        command.env_remove("MESA_SHADER_CACHE_DISABLE").stderr(Stdio::piped());
        command
    }

    /// Checks the result against the CPU's, and returns what was said.
    fn run(&self, flags: &[&str]) -> String {
        let output = self.command("y.npy", flags).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{said}");
        self.assert_right("y.npy");
        said
    }

    fn assert_right(&self, name: &str) {
        assert!(self.command("cpu.npy", &["--engine", "cpu"]).output().unwrap().status.success());
        let values =
            |name| npyz::NpyFile::new(&std::fs::read(self.path(name)).unwrap()[..]).unwrap().into_vec::<f32>().unwrap();
        assert_eq!(values(name), values("cpu.npy"));
    }

    fn cached_files(&self) -> Vec<PathBuf> {
        let entries = |folder: &Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        entries(&self.path("cache/fragconv")).flat_map(|driver| entries(&driver)).collect()
    }
}

const THROUGHPUT: &[&str] = &["--optimize", "throughput", "--tune-seconds", "600"];
const TUNING: &str = "tuning for this driver";
const CHOICE: &str = "layer \"conv\":";

#[test]
fn tuning_happens_once_and_the_default_then_uses_it() {
    let layer = Layer::new();
    assert!(!layer.run(&[]).contains(CHOICE));
    assert!(layer.run(THROUGHPUT).contains(TUNING));
    for flags in [THROUGHPUT, &[]] {
        let said = layer.run(flags);
        assert!(said.contains(CHOICE) && !said.contains(TUNING), "{said}");
    }
    assert!(!layer.run(&["--optimize", "startup"]).contains(CHOICE));
    assert!(layer.run(&["--optimize", "throughput", "--profile", "gl3.3"]).contains(TUNING));
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let layer = Layer::new();
    layer.run(THROUGHPUT);
    let names = layer.cached_files();
    assert!(names.iter().any(|path| path.to_str().unwrap().contains("program-")), "{names:?}");
    let damages: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |bytes| bytes.truncate(bytes.len() / 2), |bytes| *bytes.last_mut().unwrap() ^= 1];
    for damage in damages {
        for path in layer.cached_files() {
            let mut bytes = std::fs::read(&path).unwrap();
            bytes.resize(bytes.len().max(1), 0);
            damage(&mut bytes);
            std::fs::write(path, bytes).unwrap();
        }
        assert!(layer.run(THROUGHPUT).contains(TUNING));
    }
    assert!(!layer.run(THROUGHPUT).contains(TUNING));
}

#[test]
fn one_entry_cannot_pass_for_another() {
    let layer = Layer::new();
    layer.run(THROUGHPUT);
    let files = layer.cached_files();
    let contents: Vec<_> = files.iter().map(|path| std::fs::read(path).unwrap()).collect();
    files.iter().zip(contents.iter().cycle().skip(1)).for_each(|(path, other)| std::fs::write(path, other).unwrap());
    assert!(layer.run(THROUGHPUT).contains(TUNING));
}

#[test]
fn a_cache_that_cannot_be_written_fails_nothing() {
    let layer = Layer::new();
    // Unlike a read-only folder, this stops the superuser too.
    std::fs::write(layer.path("cache"), "").unwrap();
    assert!(layer.run(THROUGHPUT).contains("nothing is cached"));
}

#[test]
fn processes_can_fill_the_cache_at_once() {
    let layer = Layer::new();
    let names = ["a.npy", "b.npy", "c.npy"];
    let children = names.map(|name| layer.command(name, THROUGHPUT).spawn().unwrap());
    for (child, name) in children.into_iter().zip(names) {
        assert!(child.wait_with_output().unwrap().status.success());
        layer.assert_right(name);
    }
    assert!(!layer.run(THROUGHPUT).contains(TUNING));
}

#[test]
fn tuning_that_runs_out_of_time_goes_on_in_a_later_run() {
    let layer = Layer::new();
    let hurried = layer.run(&["--optimize", "throughput", "--tune-seconds", "0"]);
    assert!(!hurried.contains(TUNING) && !hurried.contains("of the default's time"), "{hurried}");
    assert!(layer.run(THROUGHPUT).contains("of the default's time"));
}
