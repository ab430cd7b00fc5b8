/** An ONNX file: its bytes, or its address. */
export type ModelSource = Uint8Array | ArrayBuffer | Blob | URL | string;

/** How a model is run. */
export interface EngineOptions {
  /** `fragment` by default. `cpu` is the slow oracle, and does not let the page have turns. */
  engine?: "fragment" | "classic" | "cpu";
  /** How tensors are stored between layers. `f32` by default. */
  precision?: "f32" | "f16";
  /** `throughput` times other shaders during the first run, and keeps the fastest. */
  optimize?: "auto" | "startup" | "throughput";
  /** The longest side of a tile. By default, one tile's textures take at most 64 MB. */
  tile?: number;
}

/** Follows a long run. */
export interface RunOptions {
  /** Ends the run, which then throws the signal's reason. */
  signal?: AbortSignal;
  /** Hears how many tiles are under way or done, and how many there are. */
  onProgress?: (done: number, total: number) => void;
}
