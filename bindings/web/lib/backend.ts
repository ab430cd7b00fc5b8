// fragconv as the back end of onnxruntime's `InferenceSession`.

import { type Backend, type InferenceSession, type InferenceSessionHandler, registerBackend, type SessionHandler, type Tensor } from "onnxruntime-common";
import { FragconvError } from "./errors.js";
import type { Port } from "./native.js";
import { Session } from "./session.js";
import { toTensor, toValues, typeOf } from "./tensors.js";

const metadata = (port: Port): InferenceSession.ValueMetadata =>
  ({ name: port.name, isTensor: true, type: typeOf(port), shape: port.shape?.map((length) => length ?? "?") ?? [] });

/** Fills a tensor that the caller has allocated. */
function fill(own: Tensor, result: Tensor, name: string): Tensor {
  if (own.type !== result.type || own.size !== result.size) {
    throw new FragconvError("Invalid", `the output "${name}" is ${result.type} [${result.dims}], but was to go into ${own.type} [${own.dims}]`);
  }
  (own.data as Float32Array).set(result.data as Float32Array);
  return own;
}

function handler(session: Session): InferenceSessionHandler {
  const { inputs, outputs, cpuNodes } = session.description;
  for (const [name, operator] of cpuNodes) console.info(`fragconv: on the CPU: node "${name}" (${operator})`);
  const run = (feeds: SessionHandler.FeedsType, fetches: SessionHandler.FetchesType): Promise<SessionHandler.ReturnType> =>
    session.use(async (instance, key) => {
      const unknown = Object.keys(feeds).find((name) => inputs.every((port) => port.name !== name));
      if (unknown !== undefined) throw new FragconvError("Invalid", `the model has no input "${unknown}"`);
      const values = inputs.map((port) => toValues(feeds[port.name], port, instance.native));
      const results = await instance.do((native) => native.run(key, values));
      return Object.fromEntries(outputs.flatMap((port, index) => {
        if (!Object.hasOwn(fetches, port.name)) return [];
        const [own, result] = [fetches[port.name], toTensor(results[index], port, instance.native)];
        return [[port.name, own ? fill(own, result, port.name) : result]];
      }));
    });
  const noProfile = (): void => console.warn("fragconv: there is no profiler in the browser. Use `fragconv bench --per-layer`");
  return {
    inputNames: inputs.map((port) => port.name),
    outputNames: outputs.map((port) => port.name),
    inputMetadata: inputs.map(metadata),
    outputMetadata: outputs.map(metadata),
    run,
    dispose: () => session.release(),
    startProfiling: noProfile,
    endProfiling: noProfile,
  };
}

const backend: Backend = {
  // onnxruntime would remember a failure here for good, so the context is opened with each session.
  init: () => Promise.resolve(),
  createInferenceSessionHandler: async (model, options) => handler(await Session.open(model, options?.extra?.fragconv ?? {})),
};

// A program that moves over names the providers that it had.
for (const name of ["webgl", "webgpu", "webnn", "wasm", "cpu"]) registerBackend(name, backend, 0);
