// A page's context is shared: whenever fragconv waits, the page gets its own state back.

import { FragconvError } from "./errors.js";

type Gl = WebGL2RenderingContext;
/** Sets a state again. */
type Restore = () => void;

/** No pass binds more. */
const UNITS = Array.from({ length: 16 }, (_, unit) => unit);

const switches = (gl: Gl): GLenum[] => [
  gl.BLEND, gl.CULL_FACE, gl.DEPTH_TEST, gl.DITHER, gl.RASTERIZER_DISCARD, gl.SAMPLE_ALPHA_TO_COVERAGE,
  gl.SAMPLE_COVERAGE, gl.SCISSOR_TEST, gl.STENCIL_TEST,
];

/** Each parameter of transfers, with the value that fragconv needs. */
const transfers = (gl: Gl): [GLenum, number][] => [
  [gl.UNPACK_ALIGNMENT, 1], [gl.PACK_ALIGNMENT, 4],
  ...[
    gl.UNPACK_FLIP_Y_WEBGL, gl.UNPACK_PREMULTIPLY_ALPHA_WEBGL, gl.UNPACK_ROW_LENGTH, gl.UNPACK_IMAGE_HEIGHT,
    gl.UNPACK_SKIP_PIXELS, gl.UNPACK_SKIP_ROWS, gl.UNPACK_SKIP_IMAGES, gl.PACK_ROW_LENGTH, gl.PACK_SKIP_PIXELS,
    gl.PACK_SKIP_ROWS,
  ].map((name): [GLenum, number] => [name, 0]),
];

function saveSettings(gl: Gl): Restore {
  const get = <T extends unknown[]>(...names: GLenum[]): T => names.map((name) => gl.getParameter(name)) as T;
  type Four<T> = [T, T, T, T];
  const enabled = switches(gl).map((name) => [name, gl.isEnabled(name)] as const);
  const stored = transfers(gl).map(([name]) => [name, gl.getParameter(name)] as const);
  const factors = get<Four<GLenum>>(gl.BLEND_SRC_RGB, gl.BLEND_DST_RGB, gl.BLEND_SRC_ALPHA, gl.BLEND_DST_ALPHA);
  const equations = get<[GLenum, GLenum]>(gl.BLEND_EQUATION_RGB, gl.BLEND_EQUATION_ALPHA);
  const [mask, viewport, scissor] = get<[Four<boolean>, Four<number>, Four<number>]>(gl.COLOR_WRITEMASK, gl.VIEWPORT, gl.SCISSOR_BOX);
  return () => {
    for (const [name, isOn] of enabled) gl[isOn ? "enable" : "disable"](name);
    for (const [name, value] of stored) gl.pixelStorei(name, value);
    gl.blendFuncSeparate(...factors);
    gl.blendEquationSeparate(...equations);
    gl.colorMask(...mask);
    gl.viewport(...viewport);
    gl.scissor(...scissor);
  };
}

/** The module never waits in the middle of a draw, so these are its settings whenever it goes on. */
function useOwnSettings(gl: Gl): void {
  for (const name of switches(gl)) gl.disable(name);
  for (const [name, value] of transfers(gl)) gl.pixelStorei(name, value);
  gl.blendFunc(gl.ONE, gl.ONE);
  gl.blendEquation(gl.FUNC_ADD);
  gl.colorMask(true, true, true, true);
}

function saveBindings(gl: Gl): Restore {
  const [program, vertices, drawn, read, active] = [
    gl.CURRENT_PROGRAM, gl.VERTEX_ARRAY_BINDING, gl.DRAW_FRAMEBUFFER_BINDING, gl.READ_FRAMEBUFFER_BINDING, gl.ACTIVE_TEXTURE,
  ].map((name) => gl.getParameter(name));
  const buffers = ([
    [gl.ARRAY_BUFFER, gl.ARRAY_BUFFER_BINDING], [gl.UNIFORM_BUFFER, gl.UNIFORM_BUFFER_BINDING],
    [gl.PIXEL_PACK_BUFFER, gl.PIXEL_PACK_BUFFER_BINDING], [gl.PIXEL_UNPACK_BUFFER, gl.PIXEL_UNPACK_BUFFER_BINDING],
  ] as const).map(([target, name]) => [target, gl.getParameter(name)] as const);
  const [block, start, size] = [gl.UNIFORM_BUFFER_BINDING, gl.UNIFORM_BUFFER_START, gl.UNIFORM_BUFFER_SIZE]
    .map((name) => gl.getIndexedParameter(name, 0));
  const units = UNITS.map((unit) => {
    gl.activeTexture(gl.TEXTURE0 + unit);
    return [gl.TEXTURE_BINDING_2D, gl.TEXTURE_BINDING_2D_ARRAY, gl.SAMPLER_BINDING].map((name) => gl.getParameter(name));
  });
  return () => {
    units.forEach(([plain, array, sampler], unit) => {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, plain);
      gl.bindTexture(gl.TEXTURE_2D_ARRAY, array);
      gl.bindSampler(unit, sampler);
    });
    gl.activeTexture(active);
    if (block && size) gl.bindBufferRange(gl.UNIFORM_BUFFER, 0, block, start, size);
    else gl.bindBufferBase(gl.UNIFORM_BUFFER, 0, block);
    for (const [target, buffer] of buffers) gl.bindBuffer(target, buffer);
    gl.useProgram(program);
    gl.bindVertexArray(vertices);
    gl.bindFramebuffer(gl.DRAW_FRAMEBUFFER, drawn);
    gl.bindFramebuffer(gl.READ_FRAMEBUFFER, read);
  };
}

/** A page's sampler would override our filters, and its pixel buffer would swallow our transfers. */
function unbind(gl: Gl): void {
  for (const unit of UNITS) gl.bindSampler(unit, null);
  for (const target of [gl.PIXEL_PACK_BUFFER, gl.PIXEL_UNPACK_BUFFER]) gl.bindBuffer(target, null);
}

export class Guest {
  #pages: Restore[] = [];
  #own?: Restore;

  constructor(private readonly gl: Gl) {}

  beginJob(): void {
    const { gl } = this;
    const counts = [gl.ANY_SAMPLES_PASSED, gl.ANY_SAMPLES_PASSED_CONSERVATIVE].some((kind) => gl.getQuery(kind, gl.CURRENT_QUERY));
    if (counts || gl.getParameter(gl.TRANSFORM_FEEDBACK_ACTIVE)) {
      throw new FragconvError("Invalid", "end the context's occlusion query and transform feedback first");
    }
    // The page's errors would be taken for ours. There is a flag for each of six kinds.
    for (let left = 6; left > 0 && gl.getError() !== gl.NO_ERROR; left--);
    this.#own = undefined;
  }

  enter(): void {
    if (this.gl.isContextLost()) return;
    this.#pages = [saveSettings(this.gl), saveBindings(this.gl)];
    useOwnSettings(this.gl);
    if (this.#own) this.#own();
    else unbind(this.gl);
  }

  /** It does nothing unless the context was entered. */
  leave(): void {
    const pages = this.#pages.splice(0);
    if (pages.length === 0 || this.gl.isContextLost()) return;
    this.#own = saveBindings(this.gl);
    for (const restore of pages) restore();
  }
}
