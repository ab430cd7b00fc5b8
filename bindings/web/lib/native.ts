// What `src/` exports and imports.

import makeGlue from "#glue/fragconv_web";
import { type ErrorKind, FragconvError } from "./errors.js";
import { bytesOf } from "./files.js";
import type { EngineOptions } from "./options.js";

export interface Page {
  /** Puts the call stack aside, and takes it up again once the page has had a turn. */
  suspend(): void;
  /** The context's state is the module's from `enter` to `leave`. */
  enter(): void;
  leave(): void;
  is_aborted(): boolean;
  texture(name: number): WebGLTexture | undefined;
  /** A file of `models/`, once it has arrived. */
  model_file(name: string): Uint8Array | undefined;
  progress(done: number, total: number): void;
  error(kind: ErrorKind, message: string): Error;
  warn(message: string): void;
  panicked(message: string): void;
}

export interface Values {
  dims: Uint32Array;
  data: Float32Array;
}

export interface Surface {
  width: number;
  height: number;
  bottomUp?: boolean;
  channels?: number;
}

export interface Port {
  name: string;
  shape: (number | null)[] | null;
  element: string | null;
}

export interface Description {
  inputs: Port[];
  outputs: Port[];
  cpuNodes: [name: string, operator: string][];
}

declare const gives: unique symbol;
/** Stands for a job that has been left for `work`, and that gives a `T`. */
export interface Job<T> {
  [gives]: T;
}

export interface Native {
  start(): number;
  work(): void;
  outcome(): unknown;
  from_halves(bits: Uint16Array): Float32Array;
  to_halves(values: Float32Array): Uint16Array;

  open_device(context: WebGL2RenderingContext): Job<unknown>;
  self_test(listener: { checked(name: string, failure: string | undefined, total: number): boolean }): Job<boolean>;
  open_session(key: number, model: Uint8Array, choices: EngineOptions): Job<Description>;
  open_layer(key: number, weights: Values, bias: Values, groups: number, choices: EngineOptions): Job<Description>;
  close_session(key: number): Job<boolean>;
  run(key: number, inputs: Values[]): Job<[Uint32Array, Float32Array][]>;
  texture_output_size(key: number, input: Surface): Job<[number, number]>;
  run_texture(key: number, input: Surface, output: Surface): Job<undefined>;
  open_pipeline(model: Uint8Array | undefined, choices: EngineOptions): Job<undefined>;
  enlarged_size(width: number, height: number): Job<[number, number]>;
  enlarge_texture(width: number, height: number, input: Surface, output: Surface): Job<undefined>;
  enlarge_picture(
    width: number, height: number, channels: number, samples: Uint8Array, jpegQuality: number | undefined,
  ): Job<[[number, number, number], Uint8Array]>;
}

export interface Asyncify {
  asyncify_start_unwind(room: number): void;
  asyncify_stop_unwind(): void;
  asyncify_start_rewind(room: number): void;
  asyncify_stop_rewind(): void;
}

let compiled: Promise<WebAssembly.Module> | undefined;

async function compile(): Promise<WebAssembly.Module> {
  // Streaming would depend on the server's MIME types.
  const address = new URL("./fragconv.wasm", import.meta.url), bytes = await bytesOf(address);
  return WebAssembly.compile(bytes).catch(({ message }: Error) => {
    throw new FragconvError("Io", `${address} is not fragconv.wasm, or this browser is too old for it (${message})`);
  });
}

export async function instantiate(page: Page): Promise<[Native, Asyncify]> {
  const module = await (compiled ??= compile()).catch((error: unknown) => {
    compiled = undefined;
    throw error;
  });
  const glue = makeGlue<Native, Asyncify>(page);
  return [glue, await glue({ module_or_path: module })];
}
