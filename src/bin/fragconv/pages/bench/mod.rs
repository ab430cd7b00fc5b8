//! The report of `bench`, for a terminal, as JSON and as a page.

mod charts;
pub mod compare;
pub mod html;
pub mod json;
pub mod results;
pub mod stats;
mod tables;
pub mod terminal;
mod verdict;
