// fragconv on WebGL 2. `docs/web.md` is the manual.

import { env, InferenceSession, Tensor } from "onnxruntime-common";
import "./backend.js";

export { env, InferenceSession, Tensor };
export type { TypedTensor } from "onnxruntime-common";
export { benchmark, type BenchLine } from "./benchmark.js";
export { deviceInfo, type DeviceInfo, selfTest, type SelfTest } from "./device.js";
export { type ErrorKind, FragconvError } from "./errors.js";
export type { EngineOptions, ModelSource, RunOptions } from "./options.js";
export { type PageTexture, TextureSession } from "./textures.js";
export { type Pixels, upscale, type UpscaleOptions, Upscaler } from "./upscaler.js";

/** For `import ort from`, as onnxruntime-web allows. */
export default { env, InferenceSession, Tensor };
