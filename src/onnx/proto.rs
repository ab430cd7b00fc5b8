//! The parts of ONNX's protobuf messages that are read, with the field numbers of `onnx.proto`.

use prost::Message;
use prost::bytes::Bytes;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use crate::data::error::{Result, ensure, error};

/// How many nodes, attributes, names and tensors a file may have in all. Real models have a few thousand.
const MAX_RECORDS: usize = 500_000;
/// How deep subgraphs and calls of functions may lie within each other.
pub const MAX_DEPTH: usize = 24;

#[derive(Clone, PartialEq, Message)]
pub struct Model {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<Opset>,
    #[prost(message, repeated, tag = "25")]
    pub functions: Vec<Function>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Function {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "4")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub output: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    pub node: Vec<Node>,
    #[prost(message, repeated, tag = "9")]
    pub opset_import: Vec<Opset>,
    #[prost(string, tag = "10")]
    pub domain: String,
    /// The attributes that have a default.
    #[prost(message, repeated, tag = "11")]
    pub attribute_proto: Vec<Attribute>,
    #[prost(string, tag = "13")]
    pub overload: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Opset {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "13")]
    pub value_info: Vec<ValueInfo>,
    #[prost(bytes = "bytes", repeated, tag = "15")]
    pub sparse_initializer: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub output: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
    #[prost(string, tag = "8")]
    pub overload: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, tag = "2")]
    pub f: f32,
    #[prost(int64, tag = "3")]
    pub i: i64,
    #[prost(bytes = "bytes", tag = "4")]
    pub s: Bytes,
    #[prost(message, optional, boxed, tag = "5")]
    pub t: Option<Box<Tensor>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub g: Option<Box<Graph>>,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    #[prost(bytes = "bytes", repeated, tag = "9")]
    pub strings: Vec<Bytes>,
    #[prost(int32, tag = "20")]
    pub r#type: i32,
    /// In a function: the caller's attribute that this one stands for.
    #[prost(string, tag = "21")]
    pub ref_attr_name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(float, repeated, tag = "4")]
    pub float_data: Vec<f32>,
    #[prost(int32, repeated, tag = "5")]
    pub int32_data: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    pub int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "9")]
    pub raw_data: Bytes,
    #[prost(double, repeated, tag = "10")]
    pub double_data: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    pub uint64_data: Vec<u64>,
    #[prost(message, repeated, tag = "13")]
    pub external_data: Vec<Entry>,
    #[prost(int32, tag = "14")]
    pub data_location: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub r#type: Option<Type>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Type {
    #[prost(message, optional, tag = "1")]
    pub tensor_type: Option<TensorType>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorType {
    #[prost(int32, tag = "1")]
    pub elem_type: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub dim: Vec<Dimension>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub dim_value: Option<i64>,
}

pub fn decode(bytes: Bytes) -> Result<Model> {
    ensure!(
        !bytes.starts_with(b"version https://git-lfs"),
        Invalid,
        "this is a Git LFS pointer, not the model itself. Fetch the model with `git lfs pull`"
    );
    let mut tally = Tally::default();
    let counted = count_records(&bytes, Record::Model, 0, &mut tally);
    ensure!(tally.depth <= MAX_DEPTH, TooLarge, "subgraphs are nested past the limit of {MAX_DEPTH} levels");
    ensure!(tally.records <= MAX_RECORDS, TooLarge, "the file has more than {MAX_RECORDS} nodes, attributes and names");
    counted
        .and_then(|()| Model::decode(bytes))
        .map_err(|cause| error!(Invalid, "this is not an ONNX model, or it is cut off or damaged ({cause})"))
}

#[derive(Default)]
struct Tally {
    records: usize,
    depth: usize,
}

#[derive(Clone, Copy)]
enum Record {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Tensor,
    /// A value's name and type, or a message this many levels inside it.
    ValueInfo(u8),
}

/// An empty record is two bytes in the file and a hundred times that once decoded, so they are counted first.
fn count_records(mut bytes: &[u8], record: Record, depth: usize, tally: &mut Tally) -> Result<(), prost::DecodeError> {
    tally.depth = tally.depth.max(depth);
    while !bytes.is_empty() && tally.records <= MAX_RECORDS && tally.depth <= MAX_DEPTH {
        let (tag, wire_type) = decode_key(&mut bytes)?;
        let mut field = bytes;
        skip_field(wire_type, tag, &mut bytes, DecodeContext::default())?;
        if wire_type != WireType::LengthDelimited {
            continue;
        }
        tally.records += 1;
        let length = decode_varint(&mut field)? as usize;
        let inner = match (record, tag) {
            (Record::Model, 7) | (Record::Attribute, 6) => Record::Graph,
            (Record::Model, 25) => Record::Function,
            (Record::Graph, 1) | (Record::Function, 7) => Record::Node,
            (Record::Node, 5) | (Record::Function, 11) => Record::Attribute,
            (Record::Graph | Record::Attribute, 5) => Record::Tensor,
            (Record::Graph, 11..=13) => Record::ValueInfo(0),
            (Record::ValueInfo(depth @ (0 | 2)), 2) | (Record::ValueInfo(depth @ 1), 1) => Record::ValueInfo(depth + 1),
            _ => continue,
        };
        count_records(
            &field[..length],
            inner,
            depth + usize::from(matches!((record, tag), (Record::Attribute, 6))),
            tally,
        )?;
    }
    Ok(())
}
