// Between onnxruntime's tensors, which have types, and the library's, which hold every type as floats.

import { Tensor } from "onnxruntime-common";
import { FragconvError } from "./errors.js";
import type { Native, Port, Values } from "./native.js";

/** JavaScript has no array for bfloat16. */
const TYPES: Record<string, Tensor.Type> = {
  F16: "float16", BF16: "float32", F32: "float32", F64: "float64", Bool: "bool",
  I8: "int8", I16: "int16", I32: "int32", I64: "int64", U8: "uint8", U16: "uint16", U32: "uint32", U64: "uint64",
};
const EXACT = 2 ** 24;

export const typeOf = (port: Port): Tensor.Type => TYPES[port.element ?? "F32"] ?? "float32";

export function toValues(tensor: Tensor, port: Port, native: Native): Values {
  const { type, dims, data } = tensor;
  if (type !== typeOf(port) && (port.element || !Object.values(TYPES).includes(type))) {
    throw new FragconvError("Invalid", `the input "${port.name}" takes a tensor of ${typeOf(port)}, but was given ${type ?? "something else"}`);
  }
  // An empty tensor's axes may be of any length.
  const values = (data: Float32Array): Values => ({ dims: Uint32Array.from(dims, (length) => Math.min(length, 2 ** 32 - 1)), data });
  if (data instanceof Float32Array) return values(data);
  const numbers = data as Uint16Array | BigInt64Array;
  if (type === "float16") return values(native.from_halves(new Uint16Array(numbers.buffer, numbers.byteOffset, numbers.length)));
  const floats = Float32Array.from<number | bigint>(numbers, Number);
  // The library refuses larger integers, but this one would be rounded down before it could.
  if (type !== "float64" && floats.some((value, at) => Math.abs(value) === EXACT && value !== Number(numbers[at]))) {
    throw new FragconvError("TooLarge", `the input "${port.name}" holds ${EXACT + 1}, but integers are exact only up to ${EXACT}`);
  }
  return values(floats);
}

/** The greatest integer of a type has no float, and would wrap round from the one above it. */
const below = (end: bigint) => (value: number): bigint => (value >= end ? end - 1n : BigInt(Math.trunc(value)));

export function toTensor([shape, values]: [Uint32Array, Float32Array], port: Port, native: Native): Tensor {
  const [type, dims] = [typeOf(port), Array.from(shape)];
  switch (type) {
    case "float16": return new Tensor(type, native.to_halves(values), dims);
    case "float64": return new Tensor(type, new Float64Array(values), dims);
    case "bool": case "uint8": return new Tensor(type, new Uint8Array(values), dims);
    case "int8": return new Tensor(type, new Int8Array(values), dims);
    case "int16": return new Tensor(type, new Int16Array(values), dims);
    case "uint16": return new Tensor(type, new Uint16Array(values), dims);
    case "int32": return new Tensor(type, Int32Array.from(values, (value) => Math.min(value, 2 ** 31 - 1)), dims);
    case "uint32": return new Tensor(type, Uint32Array.from(values, (value) => Math.min(value, 2 ** 32 - 1)), dims);
    case "int64": return new Tensor(type, BigInt64Array.from(values, below(1n << 63n)), dims);
    case "uint64": return new Tensor(type, BigUint64Array.from(values, below(1n << 64n)), dims);
    default: return new Tensor("float32", values, dims);
  }
}
