// What the auditor has chosen or dropped: for each slot, a list of [path, File].

const chosen = new Map();

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function sizeInWords(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

function sizeOf(files) {
  return files.reduce((sum, [, file]) => sum + file.size, 0);
}

/** The one file or folder that holds all these files, if there is one. */
function topOf(files) {
  const tops = new Set(files.map(([path]) => path.split("/")[0]));
  return tops.size === 1 ? [...tops][0] : undefined;
}

/** Every file that a dropped item holds. Chromium refuses entries to a page on disk, and Firefox has no handles. */
function filesIn(item) {
  if (!item.getAsFileSystemHandle) return filesInEntry(item.webkitGetAsEntry());
  return item.getAsFileSystemHandle().then((handle) => filesInHandle(handle, handle.name));
}

async function filesInHandle(handle, path) {
  if (handle.kind === "file") return [[path, await handle.getFile()]];
  const children = await Array.fromAsync(handle.values());
  return (await Promise.all(children.map((child) => filesInHandle(child, `${path}/${child.name}`)))).flat();
}

async function filesInEntry(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))]];
  const [reader, files] = [entry.createReader(), []];
  // A reader gives a folder's entries a batch at a time, and then an empty batch.
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    files.push(await Promise.all(batch.map(filesInEntry)));
  }
  return files.flat(2);
}

/** Wires up every slot. `onChange` is given the name of the one that changed. */
function watchSlots(onChange) {
  for (const slot of document.querySelectorAll(".slot")) {
    const [name, label] = [slot.dataset.slot, slot.querySelector(".chosen")];
    const choose = (files, whyNone = "") => {
      if (files.length) {
        chosen.set(name, files);
        const count = files.length > 1 ? `${files.length.toLocaleString("en")} files, ` : "";
        const remove = element("button", "Remove", "button");
        remove.onclick = () => choose([]);
        label.replaceChildren(element("bdi", topOf(files) ?? "Your selection"), ` (${count}${sizeInWords(sizeOf(files))})`, remove);
      } else {
        chosen.delete(name);
        label.replaceChildren(whyNone);
      }
      onChange(name);
    };
    for (const input of slot.querySelectorAll("input")) {
      input.onchange = () => {
        choose([...input.files].map((file) => [file.webkitRelativePath || file.name, file]), "That holds no files.");
        // So that choosing the same thing again reads it again.
        input.value = "";
      };
    }
    slot.ondragover = () => slot.classList.add("over");
    slot.ondragleave = () => slot.classList.remove("over");
    slot.ondrop = ({ dataTransfer }) => {
      slot.classList.remove("over");
      const found = [...dataTransfer.items].filter((item) => item.kind === "file").map(filesIn);
      // If one file cannot be read, none is taken: part of a folder must not stand for the whole.
      Promise.all(found).then(
        (files) => choose(files.flat(), "That holds no files."),
        () => choose([], "Not all of that could be read. Try the button instead."),
      );
    };
  }
  // A file dropped beside a slot would otherwise replace the page.
  document.ondragover = document.ondrop = (event) => event.preventDefault();
}
