// Records the webcam, and gives the recording to the driver's field as if it had been chosen there.
const LONGEST_SECONDS = 60;
const [button, preview, message] = ["button", "video", "p"].map(tag => element.querySelector(tag));
let recorder;

async function handOver(file) {
  const field = document.querySelector("#driving");
  field.querySelector("[aria-label=Clear]")?.click();
  while (!field.querySelector("input[type=file]")) await new Promise(requestAnimationFrame);
  const input = field.querySelector("input[type=file]"), transfer = new DataTransfer();
  transfer.items.add(file);
  input.files = transfer.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
}

async function record() {
  const devices = navigator.mediaDevices;
  const stream = await devices.getUserMedia({ video: true, audio: true }).catch(() => devices.getUserMedia({ video: true }));
  const limit = setTimeout(() => recorder.stop(), 1000 * LONGEST_SECONDS), label = button.textContent;
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => {
    clearTimeout(limit);
    stream.getTracks().forEach(track => track.stop());
    [recorder, preview.hidden, button.textContent] = [undefined, true, label];
    handOver(new File([data], data.type.includes("mp4") ? "webcam.mp4" : "webcam.webm"));
  };
  recorder.start();
  [preview.srcObject, preview.hidden, button.textContent, message.textContent] = [stream, false, "Stop recording", ""];
}

button.onclick = async () => {
  if (recorder) return recorder.stop();
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true";
  await record().catch(() => {
    message.textContent = "The webcam cannot be used. Allow it in the browser, and open this page as localhost or 127.0.0.1.";
  });
  button.ariaBusy = "false";
};
