//! Holds a driver to the CPU: every engine, family of shaders and variant that it offers, on small inputs.
//! `fragconv selftest` is built on this.
//!
//! ```
//! let device = fragconv::Device::open()?;
//! for check in fragconv::selftest::checks(&device)?.iter().take(2) {
//!     if let Err(cause) = check.run() {
//!         println!("{}: {cause}", check.name());
//!     }
//! }
//! # Ok::<(), fragconv::Error>(())
//! ```

#[cfg(test)]
mod costs;
mod layers;
mod networks;
#[cfg(test)]
mod outliers;
mod problem;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use self::problem::Problem;
use crate::api::device::Device;
pub use crate::api::session::{Miss, Reference};
use crate::data::error::Result;
use crate::data::options::Engine;
use crate::plan::{Choices, Settings};

type Work = dyn Fn(&Device) -> Result<()>;

/// One thing to try. Its name and its errors hold nothing but facts about fragconv and the driver.
#[derive(derive_more::Debug)]
#[debug("Check({name})")]
pub struct Check {
    name: String,
    device: Device,
    work: Box<Work>,
}

impl Check {
    /// What it tries.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Tries it, without any cached program.
    ///
    /// # Errors
    /// If the driver fails, or gives another result than the CPU.
    pub fn run(&self) -> Result<()> {
        self.device.gl.ensure_sound()?;
        (self.work)(&self.device)
    }
}

/// All checks for what `device` offers. None has run yet.
///
/// # Errors
/// If memory runs out.
pub fn checks(device: &Device) -> Result<Vec<Check>> {
    let (caps, mut checks) = (&device.gl.caps, Vec::new());
    let mut add = |name, work| checks.push(Check { name, device: device.clone(), work });
    for &engine in Engine::ALL.iter().filter(|&&engine| engine != Engine::Cpu && device.supports(engine).is_ok()) {
        let settings = Settings::new(caps, engine);
        for kind in layers::KINDS {
            let problem = Rc::new(Problem::new(kind.graph(engine)?)?);
            for variant in layers::variants(&problem.graph, engine, caps) {
                let (problem, settings) = (problem.clone(), settings.clone());
                let how = if engine == Engine::Classic { String::new() } else { format!(" ({variant})") };
                let work = move |device: &Device| {
                    problem.solve(&device.gl, &settings, &Choices::by(&problem.graph, |_, _| variant), None).map(drop)
                };
                add(format!("{engine}: {}{how}", kind.name), Box::new(work) as Box<dyn Fn(&Device) -> Result<()>>);
            }
        }
        for (name, check) in networks::CHECKS {
            add(format!("{engine}: {name}"), Box::new(move |device| check(device, engine)));
        }
    }
    add("a user's shader, with feedback and reductions".into(), Box::new(networks::user_shader));
    Ok(checks)
}
