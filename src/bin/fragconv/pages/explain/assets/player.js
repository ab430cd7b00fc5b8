// Carries out a plan's steps in WebGL 2. It plans nothing: `src/trace/web.rs` lists every texture, draw and copy.

class CompileError extends Error {
  constructor(shader, log) {
    super(log.replaceAll("\0", "").trim());
    this.shader = shader;
  }
}

class Player {
  // Throws, with the reason, if this browser cannot draw to floats.
  constructor() {
    const gl = (this.gl = el("canvas").getContext("webgl2"));
    if (!gl) throw new Error("This browser has no WebGL 2");
    if (!gl.getExtension("EXT_color_buffer_float")) throw new Error("This browser cannot draw to float textures");
    this.programs = new Map();
    gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    // A quad as a strip, then one triangle that covers the same square.
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array([-1, -1, 1, -1, -1, 1, 1, 1, -1, -1, 3, -1, -1, 3]), gl.STATIC_DRAW);
    gl.enableVertexAttribArray(0);
    gl.vertexAttribPointer(0, 2, gl.FLOAT, false, 0, 0);
  }

  get renderer() {
    return this.gl.getParameter(this.gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? this.gl.RENDERER);
  }

  program({ text, vertex }, index) {
    if (this.programs.has(text)) return this.programs.get(text);
    const gl = this.gl, program = gl.createProgram();
    const logs = [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, text]].map(([kind, source]) => {
      const shader = gl.createShader(kind);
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
      throw new CompileError(index, log ?? "");
    }
    return this.programs.set(text, { program, places: {} }).get(text);
  }

  // Returns the output, the time, and what the steps that `watched` lists have read and written.
  run(plan, input, watched = []) {
    const gl = this.gl, seen = [];
    Object.assign(this, { plan, input, output: null, textures: [], blocks: [] });
    try {
      this.linked = plan.shaders.map((shader, index) => this.program(shader, index));
      plan.textures.forEach((spec) => this.allocate(spec));
      const start = performance.now();
      for (const [index, step] of plan.steps.entries()) {
        const before = watched.includes(index) && this.sumSoFar(step);
        this[step.do](step);
        if (before !== false) seen.push({ before, after: this.read(step.target, step.layers[0], step.area) });
        if (index === watched.at(-1)) break;
      }
      const [milliseconds, refused] = [performance.now() - start, gl.getError() !== gl.NO_ERROR];
      if (gl.isContextLost()) throw new Error("The context is lost");
      return { output: this.output, milliseconds, refused, seen };
    } finally {
      this.attach(null, []);
      this.textures.forEach(({ name }) => gl.deleteTexture(name));
      this.blocks.forEach((buffer) => gl.deleteBuffer(buffer));
    }
  }

  allocate(spec) {
    const gl = this.gl, { lanes, width, height, layers, bytes } = spec;
    const kind = layers ? gl.TEXTURE_2D_ARRAY : gl.TEXTURE_2D, name = gl.createTexture();
    const format = gl[(lanes === 1 ? "R" : "RGBA") + (bytes ? "8" : "32F")];
    this.textures.push({ ...spec, kind, name });
    gl.bindTexture(kind, name);
    gl.texParameteri(kind, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(kind, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
    if (layers) gl.texStorage3D(kind, 1, format, width, height, layers);
    else gl.texStorage2D(kind, 1, format, width, height);
    if (spec.upload) this.upload(spec.upload, this.plan.constants[spec.constant]);
    else if (spec.constant !== undefined) {
      const texels = new Float32Array(width * height * 4);
      texels.set(this.plan.constants[spec.constant]);
      this.write(this.textures.length - 1, 0, [0, 0, width, height], texels);
    }
  }

  write(texture, layer, [x, y, width, height], floats) {
    const gl = this.gl, { kind, name, lanes, layers, bytes } = this.textures[texture];
    const texels = bytes ? [gl.UNSIGNED_BYTE, Uint8ClampedArray.from(floats, (value) => value * 255)] : [gl.FLOAT, floats];
    gl.bindTexture(kind, name);
    if (layers) gl.texSubImage3D(kind, 0, x, y, layer, width, height, 1, lanes === 1 ? gl.RED : gl.RGBA, ...texels);
    else gl.texSubImage2D(kind, 0, x, y, width, height, lanes === 1 ? gl.RED : gl.RGBA, ...texels);
  }

  // Always four lanes a texel.
  read(texture, layer, [x, y, width, height]) {
    const gl = this.gl, { bytes } = this.textures[texture];
    const texels = new (bytes ? Uint8Array : Float32Array)(width * height * 4);
    this.attach(texture, [layer]);
    gl.readPixels(x, y, width, height, gl.RGBA, bytes ? gl.UNSIGNED_BYTE : gl.FLOAT, texels);
    return { width, height, texels: bytes ? Float32Array.from(texels, (byte) => byte / 255) : texels };
  }

  sumSoFar({ samplers, area }) {
    const found = samplers.find(([name]) => ["accumulator", "partial"].includes(name));
    return found ? this.read(found[1], 0, [0, 0, area[2], area[3]]) : null;
  }

  attach(texture, layers) {
    const gl = this.gl, { name, layers: isArray } = this.textures[texture] ?? {};
    for (let slot = 0; slot < 4; slot++) {
      const point = gl.COLOR_ATTACHMENT0 + slot, used = slot < layers.length;
      if (used && isArray) gl.framebufferTextureLayer(gl.FRAMEBUFFER, point, name, 0, layers[slot]);
      else gl.framebufferTexture2D(gl.FRAMEBUFFER, point, gl.TEXTURE_2D, used ? name : null, 0);
    }
    gl.drawBuffers(layers.map((_, slot) => gl.COLOR_ATTACHMENT0 + slot));
  }

  // Calls `visit` with each value's texel and lane in a plane, and its index in the tensor.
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

  upload(step, values = this.input) {
    const { lanes } = this.textures[step.texture];
    for (const plane of step.planes) {
      const texels = new Float32Array(plane.area[2] * plane.area[3] * lanes);
      Player.eachValue(step, plane, (texel, lane, index) => (texels[texel * lanes + lane] = values[index]));
      this.write(step.texture, plane.layer, plane.area, texels);
    }
  }

  download(step) {
    const { dims, strides } = step;
    this.output ??= { dims, strides, values: new Float32Array(dims.reduce((a, b) => a * b)) };
    for (const plane of step.planes) {
      const { texels } = this.read(step.texture, plane.layer, plane.area);
      Player.eachValue(step, plane, (texel, lane, index) => (this.output.values[index] = texels[texel * 4 + lane]));
    }
  }

  clear({ texture }) {
    this.attach(texture, [0]);
    this.gl.clearBufferfv(this.gl.COLOR, 0, [0, 0, 0, 0]);
  }

  copy({ from, to, area: [x, y, width, height] }) {
    const gl = this.gl;
    this.attach(from, [0]);
    gl.bindTexture(gl.TEXTURE_2D, this.textures[to].name);
    gl.copyTexSubImage2D(gl.TEXTURE_2D, 0, x, y, x, y, width, height);
  }

  pass({ shader, samplers, uniforms, block, target, layers, area, quad }) {
    const gl = this.gl, { program, places } = this.linked[shader];
    const set = ([name, kind, value]) => gl[`uniform${kind}`]((places[name] ??= gl.getUniformLocation(program, name)), value);
    gl.useProgram(program);
    samplers.forEach(([name, texture], unit) => {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(this.textures[texture].kind, this.textures[texture].name);
      set([name, "1i", unit]);
    });
    uniforms.forEach(set);
    if (block) {
      const [constant, start, length] = block;
      if (!this.blocks[constant]) {
        gl.bindBuffer(gl.UNIFORM_BUFFER, (this.blocks[constant] = gl.createBuffer()));
        gl.bufferData(gl.UNIFORM_BUFFER, new Float32Array(this.plan.constants[constant]), gl.STATIC_DRAW);
      }
      gl.bindBufferRange(gl.UNIFORM_BUFFER, 0, this.blocks[constant], 4 * start, 4 * length);
    }
    this.attach(target, layers);
    gl.viewport(...area);
    if (quad) gl.drawArrays(gl.TRIANGLE_STRIP, 0, 4);
    else gl.drawArrays(gl.TRIANGLES, 4, 3);
  }
}
