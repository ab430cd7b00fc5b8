//! NumPy's `.npy` files.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use fragconv::{ElementType, Tensor};
use npyz::{DType, NpyFile, Order, TypeChar, WriterBuilder};

use super::output::write_whole;

/// What every `.npy` file starts with.
pub const MAGIC: &[u8] = b"\x93NUMPY";

/// What becomes of an integer that no `f32` holds.
#[derive(Clone, Copy, PartialEq)]
pub enum LargeIntegers {
    Rounded,
    Refused,
}

/// Reads floats, integers or booleans, in either byte order and either axis order.
pub fn load(path: &Path) -> Result<Tensor> {
    let load = || {
        let file = File::open(path)?;
        let size = Some(file.metadata()?).filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        read(&mut BufReader::new(file), size, LargeIntegers::Rounded)
    };
    load().with_context(|| path.display().to_string())
}

pub fn decode(mut bytes: &[u8]) -> Result<Tensor> {
    let size = bytes.len() as u64;
    read(&mut bytes, Some(size), LargeIntegers::Rounded)
}

/// Reads one array and no more. `size` is how many bytes the source has, if that is known.
pub fn read(source: &mut impl BufRead, size: Option<u64>, large: LargeIntegers) -> Result<Tensor> {
    ensure!(!source.fill_buf()?.starts_with(b"PK"), "this is an .npz archive; save one array with numpy.save");
    let mut source = source.take(size.unwrap_or(u64::MAX));
    let header =
        npyz::NpyHeader::from_reader(&mut source).context("this is not a NumPy .npy file, or its header is damaged")?;
    let DType::Plain(kind) = header.dtype() else { bail!("arrays of records are not supported") };
    let shape: Vec<_> = header.shape().iter().map(|&length| usize::try_from(length).unwrap_or(usize::MAX)).collect();
    let needed = shape.iter().fold(kind.size_field(), |bytes, &length| bytes.saturating_mul(length as u64));
    let check_length = |present: u64| {
        ensure!(
            needed <= present,
            "the file is cut off: the shape {shape:?} needs {needed} bytes, and there are {present}"
        );
        Ok(())
    };
    check_length(source.limit())?;
    Tensor::count_of(&shape)?;
    ensure!(kind.size_field() <= 8, "values of type {kind} are not supported; floats, integers and booleans are");
    let mut bytes = Vec::new();
    source.take(needed).read_to_end(&mut bytes)?;
    check_length(bytes.len() as u64)?;

    let fortran = header.order() == Order::Fortran;
    let file = NpyFile::with_header(header, &bytes[..]);
    let mut rounded = None;
    let mut whole = |value: i128| {
        // The ends of 32 and 64 bits only ever mean "to the end".
        let is_end = value.abs() == i32::MAX.into() || value.abs() >= i128::from(i64::MAX) - 1;
        rounded = rounded.or((value as f32 as i128 != value && !is_end).then_some(value));
        value as f32
    };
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
        (TypeChar::Int, 4) => read!(i32, |value| whole(value.into())),
        (TypeChar::Int, 8) => read!(i64, |value| whole(value.into())),
        (TypeChar::Uint, 1) => read!(u8),
        (TypeChar::Uint, 2) => read!(u16),
        (TypeChar::Uint, 4) => read!(u32, |value| whole(value.into())),
        (TypeChar::Uint, 8) => read!(u64, |value| whole(value.into())),
        _ => bail!("values of type {kind} are not supported; floats, integers and booleans are"),
    };
    if let (Some(value), LargeIntegers::Refused) = (rounded, large) {
        bail!("it holds {value}, but integers are exact only up to {}", 1 << f32::MANTISSA_DIGITS);
    }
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
    encode_as(file, tensor, ElementType::F32)
}

/// NumPy has no bfloat16, so that is written as float32.
pub fn encode_as(file: impl Write, tensor: &Tensor, element: ElementType) -> Result<()> {
    let shape: Vec<_> = tensor.shape().iter().map(|&length| length as u64).collect();
    macro_rules! write_all {
        ($kind:ty, $convert:expr) => {{
            let mut writer =
                npyz::WriteOptions::<$kind>::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
            writer.extend(tensor.data().iter().copied().map($convert))?;
            Ok(writer.finish()?)
        }};
        ($kind:ty) => {{
            if let Some(value) = tensor.data().iter().find(|&&value| value as $kind as f32 != value) {
                bail!("the output holds {value}, which its declared type {} cannot", stringify!($kind));
            }
            write_all!($kind, |value| value as $kind)
        }};
    }
    match element {
        ElementType::F16 => write_all!(npyz::half::f16, npyz::half::f16::from_f32),
        ElementType::F64 => write_all!(f64, f64::from),
        ElementType::Bool => write_all!(bool, |value| value != 0.0),
        ElementType::I8 => write_all!(i8),
        ElementType::I16 => write_all!(i16),
        ElementType::I32 => write_all!(i32),
        ElementType::I64 => write_all!(i64),
        ElementType::U8 => write_all!(u8),
        ElementType::U16 => write_all!(u16),
        ElementType::U32 => write_all!(u32),
        ElementType::U64 => write_all!(u64),
        _ => write_all!(f32, std::convert::identity),
    }
}
