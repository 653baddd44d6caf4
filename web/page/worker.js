// Runs the verifier away from the page, which so stays responsive. It follows wasi.js in one script.
//
// In:  { module, args, files: [[path, Blob]] }
// Out: { read: bytes so far }, { answer: the program's first line, as JSON }, and last { page: Blob } or { failure }

/** Small files are fetched side by side beforehand, since each trip to the disk costs more than checking one. */
const SMALL_FILE = 1 << 20;
const FETCHED_BYTES = 256 << 20;
const FETCHED_AT_ONCE = 64;
const PROGRESS_MILLISECONDS = 50;

async function treeOf(files) {
  const root = new Folder();
  root.children.set("tmp", new Folder());
  let budget = FETCHED_BYTES;
  for (let start = 0; start < files.length; start += FETCHED_AT_ONCE) {
    await Promise.all(files.slice(start, start + FETCHED_AT_ONCE).map(async ([path, blob]) => {
      const isFetched = blob.size <= SMALL_FILE && (budget -= blob.size) >= 0;
      const unreadable = () => { throw new Error(`${path} cannot be read. If it has changed, choose it again.`); };
      root.add(path, isFetched ? new MemoryFile(new Uint8Array(await blob.arrayBuffer().catch(unreadable))) : new DiskFile(blob));
    }));
  }
  return root;
}

onmessage = async ({ data: { module, args, files } }) => {
  const [page, decoder] = [[], new TextDecoder()];
  let [said, read, reported] = ["", 0, 0];
  try {
    const code = await runProgram(module, {
      args: ["proofmark-web", ...args],
      root: await treeOf(files),
      stdout: (bytes) => page.push(bytes),
      stderr: (bytes) => {
        said += decoder.decode(bytes, { stream: true });
        if (!said.startsWith("{") || !said.endsWith("\n")) return;
        postMessage({ answer: JSON.parse(said) });
        said = "";
      },
      onRead: (count) => {
        read += count;
        if (Date.now() - reported < PROGRESS_MILLISECONDS) return;
        reported = Date.now();
        postMessage({ read });
      },
    });
    postMessage(code === 0 ? { page: new Blob(page, { type: "text/html" }) } : { failure: said });
  } catch (thrown) {
    postMessage({ failure: said || thrown.message });
  }
};
