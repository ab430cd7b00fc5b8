//! Runs one job at a time, and lets the page go on while it waits.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use fragconv::imaging::Pipeline;
use fragconv::{Device, Options, Session};
use wasm_bindgen::prelude::*;
use web_sys::WebGlTexture;

// `Page` in `lib/native.ts` describes these.
#[wasm_bindgen(js_namespace = page)]
extern "C" {
    fn suspend();
    fn enter();
    fn leave();
    fn is_aborted() -> bool;
    fn texture(name: u32) -> Option<WebGlTexture>;
    fn model_file(name: &str) -> Option<Vec<u8>>;
    fn progress(done: usize, total: usize);
    fn error(kind: &str, message: &str) -> JsValue;
    fn warn(message: &str);
    fn panicked(message: &str);
}

// The choices that both sessions and pipelines have.
#[wasm_bindgen]
extern "C" {
    pub type Choices;
    #[wasm_bindgen(method, getter)]
    fn engine(this: &Choices) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn precision(this: &Choices) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn optimize(this: &Choices) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn tile(this: &Choices) -> Option<usize>;
}

/// All that lasts from one job to the next. The page chooses the keys.
#[derive(Default)]
pub struct State {
    pub device: Option<Device>,
    pub sessions: BTreeMap<u32, Session>,
    pub pipeline: Option<Pipeline>,
    /// The last picture, which the page reads in place.
    pub pixels: Vec<u8>,
}

type Job = Box<dyn FnOnce(&mut State) -> fragconv::Result<JsValue>>;

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
    static JOB: Cell<Option<Job>> = Cell::default();
    static OUTCOME: Cell<Option<fragconv::Result<JsValue>>> = Cell::default();
}

static ABORTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub struct Page;

impl fragconv::Page for Page {
    fn wait_until(&self, is_ready: &dyn Fn() -> bool) {
        leave();
        suspend();
        while !is_ready() {
            suspend();
        }
        enter();
        ABORTED.store(is_aborted(), Ordering::Relaxed);
    }

    fn texture(&self, name: u32) -> Option<WebGlTexture> {
        texture(name)
    }
}

fn fetch_model(name: &str) -> Vec<u8> {
    let file = RefCell::new(None);
    fragconv::Page::wait_until(&Page, &|| model_file(name).map(|bytes| file.replace(Some(bytes))).is_some());
    file.take().expect("it has arrived")
}

impl log::Log for Page {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        warn(&record.args().to_string());
    }

    fn flush(&self) {}
}

impl State {
    pub fn device(&self) -> &Device {
        self.device.as_ref().expect("the first job opens the device")
    }
}

impl Choices {
    pub fn options(&self) -> fragconv::Result<Options> {
        fn parsed<T: std::str::FromStr + Default>(name: Option<String>) -> Result<T, T::Err> {
            name.map_or(Ok(T::default()), |name| name.parse())
        }
        let options = Options::new().interrupt(ABORTED.clone()).progress(progress).engine(parsed(self.engine())?);
        let options = options.precision(parsed(self.precision())?).optimize(parsed(self.optimize())?);
        Ok(self.tile().into_iter().fold(options, Options::tile))
    }
}

/// Leaves the job that [`work`] does next.
pub fn queue<T: Into<JsValue>>(job: impl FnOnce(&mut State) -> fragconv::Result<T> + 'static) {
    JOB.set(Some(Box::new(|state| job(state).map(T::into))));
}

pub fn from_json(value: &serde_json::Value) -> JsValue {
    js_sys::JSON::parse(&value.to_string()).expect("it is JSON")
}

/// Sets the instance up, and returns where Asyncify may put the call stack aside: two bounds, and the room between them.
#[wasm_bindgen]
pub fn start() -> usize {
    std::panic::set_hook(Box::new(|panic| panicked(&panic.to_string())));
    log::set_logger(&Page).expect("it is started once");
    fragconv::imaging::FETCH_MODEL.get_or_init(|| fetch_model);
    log::set_max_level(log::LevelFilter::Warn);
    let room = vec![0; 1 << 16].leak();
    let bounds = room[2..].as_mut_ptr_range();
    (room[0], room[1]) = (bounds.start.expose_provenance(), bounds.end.expose_provenance());
    room.as_mut_ptr().expose_provenance()
}

#[wasm_bindgen]
pub fn work() {
    ABORTED.store(false, Ordering::Relaxed);
    enter();
    OUTCOME.set(JOB.take().map(|job| STATE.with_borrow_mut(job)));
    leave();
}

#[wasm_bindgen]
pub fn outcome() -> Result<JsValue, JsValue> {
    let outcome = OUTCOME.take().expect("a job has been done");
    outcome.map_err(|cause| error(&format!("{:?}", cause.kind()), &cause.to_string()))
}
