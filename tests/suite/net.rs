//! Writes ONNX models, and seeded numbers to fill them with. The field numbers are those of `onnx.proto`.

use fragconv::{Model, Tensor};
use prost::encoding::{bytes, float, int64};

pub struct Random(pub u64);

impl Random {
    /// A number from `least` to `most`, inclusive.
    pub fn within(&mut self, least: usize, most: usize) -> usize {
        self.0 = xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes());
        least + (self.0 % (most - least + 1) as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.within(0, choices.len() - 1)]
    }

    pub fn list(&mut self, count: usize, least: usize, most: usize) -> Vec<i64> {
        (0..count).map(|_| self.within(least, most) as i64).collect()
    }

    /// Values from -1 to 1.
    pub fn tensor(&mut self, shape: &[usize]) -> Tensor {
        let values = (0..shape.iter().product()).map(|_| self.within(0, 1 << 20) as f32 / (1 << 19) as f32 - 1.0);
        Tensor::new(shape, values.collect()).unwrap()
    }
}

/// A protobuf message.
#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    pub fn bytes(mut self, field: u32, value: impl AsRef<[u8]>) -> Self {
        bytes::encode(field, &value.as_ref().to_vec(), &mut self.0);
        self
    }

    pub fn ints(mut self, field: u32, values: &[i64]) -> Self {
        int64::encode_repeated(field, values, &mut self.0);
        self
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[derive(Debug, Clone)]
pub enum Attribute {
    Int(i64),
    Ints(Vec<i64>),
    Float(f32),
    Text(&'static str),
    Graph(Vec<u8>),
    /// In a function: the caller's float of this name.
    Argument(&'static str),
}

pub type Attributes<'a> = &'a [(&'a str, Attribute)];

/// A model with one input, `x`, of any shape.
#[derive(Clone)]
pub struct Net {
    pub graph: Message,
    pub names: usize,
    pub opset: i64,
    /// The nodes, for the message of a test that fails.
    pub text: String,
}

impl Net {
    pub fn new() -> Self {
        let graph = Message::default().bytes(11, Message::default().bytes(1, "x"));
        Self { graph, names: 0, opset: 19, text: String::new() }
    }

    /// Declares an input (field 11) or the type of an inner value (13), by ONNX's number for the type.
    pub fn declare(&mut self, field: u32, name: &str, element: i64) {
        let kind = Message::default().bytes(1, Message::default().ints(1, &[element]));
        self.graph = std::mem::take(&mut self.graph).bytes(field, Message::default().bytes(1, name).bytes(2, kind));
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Adds a TensorProto that has all but its name and shape.
    pub fn constant(&mut self, shape: &[usize], tensor: Message) -> String {
        let (name, shape) = (self.name("c"), Vec::from_iter(shape.iter().map(|&length| length as i64)));
        self.graph = std::mem::take(&mut self.graph).bytes(5, tensor.ints(1, &shape).bytes(8, &name));
        name
    }

    pub fn floats(&mut self, tensor: &Tensor) -> String {
        let values = Message::default().ints(2, &[1]).bytes(9, bytemuck::cast_slice(tensor.data()));
        self.constant(tensor.shape(), values)
    }

    pub fn scalar(&mut self, value: f32) -> String {
        self.floats(&Tensor::new([], vec![value]).unwrap())
    }

    pub fn ints(&mut self, values: &[i64]) -> String {
        self.constant(&[values.len()], Message::default().ints(2, &[7]).ints(7, values))
    }

    /// Adds a node, and returns the name of its output: its operator and a number.
    pub fn node(&mut self, op: &str, inputs: &[&str], attributes: Attributes) -> String {
        let output = self.name(op);
        self.named(&output, op, inputs, attributes);
        output
    }

    pub fn named(&mut self, output: &str, op: &str, inputs: &[&str], attributes: Attributes) {
        self.graph = std::mem::take(&mut self.graph).bytes(1, Self::message(&[output], op, inputs, attributes));
        self.text += &format!("\n{output} = {inputs:?} {attributes:?}");
    }

    /// A NodeProto. `op` may have a domain and a full stop in front.
    pub fn message(outputs: &[&str], op: &str, inputs: &[&str], attributes: Attributes) -> Message {
        let mut node = inputs.iter().fold(Message::default(), |node, input| node.bytes(1, input));
        for (name, value) in attributes {
            let mut attribute = Message::default().bytes(1, name);
            node = node.bytes(
                5,
                match value {
                    Attribute::Int(value) => attribute.ints(3, &[*value]).ints(20, &[2]),
                    Attribute::Ints(values) => attribute.ints(8, values).ints(20, &[7]),
                    Attribute::Text(text) => attribute.bytes(4, text).ints(20, &[3]),
                    Attribute::Graph(graph) => attribute.bytes(6, graph).ints(20, &[5]),
                    Attribute::Argument(name) => attribute.bytes(21, name).ints(20, &[1]),
                    Attribute::Float(value) => {
                        float::encode(2, value, &mut attribute.0);
                        attribute.ints(20, &[1])
                    }
                },
            );
        }
        let (domain, op) = op.rsplit_once('.').unwrap_or(("", op));
        outputs.iter().fold(node, |node, output| node.bytes(2, output)).bytes(4, op).bytes(7, domain)
    }

    pub fn file(&self, outputs: &[&str]) -> Vec<u8> {
        let output = |graph: Message, name| graph.bytes(12, Message::default().bytes(1, name));
        let graph = outputs.iter().fold(self.graph.clone(), output);
        Message::default().bytes(7, graph).bytes(8, Message::default().ints(2, &[self.opset])).0
    }

    pub fn model(&self, outputs: &[&str]) -> Model {
        Model::from_bytes(&self.file(outputs)).unwrap()
    }
}
