// Carries out a plan's steps in WebGL 2. It plans nothing: `src/trace/web.rs` lists every texture, draw and copy.
// The library's WebAssembly could not take its place, since a student changes the shaders and the steps.

/** Why a run has no result. */
class Stopped extends Error {
  /** @param {"compile" | "loop" | "lost"} cause @param {string} message @param {number} [shader] */
  constructor(cause, message, shader) {
    super(message, { cause });
    this.shader = shader;
  }
}

/** @typedef {{program: WebGLProgram, places: Record<string, WebGLUniformLocation | null>}} Linked */

class Player {
  /** Throws, with the reason, if this browser cannot draw to floats. */
  constructor() {
    const gl = document.createElement("canvas").getContext("webgl2");
    if (!gl) throw new Error("This browser has no WebGL 2");
    if (!gl.getExtension("EXT_color_buffer_float")) throw new Error("This browser cannot draw to float textures");
    this.gl = gl;
    /** @type {Map<string, Linked>} */
    this.programs = new Map();
    /** @type {(TextureSpec & {kind: number, name: WebGLTexture})[]} */
    this.textures = [];
    /** @type {WebGLBuffer[]} */
    this.blocks = [];
    gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    gl.blendFunc(gl.ZERO, gl.ZERO);
    // A quad as a strip, then one triangle that covers the same square.
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array([-1, -1, 1, -1, -1, 1, 1, 1, -1, -1, 3, -1, -1, 3]), gl.STATIC_DRAW);
    gl.enableVertexAttribArray(0);
    gl.vertexAttribPointer(0, 2, gl.FLOAT, false, 0, 0);
  }

  get renderer() {
    return this.gl.getParameter(this.gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? this.gl.RENDERER);
  }

  /** @param {Shader} shader @param {number} index @returns {Linked} */
  program({ text, guarded, vertex }, index) {
    const known = this.programs.get(guarded ?? text);
    if (known) return known;
    const gl = this.gl, program = gl.createProgram();
    const logs = [vertex, guarded ?? text].map((source, stage) => {
      const shader = gl.createShader(stage ? gl.FRAGMENT_SHADER : gl.VERTEX_SHADER);
      if (!shader) throw new Stopped("lost", "");
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
      const log = gl.getShaderParameter(shader, gl.COMPILE_STATUS) ? "" : gl.getShaderInfoLog(shader);
      gl.deleteShader(shader);
      return log;
    });
    gl.bindAttribLocation(program, 0, "corner");
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
      const log = logs.join("") || gl.getProgramInfoLog(program);
      gl.deleteProgram(program);
      // The complaints about the text as it was typed make more sense, if there are any.
      if (guarded) this.program({ text, vertex }, index);
      throw new Stopped(gl.isContextLost() ? "lost" : "compile", (log ?? "").replaceAll("\0", "").trim(), index);
    }
    const linked = { program, places: {} };
    this.programs.set(guarded ?? text, linked);
    return linked;
  }

  /** `watched` lists the passes whose pictures are wanted. @param {Plan} plan @param {Float32Array} input @param {number[]} watched @returns {Run} */
  run(plan, input, watched = []) {
    const gl = this.gl;
    try {
      const linked = plan.shaders.map((shader, index) => this.program(shader, index));
      plan.textures.forEach((spec) => this.allocate(spec, plan));
      const [width, height] = [0, 1].map((axis) => Math.max(1, ...passesOf(plan).map(({ area }) => area[axis] + area[axis + 2])));
      this.allocate({ lanes: 4, format: "8", width, height }, plan);
      const { dims, strides } = /** @type {Transfer} */ (plan.steps.find((step) => step.do === "download"));
      /** @type {Run} */
      const run = { output: { dims, strides, values: new Float32Array(dims.reduce((a, b) => a * b)) }, milliseconds: 0, refused: false, seen: [] };
      const start = performance.now();
      let passes = 0;
      for (const step of plan.steps) {
        if (step.do === "upload") this.upload(step, input);
        else if (step.do === "download") this.download(step, run.output.values);
        else if (step.do === "clear") this.clear(step.texture, 0);
        else if (step.do === "copy") this.copy(step.from, step.to, step.area);
        else if (step.do === "pass") {
          const isWatched = watched.includes(passes++), before = isWatched ? this.sumSoFar(step) : null;
          this.bind(step, linked[step.shader], plan);
          if (plan.shaders[step.shader].guarded) run.fetches = this.guard(step, linked[step.shader], passes, run.fetches);
          this.draw(step, step.target, step.layers);
          if (isWatched) run.seen.push({ before, after: this.firstLane(step.target, step.layers[0], step.area) });
        }
      }
      [run.milliseconds, run.refused] = [performance.now() - start, gl.getError() !== gl.NO_ERROR];
      if (gl.isContextLost()) throw new Stopped("lost", "");
      return run;
    } finally {
      this.attach(-1, []);
      this.textures.splice(0).forEach(({ name }) => gl.deleteTexture(name));
      this.blocks.splice(0).forEach((buffer) => gl.deleteBuffer(buffer));
      gl.getError();
    }
  }

  /**
   * Tries a bound pass of a `guarded` shader, and throws if a loop is cut short. Returns the most fetches so far, if too many.
   * @param {Pass} pass @param {Linked} linked @param {number} number @param {number} [fetches]
   */
  guard(pass, { program, places }, number, fetches) {
    const gl = this.gl, scratch = this.textures.length - 1, turns = Math.max(MOST_TURNS, 4 * (pass.fetches ?? 0));
    const guard = (places.guard ??= gl.getUniformLocation(program, "guard"));
    // Whatever a fragment writes, blending turns it into zero.
    const survives = (/** @type {number} */ test, most = 0) => {
      gl.uniform3i(guard, turns, most, test);
      this.clear(scratch, 1);
      gl.enable(gl.BLEND);
      this.draw(pass, scratch, [0]);
      gl.disable(gl.BLEND);
      return this.read(scratch, 0, pass.area).includes(0);
    };
    if (survives(1)) throw new Stopped("loop", `In pass ${number}, the loops of one pixel were stopped after ${whole(turns)} turns`, pass.shader);
    let [over, enough] = [fetches ?? pass.mostFetches, 4 * turns];
    if (over !== undefined && survives(2, over)) {
      while (enough - over > 1) {
        /** @type {number} */
        const middle = Math.min(2 * over, (over + enough) >> 1);
        [over, enough] = survives(2, middle) ? [middle, enough] : [over, middle];
      }
      fetches = enough;
    }
    gl.uniform3i(guard, turns, 0, 0);
    return fetches;
  }

  /** @param {TextureSpec} spec @param {Plan} plan */
  allocate(spec, plan) {
    const gl = this.gl, { lanes, width, height, layers } = spec;
    const kind = layers ? gl.TEXTURE_2D_ARRAY : gl.TEXTURE_2D, name = gl.createTexture();
    const format = gl[`${lanes === 1 ? "R" : "RGBA"}${spec.format ?? "32F"}`];
    this.textures.push({ ...spec, kind, name });
    gl.bindTexture(kind, name);
    gl.texParameteri(kind, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(kind, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
    if (layers) gl.texStorage3D(kind, 1, format, width, height, layers);
    else gl.texStorage2D(kind, 1, format, width, height);
    if (spec.constant === undefined) return;
    if (spec.upload) return this.upload(spec.upload, plan.constants[spec.constant]);
    const texels = new Float32Array(width * height * 4);
    texels.set(plan.constants[spec.constant]);
    this.write(this.textures.length - 1, 0, [0, 0, width, height], texels);
  }

  /** @param {number} texture @param {number} layer @param {Area} area @param {Float32Array} floats */
  write(texture, layer, [x, y, width, height], floats) {
    const gl = this.gl, { kind, name, lanes, layers, format } = this.textures[texture];
    const [type, texels] = format === "8" ? [gl.UNSIGNED_BYTE, Uint8ClampedArray.from(floats, (value) => value * 255)] : [gl.FLOAT, floats];
    gl.bindTexture(kind, name);
    if (layers) gl.texSubImage3D(kind, 0, x, y, layer, width, height, 1, lanes === 1 ? gl.RED : gl.RGBA, type, texels);
    else gl.texSubImage2D(kind, 0, x, y, width, height, lanes === 1 ? gl.RED : gl.RGBA, type, texels);
  }

  /** Always four lanes a texel. @param {number} texture @param {number} layer @param {Area} area */
  read(texture, layer, [x, y, width, height]) {
    const gl = this.gl, isBytes = this.textures[texture].format === "8";
    const texels = new (isBytes ? Uint8Array : Float32Array)(width * height * 4);
    this.attach(texture, [layer]);
    gl.readPixels(x, y, width, height, gl.RGBA, isBytes ? gl.UNSIGNED_BYTE : gl.FLOAT, texels);
    return isBytes ? new Float32Array(texels).map((byte) => byte / 255) : /** @type {Float32Array} */ (texels);
  }

  /** @param {number} texture @param {number} layer @param {Area} area @returns {Plane} */
  firstLane(texture, layer, area) {
    return { width: area[2], height: area[3], values: this.read(texture, layer, area).filter((_, at) => at % 4 === 0) };
  }

  /** @param {Pass} pass */
  sumSoFar({ samplers, area }) {
    const found = samplers.find(([name]) => ["accumulator", "partial"].includes(name));
    return found ? this.firstLane(found[1], 0, [0, 0, area[2], area[3]]) : null;
  }

  /** @param {number} texture @param {number[]} layers */
  attach(texture, layers) {
    const gl = this.gl, { name, layers: isArray } = this.textures[texture] ?? {};
    for (let slot = 0; slot < 4; slot++) {
      const point = gl.COLOR_ATTACHMENT0 + slot, used = slot < layers.length;
      if (used && isArray) gl.framebufferTextureLayer(gl.FRAMEBUFFER, point, name, 0, layers[slot]);
      else gl.framebufferTexture2D(gl.FRAMEBUFFER, point, gl.TEXTURE_2D, used ? name : null, 0);
    }
    gl.drawBuffers(layers.map((_, slot) => gl.COLOR_ATTACHMENT0 + slot));
  }

  /**
   * Calls `visit` with each value's texel and lane in a plane, and its index in the tensor.
   * @param {Transfer} transfer @param {Transfer["planes"][0]} plane @param {(texel: number, lane: number, index: number) => void} visit
   */
  static eachValue({ dims, strides, cell, cells }, { area, firstCell, channel, channels, phase }, visit) {
    for (let texel = 0; texel < area[2] * area[3]; texel++) {
      const line = Math.floor((firstCell + texel) / cells[1]), n = Math.floor(line / cells[0]);
      const y = (line % cells[0]) * cell[0] + phase[0], x = ((firstCell + texel) % cells[1]) * cell[1] + phase[1];
      if (n >= dims[0] || y >= dims[2] || x >= dims[3]) continue;
      const first = n * strides[0] + y * strides[2] + x * strides[3];
      for (let lane = 0; lane < channels; lane++) visit(texel, lane, first + (channel + lane) * strides[1]);
    }
  }

  // The steps.

  /** @param {Transfer} step @param {ArrayLike<number>} values */
  upload(step, values) {
    const { lanes } = this.textures[step.texture];
    for (const plane of step.planes) {
      const texels = new Float32Array(plane.area[2] * plane.area[3] * lanes);
      Player.eachValue(step, plane, (texel, lane, index) => (texels[texel * lanes + lane] = values[index]));
      this.write(step.texture, plane.layer, plane.area, texels);
    }
  }

  /** @param {Transfer} step @param {Float32Array} values */
  download(step, values) {
    for (const plane of step.planes) {
      const texels = this.read(step.texture, plane.layer, plane.area);
      Player.eachValue(step, plane, (texel, lane, index) => (values[index] = texels[texel * 4 + lane]));
    }
  }

  /** @param {number} texture @param {number} value */
  clear(texture, value) {
    this.attach(texture, [0]);
    this.gl.clearBufferfv(this.gl.COLOR, 0, [value, value, value, value]);
  }

  /** @param {number} from @param {number} to @param {Area} area */
  copy(from, to, [x, y, width, height]) {
    const gl = this.gl;
    this.attach(from, [0]);
    gl.bindTexture(gl.TEXTURE_2D, this.textures[to].name);
    gl.copyTexSubImage2D(gl.TEXTURE_2D, 0, x, y, x, y, width, height);
  }

  /** @param {Pass} pass @param {Linked} linked @param {Plan} plan */
  bind({ samplers, uniforms, block }, { program, places }, plan) {
    const gl = this.gl;
    /** @param {Pass["uniforms"][0]} uniform */
    const set = ([name, kind, value]) => Reflect.get(gl, `uniform${kind}`).call(gl, (places[name] ??= gl.getUniformLocation(program, name)), value);
    gl.useProgram(program);
    samplers.forEach(([name, texture], unit) => {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(this.textures[texture].kind, this.textures[texture].name);
      set([name, "1i", unit]);
    });
    uniforms.forEach(set);
    if (!block) return;
    const [constant, start, length] = block;
    if (!this.blocks[constant]) {
      gl.bindBuffer(gl.UNIFORM_BUFFER, (this.blocks[constant] = gl.createBuffer()));
      gl.bufferData(gl.UNIFORM_BUFFER, new Float32Array(plan.constants[constant]), gl.STATIC_DRAW);
    }
    gl.bindBufferRange(gl.UNIFORM_BUFFER, 0, this.blocks[constant], 4 * start, 4 * length);
  }

  /** @param {Pass} pass @param {number} target @param {number[]} layers */
  draw({ area, quad }, target, layers) {
    const gl = this.gl;
    this.attach(target, layers);
    gl.viewport(...area);
    if (quad) gl.drawArrays(gl.TRIANGLE_STRIP, 0, 4);
    else gl.drawArrays(gl.TRIANGLES, 4, 3);
  }
}
