import { FragconvError } from "./errors.js";
import type { Surface } from "./native.js";
import type { EngineOptions, ModelSource, RunOptions } from "./options.js";
import { ensureSizes, Session } from "./session.js";

/** One of the page's `TEXTURE_2D`s, in a normalised or a float format. Level 0 is used. */
export interface PageTexture {
  texture: WebGLTexture;
  /** WebGL cannot tell a texture's size, so these must not be more than it has. */
  width: number;
  height: number;
  /** Whether row 0 is the bottom of the picture, as it is in what WebGL has drawn. */
  bottomUp?: boolean;
  /** How many of red, green, blue and alpha the model reads. By default as many as it declares, or else three. */
  channels?: number;
}

function surface({ texture, width, height, bottomUp, channels }: PageTexture): Surface {
  if (!(texture instanceof WebGLTexture)) throw new FragconvError("Invalid", "texture must be a WebGLTexture");
  ensureSizes({ width: width ?? NaN, height: height ?? NaN, channels });
  return { width, height, bottomUp: Boolean(bottomUp), channels };
}

/**
 * A model with one input and one output, which runs in the page's own context from one of its textures to another.
 * The page finds its state as it left it, and may go on drawing while a call is under way.
 */
export class TextureSession {
  readonly #session: Session;

  private constructor(session: Session) {
    this.#session = session;
  }

  static async create(gl: WebGL2RenderingContext, model: ModelSource, options: EngineOptions = {}): Promise<TextureSession> {
    if (!(gl instanceof WebGL2RenderingContext)) throw new FragconvError("NoDriver", "a WebGL 2 context is needed");
    return new TextureSession(await Session.open(model, options, gl));
  }

  /** The size that the output must have, given this input. */
  async outputSize(input: PageTexture): Promise<{ width: number; height: number }> {
    const from = surface(input);
    const [width, height] = await this.#session.do((native, key) => native.texture_output_size(key, from), { textures: [input.texture] });
    return { width, height };
  }

  /** The model sees `[1, channels, height, width]`. One channel is written as grey, and alpha is 1 unless there are four. */
  async run(input: PageTexture, output: PageTexture, options: RunOptions = {}): Promise<void> {
    const [from, to] = [surface(input), surface(output)];
    if (input.texture === output.texture) throw new FragconvError("Invalid", "a texture cannot be both the input and the output");
    await this.#session.do((native, key) => native.run_texture(key, from, to), { ...options, textures: [input.texture, output.texture] });
  }

  /** Deletes the session's textures and programs. */
  release(): Promise<void> {
    return this.#session.release();
  }
}
