// The file in which OVMF keeps UEFI variables: a firmware volume that begins with a store of records. The firmware never
// rewrites a record. It marks that as deleted, and adds a new one after the last.
import { Failure } from '#libs/runtime';

/** `key` is its name and the hex of its vendor's GUID. `record` is all its bytes, with any padding. */
export type Variable = Readonly<{ key: string; name: string; data: Buffer; record: Buffer }>;

const VOLUME = { signature: 40, headerBytes: 48 } as const;
const STORE = { totalBytes: 16, headerBytes: 28 } as const;
const RECORD = { state: 2, nameBytes: 36, dataBytes: 40, vendor: 44, headerBytes: 60 } as const;

/** The GUID of a store whose records can be signed, in the order of its bytes. */
const AUTHENTICATED_STORE = '782cf3aa7b949a43a1802e144ec37792';
const RECORD_MARK = 0x55aa;
const ADDED = 0x3f;
/** It counts until the record that replaces it is whole. */
const BEING_REPLACED = 0x3e;
const ERASED = 0xff;

const aligned = (bytes: number): number => Math.ceil(bytes / 4) * 4;

/** Where the records may lie. */
function areaOf(file: Buffer): Buffer | undefined {
  const signature = file.toString('latin1', VOLUME.signature, VOLUME.signature + 4);
  if (signature !== '_FVH' || file.length < VOLUME.headerBytes + 2) return undefined;
  const store = file.subarray(file.readUInt16LE(VOLUME.headerBytes));
  if (store.length < STORE.headerBytes || store.toString('hex', 0, 16) !== AUTHENTICATED_STORE) return undefined;
  return store.subarray(STORE.headerBytes, store.readUInt32LE(STORE.totalBytes));
}

function variableOf(record: Buffer): Variable {
  const nameEnd = RECORD.headerBytes + record.readUInt32LE(RECORD.nameBytes);
  const name = record.toString('utf16le', RECORD.headerBytes, nameEnd - 2);
  const data = record.subarray(nameEnd, nameEnd + record.readUInt32LE(RECORD.dataBytes));
  return { key: `${name} ${record.toString('hex', RECORD.vendor, RECORD.headerBytes)}`, name, data, record };
}

function* recordsIn(area: Buffer): Generator<Buffer> {
  for (let rest = area; rest.length >= RECORD.headerBytes && rest.readUInt16LE(0) === RECORD_MARK;) {
    // A header that was cut short by a loss of power has nothing after it.
    const isWhole = rest[RECORD.state] !== ERASED;
    const bodyBytes = isWhole ? rest.readUInt32LE(RECORD.nameBytes) + rest.readUInt32LE(RECORD.dataBytes) : 0;
    const bytes = aligned(RECORD.headerBytes + bodyBytes);
    if (bytes > rest.length) return;
    yield rest.subarray(0, bytes);
    rest = rest.subarray(bytes);
  }
}

/** Those that count, as views of the file's bytes. Undefined if it holds no store. */
export function readVariables(file: Buffer): Variable[] | undefined {
  const area = areaOf(file);
  if (!area) return undefined;
  const records = [...recordsIn(area)];
  const inState = (state: number): Variable[] => records.filter((each) => each[RECORD.state] === state).map(variableOf);
  return [...new Map([...inState(BEING_REPLACED), ...inState(ADDED)].map((each) => [each.key, each])).values()];
}

/** A copy of the file that holds just these. */
export function withVariables(file: Buffer, variables: readonly Variable[]): Buffer {
  const copy = Buffer.from(file);
  const area = areaOf(copy);
  const records = Buffer.concat(
    variables.map(({ record }) => Buffer.from(record).fill(ADDED, RECORD.state, RECORD.state + 1)),
  );
  if (!area || records.length > area.length) throw new Failure('Its UEFI variables have no room for more.');
  records.copy(area.fill(ERASED));
  return copy;
}
