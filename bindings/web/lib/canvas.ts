// From what a browser can show to a texture, and from a texture to a canvas, all on the GPU.

import { FragconvError } from "./errors.js";

export type Canvas = HTMLCanvasElement | OffscreenCanvas;
export type Size = [width: number, height: number];

/** Every WebGL 2 canvas can be this large. */
const PIECE = 2048;

export function sizeOf(source: TexImageSource): Size {
  const size: Size = typeof source !== "object" || source === null ? [0, 0]
    : "videoWidth" in source ? [source.videoWidth, source.videoHeight]
    : "naturalWidth" in source ? [source.naturalWidth, source.naturalHeight]
    : "displayWidth" in source ? [source.displayWidth, source.displayHeight]
    : [source.width, source.height];
  if (!(size[0] > 0 && size[1] > 0)) throw new FragconvError("Invalid", "the source is no picture, or is not loaded yet, or is closed");
  return size;
}

/** An RGBA8 texture that keeps its storage while its size stays. */
export class Frame {
  texture!: WebGLTexture;
  width = 0;
  height = 0;

  constructor(private readonly gl: WebGL2RenderingContext, private readonly name: string) {}

  resize([width, height]: Size): void {
    const { gl } = this;
    if (width === this.width && height === this.height) return;
    const most: number = gl.getParameter(gl.MAX_TEXTURE_SIZE) ?? Infinity;
    if (Math.max(width, height) > most) {
      throw new FragconvError("TooLarge", `the ${this.name} is ${width}x${height}, but a texture's side is at most ${most} here. Upscaler.enlarge takes any size`);
    }
    gl.deleteTexture(this.texture ?? null);
    [this.texture, this.width, this.height] = [gl.createTexture(), 0, 0];
    gl.bindTexture(gl.TEXTURE_2D, this.texture);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl.RGBA8, width, height);
    if (gl.getError() === gl.OUT_OF_MEMORY) throw new FragconvError("OutOfMemory", `the GPU has no memory for a ${this.name} of ${width}x${height}`);
    [this.width, this.height] = [width, height];
  }

  async upload(source: TexImageSource): Promise<void> {
    // WebGL takes a bitmap as it is, and most are multiplied by their alpha.
    const straight = source instanceof ImageBitmap ? await createImageBitmap(source, { premultiplyAlpha: "none" }) : undefined;
    const { gl } = this;
    try {
      this.resize(sizeOf(source));
      gl.bindTexture(gl.TEXTURE_2D, this.texture);
      gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, this.width, this.height, gl.RGBA, gl.UNSIGNED_BYTE, straight ?? source);
    } finally {
      straight?.close();
    }
  }

  /** Gives the canvas this size and these pixels, by way of the context's own canvas. */
  show(canvas: Canvas): void {
    const { gl, width, height } = this;
    const resize = (it: Canvas, [width, height]: Size): void => {
      if (it.width !== width || it.height !== height) Object.assign(it, { width, height });
    };
    const context = contextOf(canvas), [across, down] = [Math.min(width, PIECE), Math.min(height, PIECE)];
    resize(canvas, [width, height]);
    resize(gl.canvas, [across, down]);
    const framebuffer = gl.createFramebuffer();
    gl.bindFramebuffer(gl.READ_FRAMEBUFFER, framebuffer);
    gl.framebufferTexture2D(gl.READ_FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, this.texture, 0);
    gl.bindFramebuffer(gl.DRAW_FRAMEBUFFER, null);
    context.save();
    context.resetTransform();
    Object.assign(context, { globalAlpha: 1, globalCompositeOperation: "source-over" });
    context.clearRect(0, 0, width, height);
    for (let y = 0; y < height; y += down) {
      for (let x = 0; x < width; x += across) {
        const [w, h] = [Math.min(across, width - x), Math.min(down, height - y)];
        gl.blitFramebuffer(x, y, x + w, y + h, 0, down, w, down - h, gl.COLOR_BUFFER_BIT, gl.NEAREST);
        context.drawImage(gl.canvas, 0, 0, w, h, x, y, w, h);
      }
    }
    context.restore();
    gl.deleteFramebuffer(framebuffer);
    if (gl.isContextLost()) throw new FragconvError("Driver", "the WebGL context was lost while drawing to the canvas");
  }
}

export function contextOf(canvas: Canvas): OffscreenCanvasRenderingContext2D {
  const context = (canvas as OffscreenCanvas | undefined)?.getContext?.("2d");
  if (!context) throw new FragconvError("Invalid", "the target must be a canvas with a 2D context, or with none yet");
  return context;
}
