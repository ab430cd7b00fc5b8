//! NumPy's `.npy` files.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use fragconv::Tensor;
use npyz::{DType, NpyFile, Order, TypeChar, WriterBuilder};

use super::output::write_whole;

/// What every `.npy` file starts with.
pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Reads floats, integers or booleans, in either byte order and either axis order.
pub fn load(path: &Path) -> Result<Tensor> {
    std::fs::read(path).map_err(Into::into).and_then(|bytes| decode(&bytes)).with_context(|| path.display().to_string())
}

pub fn decode(bytes: &[u8]) -> Result<Tensor> {
    ensure!(!bytes.starts_with(b"PK"), "this is an .npz archive; save one array with numpy.save");
    let mut rest = bytes;
    let header =
        npyz::NpyHeader::from_reader(&mut rest).context("this is not a NumPy .npy file, or its header is damaged")?;
    let DType::Plain(kind) = header.dtype() else { bail!("arrays of records are not supported") };
    let shape: Vec<_> = header.shape().iter().map(|&length| usize::try_from(length).unwrap_or(usize::MAX)).collect();
    let needed = shape.iter().fold(kind.size_field(), |bytes, &length| bytes.saturating_mul(length as u64));
    ensure!(
        needed <= rest.len() as u64,
        "the file is cut off: the shape {shape:?} needs {needed} bytes, and there are {}",
        rest.len()
    );

    let fortran = header.order() == Order::Fortran;
    let file = NpyFile::with_header(header, rest);
    macro_rules! read {
        ($kind:ty, $convert:expr) => {
            file.data::<$kind>()?.map(|value| value.map($convert)).collect::<Result<Vec<f32>, _>>()?
        };
        ($kind:ty) => {
            read!($kind, |value| value as f32)
        };
    }
    let values = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 2) => read!(npyz::half::f16, f32::from),
        (TypeChar::Float, 4) => file.into_vec()?,
        (TypeChar::Float, 8) => read!(f64),
        (TypeChar::Bool, 1) => read!(bool, f32::from),
        (TypeChar::Int, 1) => read!(i8),
        (TypeChar::Int, 2) => read!(i16),
        (TypeChar::Int, 4) => read!(i32),
        (TypeChar::Int, 8) => read!(i64),
        (TypeChar::Uint, 1) => read!(u8),
        (TypeChar::Uint, 2) => read!(u16),
        (TypeChar::Uint, 4) => read!(u32),
        (TypeChar::Uint, 8) => read!(u64),
        _ => bail!("values of type {kind} are not supported; floats, integers and booleans are"),
    };
    let values = if fortran { row_major(&values, &shape) } else { values };
    Ok(Tensor::new(shape, values)?)
}

/// Reorders values whose first axis varies fastest.
fn row_major(values: &[f32], shape: &[usize]) -> Vec<f32> {
    let source = |index: usize| {
        shape
            .iter()
            .rev()
            .fold((0, index), |(source, rest), &length| (source * length + rest % length, rest / length))
            .0
    };
    (0..values.len()).map(|index| values[source(index)]).collect()
}

/// Writes float32.
pub fn save(path: &Path, tensor: &Tensor) -> Result<()> {
    write_whole(path, |file| encode(file, tensor))
}

pub fn encode(file: impl Write, tensor: &Tensor) -> Result<()> {
    let shape: Vec<_> = tensor.shape().iter().map(|&length| length as u64).collect();
    let mut writer = npyz::WriteOptions::<f32>::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    writer.extend(tensor.data().iter().copied())?;
    Ok(writer.finish()?)
}
