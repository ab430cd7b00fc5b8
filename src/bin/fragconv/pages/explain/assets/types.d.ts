// The data that the command puts in a page, for tsc. The scripts are joined as they are, and share one scope.

type Area = [x: number, y: number, width: number, height: number];

interface Plane {
  width: number;
  height: number;
  values: Float32Array;
}

interface Tensor {
  dims: number[];
  strides: number[];
  values: Float32Array;
}

/** `src/trace/web.rs` makes these. */
interface Plan {
  textures: TextureSpec[];
  shaders: Shader[];
  layers: string[];
  constants: number[][];
  steps: Step[];
}

interface TextureSpec {
  lanes: number;
  width: number;
  height: number;
  layers?: number | null;
  format?: "8" | "16F";
  constant?: number;
  upload?: Transfer;
}

interface Shader {
  text: string;
  vertex: string;
  /** What is compiled in place of an edited text. */
  guarded?: string;
}

type Step = Pass | Transfer | { do: "clear"; texture: number } | { do: "copy"; from: number; to: number; area: Area };

interface Pass {
  do: "pass";
  layer: number;
  shader: number;
  samplers: [name: string, texture: number][];
  uniforms: [name: string, kind: string, value: number | number[]][];
  block?: [constant: number, start: number, length: number] | null;
  target: number;
  layers: number[];
  area: Area;
  quad: boolean;
  /** The first and the last of the layer's channels that it writes, on a tuned engine. */
  channels?: [number, number] | null;
  /** What one invocation fetches, as the engine wrote it. */
  fetches?: number;
  /** What an exercise allows it. */
  mostFetches?: number;
}

interface Transfer {
  do: "upload" | "download";
  texture: number;
  dims: number[];
  strides: number[];
  cell: number[];
  cells: number[];
  planes: { layer: number; area: Area; firstCell: number; channel: number; channels: number; phase: number[] }[];
}

interface Run {
  output: Tensor;
  milliseconds: number;
  refused: boolean;
  /** For each pass that was watched. */
  seen: { before: Plane | null; after: Plane }[];
  /** The most fetches of an invocation, if they are more than its pass allows. */
  fetches?: number;
}

interface Link {
  title: string;
  address: string;
}

interface Exercise {
  name: string;
  solution: string;
  /** What the starting point's result lacks. */
  start: string;
  hints: string[];
  mistakes: { says: string; changes: [string, string][] }[];
  lesson: string;
  next: Link[];
}

/** What a live page runs. */
interface Subject {
  title: string;
  lead: string;
  plans: Record<string, Plan>;
  input: Float32Array;
  reference: Float32Array;
  /** From RGB to the input. */
  prepare?: Plan | null;
  /** Which channels of a picture are red, green and blue. */
  colours?: number[];
  tolerance?: number;
  exercise?: Exercise;
}

interface RecordedPass {
  output: number;
  inputs: { channel: number; kernel: number[] }[];
  bias: number | null;
}

interface Work {
  cost: { passes: number };
  passes: { summary: string; calls: string[]; shader: number | null }[];
}

interface Recording {
  version: string;
  driver: string;
  colours: number[][];
  story: { side?: number; passes?: RecordedPass[] } | null;
  shaders: string[];
  planes: (Omit<Plane, "values"> & { data: string; values?: Float32Array })[];
}

declare function showRecording(): void;
