// Runs the verifier on what was chosen, and shows its answer. It follows choose.js in one script.

const byId = (id) => document.getElementById(id);
const workerAddress = URL.createObjectURL(new Blob([byId("worker").textContent], { type: "text/javascript" }));

const program = (async () => {
  const text = atob(byId("program").textContent);
  const packed = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(unpacked).arrayBuffer());
})();

/** Runs the program on these slots, each in a folder of its name. Gives a function that stops it. */
function start(job, slots, onMessage) {
  const worker = new Worker(workerAddress);
  const files = slots.flatMap((slot) => {
    // Loose files are taken together, as a folder.
    const folder = topOf(chosen.get(slot)) ? slot : `${slot}/${slot}`;
    return chosen.get(slot).map(([path, file]) => [`${folder}/${path}`, file]);
  });
  let isStopped = false;
  const tell = (message) => isStopped || onMessage(message);
  worker.onmessage = ({ data }) => {
    if ("page" in data || "failure" in data) worker.terminate();
    tell(data);
  };
  worker.onerror = ({ message }) => tell({ failure: message ?? "The verifier could not be started." });
  program.then(
    (module) => worker.postMessage({ module, args: [job], files }),
    (error) => tell({ failure: `This browser cannot run the verifier: ${error.message}` }),
  );
  return () => {
    isStopped = true;
    worker.terminate();
  };
}

let stopListingKeys = () => {};

function showKeys() {
  const keys = byId("keys");
  stopListingKeys();
  keys.replaceChildren();
  if (!chosen.has("trust")) return;
  stopListingKeys = start("keys", ["trust"], ({ answer, failure }) => {
    if (failure !== undefined) keys.replaceChildren(element("p", failure, "problem"));
    if (!answer) return;
    const compare = "Compare this with the fingerprint that the publisher gave you by another road, such as a call or their website.";
    const lines = answer.keys.flatMap(({ name, fingerprint }) => [element("pre", fingerprint), element("p", name, "soft")]);
    keys.replaceChildren(...lines, element("p", compare));
  });
}

let stopVerifying = () => {};

/** No verdict may stay on the screen once what it was reached on has changed. */
function reset() {
  stopVerifying();
  byId("verdict").hidden = byId("report").hidden = byId("working").hidden = true;
  byId("report").querySelector("iframe")?.remove();
  URL.revokeObjectURL(byId("open").href);
  byId("verify").disabled = !chosen.has("evidence");
}

function showVerdict({ verdict, headline, details }) {
  const banner = byId("verdict");
  banner.className = `verdict ${verdict}`;
  banner.querySelector(".word").textContent = verdict;
  banner.querySelector("h2").textContent = headline;
  banner.querySelector("ul").replaceChildren(...details.map((detail) => element("li", detail)));
  banner.hidden = false;
  banner.scrollIntoView({ block: "nearest" });
}

function showReport(page) {
  const frame = Object.assign(document.createElement("iframe"), { title: "The report" });
  frame.src = byId("open").href = byId("save").href = URL.createObjectURL(page);
  byId("report").append(frame);
  byId("report").hidden = false;
}

function verify() {
  reset();
  const [bar, words] = [byId("working").querySelector("progress"), byId("progress")];
  const total = sizeOf([...chosen.values()].flat());
  const showProgress = (text, share) => {
    words.textContent = text;
    // Some checks read the evidence more than once, and then nobody knows how much is left.
    if (share <= 1) bar.value = share;
    else bar.removeAttribute("value");
  };
  let isJudged = false;
  showProgress("Reading the files…");
  byId("working").hidden = false;
  byId("verify").disabled = true;
  stopVerifying = start("verify", [...chosen.keys()], ({ read, answer, page, failure }) => {
    if (read !== undefined) {
      if (!isJudged) showProgress(`Checked ${sizeInWords(read)}…`, read / total);
    } else if (answer) {
      isJudged = true;
      showVerdict(answer);
      showProgress("Writing the report…");
    } else {
      if (page) showReport(page);
      else if (isJudged) byId("verdict").querySelector("ul").append(element("li", `The report could not be written: ${failure}`));
      else showVerdict({ verdict: "error", headline: "Nothing was judged", details: [failure] });
      byId("working").hidden = true;
      byId("verify").disabled = false;
    }
  });
}

watchSlots((slot) => {
  reset();
  if (slot === "trust") showKeys();
});
byId("verify").onclick = verify;
byId("stop").onclick = reset;
