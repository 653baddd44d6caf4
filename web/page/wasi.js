// Just enough of WASI (preview 1) to run the verifier over the files that the auditor chose. There is no call
// for a socket, and the file system is a tree in memory, so the program can reach nothing else.

const ERRNO = { success: 0, badf: 8, exist: 20, inval: 28, io: 29, isdir: 31, noent: 44, nosys: 52, notdir: 54 };
const FILETYPE = { stream: 2, folder: 3, file: 4 };
const OFLAGS = { create: 1, folder: 2, exclusive: 4, truncate: 8 };
const ROOT_FD = 3;

/** Thrown by a call to give the program an error number. */
class Errno {
  constructor(number) { this.number = number; }
}

/** Thrown to unwind the program when it exits. */
class Exit {
  constructor(code) { this.code = code; }
}

let inodes = 0;

class Folder {
  type = FILETYPE.folder;
  inode = ++inodes;
  size = 0;
  children = new Map();

  /** Puts a file at a path such as `a/b.jsonl`, making the folders on the way. */
  add(path, file) {
    const steps = path.split("/");
    const name = steps.pop();
    let folder = this;
    for (const step of steps) {
      if (!folder.children.has(step)) folder.children.set(step, new Folder());
      folder = folder.children.get(step);
    }
    if (folder.children.has(name)) throw new Error(`Two files are called ${path}.`);
    folder.children.set(name, file);
  }
}

class MemoryFile {
  type = FILETYPE.file;
  inode = ++inodes;

  constructor(bytes = new Uint8Array()) {
    this.bytes = bytes;
    this.size = bytes.length;
  }

  read(position, length) {
    return this.bytes.subarray(position, Math.min(position + length, this.size));
  }

  write(position, bytes) {
    const end = position + bytes.length;
    if (end > this.bytes.length) {
      const grown = new Uint8Array(Math.max(end, 2 * this.bytes.length));
      grown.set(this.bytes);
      this.bytes = grown;
    }
    this.bytes.set(bytes, position);
    this.size = Math.max(this.size, end);
  }
}

/** A file that stays on the auditor's disk, and is read a window at a time. */
class DiskFile {
  static WINDOW = 8 << 20;
  /** One window serves all files, so that memory does not grow with their number. */
  static window = { file: null, start: 0, bytes: new Uint8Array() };
  type = FILETYPE.file;
  inode = ++inodes;

  constructor(blob) {
    this.blob = blob;
    this.size = blob.size;
  }

  read(position, length) {
    if (position >= this.size) return new Uint8Array();
    let { file, start, bytes } = DiskFile.window;
    if (file !== this || position < start || position >= start + bytes.length) {
      start = position;
      try {
        bytes = new Uint8Array(new FileReaderSync().readAsArrayBuffer(this.blob.slice(start, start + DiskFile.WINDOW)));
      } catch {
        throw new Errno(ERRNO.io);
      }
      DiskFile.window = { file: this, start, bytes };
    }
    return bytes.subarray(position - start, position - start + length);
  }

  write() { throw new Errno(ERRNO.badf); }
}

/** Standard output or error. */
class Stream {
  type = FILETYPE.stream;
  inode = ++inodes;
  size = 0;

  constructor(take) { this.take = take; }
  read() { return new Uint8Array(); }
  write(_position, bytes) { this.take(bytes.slice()); }
}

