// Draws the 3D view's scenery with WebGL 2.

import { pictureUrl } from "../server.js";
import { STRIDE } from "./scenery.js";

const STYLES = { flat: 0, dot: 1, shadow: 2, clay: 3, parts: 4, coat: 5 };
const KEPT_COATS = 8;

const VERTEX = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) in vec3 colour;
uniform mat4 clip;
uniform vec3 sun;
uniform float pointSize, height;
uniform highp int style;
out vec3 vNormal, vColour, vCorner;
out vec2 vUv;
void main() {
  vec3 at = style == ${STYLES.shadow} ? position - sun * (position.z - height) / sun.z : position;
  gl_Position = clip * vec4(at, 1);
  gl_PointSize = pointSize;
  vNormal = normal;
  vColour = colour;
  vUv = uv;
  vCorner = vec3(equal(ivec3(gl_VertexID % 3), ivec3(0, 1, 2)));
}`;

const FRAGMENT = `#version 300 es
precision highp float;
uniform highp int style;
uniform bool wire;
uniform vec3 sun, towardsEye;
uniform mat3 tint;
uniform sampler2D coat;
in vec3 vNormal, vColour, vCorner;
in vec2 vUv;
out vec4 result;
void main() {
  vec3 worn = max(tint * texture(coat, vUv).rgb, 0.0);
  vec3 fromEdge = vCorner / fwidth(vCorner);
  if (style == ${STYLES.dot} && length(gl_PointCoord - 0.5) > 0.5) discard;
  if (style <= ${STYLES.shadow}) {
    result = vec4(style == ${STYLES.shadow} ? vec3(0.105, 0.113, 0.135) : vColour, 1);
    return;
  }
  vec3 n = normalize(vNormal);
  vec3 albedo = style == ${STYLES.coat} ? worn : style == ${STYLES.parts} ? pow(vColour, vec3(2.2)) : vec3(0.55);
  float light = 0.2 + 0.1 * n.z + 0.5 * max(dot(n, sun), 0.0) + 0.55 * max(dot(n, towardsEye), 0.0);
  float rim = 0.12 * pow(1.0 - abs(dot(n, towardsEye)), 3.0); // or a black coat would vanish in the background
  vec3 shown = pow(albedo * light + rim, vec3(1.0 / 2.2));
  float edge = wire ? 1.0 - min(min(min(fromEdge.x, fromEdge.y), fromEdge.z), 1.0) : 0.0;
  result = vec4(mix(shown, vec3(0.1, 0.75, 0.95), 0.7 * edge), 1);
}`;

function compile(gl) {
  const program = gl.createProgram();
  for (const [kind, text] of [
    [gl.VERTEX_SHADER, VERTEX],
    [gl.FRAGMENT_SHADER, FRAGMENT],
  ]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, text);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
  gl.useProgram(program);
  return (name) => gl.getUniformLocation(program, name);
}

/** Returns a function that draws, or null without WebGL 2. `redraw` is called when a coat has arrived. */
export function renderer(canvas, redraw) {
  const gl = canvas.getContext("webgl2");
  if (!gl) return null;
  const uniform = compile(gl);
  const coats = new Map();
  let [buffers, buffered] = [new Map(), null];

  function coatOf({ subject, texture_id: id }) {
    const path = `coat/${subject}/${id}`;
    if (!coats.has(path)) {
      coats.set(path, null);
      const image = Object.assign(new Image(), { src: pictureUrl(path) });
      image.onload = () => {
        coats.set(path, gl.createTexture());
        gl.bindTexture(gl.TEXTURE_2D, coats.get(path));
        gl.texImage2D(gl.TEXTURE_2D, 0, gl.SRGB8_ALPHA8, gl.RGBA, gl.UNSIGNED_BYTE, image);
        gl.generateMipmap(gl.TEXTURE_2D);
        gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
        redraw();
      };
      for (const [old, texture] of [...coats].slice(0, -KEPT_COATS)) {
        gl.deleteTexture(texture);
        coats.delete(old);
      }
    }
    return coats.get(path);
  }

  function draw(mode, data, style) {
    if (!data.length) return;
    const fresh = !buffers.has(data);
    if (fresh) buffers.set(data, gl.createBuffer());
    gl.bindBuffer(gl.ARRAY_BUFFER, buffers.get(data));
    if (fresh) gl.bufferData(gl.ARRAY_BUFFER, data, gl.STATIC_DRAW);
    [
      [3, 0],
      [3, 3],
      [2, 6],
      [3, 8],
    ].forEach(([size, offset], location) => {
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, gl.FLOAT, false, 4 * STRIDE, 4 * offset);
    });
    gl.uniform1i(uniform("style"), STYLES[style]);
    gl.drawArrays(mode, 0, data.length / STRIDE);
  }

  return (scene, { clip, towardsEye, surface, wire, keypoints, predicted }) => {
    if (scene !== buffered) {
      for (const buffer of buffers.values()) gl.deleteBuffer(buffer);
      [buffers, buffered] = [new Map(), scene];
    }
    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.clearColor(40 / 255, 43 / 255, 50 / 255, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix4fv(uniform("clip"), false, clip);
    gl.uniform3fv(uniform("sun"), scene.sun ?? [0, 0, 1]);
    gl.uniform3fv(uniform("towardsEye"), towardsEye);
    gl.uniform1f(uniform("pointSize"), 9 * devicePixelRatio);
    gl.uniform1f(uniform("height"), scene.height);
    gl.uniform1i(uniform("wire"), wire);

    gl.disable(gl.DEPTH_TEST);
    for (const { data } of scene.meshes) draw(gl.TRIANGLES, data, "shadow");
    gl.enable(gl.DEPTH_TEST);
    draw(gl.LINES, scene.ground, "flat");
    draw(gl.LINES, scene.rig, "flat");
    draw(gl.POINTS, scene.sunDot, "dot");
    for (const { animal, data } of scene.meshes) {
      const coat = surface === "coat" ? coatOf(animal) : null;
      gl.bindTexture(gl.TEXTURE_2D, coat);
      gl.uniformMatrix3fv(uniform("tint"), true, animal.tint.flat());
      draw(gl.TRIANGLES, data, surface === "coat" && !coat ? "clay" : surface);
    }
    if (predicted) draw(gl.TRIANGLES, predicted, "parts");
    gl.disable(gl.DEPTH_TEST);
    if (keypoints) draw(gl.LINES, scene.bones, "flat");
    if (keypoints) draw(gl.POINTS, scene.keypoints, "dot");
  };
}
