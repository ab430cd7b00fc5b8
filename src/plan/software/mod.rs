//! What is done differently where shaders run on a CPU. A reader of the GPU's path can skip this folder, and
//! `shaders/software/`.
//!
//! Fetches bound nearly every layer there: each costs about 40 cycles, and eight targets leave few multiply-adds for it.
//! On llvmpipe, tensors are therefore read with `imageLoad`, which it writes out in place where `texelFetch` is a long
//! call, and two fragments share their fetches by split-K in a matrix product. Each of these measures, and each
//! shape in `planes`, gains at least 5% on some whole network.

mod flat_inputs;
mod planes;
mod variants;

pub use self::flat_inputs::PerDraw;
pub use self::planes::{BAND_CELLS, plane_shape, thrifty_width};
pub use self::variants::{candidates, deep_stages, for_slight_work, plain, splits_product};
