//! The driver's messages, in which Mesa's compilers give their figures for each shader.

use std::ffi::c_void;

use glow::HasContext;
use parking_lot::Mutex;

use super::Gl;
use super::extras::{Loader, function};

/// More are dropped until someone takes them.
const MAX_MESSAGES: usize = 256;

type Callback = unsafe extern "system" fn(u32, u32, u32, u32, i32, *const u8, *const c_void);

/// What the driver's callback has been told, on any thread. Mesa's own log would keep only ten messages.
pub struct MessageLog(Box<Mutex<Vec<String>>>);

impl MessageLog {
    /// glow's wrapper would take the callback off whichever context is current when it is dropped, perhaps a host's.
    ///
    /// # Safety
    /// The context must be current and have debug output, and `loader` must give its functions. The log must outlive it.
    pub unsafe fn open(gl: &glow::Context, loader: &mut Loader) -> Option<Self> {
        let suffix = if gl.version().is_embedded && gl.version().minor < 2 { "KHR" } else { "" };
        let set: unsafe extern "system" fn(Callback, *const c_void) =
            unsafe { function(loader, "glDebugMessageCallback", suffix) }?;
        let log = Self(Box::default());
        unsafe {
            set(hear, std::ptr::from_ref(&*log.0).cast());
            gl.enable(glow::DEBUG_OUTPUT);
        }
        Some(log)
    }
}

unsafe extern "system" fn hear(_: u32, _: u32, _: u32, _: u32, _: i32, text: *const u8, log: *const c_void) {
    let (text, mut log) =
        unsafe { (std::ffi::CStr::from_ptr(text.cast()), (*log.cast::<Mutex<Vec<String>>>()).lock()) };
    if log.len() < MAX_MESSAGES {
        log.push(text.to_string_lossy().trim_end().to_owned());
    }
}

impl Gl {
    /// Takes the messages that have come since the last call.
    pub fn messages(&self) -> Vec<String> {
        self.platform.message_log.as_ref().map(|log| std::mem::take(&mut *log.0.lock())).unwrap_or_default()
    }

    /// Does `work`, and returns what the driver said meanwhile. Mesa's compilers tell of spills only if they are made
    /// to wait. Other drivers never do, so they keep their threads.
    pub fn listening<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<String>) {
        if self.platform.message_log.is_none() {
            return (work(), Vec::new());
        }
        self.messages();
        if self.version.contains("Mesa") {
            unsafe { self.raw.enable(glow::DEBUG_OUTPUT_SYNCHRONOUS) };
        }
        let result = work();
        unsafe { self.raw.disable(glow::DEBUG_OUTPUT_SYNCHRONOUS) };
        (result, self.messages())
    }
}

/// Whether a compiler says that it has run out of registers: most as `3:5 spills:fills`, Adreno's as `3 stp`, nouveau's
/// as `local: 16` and AMD's as `Spilled VGPRs: 3`.
pub fn tells_of_spills(message: &str) -> bool {
    let count = |figure: &str| {
        let before =
            || figure.split([':', ' ']).next().filter(|_| figure.contains(" spills") || figure.ends_with(" stp"));
        let after =
            figure.strip_prefix("local: ").or_else(|| figure.split_once("Spilled VGPRs: ")?.1.split(' ').next());
        after.or_else(before)?.parse::<u32>().ok()
    };
    message.split(", ").filter_map(count).any(|count| count > 0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_compilers_spills_are_heard() {
        for line in [
            "FS SIMD8 shader: 900 inst, 1 loops, 7000 cycles, N:9 spills:fills, 60 sends, scheduled with mode lifo",
            "type: 4, local: N, shared: 0, gpr: 63, inst: 900, bytes: 7200",
            "MESA_SHADER_FRAGMENT shader: 900 inst, 2 threads, 1 loops, 80 uniforms, 60 max-temps, N:9 spills:fills",
            "FRAG shader: 900 inst, 26 nops, 48 full, 28 constlen, N stp, 9 ldp, 60 sstall",
            "Shader Stats: SGPRS: 104 VGPRS: 256 Max Waves: 1 Spilled SGPRs: 2 Spilled VGPRs: N PrivMem VGPRs: 0 (PS, W64)",
        ] {
            assert_eq!(
                ["0", "12"].map(|count| super::tells_of_spills(&line.replace(" N", &format!(" {count}")))),
                [false, true],
                "{line}"
            );
        }
    }
}
