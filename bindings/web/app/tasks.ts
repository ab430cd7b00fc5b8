// The long pieces of work. Each takes and gives plain data, so that it can run in a worker.

import { benchmark, type RunOptions, selfTest, type UpscaleOptions, Upscaler } from "../lib/index.js";
import { open } from "./files.js";

export interface Order {
  file: Blob;
  options: UpscaleOptions;
  isJpeg: boolean;
}

export interface Enlarged {
  file: Blob;
  from: [number, number];
  to: [number, number];
  notes: string[];
}

async function enlarge({ file, options, isJpeg }: Order, following: RunOptions): Promise<Enlarged> {
  const { pixels, notes, save } = await open(file);
  const upscaler = await Upscaler.create(options);
  const result = await upscaler.enlarge(pixels, { ...following, borrow: true }).finally(() => upscaler.release());
  return { file: save(result, isJpeg), from: [pixels.width, pixels.height], to: [result.width, result.height], notes };
}

export const TASKS = {
  enlarge,
  selfTest: (_: null, following: RunOptions) => selfTest(following),
  benchmark: (_: null, following: RunOptions) => benchmark(following),
};
export type Tasks = typeof TASKS;

/** What a worker says. */
export type News = { progress: [number, number] } | { result: unknown } | { failure: string; kind?: string };
