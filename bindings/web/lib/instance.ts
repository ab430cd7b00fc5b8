// One instance of the module in one WebGL context. It does one job at a time.

import { FragconvError } from "./errors.js";
import { builtInFile } from "./built-in.js";
import { Guest } from "./guest.js";
import { type Asyncify, instantiate, type Job, type Native, type Page } from "./native.js";
import type { RunOptions } from "./options.js";
import { Queue, turn } from "./turns.js";

export interface JobOptions extends RunOptions {
  /** The page's input and output. */
  textures?: [WebGLTexture, WebGLTexture?];
}

/** A context that nobody else draws in. Its canvas holds colours that are not multiplied by alpha. */
export function ownContext(): WebGL2RenderingContext {
  const attributes: WebGLContextAttributes =
    { antialias: false, depth: false, premultipliedAlpha: false, powerPreference: "high-performance" };
  const offscreen = globalThis.OffscreenCanvas && new OffscreenCanvas(1, 1).getContext("webgl2", attributes);
  const gl = offscreen ?? globalThis.document?.createElement("canvas").getContext("webgl2", attributes);
  if (!gl) throw new FragconvError("NoDriver", "this browser has no WebGL 2, or has it turned off");
  return gl;
}

export class Instance {
  /** The device's description. */
  info: unknown;
  /** The module stopped in the middle of a job, so nothing in it can be trusted. */
  hasPanicked = false;
  native!: Native;
  #asyncify!: Asyncify;
  /** Where the call stack is put aside. */
  #room = 0;
  #state: "running" | "unwinding" | "rewinding" = "running";
  #waitingSince?: number;
  #wasLost = false;
  #panic?: string;
  #job: JobOptions = {};
  readonly #queue = new Queue();
  readonly #guest?: Guest;

  private constructor(readonly gl: WebGL2RenderingContext, isOwn: boolean) {
    this.#guest = isOwn ? undefined : new Guest(gl);
    // A context that the page restores has none of our objects.
    gl.canvas.addEventListener("webglcontextlost", () => (this.#wasLost = true), { once: true });
  }

  /** In the page's context, or else in one of its own. */
  static async open(context?: WebGL2RenderingContext): Promise<Instance> {
    const instance = new Instance(context ?? ownContext(), !context);
    try {
      [instance.native, instance.#asyncify] = await instantiate(instance.#page());
      instance.#room = instance.native.start();
      instance.info = await instance.do((native) => native.open_device(instance.gl));
      return instance;
    } catch (error) {
      instance.close();
      throw error;
    }
  }

  get isLost(): boolean {
    return this.#wasLost || this.gl.isContextLost();
  }

  /** Frees the GPU's memory at once, if the context is ours. */
  close(): void {
    if (!this.#guest) this.gl.getExtension("WEBGL_lose_context")?.loseContext();
  }

  do<T>(leave: (native: Native) => Job<T>, options: JobOptions = {}): Promise<T> {
    return this.#queue.add(async () => {
      options.signal?.throwIfAborted();
      if (this.hasPanicked) throw new FragconvError("Panic", "an earlier call stopped the module. Try again");
      this.#ensureNotLost();
      this.#guest?.beginJob();
      this.#job = options;
      try {
        await this.#work(leave);
        const outcome = this.native.outcome() as T;
        options.signal?.throwIfAborted();
        return outcome;
      } catch (error) {
        options.signal?.throwIfAborted();
        if (!this.hasPanicked) this.#ensureNotLost();
        throw error;
      } finally {
        this.#job = {};
      }
    });
  }

  #ensureNotLost(): void {
    if (this.isLost) throw new FragconvError("Driver", "the WebGL context was lost: the GPU was reset or taken away. Open a new session");
  }

  async #work(leave: (native: Native) => unknown): Promise<void> {
    try {
      leave(this.native);
      this.native.work();
      while (this.#state === "unwinding") {
        this.#asyncify.asyncify_stop_unwind();
        await turn(performance.now() - (this.#waitingSince ??= performance.now()));
        this.#state = "rewinding";
        this.#asyncify.asyncify_start_rewind(this.#room);
        this.native.work();
      }
    } catch (cause) {
      this.hasPanicked = true;
      this.#guest?.leave();
      // glow panics at some of a lost context's answers.
      this.#ensureNotLost();
      this.close();
      if (cause instanceof FragconvError) throw cause;
      // Without a panic's message, a trap is the allocator giving up.
      if (!this.#panic && cause instanceof WebAssembly.RuntimeError && /unreachable/i.test(cause.message)) {
        throw new FragconvError("OutOfMemory", "the page has no memory left for this");
      }
      throw new FragconvError("Panic", `this is a fault in fragconv: ${this.#panic ?? cause}`);
    }
  }

  #page(): Page {
    return {
      suspend: () => {
        const isBack = this.#state === "rewinding";
        this.#state = isBack ? "running" : "unwinding";
        if (isBack) this.#asyncify.asyncify_stop_rewind();
        else this.#asyncify.asyncify_start_unwind(this.#room);
      },
      enter: () => {
        this.#waitingSince = undefined;
        this.#guest?.enter();
      },
      leave: () => this.#guest?.leave(),
      is_aborted: () => this.#job.signal?.aborted ?? false,
      texture: (name) => this.#job.textures?.[name - 1],
      model_file: builtInFile,
      progress: (done, total) => {
        // Not from inside the module, which an exception would stop.
        const { onProgress } = this.#job;
        if (onProgress) queueMicrotask(() => onProgress(done, total));
      },
      error: (kind, message) => new FragconvError(kind, message),
      warn: (message) => console.warn(`fragconv: ${message}`),
      panicked: (message) => (this.#panic = message),
    };
  }
}

const OWN = {};
const shared = new WeakMap<object, Promise<Instance>>();

/** The instance that all sessions in a context share. One that has failed is replaced. */
export function sharedInstance(context?: WebGL2RenderingContext): Promise<Instance> {
  const open = (): Promise<Instance> => Instance.open(context);
  const sound = shared.get(context ?? OWN)?.then((known) => (known.isLost || known.hasPanicked ? open() : known), open) ?? open();
  shared.set(context ?? OWN, sound);
  return sound;
}
