// <point-cloud src="FILE.ply"> draws one of our own PLY files, and turns it by dragging or by the arrow keys.
const WIDTH = 800, HEIGHT = 520, VERTEX_BYTES = 15, MOST_POINTS = 400_000, BACKGROUND = 0xff202020;
const KEYS = {
  ArrowLeft: [-0.1, 0, 1], ArrowRight: [0.1, 0, 1], ArrowUp: [0, -0.1, 1], ArrowDown: [0, 0.1, 1],
  "+": [0, 0, 1.2], "=": [0, 0, 1.2], "-": [0, 0, 1 / 1.2],
};

function readPoints(buffer) {
  const header = new TextDecoder().decode(buffer.slice(0, 300));
  const vertices = new DataView(buffer, header.indexOf("end_header\n") + "end_header\n".length);
  const count = vertices.byteLength / VERTEX_BYTES;
  return Array.from({ length: Math.min(count, MOST_POINTS) }, (_, n) => {
    const at = VERTEX_BYTES * (count > MOST_POINTS ? Math.floor(Math.random() * count) : n);
    const [x, y, z] = [0, 4, 8].map(offset => vertices.getFloat32(at + offset, true));
    return { x, y, z, colour: vertices.getUint32(at + 11, true) >>> 8 | 0xff000000 };
  });
}

function quantile(points, measure, share) {
  const values = Float32Array.from(points.filter((_, n) => n % 20 === 0), measure).sort();
  return values[Math.floor(share * (values.length - 1))];
}

class PointCloud extends HTMLElement {
  yaw = 0.25;
  pitch = 0;

  async connectedCallback() {
    this.attachShadow({ mode: "open" }).innerHTML = `<canvas width="${WIDTH}" height="${HEIGHT}" tabindex="0"
      role="img" aria-label="The point cloud" style="width: 100%; touch-action: none; cursor: grab"></canvas>`;
    this.canvas = this.shadowRoot.firstChild;
    this.points = readPoints(await (await fetch(this.getAttribute("src"))).arrayBuffer());
    this.pivot = quantile(this.points, point => point.z, 0.5);
    const reach = quantile(this.points, point => Math.max(Math.abs(point.x) / WIDTH, Math.abs(point.y) / HEIGHT) / point.z, 0.99);
    this.focal = this.firstFocal = 0.47 / reach;
    let last;
    this.canvas.onpointerdown = event => this.canvas.setPointerCapture((last = event).pointerId);
    this.canvas.onpointermove = event => {
      if (!event.buttons || !last) return;
      this.turn((event.x - last.x) / 200, (event.y - last.y) / 200, 1);
      last = event;
    };
    this.canvas.onkeydown = event => {
      if (!KEYS[event.key] || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.turn(...KEYS[event.key]);
    };
    this.draw();
  }

  turn(across, down, zoom) {
    this.yaw -= across;
    this.pitch += down;
    this.focal = Math.min(this.focal * zoom, 8 * this.firstFocal);
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const image = new ImageData(WIDTH, HEIGHT), pixels = new Uint32Array(image.data.buffer).fill(BACKGROUND);
    const nearest = new Float32Array(WIDTH * HEIGHT).fill(Infinity);
    const [cosYaw, sinYaw, cosPitch, sinPitch] = [this.yaw, this.pitch].flatMap(angle => [Math.cos(angle), Math.sin(angle)]);
    // Dots are large enough to meet, so that surfaces look whole.
    const dot = Math.min(Math.ceil(Math.sqrt(WIDTH * HEIGHT / this.points.length) * this.focal / this.firstFocal), 12);
    for (const point of this.points) {
      const behind = point.z - this.pivot, x = point.x * cosYaw + behind * sinYaw, turned = behind * cosYaw - point.x * sinYaw;
      const y = point.y * cosPitch - turned * sinPitch, z = turned * cosPitch + point.y * sinPitch + this.pivot;
      const column = Math.round(WIDTH / 2 + this.focal * x / z), row = Math.round(HEIGHT / 2 + this.focal * y / z);
      if (z <= 0 || column < 0 || row < 0 || column + dot > WIDTH || row + dot > HEIGHT) continue;
      for (let n = 0; n < dot * dot; n++) {
        const at = (row + Math.floor(n / dot)) * WIDTH + column + n % dot;
        if (z < nearest[at]) {
          nearest[at] = z;
          pixels[at] = point.colour;
        }
      }
    }
    this.canvas.getContext("2d").putImageData(image, 0, 0);
  }
}

if (!customElements.get("point-cloud")) customElements.define("point-cloud", PointCloud);
