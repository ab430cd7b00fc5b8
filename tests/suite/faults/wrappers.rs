//! Wrappers around some of GL's functions, which fail on demand.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::time::Duration;

use fragconv::{Device, DeviceOptions};
use glutin::api::egl;
use glutin::config::{ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::context::{ContextApi, ContextAttributesBuilder};
use glutin::prelude::*;

pub const DELAY: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// The draw or dispatch after this many does nothing.
    Drop(usize),
    /// The draw or dispatch after this many loses the context.
    Lose(usize),
    /// The passes after this many get wrong uniforms, and so read their input one row too far down.
    Misplace(usize),
    /// Array textures of more texels than this cannot be allocated.
    Memory(i32),
    /// Draws take a twentieth of a second, except those that have their weights in a uniform block.
    SlowTextures,
    /// The same, and uniform blocks hold zeros.
    SlowTexturesAndEmptyBlocks,
    /// This draw takes a twentieth of a second.
    Stall(usize),
    /// The GPU is reset after this many draws, which only `glGetGraphicsResetStatus` tells, and only once.
    Reset(usize),
    Framebuffer,
    Compile,
    /// Shaders with several targets are refused; or they are accepted, and draw nothing.
    RefuseLarge,
    BlankLarge,
}

/// What a driver is like from the start, and all along.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flaw {
    NoBlending,
    BooleanCounts,
    NoCounts,
    /// Draws after this many do nothing.
    StopsDrawing(usize),
    /// Array textures of 32-bit floats hold 16.
    HalfArrays,
    /// Every texture of 32-bit floats holds 16.
    HalfTextures,
    BlankRectangles,
    TwoTargets,
    /// Array textures have lost the last column of all that is uploaded, which no trial looks for.
    ShortUploads,
    /// In element-wise steps, quotients and roots are off by so many units in the last place, as GLSL allows.
    RoughDivision(i8),
}

thread_local! {
    static FAULT: Cell<Fault> = const { Cell::new(Fault::None) };
    /// The draws and dispatches since the fault was set.
    pub static PASSES: Cell<usize> = const { Cell::new(0) };
    /// What `glGetError` gives next, and how many allocations were refused.
    static ERROR: Cell<u32> = const { Cell::new(0) };
    pub static REFUSALS: Cell<usize> = const { Cell::new(0) };
    /// A uniform block was bound since the last draw.
    static HAS_BLOCK: Cell<bool> = const { Cell::new(false) };
    pub static FLAWS: RefCell<Vec<Flaw>> = RefCell::default();
    static REAL: RefCell<HashMap<String, *const c_void>> = RefCell::default();
}

pub fn inject(fault: Fault) {
    FAULT.set(fault);
    PASSES.set(0);
}

/// Counts a pass, and says whether it runs.
fn pass_runs() -> bool {
    let index = PASSES.replace(PASSES.get() + 1);
    let stopped = FLAWS
        .with_borrow(|flaws| flaws.iter().any(|&flaw| matches!(flaw, Flaw::StopsDrawing(after) if index >= after)));
    FAULT.get() != Fault::Drop(index) && !is_lost() && !stopped
}

fn has(flaw: Flaw) -> bool {
    FLAWS.with_borrow(|flaws| flaws.contains(&flaw))
}

fn halved(format: u32, halves: bool) -> u32 {
    match format {
        glow::R32F if halves => glow::R16F,
        glow::RGBA32F if halves => glow::RGBA16F,
        other => other,
    }
}

fn roughened(text: &str) -> Option<CString> {
    let &[Flaw::RoughDivision(units)] = &FLAWS.with_borrow(Vec::clone)[..] else { return None };
    let factor = 1.0 + f32::from(units) * f32::EPSILON;
    let text = text.replace(" / ", &format!(" * {factor} / ")).replace("sqrt(", &format!("{factor} * sqrt("));
    text.contains("An element-wise operator").then(|| CString::new(text).unwrap())
}

fn is_lost() -> bool {
    matches!(FAULT.get(), Fault::Lose(after) if PASSES.get() > after)
}

/// Defines `wrapper`, which finds the stand-in for a function. In each body, the name means the driver's function.
macro_rules! wrappers {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)? $body:block)*) => {
        #[allow(non_snake_case)]
        fn wrapper(name: &str) -> Option<*const c_void> {
            $(if name == stringify!($name) {
                extern "system" fn stand_in($($argument: $kind),*) $(-> $result)? {
                    let real = REAL.with_borrow(|real| real[stringify!($name)]);
                    let $name = unsafe {
                        std::mem::transmute::<*const c_void, extern "system" fn($($kind),*) $(-> $result)?>(real)
                    };
                    $body
                }
                return Some(stand_in as *const c_void);
            })*
            None
        }
    };
}

