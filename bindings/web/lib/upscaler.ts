import { type Canvas, contextOf, Frame, sizeOf } from "./canvas.js";
import { FragconvError } from "./errors.js";
import { bytesOf } from "./files.js";
import { Instance } from "./instance.js";
import type { EngineOptions, ModelSource, RunOptions } from "./options.js";
import { checked, ensureSizes } from "./session.js";
import { Queue } from "./turns.js";

/** What `fragconv upscale` takes under the same names. */
export interface UpscaleOptions extends EngineOptions {
  /** Any picture-to-picture network. By default the built-in one, which doubles. */
  model?: ModelSource;
  /** The network runs again until this is reached, and the result is resampled to it. */
  scale?: number;
  /** The built-in model that takes a tenth of the work. */
  fast?: boolean;
  /** What the built-in model removes. `enlarge` judges `auto` by the pixels; `draw` does not read them, and removes nothing. */
  denoise?: "auto" | "none" | "light" | "medium" | "strong" | "grain";
}

/** Rows of 8-bit samples: grey, grey and alpha, RGB or RGBA. An `ImageData` is one. */
export interface Pixels {
  width: number;
  height: number;
  data: Uint8Array | Uint8ClampedArray;
  /** 4 by default. */
  channels?: number;
  /** On libjpeg's scale, if they were a JPEG. Automatic denoising heeds it. */
  jpegQuality?: number;
}

interface Opened {
  instance: Instance;
  input: Frame;
  output: Frame;
}

/** The picture pipeline of `fragconv upscale`. Each has a WebGL context and a memory of its own, so release it. */
export class Upscaler {
  #opened?: Opened;
  #isReleased = false;
  readonly #options: UpscaleOptions;
  readonly #queue = new Queue();

  private constructor(options: UpscaleOptions) {
    this.#options = options;
  }

  static async create(options: UpscaleOptions = {}): Promise<Upscaler> {
    const model = options.model === undefined ? undefined : new Blob([await bytesOf(options.model)]);
    const scale = options.scale === undefined ? undefined : Number(options.scale);
    const upscaler = new Upscaler(checked({ ...options, model, scale, fast: Boolean(options.fast), denoise: options.denoise === "auto" ? undefined : options.denoise }));
    await upscaler.#open();
    return upscaler;
  }

  async #open(): Promise<Opened> {
    const model = this.#options.model ? await bytesOf(this.#options.model) : undefined;
    const instance = await Instance.open();
    try {
      await instance.do((native) => native.open_pipeline(model, this.#options));
    } catch (error) {
      instance.close();
      throw error;
    }
    return (this.#opened = { instance, input: new Frame(instance.gl, "source"), output: new Frame(instance.gl, "result") });
  }

  /** The call that meets a lost context fails, and the next one opens another. */
  #use<T>(work: (opened: Opened) => Promise<T>): Promise<T> {
    return this.#queue.add(async () => {
      if (this.#isReleased) throw new FragconvError("Invalid", "the upscaler has been released");
      const opened = this.#opened ?? await this.#open();
      try {
        return await work(opened);
      } finally {
        if (opened.instance.isLost || opened.instance.hasPanicked) this.#opened = undefined;
      }
    });
  }

  /** Gives `canvas` the result and its size, with no trip through main memory. Keep the source open until then. */
  draw(source: TexImageSource, canvas: Canvas, options: RunOptions = {}): Promise<void> {
    return this.#use(async ({ instance, input, output }) => {
      const [width, height] = sizeOf(source);
      contextOf(canvas);
      await input.upload(source);
      output.resize(await instance.do((native) => native.enlarged_size(width, height)));
      const isOpaque = "videoWidth" in source || ("format" in source && !/A/.test(source.format ?? "A"));
      const [from, to] = [{ width, height, channels: isOpaque ? 3 : 4 }, { width: output.width, height: output.height }];
      await instance.do((native) => native.enlarge_texture(width, height, from, to), { ...options, textures: [input.texture, output.texture] });
      output.show(canvas);
    });
  }

  /**
   * Enlarges pixels in main memory, tile by tile, so that they may be larger than any texture or canvas. With `borrow`
   * the result is not copied, and lasts until the next call but `release`.
   */
  enlarge(pixels: Pixels, options: RunOptions & { borrow?: boolean } = {}): Promise<Required<Omit<Pixels, "jpegQuality">>> {
    return this.#use(async ({ instance }) => {
      const { width = NaN, height = NaN, channels = 4, data, jpegQuality } = pixels;
      ensureSizes({ width, height, channels, jpegQuality });
      if (!(data instanceof Uint8Array || data instanceof Uint8ClampedArray)) throw new FragconvError("Invalid", "data must be an array of bytes");
      const [samples, quality] = [new Uint8Array(data.buffer, data.byteOffset, data.length), jpegQuality && Math.min(jpegQuality, 100)];
      const [size, view] = await instance.do((native) => native.enlarge_picture(width, height, channels, samples, quality), options);
      const result = new Uint8ClampedArray(view.buffer, view.byteOffset, view.length);
      return { width: size[0], height: size[1], channels: size[2], data: options.borrow ? result : result.slice() };
    });
  }

  /** Gives up the context and the memory, once the earlier calls are over. */
  release(): Promise<void> {
    return this.#queue.add(async () => {
      this.#opened?.instance.close();
      [this.#opened, this.#isReleased] = [undefined, true];
    });
  }
}

const calls = new Queue();
let last: { key: unknown[]; upscaler: Upscaler } | undefined;

/** {@link Upscaler.draw} on an upscaler that is kept for as long as the options stay the same. */
export function upscale(source: TexImageSource, canvas: Canvas, options: UpscaleOptions & RunOptions = {}): Promise<void> {
  const { signal, onProgress, model, ...choices } = options;
  const key = [model instanceof URL ? model.href : model, JSON.stringify(choices)];
  return calls.add(async () => {
    if (!last?.key.every((part, at) => part === key[at])) {
      await last?.upscaler.release();
      last = undefined;
    }
    last ??= { key, upscaler: await Upscaler.create({ ...choices, model }) };
    await last.upscaler.draw(source, canvas, { signal, onProgress });
  });
}
