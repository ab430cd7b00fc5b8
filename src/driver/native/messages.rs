//! The driver's log of messages, in which Mesa's compilers give their figures for each shader.

use glow::HasContext;

use super::Gl;
use super::extras::{Loader, function};

/// `glGetDebugMessageLog`. glow's wrapper keeps the texts to itself.
pub struct MessageLog(
    unsafe extern "system" fn(u32, i32, *mut u32, *mut u32, *mut u32, *mut u32, *mut i32, *mut u8) -> u32,
);

impl MessageLog {
    /// # Safety
    /// The context must be current and have debug output, and `loader` must give its functions.
    pub unsafe fn open(gl: &glow::Context, loader: &mut Loader) -> Option<Self> {
        let suffix = if gl.version().is_embedded && gl.version().minor < 2 { "KHR" } else { "" };
        unsafe { gl.enable(glow::DEBUG_OUTPUT) };
        unsafe { function(loader, "glGetDebugMessageLog", suffix) }.map(Self)
    }
}

impl Gl {
    /// Takes the messages that have come since the last call.
    pub fn messages(&self) -> Vec<String> {
        let Some(MessageLog(get)) = self.platform.message_log else { return Vec::new() };
        let (mut text, none) = ([0; 4096], std::ptr::null_mut());
        let next = || {
            let mut length = 0;
            let count = unsafe { get(1, text.len() as i32, none, none, none, none, &mut length, text.as_mut_ptr()) };
            let bytes = text.get(..length as usize).filter(|_| count == 1)?;
            Some(String::from_utf8_lossy(bytes).trim_end_matches(['\0', '\n', ' ']).to_owned())
        };
        std::iter::from_fn(next).take(64).collect()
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

/// Whether a compiler says that it has run out of registers: most as `3:5 spills:fills`, nouveau's as `local: 16`.
pub fn tells_of_spills(message: &str) -> bool {
    let count = |figure: &str| {
        let spills = || figure.split(':').next().filter(|_| figure.contains(" spills"));
        figure.strip_prefix("local: ").or_else(spills)?.parse::<u32>().ok()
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
        ] {
            assert_eq!(
                ["0", "12"].map(|count| super::tells_of_spills(
                    &line.replace("N:", &format!("{count}:")).replace("N,", &format!("{count},"))
                )),
                [false, true],
                "{line}"
            );
        }
    }
}
