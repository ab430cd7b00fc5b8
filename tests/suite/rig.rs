//! Holds engines to the oracle, and the shaders that they generate to an independent compiler.

use std::process::Command;

use fragconv::selftest::Reference;
use fragconv::{Device, DeviceOptions, Engine, Model, Options, Profile, Session, Tensor};
use tempfile::TempDir;

use crate::net::Net;

/// The variable that makes every rig assume a kind of driver.
pub const ASSUME: &str = "FRAGCONV_TEST_ASSUME";

/// A model with an input, and what to call it when it fails.
pub struct Case {
    pub name: String,
    pub model: Model,
    pub input: Tensor,
}

impl Case {
    pub fn new(name: &str, net: &Net, output: &str, input: Tensor) -> Self {
        Self { name: format!("{name} on {:?}{}", input.shape(), net.text), model: net.model(&[output]), input }
    }

    pub fn inputs(&self) -> &[Tensor] {
        std::slice::from_ref(&self.input)
    }

    #[track_caller]
    pub fn oracle(&self) -> Vec<Tensor> {
        Session::on_cpu(&self.model).run(self.inputs()).unwrap_or_else(|error| panic!("{error}: {}", self.name))
    }

    /// Holds each value of `got` to the oracle's, within the share `tolerance` of its own terms.
    #[track_caller]
    pub fn assert_near(&self, got: &[Tensor], tolerance: f32, what: &str) {
        if let Err(miss) = Reference::new(&self.model, self.inputs(), tolerance).unwrap().check(got) {
            let value = |tensors: &[Tensor]| tensors[miss.place[0]].data().get(miss.place[1]).copied();
            panic!("{:?} is not {:?}, {miss:?}: {what}", value(got), value(&self.oracle()));
        }
    }
}

/// A device. When it is dropped, every shader that ran on it goes through glslangValidator.
pub struct Rig {
    pub device: Device,
    shaders: TempDir,
}

impl Rig {
    pub fn open(profile: Option<Profile>) -> Self {
        let options = profile.into_iter().fold(DeviceOptions::new(), DeviceOptions::profile);
        let options = std::env::var(ASSUME).iter().fold(options, |options, kind| options.assume(kind.parse().unwrap()));
        Self { device: Device::open_with(&options).unwrap(), shaders: TempDir::new().unwrap() }
    }

    pub fn engines(&self) -> Vec<Engine> {
        let runs = |&engine: &Engine| engine != Engine::Cpu && self.device.supports(engine).is_ok();
        Engine::ALL.iter().copied().filter(runs).collect()
    }

    pub fn session(&self, model: &Model, options: &Options) -> Session {
        Session::with_options(&self.device, model, &options.clone().dump_shaders(self.shaders.path())).unwrap()
    }

    #[track_caller]
    pub fn run(&self, case: &Case, options: &Options) -> Vec<Tensor> {
        let outputs = self.session(&case.model, options).run(case.inputs());
        outputs.unwrap_or_else(|error| panic!("{error}: {}\n{options:?}", case.name))
    }

    #[track_caller]
    pub fn check(&self, case: &Case, options: &Options) {
        case.assert_near(&self.run(case, options), 2e-5, &format!("{}\n{options:?}", case.name));
    }

    pub fn shader_count(&self) -> usize {
        self.shaders.path().read_dir().unwrap().count()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() && self.shader_count() > 0 {
            let files = self.shaders.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
            let verdict = Command::new("glslangValidator").args(files).output().expect("glslangValidator is missing");
            assert!(verdict.status.success(), "{}", String::from_utf8_lossy(&verdict.stdout));
        }
    }
}

pub fn on(engine: Engine) -> Options {
    Options::new().engine(engine)
}

pub fn read_npy(bytes: &[u8]) -> Tensor {
    let file = npyz::NpyFile::new(bytes).unwrap();
    Tensor::new(Vec::from_iter(file.shape().iter().map(|&length| length as usize)), file.into_vec().unwrap()).unwrap()
}

/// A file as `numpy.save` writes it. `header` is what follows `'descr':` in its dictionary.
pub fn npy_with(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{:117}\n", format!("{{'descr': {header}, }}")).as_bytes(), data].concat()
}

pub fn npy(tensor: &Tensor) -> Vec<u8> {
    let shape: String = tensor.shape().iter().map(|length| format!("{length}, ")).collect();
    npy_with(&format!("'<f4', 'fortran_order': False, 'shape': ({shape})"), bytemuck::cast_slice(tensor.data()))
}