wrappers! {
    fn glDrawArrays(mode: u32, first: i32, count: i32) {
        let slow = !HAS_BLOCK.take() && matches!(FAULT.get(), Fault::SlowTextures | Fault::SlowTexturesAndEmptyBlocks);
        if slow || FAULT.get() == Fault::Stall(PASSES.get()) {
            std::thread::sleep(DELAY);
        }
        if pass_runs() {
            glDrawArrays(mode, first, count);
        }
    }
    fn glBindBufferRange(target: u32, index: u32, buffer: u32, offset: isize, size: isize) {
        HAS_BLOCK.set(target == glow::UNIFORM_BUFFER);
        glBindBufferRange(target, index, buffer, offset, size);
    }
    fn glBufferData(target: u32, size: isize, data: *const u8, usage: u32) {
        let (zeros, empty) = (vec![0; size as usize], FAULT.get() == Fault::SlowTexturesAndEmptyBlocks);
        glBufferData(target, size, if empty && target == glow::UNIFORM_BUFFER { zeros.as_ptr() } else { data }, usage);
    }
    fn glDispatchCompute(x: u32, y: u32, z: u32) {
        if pass_runs() {
            glDispatchCompute(x, y, z);
        }
    }
    fn glUniform2iv(location: i32, count: i32, values: *const [i32; 2]) {
        let [x, y] = unsafe { *values };
        let moved = matches!(FAULT.get(), Fault::Misplace(after) if PASSES.get() >= after);
        glUniform2iv(location, count, if moved { &[x, y + 1] } else { values });
    }
    fn glGetError() -> u32 {
        match ERROR.take() {
            _ if is_lost() => glow::CONTEXT_LOST,
            glow::NO_ERROR => glGetError(),
            error => error,
        }
    }
    fn glTexStorage3D(target: u32, levels: i32, format: u32, width: i32, height: i32, layers: i32) {
        if matches!(FAULT.get(), Fault::Memory(most) if width * height * layers > most) {
            ERROR.set(glow::OUT_OF_MEMORY);
            REFUSALS.set(REFUSALS.get() + 1);
        } else {
            glTexStorage3D(target, levels, halved(format, has(Flaw::HalfArrays)), width, height, layers);
        }
    }
    fn glTexImage2D(target: u32, level: i32, format: u32, width: i32, height: i32, border: i32, lanes: u32, kind: u32, data: *const u8) {
        glTexImage2D(target, level, halved(format, has(Flaw::HalfTextures)), width, height, border, lanes, kind, data);
    }
    fn glTexSubImage2D(target: u32, level: i32, x: i32, y: i32, width: i32, height: i32, lanes: u32, kind: u32, data: *const u8) {
        if !(target == glow::TEXTURE_RECTANGLE && has(Flaw::BlankRectangles)) {
            glTexSubImage2D(target, level, x, y, width, height, lanes, kind, data);
        }
    }
    fn glTexSubImage3D(target: u32, level: i32, x: i32, y: i32, z: i32, width: i32, height: i32, depth: i32, lanes: u32, kind: u32, data: *const u8) {
        glTexSubImage3D(target, level, x, y, z, width - i32::from(has(Flaw::ShortUploads)), height, depth, lanes, kind, data);
    }
    fn glEnable(what: u32) {
        if !(what == glow::BLEND && has(Flaw::NoBlending)) {
            glEnable(what);
        }
    }
    fn glDrawBuffers(count: i32, buffers: *const u32) {
        glDrawBuffers(if has(Flaw::TwoTargets) { count.min(2) } else { count }, buffers);
    }
    fn glGetQueryObjectuiv(query: u32, what: u32, count: &mut u32) {
        glGetQueryObjectuiv(query, what, count);
        *count = if has(Flaw::NoCounts) { 0 } else if has(Flaw::BooleanCounts) { (*count).min(1) } else { *count };
    }
    fn glGetGraphicsResetStatus() -> u32 {
        if matches!(FAULT.get(), Fault::Reset(after) if PASSES.get() > after) {
            FAULT.set(Fault::None);
            return glow::UNKNOWN_CONTEXT_RESET;
        }
        glGetGraphicsResetStatus()
    }
    fn glCheckFramebufferStatus(target: u32) -> u32 {
        if FAULT.get() == Fault::Framebuffer { glow::FRAMEBUFFER_UNSUPPORTED } else { glCheckFramebufferStatus(target) }
    }
    fn glShaderSource(shader: u32, count: i32, texts: *const *const c_char, lengths: *const i32) {
        let text = unsafe { std::slice::from_raw_parts((*texts).cast(), *lengths as usize) };
        let large = str::from_utf8(text).unwrap().contains("STORE(2,");
        if let Some(rough) = roughened(str::from_utf8(text).unwrap()) {
            return glShaderSource(shader, 1, &rough.as_ptr(), std::ptr::null());
        }
        match FAULT.get() {
            Fault::BlankLarge if large => glShaderSource(shader, 1, &c"#version 430\nvoid main() { discard; }".as_ptr(), std::ptr::null()),
            fault if fault == Fault::Compile || (large && fault == Fault::RefuseLarge) => glShaderSource(shader, 1, &c"no such shader".as_ptr(), std::ptr::null()),
            _ => glShaderSource(shader, count, texts, lengths),
        }
    }
}

/// Runs `test` with a device in a context whose functions are wrapped.
pub fn with_device(test: impl FnOnce(&Device)) {
    with_flaws(&[], test);
}

pub fn with_flaws(flaws: &[Flaw], test: impl FnOnce(&Device)) {
    FLAWS.set(flaws.to_vec());
    inject(Fault::None);
    let device = egl::device::Device::query_devices().unwrap().next().expect("there is no EGL device");
    let display = unsafe { egl::display::Display::with_device(&device, None) }.unwrap();
    let template = ConfigTemplateBuilder::new().with_surface_type(ConfigSurfaceTypes::empty()).build();
    let config = unsafe { display.find_configs(template) }.unwrap().next().unwrap();
    let attributes = ContextAttributesBuilder::new().with_context_api(ContextApi::OpenGl(None)).build(None);
    let _context = unsafe { display.create_context(&config, &attributes) }.unwrap().make_current_surfaceless().unwrap();
    let load = |name: &CStr| {
        let (name, real) = (name.to_str().unwrap(), display.get_proc_address(name));
        REAL.with_borrow_mut(|known| known.insert(name.to_owned(), real));
        wrapper(name).unwrap_or(real)
    };
    test(&unsafe { Device::from_loader(load, &DeviceOptions::new()) }.unwrap());
}
