//! Stored tensors, in all the ways that ONNX spells them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use half::{bf16, f16};
use prost::bytes::Bytes;

use super::proto;
use crate::data::error::{Result, bail, ensure, error};
use crate::data::tensor::{ElementType, allocatable_count};
use crate::graph::{Constant, Value};

/// The element type that ONNX gives this number, if it is one that can be computed with.
pub fn element_type(code: i64) -> Result<ElementType> {
    Ok(match code {
        1 => ElementType::F32,
        2 => ElementType::U8,
        3 => ElementType::I8,
        4 => ElementType::U16,
        5 => ElementType::I16,
        6 => ElementType::I32,
        7 => ElementType::I64,
        9 => ElementType::Bool,
        10 => ElementType::F16,
        11 => ElementType::F64,
        12 => ElementType::U32,
        13 => ElementType::U64,
        16 => ElementType::BF16,
        8 => bail!(Unsupported, "tensors of strings are not supported"),
        _ => bail!(
            Unsupported,
            "the element type {code} is not supported; floats of 16 to 64 bits and integers of 8 to 64 are"
        ),
    })
}

/// The value whose little-endian bits are `bits`.
fn value_of(kind: ElementType, bits: u64) -> f64 {
    match kind {
        ElementType::F32 => f32::from_bits(bits as u32).into(),
        ElementType::F64 => f64::from_bits(bits),
        ElementType::F16 => f16::from_bits(bits as u16).into(),
        ElementType::BF16 => bf16::from_bits(bits as u16).into(),
        ElementType::I8 => (bits as i8).into(),
        ElementType::I16 => (bits as i16).into(),
        ElementType::I32 => (bits as i32).into(),
        ElementType::I64 => bits as i64 as f64,
        ElementType::Bool | ElementType::U8 | ElementType::U16 | ElementType::U32 | ElementType::U64 => bits as f64,
    }
}

/// External data may lie beside the model's `file`.
pub fn read(tensor: &proto::Tensor, file: Option<&Path>) -> Result<Value> {
    let kind = element_type(tensor.data_type.into())?;
    let shape: Result<Vec<usize>, _> = tensor.dims.iter().map(|&length| length.try_into()).collect();
    let shape =
        shape.map_err(|_| error!(Invalid, "the shape {:?} has a length that is negative or too large", tensor.dims))?;
    let count = allocatable_count(&shape)?;
    let raw =
        if tensor.data_location == 1 { external(tensor, file, count * kind.bytes())? } else { tensor.raw_data.clone() };

    let proto::Tensor { float_data, double_data, int32_data, int64_data, uint64_data, .. } = tensor;
    let listed = float_data.len() + double_data.len() + int32_data.len() + int64_data.len() + uint64_data.len();
    let bytes = raw.len() + listed * kind.bytes();
    ensure!(
        bytes == count * kind.bytes(),
        Invalid,
        "the shape {shape:?} calls for {count} values, but {} are stored",
        bytes / kind.bytes()
    );
    if kind == ElementType::F32 && !raw.is_empty() && raw.len() == bytes {
        // Nearly all weights come this way.
        let values = raw.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        return Ok(Value::from_floats(&shape, values));
    }
    let raw_bits =
        raw.chunks(kind.bytes()).map(|bytes| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
    let values = (raw_bits.chain(int32_data.iter().map(|&bits| bits as u64)).map(|bits| value_of(kind, bits)))
        .chain(float_data.iter().map(|&value| value.into()))
        .chain(double_data.iter().copied())
        .chain(int64_data.iter().map(|&value| value as f64))
        .chain(uint64_data.iter().map(|&value| value as f64));
    let values = match kind.is_integer() {
        true => Constant::Integers(Arc::new(values.collect())),
        false => Constant::Floats(Arc::new(values.map(|value| value as f32).collect())),
    };
    Ok(Value::constant(&shape, values).with_element(kind))
}

/// The file that `location` leads to, if it is the model's own. All links are resolved, so that none leads elsewhere.
fn own_file(model: &Path, location: &Path) -> std::io::Result<Option<PathBuf>> {
    let folder = model.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let path = folder.join(location).canonicalize()?;
    // A download cache keeps all files in one folder, and gives them their names by links.
    let is_linked_alike = model.is_symlink()
        && location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        && path.parent() == model.canonicalize()?.parent();
    Ok(((is_linked_alike || path.starts_with(folder.canonicalize()?)) && path.is_file()).then_some(path))
}

fn external(tensor: &proto::Tensor, model: Option<&Path>, length: usize) -> Result<Bytes> {
    let entry =
        |key: &str| tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
    let number = |key: &str| {
        entry(key)
            .map(|text| text.parse::<u64>().map_err(|_| error!(Invalid, "the {key} {text:?} is not a number")))
            .transpose()
    };
    let Some(location) = entry("location") else { bail!(Invalid, "its data is external, but no file is named") };
    let Some(model) = model else {
        bail!(Unsupported, "its data is in the file {location:?}, so the model must be loaded from a path")
    };
    let failed = |cause| error!(Io, "cannot read its data from {location:?}: {cause}");
    let Some(path) = own_file(model, location.as_ref()).map_err(failed)? else {
        bail!(Invalid, "its data must be a file inside the model's folder, and {location:?} is not")
    };

    let mut file = File::open(&path).map_err(failed)?;
    let offset = number("offset")?.unwrap_or(0);
    let available =
        file.metadata().map_err(failed)?.len().saturating_sub(offset).min(number("length")?.unwrap_or(u64::MAX));
    ensure!(available >= length as u64, Invalid, "it needs {length} bytes, but {location:?} has {available} for it");
    let mut bytes = crate::data::tensor::zeroed(length)?;
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).map_err(failed)?;
    Ok(bytes.into())
}
