// A model in a shared instance.

import { FragconvError } from "./errors.js";
import { bytesOf } from "./files.js";
import { type Instance, type JobOptions, sharedInstance } from "./instance.js";
import type { Description, Job, Native } from "./native.js";
import type { EngineOptions, ModelSource } from "./options.js";
import { Queue } from "./turns.js";

let lastKey = 0;

/** WebAssembly would wrap a number that is no size. */
export function ensureSizes(sizes: Record<string, number | undefined>): void {
  for (const [name, size] of Object.entries(sizes)) {
    if (size !== undefined && !(Number.isInteger(size) && size >= 0 && size < 2 ** 31)) {
      throw new FragconvError("Invalid", `${name} must be a whole number from 0 to ${2 ** 31 - 1}, not ${size}`);
    }
  }
}

/** A copy in which the module finds the types that it expects. */
export function checked<T extends EngineOptions>(options: T): T {
  ensureSizes({ tile: options.tile });
  const words = Object.entries(options).filter(([name, value]) => ["engine", "precision", "optimize", "denoise"].includes(name) && value != null);
  return { ...options, ...Object.fromEntries(words.map(([name, value]) => [name, String(value)])) };
}

export class Session {
  description!: Description;
  #instance?: Instance;
  readonly #key = ++lastKey;
  readonly #queue = new Queue();

  /** `model` is kept in case another session's panic takes the instance away. A browser may hold it on disk. */
  private constructor(
    private model: Blob | undefined,
    private readonly options: EngineOptions,
    private readonly context?: WebGL2RenderingContext,
  ) {}

  static async open(model: ModelSource, options: EngineOptions, context?: WebGL2RenderingContext): Promise<Session> {
    const [bytes] = await Promise.all([bytesOf(model), sharedInstance(context)]);
    const session = new Session(new Blob([bytes]), checked(options), context);
    await session.#load(bytes);
    return session;
  }

  async #load(bytes: Uint8Array): Promise<Instance> {
    const instance = await sharedInstance(this.context);
    this.description = await instance.do((native) => native.open_session(this.#key, bytes, this.options));
    return (this.#instance = instance);
  }

  /** Does `work` once the earlier calls are over. */
  use<T>(work: (instance: Instance, key: number) => Promise<T>): Promise<T> {
    return this.#queue.add(async () => {
      if (!this.model || !this.#instance) throw new FragconvError("Invalid", "the session has been released");
      return work(this.#instance.hasPanicked ? await this.#load(await bytesOf(this.model)) : this.#instance, this.#key);
    });
  }

  do<T>(leave: (native: Native, key: number) => Job<T>, options?: JobOptions): Promise<T> {
    return this.use((instance, key) => instance.do((native) => leave(native, key), options));
  }

  release(): Promise<void> {
    return this.#queue.add(async () => {
      const instance = this.#instance;
      this.model = this.#instance = undefined;
      if (instance && !instance.hasPanicked && !instance.isLost) await instance.do((native) => native.close_session(this.#key));
    });
  }
}
