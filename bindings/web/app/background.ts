// Each task has a worker of its own. Ending that cancels the task at once, and gives all its memory back.

import type { RunOptions } from "../lib/index.js";
import { type News, type Tasks, TASKS } from "./tasks.js";

export async function inBackground<K extends keyof Tasks>(
  name: K, order: Parameters<Tasks[K]>[0], following: RunOptions,
): Promise<Awaited<ReturnType<Tasks[K]>>> {
  type Result = Awaited<ReturnType<Tasks[K]>>;
  const { signal, onProgress } = following;
  signal?.throwIfAborted();
  const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  const last = await new Promise<News>((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason));
    worker.onerror = () => resolve({ failure: "the worker did not start", kind: "NoDriver" });
    worker.onmessage = ({ data }: MessageEvent<News>) => ("progress" in data ? onProgress?.(...data.progress) : resolve(data));
    worker.postMessage([name, order]);
  }).finally(() => worker.terminate());
  if (!("failure" in last)) return (last as { result: Result }).result;
  // Before Safari 17, only a page has WebGL.
  if (last.kind === "NoDriver") return TASKS[name](order as never, following) as Promise<Result>;
  throw new Error(last.failure);
}
