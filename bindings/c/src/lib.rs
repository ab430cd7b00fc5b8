//! fragconv for C. `include/fragconv.h` is made from this crate, and says once what every function asks of pointers.

#![allow(clippy::missing_safety_doc)]

mod device;
mod model;
mod pointers;
mod session;
mod status;
