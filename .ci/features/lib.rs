//! Only its manifest counts.
