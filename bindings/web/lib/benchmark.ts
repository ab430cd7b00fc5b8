// A short race of the two engines that WebGL has.

import { alone, type DeviceInfo } from "./device.js";
import { FragconvError } from "./errors.js";
import type { Instance } from "./instance.js";
import type { Values } from "./native.js";
import type { EngineOptions, RunOptions } from "./options.js";

/** A line of `fragconv bench --json`, with the fields that a browser can fill. */
export interface BenchLine {
  /** As `fragconv bench --layer` reads it. */
  model: string;
  engine: string;
  status: "ok" | "wrong" | "failed" | "unavailable";
  reason: string | null;
  renderer: string;
  software: boolean;
  level: string;
  optimize: string;
  precision: string;
  input_shapes: number[][];
  multiply_adds: number;
  max_error: number | null;
  first_ms: number | null;
  median_ms: number | null;
  spread_ms: [number, number] | null;
  runs: number | null;
  gflops: number | null;
}

const LAYERS = [
  { kernel: 3, inputs: 16, outputs: 16, side: 128 },
  { kernel: 9, inputs: 1, outputs: 16, side: 128 },
  { kernel: 1, inputs: 64, outputs: 64, side: 64 },
];
const ENGINES = ["classic", "fragment"] as const;
const [MIN_RUNS, MAX_RUNS, BUDGET_MS] = [5, 100, 1000];

type Layer = (typeof LAYERS)[number];
type Run = () => Promise<Float32Array>;

function noise(dims: number[], bound: number): Values {
  let state = dims[0];
  const next = (): number => ((state = (Math.imul(state, 1664525) + 1013904223) | 0) / 2 ** 31) * bound;
  return { dims: Uint32Array.from(dims), data: Float32Array.from({ length: dims.reduce((a, b) => a * b) }, next) };
}

/** An engine's session takes the place of the one that it had. */
async function open(instance: Instance, layer: Layer, engine: EngineOptions["engine"], signal?: AbortSignal): Promise<Run> {
  const { kernel, inputs, outputs, side } = layer, key = ENGINES.findIndex((known) => known === engine) + 1;
  const weights = noise([outputs, inputs, kernel, kernel], Math.sqrt(6 / (inputs * kernel ** 2)));
  const input = noise([1, inputs, side, side], 1);
  await instance.do((native) => native.open_layer(key, weights, noise([outputs], 0.1), 1, { engine, optimize: "startup" }));
  return async () => (await instance.do((native) => native.run(key, [input]), { signal }))[0][1];
}

async function time(run: Run, expected: Float32Array, tolerance: number): Promise<Partial<BenchLine>> {
  const times: number[] = [];
  let max_error = 0;
  // The first run compiles.
  while (times.length <= MIN_RUNS || (times.length <= MAX_RUNS && times.slice(1).reduce((a, b) => a + b) < BUDGET_MS)) {
    const start = performance.now(), output = await run();
    times.push(performance.now() - start);
    max_error = output.reduce((most, value, at) => Math.max(most, Math.abs(value - expected[at])), max_error);
  }
  if (!(max_error <= tolerance)) return { status: "wrong", max_error, reason: `the output is off by ${max_error.toExponential(1)}` };
  const [first_ms, ...warm] = times, tenth = Math.floor((warm.length + 3) / 10);
  warm.sort((a, b) => a - b);
  const median_ms = (warm[(warm.length - 1) >> 1] + warm[warm.length >> 1]) / 2;
  return { status: "ok", max_error, first_ms, median_ms, spread_ms: [warm[tenth], warm[warm.length - 1 - tenth]], runs: warm.length };
}

/** Times three layers, with upload and readback, and holds each result to the CPU's. */
export function benchmark({ signal, onProgress }: RunOptions = {}): Promise<BenchLine[]> {
  return alone(async (instance) => {
    const { renderer, software, level, features } = instance.info as DeviceInfo, lines: BenchLine[] = [];
    const [precision, tolerance] = features.includes("float32-targets") ? ["f32", 1e-3] : ["f16", 5e-2];
    for (const layer of LAYERS) {
      const { kernel, inputs, outputs, side } = layer, multiply_adds = (kernel * side) ** 2 * inputs * outputs;
      const expected = await (await open(instance, layer, "cpu", signal))();
      for (const engine of ENGINES) {
        const failed = (error: unknown): Partial<BenchLine> => {
          if (!(error instanceof FragconvError)) throw error;
          return { status: error.kind === "Unsupported" ? "unavailable" : "failed", reason: error.message };
        };
        const figures = await open(instance, layer, engine, signal).then((run) => time(run, expected, tolerance)).catch(failed);
        lines.push({
          model: `kernel=${kernel},in=${inputs},out=${outputs},size=${side}x${side}`, engine, status: "failed", reason: null,
          renderer, software, level, optimize: "startup", precision, input_shapes: [[1, inputs, side, side]], multiply_adds,
          max_error: null, first_ms: null, median_ms: null, spread_ms: null, runs: null,
          gflops: figures.median_ms ? (2 * multiply_adds) / figures.median_ms / 1e6 : null, ...figures,
        });
        onProgress?.(lines.length, LAYERS.length * ENGINES.length);
      }
    }
    return lines;
  });
}
