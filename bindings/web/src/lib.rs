//! The library for `lib/`, which makes an instance of this module for each WebGL context.
//!
//! A function that may wait for the GPU only leaves a job, since the call that [does it](job::work) is broken off and
//! taken up again, and so can have neither arguments nor a result.

#![cfg(target_family = "wasm")]

mod device;
mod job;
mod pipeline;
mod session;
