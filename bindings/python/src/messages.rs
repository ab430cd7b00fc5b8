//! Errors as exceptions, and the log as `logging`.

use std::sync::{Mutex, PoisonError};

use fragconv::Remedy;
use log::{Level, Log, Metadata, Record};
use pyo3::prelude::*;

/// An instance of the class in `fragconv.errors` that has this name, or else of their base.
pub fn exception(class: &str, message: &str) -> PyErr {
    Python::attach(|py| {
        let class =
            py.import("fragconv.errors").and_then(|errors| errors.getattr(class).or_else(|_| errors.getattr("Error")));
        class.and_then(|class| class.call1((message,))).map_or_else(|error| error, PyErr::from_value)
    })
}

/// The result of some work, which may have panicked.
pub fn raised<T>(outcome: std::thread::Result<fragconv::Result<T>>) -> PyResult<T> {
    let result = outcome.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        exception("Error", &format!("this is a fault in fragconv: {}", text.unwrap_or("it panicked")))
    })?;
    result.map_err(|error| {
        let advice = match error.remedy() {
            Some(Remedy::InputRange) => ". Say which with range=(black, white)",
            Some(Remedy::OutputRange) => ". Give output_range=(black, white), and perhaps range",
            Some(Remedy::CpuEngine) => ". Try engine=\"cpu\"",
            Some(Remedy::FurtherInputs) => ". Give each with inputs={name: value}",
            Some(Remedy::BuiltInModel) => ". Add \"built-in\" to the list of models",
            _ => "",
        };
        exception(&format!("{:?}Error", error.kind()), &format!("{error}{advice}"))
    })
}

/// Holds records until a thread that has the GIL takes them. A worker that asked for the GIL could deadlock with a
/// thread that is dropping it.
pub struct Queue(Mutex<Vec<(Level, String)>>);

pub static LOG: Queue = Queue(Mutex::new(Vec::new()));

impl Log for Queue {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("fragconv")
    }

    fn log(&self, record: &Record) {
        let entry = self.enabled(record.metadata()).then(|| (record.level(), record.args().to_string()));
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(entry);
    }

    fn flush(&self) {}
}

pub fn flush_log(py: Python) -> PyResult<()> {
    let records = std::mem::take(&mut *LOG.0.lock().unwrap_or_else(PoisonError::into_inner));
    records.into_iter().try_for_each(|(level, text)| {
        // From 40 for an error down to 10 for debugging.
        let number = 50 - 10 * level as u8;
        py.import("logging")?.call_method1("getLogger", ("fragconv",))?.call_method1("log", (number, text)).map(drop)
    })
}