/** Runs the program to its end, and gives its exit code. `onRead` is told how many bytes each read took. */
async function runProgram(module, { args, root, stdout, stderr, onRead }) {
  const [encoder, decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];
  const nodes = [new Stream(() => {}), new Stream(stdout), new Stream(stderr), root];
  const descriptors = new Map(nodes.map((node, fd) => [fd, { node, position: 0 }]));
  const argv = args.map((argument) => encoder.encode(argument + "\0"));
  let nextFd = nodes.length;
  let memory;

  // Pointers arrive as signed numbers, and memory may have grown since the last call.
  const bytesAt = (pointer, length) => new Uint8Array(memory.buffer, pointer >>> 0, length >>> 0);
  const viewAt = (pointer) => new DataView(memory.buffer, pointer >>> 0);
  const put32 = (pointer, value) => viewAt(pointer).setUint32(0, value, true);
  const put64 = (pointer, value) => viewAt(pointer).setBigUint64(0, BigInt(value), true);
  const fail = (number) => { throw new Errno(number); };
  const opened = (fd) => descriptors.get(fd) ?? fail(ERRNO.badf);
  const openedFile = (fd) => (opened(fd).node.children ? fail(ERRNO.isdir) : opened(fd));
  const buffersAt = (pointer, count) => Array.from({ length: count }, (_, index) => {
    const buffer = viewAt(pointer + 8 * index);
    return bytesAt(buffer.getUint32(0, true), buffer.getUint32(4, true));
  });

  /** The folder that a path leads into, its last step, and what is there, if anything. */
  function locate(fd, pointer, length) {
    const trail = [opened(fd).node];
    let [folder, name] = [undefined, ""];
    for (const step of decoder.decode(bytesAt(pointer, length)).split("/")) {
      if (step === "" || step === ".") continue;
      folder = trail.at(-1) ?? fail(ERRNO.noent);
      if (!folder.children) fail(ERRNO.notdir);
      name = step;
      if (step === "..") trail.pop();
      else trail.push(folder.children.get(step));
    }
    return { folder, name, node: trail.at(-1) };
  }

  function describe(node, pointer) {
    bytesAt(pointer, 64).fill(0);
    put64(pointer + 8, node.inode);
    viewAt(pointer).setUint8(16, node.type);
    put64(pointer + 24, 1);
    put64(pointer + 32, node.size);
  }

  const calls = {
    args_sizes_get(count, size) {
      put32(count, argv.length);
      put32(size, argv.reduce((sum, argument) => sum + argument.length, 0));
    },
    args_get(pointers, text) {
      argv.forEach((argument, index) => {
        put32(pointers + 4 * index, text);
        bytesAt(text, argument.length).set(argument);
        text += argument.length;
      });
    },
    environ_sizes_get(count, size) { put32(count, 0); put32(size, 0); },
    environ_get() {},
    clock_time_get(_clock, _precision, time) { put64(time, BigInt(Date.now()) * 1000000n); },
    random_get(pointer, length) { crypto.getRandomValues(bytesAt(pointer, length)); },
    sched_yield() {},
    proc_exit(code) { throw new Exit(code); },

    fd_prestat_get(fd, prestat) {
      if (fd !== ROOT_FD) fail(ERRNO.badf);
      put32(prestat, 0);
      put32(prestat + 4, "/".length);
    },
    fd_prestat_dir_name(_fd, pointer) { bytesAt(pointer, 1).set(encoder.encode("/")); },
    fd_fdstat_get(fd, pointer) {
      // No flags, and every right.
      bytesAt(pointer, 24).fill(0xff).fill(0, 0, 8)[0] = opened(fd).node.type;
    },
    fd_filestat_get(fd, pointer) { describe(opened(fd).node, pointer); },
    fd_close(fd) { descriptors.delete(fd); },
    fd_seek(fd, offset, whence, result) {
      const file = opened(fd);
      const position = [0, file.position, file.node.size][whence] + Number(offset);
      put64(result, file.position = position >= 0 ? position : fail(ERRNO.inval));
    },
    fd_tell(fd, result) { put64(result, opened(fd).position); },
    fd_read(fd, buffers, count, result) {
      // A read may be short, so filling the first buffer is enough.
      const [file, buffer] = [openedFile(fd), buffersAt(buffers, count).find((buffer) => buffer.length)];
      const bytes = buffer ? file.node.read(file.position, buffer.length) : [];
      buffer?.set(bytes);
      file.position += bytes.length;
      put32(result, bytes.length);
      onRead(bytes.length);
    },
    fd_write(fd, buffers, count, result) {
      const file = openedFile(fd);
      const start = file.position;
      for (const buffer of buffersAt(buffers, count)) {
        file.node.write(file.position, buffer);
        file.position += buffer.length;
      }
      put32(result, file.position - start);
    },
    fd_readdir(fd, pointer, length, cookie, result) {
      const folder = opened(fd);
      folder.listing ??= [...(folder.node.children ?? fail(ERRNO.notdir))];
      let used = 0;
      // The last entry may be cut short, which tells the program to ask again.
      for (let index = Number(cookie); index < folder.listing.length && used < length; index++) {
        const [name, node] = [encoder.encode(folder.listing[index][0]), folder.listing[index][1]];
        const entry = new Uint8Array(24 + name.length);
        const fields = new DataView(entry.buffer);
        fields.setBigUint64(0, BigInt(index + 1), true);
        fields.setBigUint64(8, BigInt(node.inode), true);
        fields.setUint32(16, name.length, true);
        fields.setUint8(20, node.type);
        entry.set(name, 24);
        const fitting = entry.subarray(0, length - used);
        bytesAt(pointer + used, fitting.length).set(fitting);
        used += fitting.length;
      }
      put32(result, used);
    },

    path_filestat_get(fd, _flags, path, length, pointer) {
      describe(locate(fd, path, length).node ?? fail(ERRNO.noent), pointer);
    },
    // Nothing here is a link.
    path_readlink(fd, path, length) { fail(locate(fd, path, length).node ? ERRNO.inval : ERRNO.noent); },
    path_open(fd, _lookup, path, length, flags, _rights, _inherited, _fdFlags, result) {
      let { folder, name, node } = locate(fd, path, length);
      if (node && flags & OFLAGS.exclusive) fail(ERRNO.exist);
      if (!node && !(flags & OFLAGS.create)) fail(ERRNO.noent);
      if (!node || flags & OFLAGS.truncate) folder.children.set(name, node = new MemoryFile());
      if (flags & OFLAGS.folder && !node.children) fail(ERRNO.notdir);
      descriptors.set(nextFd, { node, position: 0 });
      put32(result, nextFd++);
    },
    path_create_directory(fd, path, length) {
      const { folder, name, node } = locate(fd, path, length);
      folder?.children.set(name, node ?? new Folder());
      if (node) fail(ERRNO.exist);
    },
    path_unlink_file(fd, path, length) {
      const { folder, name } = locate(fd, path, length);
      if (!folder?.children.delete(name)) fail(ERRNO.noent);
    },
  };

  const answer = (name) => (...parameters) => {
    try {
      (calls[name] ?? fail(ERRNO.nosys))(...parameters);
      return ERRNO.success;
    } catch (thrown) {
      if (thrown instanceof Errno) return thrown.number;
      throw thrown;
    }
  };
  const imports = Object.fromEntries(WebAssembly.Module.imports(module).map(({ name }) => [name, answer(name)]));
  const { exports } = await WebAssembly.instantiate(module, { wasi_snapshot_preview1: imports });
  memory = exports.memory;
  try {
    exports._start();
    return 0;
  } catch (thrown) {
    if (thrown instanceof Exit) return thrown.code;
    throw thrown;
  }
}
