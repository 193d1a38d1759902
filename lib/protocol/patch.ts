import type { JsonPatch, JsonPatchOperation } from "@ag-ui/core";
import { type JsonObject, toJson } from "./json.js";
import { quote, Violation } from "./violation.js";

type Container = JsonObject | unknown[];

/** Told of each value that `copy` is about to duplicate, and may throw: a few dozen copies can fill any heap. */
export type OnCopy = (value: unknown) => void;

export function toPointer(keys: readonly (string | number)[]): string {
  return keys.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

/** The document sits under a key of its own, so that replacing the root is an edit like any other. */
function toKeys(pointer: string): string[] {
  return `root${pointer}`.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

function has(container: unknown, key: string): container is JsonObject {
  if (typeof container !== "object" || container === null) return false;
  return Object.hasOwn(container, key) && !(Array.isArray(container) && key === "length");
}

function isSame(a: unknown, b: unknown): boolean {
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return a === b;
  const entries = Object.entries(a);
  if (Array.isArray(a) !== Array.isArray(b) || entries.length !== Object.keys(b).length) return false;
  return entries.every(([key, value]) => has(b, key) && isSame(value, b[key]));
}

/** Defines the key, where an assignment would treat `__proto__` as more than data. */
function put(container: Container, key: string, value: unknown): void {
  Object.defineProperty(container, key, { value, writable: true, enumerable: true, configurable: true });
}

class Edit {
  readonly holder: JsonObject;
  readonly #undo: (() => void)[] = [];

  constructor(document: unknown) {
    this.holder = { root: document };
  }

  apply(operation: JsonPatchOperation, onCopy?: OnCopy): void {
    const { op, path } = operation;
    if (op === "add") this.#add(path, toJson(operation.value));
    else if (op === "replace") this.#replace(path, toJson(operation.value));
    else if (op === "remove") this.#remove(path);
    else if (op === "copy") this.#copy(operation.from, path, onCopy);
    else if (op === "move" && path.startsWith(`${operation.from}/`)) throw new Violation("cannot move into itself");
    else if (op === "move") this.#add(path, this.#remove(operation.from));
    else if (!isSame(this.#read(path), operation.value)) throw new Violation(`test of ${quote(path)} failed`);
  }

  rollBack(): void {
    for (const undo of this.#undo.reverse()) undo();
  }

  #read(pointer: string): unknown {
    return toKeys(pointer).reduce<unknown>(
      (value, key) => (has(value, key) ? value[key] : missing(pointer)),
      this.holder,
    );
  }

  /** Finds the container that a pointer ends in, copying each frozen one on the way. */
  #open(pointer: string): [Container, string] {
    const keys = toKeys(pointer);
    const last = keys.pop() as string;
    let container: Container = this.holder;
    for (const key of keys) {
      let child: unknown = has(container, key) ? container[key] : undefined;
      if (typeof child !== "object" || child === null) missing(pointer);
      if (Object.isFrozen(child)) {
        child = Array.isArray(child) ? [...(child as unknown[])] : { ...child };
        this.#set(container, key, child);
      }
      container = child as Container;
    }
    return [container, last];
  }

  #set(container: Container, key: string, value: unknown): void {
    const object = container as JsonObject;
    const before = Object.hasOwn(object, key) ? object[key] : undefined;
    this.#undo.push(() => (before === undefined ? delete object[key] : put(object, key, before)));
    put(object, key, value);
  }

  #add(pointer: string, value: unknown): void {
    const [container, key] = this.#open(pointer);
    if (!Array.isArray(container)) return this.#set(container, key, value);
    const appends = key === "-" || key === String(container.length);
    const index = appends ? container.length : has(container, key) ? Number(key) : missing(pointer);
    container.splice(index, 0, value);
    this.#undo.push(() => container.splice(index, 1));
  }

  #copy(from: string, pointer: string, onCopy?: OnCopy): void {
    const value = this.#read(from);
    onCopy?.(value);
    this.#add(pointer, toJson(value));
  }

  #replace(pointer: string, value: unknown): void {
    const [container, key] = this.#open(pointer);
    if (!has(container, key)) missing(pointer);
    this.#set(container, key, value);
  }

  #remove(pointer: string): unknown {
    const [container, key] = this.#open(pointer);
    const value = has(container, key) ? container[key] : missing(pointer);
    if (Array.isArray(container)) {
      container.splice(Number(key), 1);
      this.#undo.push(() => container.splice(Number(key), 0, value));
    } else {
      delete container[key];
      this.#undo.push(() => put(container, key, value));
    }
    return value;
  }
}

function missing(pointer: string): never {
  throw new Violation(`there is nothing at ${quote(pointer)}`);
}

/**
 * Applies an RFC 6902 patch, wholly or not at all, and returns the document. It edits in place and copies only what
 * is frozen, so it costs the edit; and every key is data. The JSON Patch libraries clone the document to be atomic,
 * and either refuse `__proto__` or follow it.
 */
export function applyPatch(document: unknown, patch: readonly JsonPatchOperation[], onCopy?: OnCopy): unknown {
  const edit = new Edit(document);
  try {
    for (const operation of patch) edit.apply(operation, onCopy);
  } catch (error) {
    edit.rollBack();
    throw error;
  }
  return edit.holder.root ?? null;
}

const UNSAFE_POINTER = /^$|\/(__proto__|constructor\/prototype)(\/|$)/;

/** Clients' JSON Patch libraries refuse these paths, or differ on the root, so such an edit travels as a snapshot. */
export function isPortable(patch: JsonPatch): boolean {
  return patch.every((step) => !UNSAFE_POINTER.test(step.path) && !("from" in step && UNSAFE_POINTER.test(step.from)));
}
